"""What one frozen member, with vectors in 8 bits, predicts. layout.pxd gives the equations."""

from libc.stdint cimport int8_t, uint32_t
from libc.string cimport memset

from anygram._core.arrays cimport Buffer, append, count_up_to
from anygram._core.common cimport (
    BREAK, MAX_CONTEXT, START, UNKNOWN, is_boundary, prefetch, symbol_t,
)
from anygram._core.lanes cimport (
    GROUP, LANES, LINE, Lanes, dot, dot_group, lanes_load, lanes_of, lanes_store, lanes_widen,
    minus, multiply_add, odds_against, over, plus, times,
)
from anygram._core.predict.predictor cimport context_length
from anygram._core.recurrent.layout cimport (
    CACHED_DEPTH, DIRECT, GATE, MAX_DEPTH, MAX_WIDTH, PARTS, READOUT, WRITTEN, Entry, Node,
)
from anygram._core.rng cimport Rng, uniform


cdef enum:
    PENDING = 256  # nodes whose sigmoids are taken together
    ROOM = PENDING + MAX_DEPTH + LINE
    AHEAD = 4  # tokens between a prefetch and its use
    LINE_BYTES = 64
    OPENED = 32  # nodes that a search takes together
    OPENED_SIDES = 2 * OPENED
    MOST_WAITING = OPENED_SIDES * (MAX_DEPTH + 1)  # the stack rises in depth, with so many at each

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

cdef struct Overlay:  # nodes that have been learned anew
    const uint32_t* slots  # for each node, where it is below, or 0
    const float* normals
    const Node* nodes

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


cdef inline void read_context(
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
    cdef Py_ssize_t width = member.width, i
    cdef const int8_t* rows[GROUP]
    for i in range(GROUP):
        rows[i] = member.normals + (steps[i] >> 1) * width
        forks.biases[at + i] = member.biases[steps[i] >> 1]
    dot_group(rows, hidden, width, forks.dots + at)


cdef inline void divide(Lanes logits, float* first, float* second) noexcept nogil:
    """Sets the probabilities of some nodes' two sides."""
    cdef Lanes odds = odds_against(logits), chance = over(lanes_of(1), plus(lanes_of(1), odds))
    lanes_store(first, times(odds, chance))
    lanes_store(second, chance)


cdef inline void settle(const Member* member, Forks* forks, Py_ssize_t count) noexcept nogil:
    """Sets the sides' probabilities."""
    cdef Lanes logits, scale = lanes_of(member.scales[<int>PARTS])
    cdef Py_ssize_t block, k
    for k in range(count, count + LANES):
        forks.dots[k] = forks.biases[k] = 0
    for block in range((count + LANES - 1) // LANES):
        k = block * LANES
        logits = multiply_add(lanes_load(forks.dots + k), scale, lanes_load(forks.biases + k))
        divide(logits, forks.sides[0] + k, forks.sides[1] + k)


cdef inline Py_ssize_t add_path(
    const Member* member, symbol_t symbol, const float* hidden, Forks* forks, Py_ssize_t at
) noexcept nogil:
    """Takes u . h on the way to a symbol, and returns at how many nodes."""
    cdef Entry entry = member.entries[symbol]
    cdef Py_ssize_t k
    for k in range((entry.depth + GROUP - 1) // GROUP):
        add_forks(member, member.steps + entry.path + k * GROUP, hidden, forks, at + k * GROUP)
    return entry.depth


cdef inline double along_path(
    const Member* member, symbol_t symbol, const Forks* forks, Py_ssize_t at
) noexcept nogil:
    """A symbol's probability, once its path's forks are settled."""
    cdef Entry entry = member.entries[symbol]
    cdef double product = entry.share
    cdef Py_ssize_t k
    for k in range(entry.depth):
        product *= forks.sides[member.steps[entry.path + k] & 1][at + k]
    return product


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


cdef inline void add_scores(
    const Member* original, int reach, const symbol_t* here, const symbol_t* symbols,
    Py_ssize_t count, double* out, Py_ssize_t width,
) noexcept nogil:
    """Adds the probability of each symbol that has a context. A constant width unrolls it."""
    cdef Member own = original[0]  # which no store can alias, so its fields stay in registers
    cdef const Member* member = &own
    own.width = width
    cdef float state[MAX_WIDTH]
    cdef float hidden[MAX_WIDTH]
    cdef Forks forks
    cdef Py_ssize_t i, at = 0, settled = 0
    cdef int length = 0
    for i in range(count):
        fetch_ahead(member, here + i, symbols + i, count - i)
        # With no cap the state runs on, since the gates let nothing through MAX_CONTEXT symbols.
        if is_boundary(symbols[i]):
            length = 0
        elif length == 0 or is_boundary(here[i - 1]) or length == reach < MAX_CONTEXT:
            length = context_length(here + i, reach)
            if length:
                read_context(original, here + i, length, state, hidden)
        else:
            length = min(length + 1, reach)
            advance(member, here[i - 1], state, hidden)
        if length:
            at += add_path(member, symbols[i], hidden, &forks, at)
        if at >= PENDING or i == count - 1:
            settle(member, &forks, at)
            at = 0
            while settled <= i:
                if not is_boundary(symbols[settled]) and here[settled - 1] != BREAK:
                    out[settled] += along_path(member, symbols[settled], &forks, at)
                    at += member.entries[symbols[settled]].depth
                settled += 1
            at = 0


cdef inline void add_each(
    const Member* member, const float* hidden, const symbol_t* symbols, Py_ssize_t count,
    double* out,
) noexcept nogil:
    """Adds the probability of each symbol that is no boundary, all after one context."""
    cdef Forks forks
    cdef Py_ssize_t i, k, at = 0, settled = 0
    for i in range(count):
        if i + AHEAD < count and not is_boundary(symbols[i + AHEAD]):
            fetch_path(member, symbols[i + AHEAD])
        if not is_boundary(symbols[i]):
            at += add_path(member, symbols[i], hidden, &forks, at)
        if at >= PENDING or i == count - 1:
            settle(member, &forks, at)
            at = 0
            for k in range(settled, i + 1):
                if not is_boundary(symbols[k]):
                    out[k] += along_path(member, symbols[k], &forks, at)
                    at += member.entries[symbols[k]].depth
            at, settled = 0, i + 1


cdef inline void settle_steps(
    const Member* member, const Overlay* overlay, const float* hidden, const uint32_t* steps,
    Py_ssize_t count, Forks* forks,
) noexcept nogil:
    """Settles the nodes of up to PENDING steps, which are read in whole groups."""
    cdef Py_ssize_t i, slot
    for i in range((count + GROUP - 1) // GROUP):
        add_forks(member, steps + i * GROUP, hidden, forks, i * GROUP)
    for i in range(count if overlay != NULL else 0):
        slot = overlay.slots[steps[i] >> 1]
        if slot:
            forks.dots[i], forks.biases[i] = 0, overlay.nodes[slot].bias + dot(
                overlay.normals + slot * member.width, hidden, member.width
            )
    settle(member, forks, count)


cdef inline void add_spread(
    const Member* member, const Overlay* overlay, const float* hidden, double weight,
    double* masses, Py_ssize_t size, double* out,
) noexcept nogil:
    """Pours the weight down the tree. `masses` has room for every node and leaf."""
    cdef Forks forks
    cdef uint32_t steps[PENDING]
    cdef Py_ssize_t first = 0, count, i, node
    masses[0] = weight
    while first < member.nodes:
        count = min(member.nodes - first, <Py_ssize_t>PENDING)
        for i in range(PENDING):
            steps[i] = 2 * min(first + i, member.nodes - 1)
        settle_steps(member, overlay, hidden, steps, count, &forks)
        for i in range(count):
            node = first + i
            masses[member.children[2 * node]] = masses[node] * forks.sides[0][i]
            masses[member.children[2 * node + 1]] = masses[node] * forks.sides[1][i]
        first += count
    for i in range(size):
        out[i] += masses[member.nodes + member.leaves[i]] * member.entries[i].share


cdef inline void fork_at(
    const Member* member, Py_ssize_t node, const float* hidden, Forks* forks
) noexcept nogil:
    cdef uint32_t steps[GROUP]
    cdef int i
    for i in range(GROUP):
        steps[i] = 2 * node
    add_forks(member, steps, hidden, forks, 0)
    settle(member, forks, 1)


cdef inline int add_likely(
    const Member* member, const float* hidden, double least, Buffer* symbols
) noexcept nogil:
    """Appends each symbol of at least that probability. Returns -1 if memory ran out."""
    cdef Forks forks
    cdef uint32_t waiting[MOST_WAITING]  # a stack of nodes, each doubled
    cdef double masses[MOST_WAITING]
    cdef uint32_t steps[OPENED + GROUP]
    cdef double opened[OPENED]
    cdef uint32_t leaves[OPENED_SIDES + 1]
    cdef double leaf_masses[OPENED_SIDES + 1]
    cdef Py_ssize_t count = 1, size, found, i, k
    cdef uint32_t child
    cdef double mass
    waiting[0], masses[0] = 0, 1
    memset(steps, 0, sizeof(steps))
    while count:
        size, found = min(count, <Py_ssize_t>OPENED), 0
        count -= size
        for i in range(size):
            steps[i], opened[i] = waiting[count + i], masses[count + i]
        settle_steps(member, NULL, hidden, steps, size, &forks)
        for i in range(2 * size):  # with no branch on the masses, since each would be a coin toss
            child = member.children[steps[i >> 1] + (i & 1)]
            mass = opened[i >> 1] * forks.sides[i & 1][i >> 1]
            prefetch(member.normals + min(<Py_ssize_t>child, member.nodes - 1) * member.width)
            waiting[count], masses[count] = 2 * child, mass
            leaves[found], leaf_masses[found] = child - member.nodes, mass
            count += (mass >= least) & (child < member.nodes)
            found += (mass >= least) & (child >= member.nodes)
        for i in range(found):
            for k in range(member.leaf_starts[leaves[i]], member.leaf_starts[leaves[i] + 1]):
                if leaf_masses[i] * member.entries[member.by_leaf[k]].share >= least and append(
                    symbols, member.by_leaf + k, 1, sizeof(symbol_t)
                ) < 0:
                    return -1
    return 0


cdef inline Py_ssize_t draw_leaf(
    const Member* member, const float* hidden, Rng* rng
) noexcept nogil:
    cdef Forks forks
    cdef Py_ssize_t node = 0
    while node < member.nodes:
        fork_at(member, node, hidden, &forks)
        node = member.children[2 * node + (uniform(rng) < forks.sides[1][0])]
    return node - member.nodes


cdef inline symbol_t draw_among(
    const Member* member, Py_ssize_t first, Py_ssize_t stop, Rng* rng
) noexcept nogil:
    """Draws by frequency from a stretch of `by_leaf`."""
    cdef const double* totals = member.cumulative
    cdef double level = totals[first] + uniform(rng) * (totals[stop] - totals[first])
    cdef symbol_t symbol = member.by_leaf[
        first + count_up_to(totals + first + 1, stop - first - 1, level)
    ]
    return <symbol_t>UNKNOWN if symbol == START else symbol  # only by rounding
