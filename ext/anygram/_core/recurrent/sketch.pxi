# A distribution for its entropy. A subtree of words that gets next to no mass is not opened: its
# words share that mass by their frequencies. The rest is exact.

from libc.string cimport memcpy

from anygram._core.common cimport prefetch
from anygram._core.lanes cimport GROUP, TINY
from anygram._core.predict.student cimport Sketcher
from anygram._core.recurrent.member cimport PENDING, Overlay, settle_steps

# A subtree is opened if it has this much of a node's even share of the mass, as if among no
# fewer than so many nodes. A student is sharper. bench/contexts.py gives the error that follows.
cdef double OPENING = 0.25, FEWEST_NODES = 40_000, STUDENT_OPENING = 0.4

cdef enum:
    RUNS = 4

cdef struct Branch:  # a side of a node
    uint32_t first  # the rank of its leftmost leaf
    float scale  # one over the frequency of its words
    float levels  # forks below it, on the average way to a leaf


cdef tuple outline(const Member* member, const float[::1] frequencies):
    """Each step's Branch, and the rank of each symbol's leaf from the left."""
    cdef Py_ssize_t nodes = member.nodes, node, side, child, w
    branches, ranks = np.empty(2 * nodes, "u4,f4,f4"), np.empty(frequencies.shape[0], np.uint32)
    cdef Branch[::1] branch = branches
    cdef uint32_t[::1] rank = ranks, leaves = np.ones(2 * nodes + 1, np.uint32)
    cdef uint32_t[::1] firsts = np.zeros(2 * nodes + 1, np.uint32)
    cdef double[::1] totals = np.zeros(2 * nodes + 1), forks = np.zeros(2 * nodes + 1)
    cdef const uint32_t* children = member.children
    for w in range(frequencies.shape[0]):
        totals[nodes + member.leaves[w]] += frequencies[w]
    for node in range(nodes - 1, -1, -1):
        totals[node] = totals[children[2 * node]] + totals[children[2 * node + 1]]
        forks[node] = totals[node] + forks[children[2 * node]] + forks[children[2 * node + 1]]
        leaves[node] = leaves[children[2 * node]] + leaves[children[2 * node + 1]]
    for node in range(nodes):
        for side in range(2):
            child = children[2 * node + side]
            firsts[child] = firsts[node] + side * leaves[children[2 * node]]
            branch[2 * node + side] = Branch(
                firsts[child], <float>(1 / totals[child]), <float>(forks[child] / totals[child])
            )
    for w in range(frequencies.shape[0]):
        rank[w] = firsts[nodes + member.leaves[w]]
    return branches, ranks


cdef struct Sheet:  # of one member
    const Branch* branches
    const uint32_t* ranks
    float* ratios  # by rank: the mass so far, over the frequency


@cython.final
@cython.internal
cdef class TreeSketcher(Sketcher):
    cdef Ensemble model
    cdef list outlines  # that the sheets point into; another thread may replace the model's
    cdef Sheet sheets[MAX_MEMBERS]
    cdef float[:, ::1] ratios
    cdef float[::1] marks  # by rank: the ratio of the subtree that begins there, or zero
    cdef uint32_t[::1] steps  # a queue of the nodes to open, each doubled
    cdef float[::1] masses  # beside it
    cdef float least
    cdef double blurred

    def __init__(self, Ensemble model not None):
        cdef const Branch[::1] branches
        cdef const uint32_t[::1] ranks
        cdef int k
        cdef Py_ssize_t room = model.most_nodes + <Py_ssize_t>PENDING
        self.outlines = model.outlines = model.outlines or [
            outline(&model.members[k], model.frequencies) for k in range(model.count)
        ]
        self.model, self.ratios = model, np.zeros((model.count, room), np.float32)
        self.marks, self.masses = np.zeros((2, room), np.float32)
        self.steps = np.zeros(room, np.uint32)
        self.least = <float>(OPENING / max(<double>model.count * model.most_nodes, FEWEST_NODES))
        for k in range(model.count):
            branches, ranks = self.outlines[k]
            self.sheets[k] = Sheet(&branches[0], &ranks[0], &self.ratios[k, 0])

    cdef void add(self, const symbol_t* here, double weight, float* out) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef Window window
        cdef int length = open_window(&self.model.echo, &window, here, self.model.reach), k
        for k in range(0 if length else self.model.size):
            out[k] += <float>(weight / self.model.total) * self.model.frequencies[k]
        weight = self.add_echoes(&window, weight, out) if length else 0
        for k in range(self.model.count if length else 0):
            read_context(&self.model.members[k], here, length, state, hidden)
            self.pour(k, NULL, hidden, weight)

    cdef double add_echoes(self, const Window* window, double weight, float* out) noexcept nogil:
        """Returns the weight that is left for each member."""
        cdef const symbol_t* symbols = window.symbols + window.count - window.length
        cdef int k
        weight *= echoed(&self.model.echo, window, BREAK, 1)
        for k in range(window.length):
            out[symbols[k]] += <float>(weight * echo_of(&self.model.echo, window, k))
        return weight / self.model.count

    cdef void pour(
        self, int number, const Overlay* overlay, const float* hidden, double weight
    ) noexcept nogil:
        """Breadth first, and with no branch on the masses, since each would be a coin toss."""
        cdef Member member = self.model.members[number]
        cdef const Branch* branches = self.sheets[number].branches
        cdef uint32_t* steps = &self.steps[0]
        cdef float* masses = &self.masses[0]
        cdef float* marks = &self.marks[0]
        cdef Forks forks
        cdef Py_ssize_t first = 0, queued = 1, count, i, side
        cdef uint32_t step, child
        cdef float least = <float>(self.least * (1 if overlay == NULL else STUDENT_OPENING))
        cdef float mass, skipped = 0
        cdef bint opens
        steps[0], masses[0] = 0, <float>weight
        while first < queued:
            count = min(queued - first, <Py_ssize_t>PENDING)
            for i in range(GROUP):
                steps[queued + i] = 0
            settle_steps(&member, overlay, hidden, steps + first, count, &forks)
            for i in range(count):
                step = steps[min(first + count + i, queued - 1)]
                prefetch(member.normals + (step >> 1) * member.width)
                prefetch(member.children + step)
                prefetch(branches + step)
                for side in range(2):
                    step, mass = steps[first + i] + side, masses[first + i] * forks.sides[side][i]
                    child = member.children[step]
                    marks[branches[step].first] = mass * branches[step].scale + TINY
                    steps[queued], masses[queued] = 2 * child, mass
                    opens = (child < member.nodes) & (mass >= least)
                    queued += opens
                    skipped += mass * branches[step].levels * <float>(1 - opens)
            first += count
        self.blurred += skipped
        carry_marks(marks, member.nodes + 1, self.sheets[number].ratios)

    cdef double finish(self, float* out) noexcept nogil:
        cdef const float* frequencies = &self.model.frequencies[0]
        cdef Sheet one, other
        cdef Py_ssize_t pair, w, size = self.model.size
        cdef float paired
        for pair in range((self.model.count + 1) // 2):  # two at a time, to halve the passes
            paired = 2 * pair + 1 < self.model.count
            one, other = self.sheets[2 * pair], self.sheets[2 * pair + <int>paired]
            for w in range(size):
                out[w] += frequencies[w] * (
                    one.ratios[one.ranks[w]] + paired * other.ratios[other.ranks[w]]
                )
        memset(&self.ratios[0, 0], 0, self.model.count * self.ratios.shape[1] * sizeof(float))
        cdef double blurred = self.blurred
        self.blurred = 0
        return blurred


cdef inline void carry_marks(float* marks, Py_ssize_t count, float* ratios) noexcept nogil:
    """Fills each zero with the mark before it, and then moves the marks into the ratios.

    Bits are compared, which needs no branch, in several runs that need not wait for each other.
    """
    cdef uint32_t carried[RUNS]
    cdef uint32_t bits
    cdef Py_ssize_t i, run, length = (count + RUNS - 1) // RUNS
    for run in range(RUNS):
        i = run * length
        while i and marks[i] == 0:
            i -= 1
        memcpy(carried + run, marks + i, 4)
    for i in range(length):
        for run in range(RUNS):
            memcpy(&bits, marks + run * length + i, 4)
            carried[run] = bits | (carried[run] & -<uint32_t>(bits == 0))
            memcpy(marks + run * length + i, carried + run, 4)
    for i in range(RUNS * length):
        ratios[i] += marks[i]
        marks[i] = 0
