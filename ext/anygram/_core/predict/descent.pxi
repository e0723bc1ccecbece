# The tree's scorer. Cache misses are the cost of scoring, so a batch of positions goes down one
# level at a time, and asks for the memory of all before it reads that of any.

cdef enum:
    BATCH = 96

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
    uint32_t record, child  # the slots that are being sought
    bint sought  # whether the symbol can have a record here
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


cdef inline void prefetch_keys(const Table* table, uint32_t home, int key_bytes) noexcept nogil:
    prefetch(table.keys + <uint64_t>home * key_bytes)
    prefetch(table.keys + (<uint64_t>home + WINDOW) * key_bytes - 1)


cdef inline bint locate(
    const Table* table, symbol_t symbol, uint32_t* slot, int key_bytes
) noexcept nogil:
    """Moves a slot from a symbol's home to its entry, and asks for the value, if there is one."""
    slot[0] = find_slot(table, symbol, slot[0], key_bytes)
    cdef bint found = slot[0] < table.slots
    prefetch(<const uint8_t*>(
        <size_t>value_at(table, slot[0], key_bytes) & -<size_t>found
        | <size_t>table & ~-<size_t>found
    ))
    return found


cdef void score_batch(
    Tree tree, const symbol_t* here, const symbol_t* symbols, int count, double* out, Key key
) noexcept nogil:
    """`out` holds the base's probabilities, if there is a base."""
    cdef Descent descents[BATCH]
    cdef Descent* going[BATCH + 1]
    cdef Descent* seeking[BATCH + 1]
    cdef Descent* ended[BATCH + 1]  # those that found no child, and may find a leaf
    cdef Descent* descent
    cdef const Cells* cells = &tree.cells
    cdef Node root
    cdef int i, depth = 0, goers = 0, seekers, finders, kept, ends = 0, key_bytes = sizeof(Key)
    cdef uint32_t leaf_width = leaf_bytes(&cells.layout, 1)
    cdef bint found
    read_node(cells, cells.root, 0, leaf_width, key_bytes, &root)
    for i in range(count):
        descent = descents + i
        descent.current, descent.settled, descent.reach = Affine(0, 1), Affine(0, 0), 1
        if is_boundary(symbols[i]) or here[i - 1] == BREAK:
            continue
        descent.here, descent.symbol, descent.older = here + i, symbols[i], here[i - 1]
        descent.address, descent.node.stop = tree.firsts[descent.older], root.stop
        descent.sought = True
        prefetch(&tree.unigrams[descent.symbol])
        if descent.address < cells.size:
            prefetch(cells.data + descent.address)
            going[goers] = descent
            goers += 1
        elif root.leaves.slots:
            descent.node, descent.depth, ended[ends] = root, 0, descent
            ends += 1

    # Queues are always written and then kept or not, since a branch would be a coin toss.
    while goers:
        kept, seekers, depth = 0, 0, depth + 1
        leaf_width = leaf_bytes(&cells.layout, depth + 1)
        for descent in going[:goers]:  # read the nodes, and ask for their keys
            if tree.stops_early:
                pass_on(descent, descent.node.stop)
            if not read_node(cells, descent.address, depth, leaf_width, key_bytes, &descent.node):
                continue
            descent.current.own *= descent.node.backoff
            descent.current.floor *= descent.node.backoff
            descent.record = home_slot(descent.symbol, descent.node.records.slots * descent.sought)
            prefetch_keys(&descent.node.records, descent.record, key_bytes)
            seeking[seekers] = descent
            seekers += descent.sought
            if depth < cells.max_depth:
                found = descent.older != START
                descent.older, descent.depth = descent.here[-depth - found], depth
                descent.child = home_slot(descent.older, descent.node.children.slots)
                prefetch_keys(&descent.node.children, descent.child, key_bytes)
                going[kept] = descent
                kept += found & (descent.older != BREAK)

        goers = finders = 0
        for descent in going[:kept]:  # compare the keys, and ask for the values
            found = locate(&descent.node.children, descent.older, &descent.child, key_bytes)
            going[goers] = ended[ends] = descent
            goers += found
            ends += (not found) & (descent.node.leaves.slots > 0)
        for descent in seeking[:seekers]:
            found = locate(&descent.node.records, descent.symbol, &descent.record, key_bytes)
            descent.sought, seeking[finders] = found | (not cells.layout.nested), descent
            finders += found

        kept, goers = goers, 0
        for descent in going[:kept]:  # read the values, and ask for the next nodes
            descent.address = child_place(
                cells, descent.address, &descent.node, descent.child, key_bytes
            ).address
            if descent.address < cells.size:
                prefetch(cells.data + descent.address)
                prefetch(cells.data + descent.address + 24)
                going[goers] = descent
                goers += 1
        for descent in seeking[:finders]:
            take(cells, descent, 1, own_at(cells, &descent.node, descent.record, key_bytes), True)

    for descent in ended[:ends]:
        descent.child = home_slot(descent.older, descent.node.leaves.slots)
        prefetch_keys(&descent.node.leaves, descent.child, key_bytes)
    kept = 0
    for descent in ended[:ends]:
        ended[kept] = descent
        kept += locate(&descent.node.leaves, descent.older, &descent.child, key_bytes)
    for descent in ended[:kept]:
        enter_leaf(cells, descent)
    for i in range(count):
        out[i] = 1 if is_boundary(symbols[i]) else finish(tree, descents + i, symbols[i], out[i])


cdef inline void enter_leaf(const Cells* cells, Descent* descent) noexcept nogil:
    cdef int depth = descent.depth + 1
    cdef Place place = leaf_place(cells, &descent.node, descent.child, depth)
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
