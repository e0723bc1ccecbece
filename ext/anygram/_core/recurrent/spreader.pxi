# Whole distributions at LINE positions side by side, so that each node is read once for them all.
# h is rounded to 16 bits, whose products are twice as quick as those of floats.

from libc.math cimport NAN, fabsf, lrintf
from libc.stdint cimport int16_t

from anygram._core.common cimport prefetch
from anygram._core.lanes cimport (
    LANES, TINY, Lanes, Wholes, add_line, add_pairs, dot_group, greater, lanes_from, lanes_load,
    lanes_of, lanes_store, lesser, multiply_add, no_wholes, times,
)
from anygram._core.recurrent.member cimport divide

cdef enum:
    TILE = 64  # nodes whose sides are kept until their symbols have been paid
    MAX_PAIRS = MAX_WIDTH >> 1

cdef struct Outlet:  # a symbol, in order of the step that leads to its leaf
    uint32_t step
    symbol_t symbol
    float share

cdef struct Panel:  # what one member, or its student, has been asked about
    const Member* member
    const Outlet* outlets
    bint is_used
    float weights[LINE]
    float scales[LINE]  # of one unit of a product
    int16_t hidden[MAX_PAIRS][LINE][2]
    Copies learned  # by node: logits that replace the member's, where they are numbers


cdef outlets_of(const Member* member, Py_ssize_t size):
    """Ends with a step that no node has."""
    children = np.asarray(<const uint32_t[:2 * member.nodes]>member.children)
    steps = np.argsort(children)[member.nodes - 1:][<const uint32_t[:size]>member.leaves]
    table = np.full(size + 1, -1, np.int64).astype("u4,u4,f4")
    table["f1"][:size] = order = np.argsort(steps)
    table["f0"][:size] = steps[order]
    cdef Outlet[::1] outlets = table
    for size in range(size):
        outlets[size].share = member.entries[outlets[size].symbol].share
    return table


@cython.final
@cython.internal
cdef class PanelSpreader(Spreader):
    cdef Ensemble model
    cdef list outlets  # that the panels point into; another thread may replace the model's
    cdef Panel* panels  # the members', and then their students'
    cdef float[:, ::1] masses  # by node, with a last row that every leaf overwrites

    def __cinit__(self, Ensemble model not None):
        cdef const Outlet[::1] outlets
        cdef Panel* panel
        cdef int k
        self.outlets = model.outlets = model.outlets or [
            outlets_of(&model.members[k], model.size) for k in range(model.count)
        ]
        self.model, self.masses = model, lines_of_zeros(model.most_nodes + 1)
        self.panels = <Panel*>calloc(2 * model.count + 1, sizeof(Panel))
        if self.panels == NULL:
            raise MemoryError
        for k in range(2 * model.count):
            panel, outlets = self.panels + k, self.outlets[k % model.count]
            panel.member, panel.outlets = &model.members[k % model.count], &outlets[0]
            if k >= model.count and not allocate(&panel.learned, panel.member.nodes, LINE):
                raise MemoryError

    def __dealloc__(self):
        cdef Panel* panel = self.panels
        while panel != NULL and panel.member != NULL:
            release(&panel.learned)
            panel += 1
        free(self.panels)

    cdef void add(self, const symbol_t* here, double weight, int lane, float* out) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef Window window
        cdef int length = open_window(&self.model.echo, &window, here, self.model.reach)
        cdef Py_ssize_t k
        for k in range(0 if length else self.model.size):
            out[k * LINE + lane] += <float>(weight / self.model.total) * self.model.frequencies[k]
        if length:
            weight = add_echo(&self.model.echo, &window, weight, out + lane, LINE)
        for k in range(self.model.count if length else 0):
            read_context(&self.model.members[k], here, length, state, hidden)
            ask(self.panels + k, hidden, weight / self.model.count, lane)

    cdef void finish(self, float* out) noexcept nogil:
        cdef int k
        for k in range(2 * self.model.count):
            if self.panels[k].is_used:
                pour(self.panels + k, &self.masses[0, 0], out)


cdef inline void ask(Panel* panel, const float* hidden, double weight, int lane) noexcept nogil:
    cdef Py_ssize_t k
    cdef float unit = TINY
    for k in range(panel.member.width):
        unit = max(unit, fabsf(hidden[k]) / 32767)
    for k in range(panel.member.width):
        panel.hidden[k // 2][lane][k % 2] = <int16_t>lrintf(hidden[k] / unit)
    panel.scales[lane] = unit * panel.member.scales[<int>PARTS]
    panel.weights[lane], panel.is_used = <float>weight, True


cdef void ask_learned(
    Panel* panel, const Copies* nodes, const float* hidden, int lane
) noexcept nogil:
    """Takes the logits of the nodes that a student has learned anew, as they are now."""
    cdef const float* rows[GROUP]
    cdef float dots[GROUP]
    cdef float* logits
    cdef Py_ssize_t width = panel.member.width, slot = 1, i, k
    cdef bint is_new
    while slot <= nodes.count:
        for i in range(GROUP):
            rows[i] = nodes.vectors + min(slot + i, nodes.count) * width
        dot_group(rows, hidden, width, dots)
        for i in range(min(nodes.count + 1 - slot, <Py_ssize_t>GROUP)):
            is_new = claim(&panel.learned, nodes.originals[slot + i])
            logits = panel.learned.vectors + panel.learned.slots[nodes.originals[slot + i]] * LINE
            for k in range(LINE if is_new else 0):
                logits[k] = NAN
            logits[lane] = dots[i] + (<const Node*>nodes.extras)[slot + i].bias
        slot += GROUP


cdef inline void group_logits(
    const Panel* panel, Py_ssize_t first, Py_ssize_t width, float* out
) noexcept nogil:
    """A line of logits for each of GROUP nodes, two vectors of positions at a time."""
    cdef int16_t normals[GROUP][MAX_WIDTH]
    cdef float biases[GROUP]
    cdef Wholes sums[GROUP][2]
    cdef Py_ssize_t node, i, j, k, part, lane
    for i in range(GROUP):
        node = min(first + i, panel.member.nodes - 1)
        biases[i] = panel.member.biases[node]
        for k in range(width):
            normals[i][k] = panel.member.normals[node * width + k]
    for part in range(LINE // (2 * LANES)):
        lane = part * 2 * LANES
        for i in range(GROUP):
            sums[i][0] = sums[i][1] = no_wholes()
        for k in range(width // 2):
            for i in range(GROUP):
                for j in range(2):
                    sums[i][j] = add_pairs(
                        panel.hidden[k][lane + j * LANES], &normals[i][2 * k], sums[i][j]
                    )
        for i in range(GROUP):
            for j in range(2):
                lanes_store(out + i * LINE + lane + j * LANES, multiply_add(
                    lanes_from(sums[i][j]), lanes_load(panel.scales + lane + j * LANES),
                    lanes_of(biases[i]),
                ))


cdef inline void replace_logits(float* logits, const float* learned) noexcept nogil:
    cdef Lanes new
    cdef int k
    for k in range(LINE // LANES):
        new = lanes_load(learned + k * LANES)
        lanes_store(logits + k * LANES, greater(new, lesser(new, lanes_load(logits + k * LANES))))


cdef inline void pass_down(const float* parent, float* side, float* child) noexcept nogil:
    """Turns a side's probabilities into masses, which are also its child's."""
    cdef Lanes mass
    cdef int k
    for k in range(LINE // LANES):
        mass = times(lanes_load(parent + k * LANES), lanes_load(side + k * LANES))
        lanes_store(side + k * LANES, mass)
        lanes_store(child + k * LANES, mass)


cdef void pour(Panel* panel, float* masses, float* out) noexcept nogil:
    """Pours the weights down the tree and into the symbols' lines, and clears the panel."""
    cdef float logits[TILE][LINE]
    cdef float sides[2 * TILE][LINE]
    cdef const uint32_t* children = panel.member.children
    cdef const Outlet* outlets = panel.outlets
    cdef Py_ssize_t nodes = panel.member.nodes, first = 0, count, paid, each, i, k
    memcpy(masses, panel.weights, sizeof(panel.weights))
    while first < nodes:
        count, paid = min(nodes - first, <Py_ssize_t>TILE), 0
        while outlets[paid].step < 2 * (first + count):
            paid += 1
        each = paid * GROUP // count + 1
        for i in range((count + GROUP - 1) // GROUP):
            for k in range(i * each, min((i + 1) * each, paid)):  # these arrive during the products
                prefetch(out + <Py_ssize_t>outlets[k].symbol * LINE)
            if panel.member.width == USUAL_WIDTH:
                group_logits(panel, first + i * GROUP, USUAL_WIDTH, logits[i * GROUP])
            else:
                group_logits(panel, first + i * GROUP, panel.member.width, logits[i * GROUP])
        for i in range(count if panel.learned.count else 0):
            if panel.learned.slots[first + i]:
                replace_logits(
                    logits[i], panel.learned.vectors + panel.learned.slots[first + i] * LINE
                )
        for i in range(count):
            for k in range(LINE // LANES):
                divide(
                    lanes_load(logits[i] + k * LANES), sides[2 * i] + k * LANES,
                    sides[2 * i + 1] + k * LANES,
                )
        for i in range(2 * count):
            k = min(<Py_ssize_t>children[2 * first + i], nodes)
            pass_down(masses + (first + (i >> 1)) * LINE, sides[i], masses + k * LINE)
        for i in range(paid):
            add_line(
                out + <Py_ssize_t>outlets[i].symbol * LINE, outlets[i].share,
                sides[outlets[i].step - 2 * first],
            )
        first, outlets = first + count, outlets + paid
    memset(panel.weights, 0, sizeof(panel.weights))
    discard(&panel.learned)
    panel.is_used = False
