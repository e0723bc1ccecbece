# The tree's scorer. Cache misses are the cost of scoring, so a batch of positions goes down one
# level at a time, and asks for the memory of all before it reads that of any.

cdef enum:
    BATCH = 64

ctypedef fused Key:  # the type of the tree's symbols, so that each gets its own loops
    uint8_t
    uint16_t
    uint32_t

cdef struct Affine:
    # own + floor * p_0(symbol), so that the descent needs nothing from the base.
    double own
    double floor

cdef struct Descent:
    Node node
    uint64_t address  # of the node
    Affine current  # p_k at the depth reached
    Affine settled  # the mass of the depths already passed
    double reach  # the probability of getting this deep
    const symbol_t* here
    symbol_t symbol
    symbol_t older  # the next symbol of the context, or BREAK
    uint32_t record_home, child_home
    int depth  # of the node


cdef inline void pass_on(Descent* descent, double stop) noexcept nogil:
    stop *= descent.reach
    descent.settled.own += stop * descent.current.own
    descent.settled.floor += stop * descent.current.floor
    descent.reach -= stop


cdef inline void take(
    const Cells* cells, Descent* descent, double backoff, double own, bint found
) noexcept nogil:
    backoff *= not (found & cells.layout.replaces)
    descent.current.own = descent.current.own * backoff + own * found
    descent.current.floor *= backoff


cdef inline void prefetch_window(const Table* table, uint32_t home, int key_bytes) noexcept nogil:
    prefetch(table.keys + <uint64_t>home * key_bytes)
    prefetch(table.keys + <uint64_t>home * key_bytes + WINDOW * key_bytes - 1)
    prefetch(value_at(table, home + 2, key_bytes))


cdef void score_batch(
    Tree tree, const symbol_t* here, const symbol_t* symbols, int count, double* out, Key key
) noexcept nogil:
    """`out` holds the base's probabilities, if there is a base."""
    cdef Descent descents[BATCH]
    cdef Descent* going[BATCH + 1]
    cdef Descent* ended[BATCH + 1]  # those that found no child, and may find a leaf
    cdef Descent* descent
    cdef const Cells* cells = &tree.cells
    cdef Node root
    cdef int i, depth = 0, goers = 0, kept, ends = 0, key_bytes = sizeof(Key)
    cdef uint32_t slot, leaf_width = leaf_bytes(&cells.layout, 1)
    cdef bint found, deeper
    read_node(cells, cells.root, 0, leaf_width, key_bytes, &root)
    for i in range(count):
        descent = descents + i
        descent.current, descent.settled, descent.reach = Affine(0, 1), Affine(0, 0), 1
        if is_boundary(symbols[i]) or here[i - 1] == BREAK:
            continue
        descent.here, descent.symbol, descent.older = here + i, symbols[i], here[i - 1]
        descent.address, descent.node.stop = tree.firsts[descent.older], root.stop
        prefetch(&tree.unigrams[descent.symbol])
        if descent.address < cells.size:
            prefetch(cells.data + descent.address)
            going[goers] = descent
            goers += 1
        elif root.leaves.slots:
            descent.node, descent.depth, ended[ends] = root, 0, descent
            ends += 1

    while goers:
        # Queues are always written and then kept or not, since a branch would be a coin toss.
        kept, depth = 0, depth + 1
        leaf_width = leaf_bytes(&cells.layout, depth + 1)
        for descent in going[:goers]:
            if tree.stops_early:
                pass_on(descent, descent.node.stop)
            going[kept] = descent
            if not read_node(cells, descent.address, depth, leaf_width, key_bytes, &descent.node):
                continue
            kept += 1
            found = descent.older != START
            descent.older = descent.here[-depth - found] if depth < cells.max_depth else <symbol_t>BREAK
            descent.older = descent.older if found else <symbol_t>BREAK
            descent.record_home = home_slot(descent.symbol, descent.node.records.slots)
            descent.child_home = home_slot(descent.older, descent.node.children.slots)
            prefetch_window(&descent.node.records, descent.record_home, key_bytes)
            prefetch_window(&descent.node.children, descent.child_home, key_bytes)
        goers = 0
        for descent in going[:kept]:
            slot = find_slot(&descent.node.records, descent.symbol, descent.record_home, key_bytes)
            found = slot < descent.node.records.slots
            slot = min(slot, descent.record_home | -<uint32_t>found)  # a slot that is at hand
            take(
                cells, descent, descent.node.backoff,
                masked(own_at(cells, &descent.node, slot, key_bytes), found), found,
            )
            slot = find_slot(&descent.node.children, descent.older, descent.child_home, key_bytes)
            deeper = descent.older != BREAK
            found = (slot < descent.node.children.slots) & deeper
            slot = min(slot, descent.child_home | -<uint32_t>found)
            descent.address = child_place(
                cells, descent.address, &descent.node, slot, key_bytes
            ).address
            found &= descent.address < cells.size
            descent.address &= -<uint64_t>found
            prefetch(cells.data + descent.address)
            prefetch(cells.data + descent.address + 48)
            going[goers] = ended[ends] = descent
            descent.depth = depth
            goers += found
            ends += deeper & (not found) & (descent.node.leaves.slots > 0)

    for descent in ended[:ends]:
        descent.child_home = home_slot(descent.older, descent.node.leaves.slots)
        prefetch_window(&descent.node.leaves, descent.child_home, key_bytes)
    kept = 0
    for descent in ended[:ends]:
        slot = find_slot(&descent.node.leaves, descent.older, descent.child_home, key_bytes)
        descent.child_home, ended[kept] = slot, descent
        kept += slot < descent.node.leaves.slots
    for descent in ended[:kept]:
        enter_leaf(cells, descent)
    for i in range(count):
        out[i] = 1 if is_boundary(symbols[i]) else finish(tree, descents + i, symbols[i], out[i])


cdef inline double masked(double value, bint keep) noexcept nogil:
    """The value or zero, with no branch, even if it is not a number."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits &= -<uint64_t>keep
    memcpy(&value, &bits, 8)
    return value


cdef inline void enter_leaf(const Cells* cells, Descent* descent) noexcept nogil:
    cdef int depth = descent.depth + 1
    cdef Place place = leaf_place(cells, &descent.node, descent.child_home, depth)
    cdef Context leaf
    cdef symbol_t older
    if not open_context(cells, place, depth, &leaf):
        return
    pass_on(descent, descent.node.stop)
    while True:
        take(cells, descent, leaf.backoff, leaf.own, leaf.only == descent.symbol)
        older = leaf_older(cells, &leaf)
        if older == BREAK or older != older_than(descent.here, leaf.depth):
            return
        pass_on(descent, leaf.stop)
        follow_leaf(cells, &leaf)


cdef inline double finish(Tree tree, Descent* descent, symbol_t symbol, double base) noexcept nogil:
    pass_on(descent, 1)
    if tree.base is None:
        base = 0
    cdef double p = descent.settled.own + on_floor(
        tree, floor_of(tree, descent.settled.floor), symbol, base
    )
    return p + gate_at(tree, descent.settled.floor) * (base - p) if tree.gated else p
