# The recurrent model's predictor: the mean of members whose vectors are held in 8 bits.

cimport cython
from libc.stdint cimport int8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import numpy as np

from anygram._core.recurrent import word_tree

from anygram._core.arrays cimport count_up_to
from anygram._core.common cimport (
    BREAK, MAX_CONTEXT, START, UNKNOWN, is_boundary, prefetch, symbol_t,
)
from anygram._core.lanes cimport (
    GROUP, LANES, LINE, Lanes, flush_denormals, lanes_load, lanes_of, lanes_store, lanes_widen,
    minus, multiply_add, odds_against, over, plus, restore_denormals, sum_each, times,
)
from anygram._core.predict.predictor cimport Predictor, context_length
from anygram._core.recurrent.layout cimport (
    DIRECT, GATE, MAX_DEPTH, MAX_WIDTH, PARTS, READOUT, WRITTEN, Entry,
)
from anygram._core.rng cimport Rng, uniform


cdef enum:
    MAX_MEMBERS = 64
    PENDING = 256  # nodes whose sigmoids are taken together
    ROOM = PENDING + MAX_DEPTH + LINE
    AHEAD = 4  # tokens between a prefetch and its use
    CACHED_DEPTH = 8  # nodes nearer the root than this need no prefetch
    LINE_BYTES = 64

cdef struct Member:
    Py_ssize_t width
    Py_ssize_t nodes
    const Entry* entries
    const int8_t* vectors  # a, o, b and G for each row
    const int8_t* normals  # u for each node
    const float* biases
    float scales[PARTS + 1]  # what one unit is worth in each of the four vectors, and in u
    const uint32_t* steps
    const uint32_t* children
    const uint32_t* leaves  # of each symbol
    const uint32_t* by_leaf  # the symbols, leaf after leaf
    const uint32_t* leaf_starts  # in `by_leaf`
    const double* cumulative  # frequencies, in that order, after a zero

cdef struct Forks:  # nodes whose two sides' probabilities are wanted
    float dots[ROOM]
    float biases[ROOM]
    float sides[2][ROOM]


cdef inline const int8_t* row_of(const Member* member, symbol_t symbol) noexcept nogil:
    return member.vectors + member.entries[symbol].row * (PARTS * member.width)


cdef inline void fetch_bytes(const int8_t* first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((count + LINE_BYTES - 1) // LINE_BYTES):
        prefetch(first + line * LINE_BYTES)
    prefetch(first + count - 1)


cdef inline void advance(
    const Member* member, symbol_t symbol, float* state, float* hidden
) noexcept nogil:
    """Reads a symbol. Sets h too, unless `hidden` is NULL."""
    cdef Py_ssize_t width = member.width, block, k
    cdef const int8_t* row = row_of(member, symbol)
    cdef Lanes a = lanes_of(member.scales[<int>DIRECT]), o = lanes_of(member.scales[<int>READOUT])
    cdef Lanes b = lanes_of(member.scales[<int>WRITTEN]), g = lanes_of(member.scales[<int>GATE])
    cdef Lanes before, direct, readout, written, gate
    for block in range(width // LANES):
        k = block * LANES
        before = lanes_load(state + k)
        if hidden != NULL:
            direct = times(a, lanes_widen(row + DIRECT * width + k))
            readout = multiply_add(o, lanes_widen(row + READOUT * width + k), lanes_of(1))
            lanes_store(hidden + k, multiply_add(readout, before, direct))
        written = times(b, lanes_widen(row + WRITTEN * width + k))
        gate = times(g, lanes_widen(row + GATE * width + k))
        lanes_store(state + k, multiply_add(gate, minus(before, written), written))


cdef void read_context(
    const Member* member, const symbol_t* here, int length, float* state, float* hidden
) noexcept nogil:
    """Sets the state and h afresh from the latest symbols, of which there is at least one."""
    cdef int back
    memset(state, 0, member.width * sizeof(float))
    for back in range(length, 1, -1):
        fetch_bytes(row_of(member, here[-back]) + WRITTEN * member.width, 2 * member.width)
    fetch_bytes(row_of(member, (here - 1)[0]), PARTS * member.width)
    for back in range(length, 1, -1):
        advance(member, here[-back], state, NULL)
    advance(member, (here - 1)[0], state, hidden)


cdef inline void add_forks(
    const Member* member, const uint32_t* steps, const float* hidden, Forks* forks, Py_ssize_t at
) noexcept nogil:
    """Takes u . h at the nodes of a group of steps."""
    cdef Py_ssize_t width = member.width, block, i, k
    cdef const int8_t* rows[GROUP]
    cdef Lanes a = lanes_of(0), b = a, c = a, d = a, x
    for i in range(GROUP):
        rows[i] = member.normals + (steps[i] >> 1) * width
        forks.biases[at + i] = member.biases[steps[i] >> 1]
    for block in range(width // LINE):
        for i in range(LINE // LANES):
            k = block * LINE + i * LANES
            x = lanes_load(hidden + k)
            a = multiply_add(x, lanes_widen(rows[0] + k), a)
            b = multiply_add(x, lanes_widen(rows[1] + k), b)
            c = multiply_add(x, lanes_widen(rows[2] + k), c)
            d = multiply_add(x, lanes_widen(rows[3] + k), d)
    sum_each(a, b, c, d, forks.dots + at)


cdef inline void settle(const Member* member, Forks* forks, Py_ssize_t count) noexcept nogil:
    """Sets the sides' probabilities."""
    cdef Lanes odds, second, scale = lanes_of(member.scales[<int>PARTS])
    cdef Py_ssize_t block, k
    for k in range(count, count + LANES):
        forks.dots[k] = forks.biases[k] = 0
    for block in range((count + LANES - 1) // LANES):
        k = block * LANES
        odds = odds_against(
            multiply_add(lanes_load(forks.dots + k), scale, lanes_load(forks.biases + k))
        )
        second = over(lanes_of(1), plus(lanes_of(1), odds))
        lanes_store(forks.sides[0] + k, times(odds, second))
        lanes_store(forks.sides[1] + k, second)


cdef inline void fetch_path(const Member* member, symbol_t symbol) noexcept nogil:
    cdef const Entry* entry = member.entries + symbol
    cdef Py_ssize_t k, node
    for k in range(CACHED_DEPTH, entry.depth):
        node = member.steps[entry.path + k] >> 1
        fetch_bytes(member.normals + node * member.width, member.width)
        prefetch(member.biases + node)


cdef inline void fetch_ahead(
    const Member* member, const symbol_t* here, const symbol_t* symbols, Py_ssize_t left
) noexcept nogil:
    """Asks for what later tokens need, in three stages, each of which finds the next's address."""
    cdef const uint32_t* steps
    if left > 3 * AHEAD and symbols[3 * AHEAD] != BREAK:
        prefetch(member.entries + symbols[3 * AHEAD])
    if left > 2 * AHEAD and symbols[2 * AHEAD] != BREAK:
        steps = member.steps + member.entries[symbols[2 * AHEAD]].path
        prefetch(steps)
        prefetch(steps + LINE - 1)
    if left > AHEAD and symbols[<int>AHEAD] != BREAK and here[AHEAD - 1] != BREAK:
        fetch_path(member, symbols[<int>AHEAD])
        fetch_bytes(row_of(member, here[AHEAD - 1]), PARTS * member.width)


cdef void add_scores(
    const Member* member, int reach, const symbol_t* here, const symbol_t* symbols,
    Py_ssize_t count, double* out,
) noexcept nogil:
    """Adds the probability of each symbol that has a context."""
    cdef float state[MAX_WIDTH]
    cdef float hidden[MAX_WIDTH]
    cdef Forks forks
    cdef const Entry* entry
    cdef Py_ssize_t i, k, at = 0, settled = 0
    cdef int length = 0
    cdef double product
    for i in range(count):
        fetch_ahead(member, here + i, symbols + i, count - i)
        # With no cap the state runs on, since the gates let nothing through MAX_CONTEXT symbols.
        if is_boundary(symbols[i]):
            length = 0
        elif length == 0 or is_boundary(here[i - 1]) or length == reach < MAX_CONTEXT:
            length = context_length(here + i, reach)
            if length:
                read_context(member, here + i, length, state, hidden)
        else:
            length = min(length + 1, reach)
            advance(member, here[i - 1], state, hidden)
        if length:
            entry = member.entries + symbols[i]
            for k in range((entry.depth + GROUP - 1) // GROUP):
                add_forks(
                    member, member.steps + entry.path + k * GROUP, hidden, &forks, at + k * GROUP
                )
            at += entry.depth
        if at >= PENDING or i == count - 1:
            settle(member, &forks, at)
            at = 0
            while settled <= i:
                if not is_boundary(symbols[settled]) and here[settled - 1] != BREAK:
                    entry = member.entries + symbols[settled]
                    product = entry.share
                    for k in range(entry.depth):
                        product *= forks.sides[member.steps[entry.path + k] & 1][at + k]
                    out[settled] += product
                    at += entry.depth
                settled += 1
            at = 0


cdef void add_spread(
    const Member* member, const float* hidden, double weight, double* masses, Py_ssize_t size,
    double* out,
) noexcept nogil:
    """Pours the weight down the tree. `masses` has room for every node and leaf."""
    cdef Forks forks
    cdef uint32_t steps[GROUP]
    cdef Py_ssize_t first = 0, count, group, i, node
    masses[0] = weight
    while first < member.nodes:
        count = min(member.nodes - first, <Py_ssize_t>PENDING)
        for group in range((count + GROUP - 1) // GROUP):
            for i in range(GROUP):
                steps[i] = 2 * min(first + group * GROUP + i, member.nodes - 1)
            add_forks(member, steps, hidden, &forks, group * GROUP)
        settle(member, &forks, count)
        for i in range(count):
            node = first + i
            masses[member.children[2 * node]] = masses[node] * forks.sides[0][i]
            masses[member.children[2 * node + 1]] = masses[node] * forks.sides[1][i]
        first += count
    for i in range(size):
        out[i] += masses[member.nodes + member.leaves[i]] * member.entries[i].share


cdef Py_ssize_t draw_leaf(const Member* member, const float* hidden, Rng* rng) noexcept nogil:
    cdef Forks forks
    cdef uint32_t steps[GROUP]
    cdef Py_ssize_t node = 0, i
    while node < member.nodes:
        for i in range(GROUP):
            steps[i] = 2 * node
        add_forks(member, steps, hidden, &forks, 0)
        settle(member, &forks, 1)
        node = member.children[2 * node + (uniform(rng) < forks.sides[1][0])]
    return node - member.nodes


cdef symbol_t draw_among(
    const Member* member, Py_ssize_t first, Py_ssize_t stop, Rng* rng
) noexcept nogil:
    """Draws by frequency from a stretch of `by_leaf`."""
    cdef const double* totals = member.cumulative
    cdef double level = totals[first] + uniform(rng) * (totals[stop] - totals[first])
    cdef symbol_t symbol = member.by_leaf[
        first + count_up_to(totals + first + 1, stop - first - 1, level)
    ]
    return <symbol_t>UNKNOWN if symbol == START else symbol  # only by rounding


@cython.final
cdef class Ensemble(Predictor):
    """With no context at all, it predicts by `frequencies`."""

    cdef Member members[MAX_MEMBERS]
    cdef int count
    cdef const float[::1] frequencies
    cdef double total  # of the frequencies
    cdef list arrays  # that the members point into

    def __init__(self, const float[::1] frequencies not None, members, int reach):
        self.size, self.reach = frequencies.shape[0], reach
        self.frequencies, self.arrays, self.count = frequencies, [], 0
        if not (3 <= self.size < BREAK and 0 < len(members) <= MAX_MEMBERS):
            raise ValueError("the number of symbols or of members is out of range")
        if not 0 <= reach <= MAX_CONTEXT:
            raise ValueError("the order is out of range")
        others = np.delete(frequencies, START)
        if frequencies[<int>START] != 0 or not (np.isfinite(others) & (others > 0)).all():
            raise ValueError("a frequency is out of range")
        self.total = others.sum(dtype=float)
        for member in members:
            self.add(
                member.rows, member.vectors, member.leaves, member.children, member.normals,
                member.biases, member.scales,
            )

    cdef add(
        self, const uint32_t[::1] rows, const int8_t[:, ::1] vectors, const uint32_t[::1] leaves,
        const uint32_t[:, ::1] children, const int8_t[:, ::1] normals, const float[::1] biases,
        const float[::1] scales,
    ):
        cdef Py_ssize_t nodes = normals.shape[0], width = normals.shape[1], k
        if not (
            0 < width <= MAX_WIDTH and width % LINE == 0 and vectors.shape[1] == PARTS * width
            and rows.shape[0] == leaves.shape[0] == self.size and scales.shape[0] == PARTS + 1
            and children.shape[0] == biases.shape[0] == nodes
            and np.max(rows) < vectors.shape[0] and np.max(leaves) <= nodes
        ):
            raise ValueError("a member's arrays do not fit together")
        if not (np.isfinite(biases).all() and np.isfinite(scales).all()):
            raise ValueError("a member holds a value that is not a number")
        frequencies, leaf_of = np.asarray(self.frequencies), np.asarray(leaves)
        totals = np.bincount(leaf_of, frequencies, nodes + 1)
        if not totals.all():
            raise ValueError("a leaf holds no symbol")
        path_steps, starts = word_tree.paths(children)
        order = np.argsort(leaf_of, kind="stable")
        cdef const uint32_t[::1] steps = path_steps, by_leaf = order.astype(np.uint32)
        cdef const Entry[::1] entries = word_tree.entries(
            rows, leaf_of, frequencies / totals[leaf_of], starts
        )
        cdef const uint32_t[::1] leaf_starts = np.append(
            0, np.bincount(leaf_of).cumsum()
        ).astype(np.uint32)
        cdef const double[::1] cumulative = np.append(0, frequencies[order].cumsum(dtype=float))
        self.arrays += [vectors, leaves, children, normals, biases]
        self.arrays += [steps, by_leaf, entries, leaf_starts, cumulative]
        cdef Member* member = &self.members[self.count]
        member.width, member.nodes, member.entries = width, nodes, &entries[0]
        member.vectors, member.normals, member.biases = &vectors[0, 0], &normals[0, 0], &biases[0]
        member.steps, member.children, member.leaves = &steps[0], &children[0, 0], &leaves[0]
        member.by_leaf, member.leaf_starts = &by_leaf[0], &leaf_starts[0]
        member.cumulative = &cumulative[0]
        for k in range(PARTS + 1):
            member.scales[k] = scales[k]
        self.count += 1

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef unsigned mode = flush_denormals()
        memset(out, 0, count * sizeof(double))
        for i in range(self.count if self.reach else 0):
            add_scores(&self.members[i], self.reach, here, symbols, count, out)
        for i in range(count):
            if is_boundary(symbols[i]):
                out[i] = 1
            elif self.reach == 0 or here[i - 1] == BREAK:
                out[i] = self.frequencies[symbols[i]] / self.total
            else:
                out[i] /= self.count
        restore_denormals(mode)
        return 0

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef int length = context_length(here, self.reach)
        cdef Py_ssize_t i, nodes = 0
        if length == 0:
            for i in range(self.size):
                out[i] += weight / self.total * self.frequencies[i]
            return 0
        for i in range(self.count):
            nodes = max(nodes, self.members[i].nodes)
        cdef double* masses = <double*>malloc((2 * nodes + 1) * sizeof(double))
        if masses == NULL:
            return -1
        cdef unsigned mode = flush_denormals()
        for i in range(self.count):
            read_context(&self.members[i], here, length, state, hidden)
            add_spread(&self.members[i], hidden, weight / self.count, masses, self.size, out)
        restore_denormals(mode)
        free(masses)
        return 0

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef const Member* member = &self.members[<int>(uniform(rng) * self.count)]
        depth[0] = context_length(here, self.reach)
        if depth[0] == 0:
            return draw_among(member, 0, self.size, rng)
        cdef unsigned mode = flush_denormals()
        read_context(member, here, depth[0], state, hidden)
        cdef Py_ssize_t leaf = draw_leaf(member, hidden, rng)
        restore_denormals(mode)
        return draw_among(member, member.leaf_starts[leaf], member.leaf_starts[leaf + 1], rng)
