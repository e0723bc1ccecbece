"""A tree's contexts, whatever their bytes: a step down, and iterators over children and records."""

from libc.math cimport pow
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from anygram._core.common cimport BREAK, is_boundary, prefetch, symbol_t
from anygram._core.predict.cells cimport (
    POSITION_BYTES, WINDOW, Cells, Node, Table, find, fourth_power, home_slot, leaf_bytes,
    leaf_customers, load, load_float, load_symbol, own_at, read_node, table_end, tail_length,
    value_at,
)
from anygram._core.predict.text cimport symbol_at

cdef struct Place:
    # Where a context of a known depth is.
    uint64_t address
    int leaf  # the depth at which its leaf begins, or zero if it is a node

cdef struct Context:
    Place place
    Node node  # unless it is in a leaf
    int depth
    symbol_t only  # in a leaf: the symbol that followed
    double own  # in a leaf: that symbol's
    double customers  # in a leaf
    double backoff
    double stop
    double ending  # the stop that context lengths are reported by

cdef struct Cursor:
    # Goes through a context's records, or through its children.
    const Cells* cells
    const Context* context
    uint64_t slot


cdef inline const uint8_t* leaf_body(const Cells* cells, const Context* context) noexcept nogil:
    return cells.data + context.place.address + cells.layout.weighted


cdef inline double discount_at(const Cells* cells, int depth) noexcept nogil:
    return cells.hyper[4 * min(depth, cells.hyper_rows - 1)]


cdef inline void weigh_leaf(const Cells* cells, Context* context) noexcept nogil:
    """With c customers, each at a table of its own: own = c (1 - d) / (strength + c).

    That is the Pitman-Yor rule (Teh 2006). Less than one customer is mostly one or none.
    """
    cdef const double* hyper = cells.hyper + 4 * context.depth
    cdef double customers = context.customers
    context.own = customers * (1 - hyper[0]) / (hyper[1] + max(customers, 1.0))
    context.backoff, context.stop = 1 - context.own, 0
    if cells.layout.weighted:
        context.stop = (customers * (1 - cells.tail_pass) + hyper[2]) / (
            customers + hyper[2] + hyper[3]
        )
    context.ending = 0.5 if cells.layout.retuned else context.stop  # a leaf holds no evidence
    if cells.layout.replaces:
        context.own = fourth_power(load_float(
            leaf_body(cells, context)
            + (1 + tail_length(&cells.layout, context.place.leaf)) * cells.layout.key_bytes
            + 4 * (context.depth - context.place.leaf)
        ))


cdef inline bint open_context(
    const Cells* cells, Place place, int depth, Context* context
) noexcept nogil:
    """False if there is none there, as in a damaged file."""
    cdef Node* node = &context.node
    context.place, context.depth = place, depth
    if place.leaf == 0:
        if place.address >= cells.size or not read_node(
            cells, place.address, depth, leaf_bytes(&cells.layout, depth + 1),
            cells.layout.key_bytes, node,
        ):
            return False
        context.backoff, context.stop, context.ending = node.backoff, node.stop, node.ending
        return True
    if depth > cells.layout.leaf_depth:
        return False
    cdef const uint8_t* body = leaf_body(cells, context)
    if cells.layout.pointing:
        context.only = symbol_at(&cells.targets, load(body, POSITION_BYTES))
    else:
        context.only = load_symbol(body, cells.layout.key_bytes)
    context.customers = leaf_customers(cells.data[place.address]) if cells.layout.weighted else 1
    if depth > place.leaf and cells.layout.weighted:
        context.customers *= pow(cells.tail_pass, depth - place.leaf)
    weigh_leaf(cells, context)
    return context.only < cells.symbols


cdef inline bint open_root(const Cells* cells, Context* context) noexcept nogil:
    return open_context(cells, Place(cells.root, 0), 0, context)


cdef inline void prefetch_place(const Cells* cells, Place place) noexcept nogil:
    prefetch(cells.data + place.address)


cdef inline symbol_t leaf_older(const Cells* cells, const Context* context) noexcept nogil:
    """The symbol that a leaf has before this context, or BREAK."""
    cdef const uint8_t* body = leaf_body(cells, context)
    cdef int followed = context.depth - context.place.leaf
    cdef int64_t oldest
    if followed >= tail_length(&cells.layout, context.place.leaf):
        return BREAK
    if not cells.layout.pointing:
        return load_symbol(body + (1 + followed) * cells.layout.key_bytes, cells.layout.key_bytes)
    oldest = <int64_t>load(body, POSITION_BYTES) - context.depth
    if is_boundary(symbol_at(&cells.history, oldest)):
        return BREAK
    return symbol_at(&cells.history, oldest - 1)


cdef inline void follow_leaf(const Cells* cells, Context* context) noexcept nogil:
    """Moves a leaf's context on to its next older symbol."""
    context.depth += 1
    context.customers *= cells.tail_pass
    weigh_leaf(cells, context)


cdef inline Place child_place(
    const Cells* cells, uint64_t parent, const Node* node, uint32_t slot, int key_bytes
) noexcept nogil:
    """A distance of zero, or one past the start, wraps round to an address that is too large."""
    cdef uint64_t distance = load(value_at(&node.children, slot, key_bytes), node.children.width)
    return Place(parent - distance | -<uint64_t>(distance == 0), 0)


cdef inline Place leaf_place(
    const Cells* cells, const Node* node, uint32_t slot, int depth
) noexcept nogil:
    return Place(value_at(&node.leaves, slot, cells.layout.key_bytes) - cells.data, depth)


cdef inline bint descend(
    const Cells* cells, const Context* context, symbol_t older, Context* child
) noexcept nogil:
    """Opens the context that is longer by an older symbol, if the tree has it."""
    cdef int key_bytes = cells.layout.key_bytes, depth = context.depth + 1
    cdef uint32_t slot
    cdef const Node* node = &context.node
    if depth > cells.max_depth or older == BREAK:
        return False
    if context.place.leaf:
        if leaf_older(cells, context) != older:
            return False
        child[0] = context[0]
        follow_leaf(cells, child)
        return True
    slot = find(&node.children, older, key_bytes)
    if slot < node.children.slots:
        return open_context(
            cells, child_place(cells, context.place.address, node, slot, key_bytes), depth, child
        )
    slot = find(&node.leaves, older, key_bytes)
    return slot < node.leaves.slots and open_context(
        cells, leaf_place(cells, node, slot, depth), depth, child
    )


cdef inline void prefetch_entry(
    const Cells* cells, const Context* context, symbol_t symbol, bint of_child
) noexcept nogil:
    """Asks for the memory that looking for a record, or for a child, will read."""
    cdef const Node* node = &context.node
    if context.place.leaf:
        return
    cdef const Table* table = &node.children if of_child else &node.records
    cdef uint64_t home = home_slot(symbol, table.slots)
    prefetch(table.keys + home * cells.layout.key_bytes)
    prefetch(table.keys + (home + WINDOW) * cells.layout.key_bytes - 1)
    prefetch(value_at(table, home + 3, cells.layout.key_bytes))


cdef inline void prefetch_child(
    const Cells* cells, const Context* context, symbol_t older
) noexcept nogil:
    """Asks for a node's child, without waiting for it."""
    cdef const Node* node = &context.node
    cdef int key_bytes = cells.layout.key_bytes
    cdef uint32_t slot = find(&node.children, older, key_bytes)
    cdef uint64_t address = cells.size
    if slot < node.children.slots:
        address = child_place(cells, context.place.address, node, slot, key_bytes).address
    if address < cells.size:
        prefetch(cells.data + address)
        prefetch(cells.data + address + 64)


cdef inline bint find_own(
    const Cells* cells, const Context* context, symbol_t symbol, double* own
) noexcept nogil:
    """Whether a context has a record of a symbol. If so, sets `own`."""
    cdef const Node* node = &context.node
    if context.place.leaf:
        own[0] = context.own
        return context.only == symbol
    cdef uint32_t slot = find(&node.records, symbol, cells.layout.key_bytes)
    if slot < node.records.slots:
        own[0] = own_at(cells, node, slot, cells.layout.key_bytes)
    return slot < node.records.slots


cdef inline void start_cursor(
    const Cells* cells, const Context* context, Cursor* cursor
) noexcept nogil:
    cursor.cells, cursor.context, cursor.slot = cells, context, 0


cdef inline uint64_t most_records(const Cursor* cursor) noexcept nogil:
    return 1 if cursor.context.place.leaf else cursor.context.node.records.slots


cdef inline uint64_t most_children(const Cursor* cursor) noexcept nogil:
    if cursor.context.depth >= cursor.cells.max_depth:
        return 0
    if cursor.context.place.leaf:
        return 1
    return <uint64_t>cursor.context.node.children.slots + cursor.context.node.leaves.slots


cdef inline bint next_record(Cursor* cursor, symbol_t* symbol, double* own) noexcept nogil:
    cdef int key_bytes = cursor.cells.layout.key_bytes
    cdef const Node* node = &cursor.context.node
    if cursor.context.place.leaf:
        symbol[0], own[0] = cursor.context.only, cursor.context.own
        cursor.slot += 1
        return cursor.slot == 1
    while cursor.slot < node.records.slots:
        symbol[0] = <symbol_t>load(node.records.keys + cursor.slot * key_bytes, key_bytes)
        cursor.slot += 1
        if symbol[0] < cursor.cells.symbols:
            own[0] = own_at(cursor.cells, node, <uint32_t>cursor.slot - 1, key_bytes)
            return True
    return False


cdef inline bint next_child(Cursor* cursor, symbol_t* older, Place* place) noexcept nogil:
    """Gives the nodes and then the leaves, without reading them."""
    cdef const Cells* cells = cursor.cells
    cdef const Node* node = &cursor.context.node
    cdef int key_bytes = cells.layout.key_bytes
    cdef uint64_t slot
    while cursor.slot < most_children(cursor):
        slot, cursor.slot = cursor.slot, cursor.slot + 1
        if cursor.context.place.leaf:
            older[0], place[0] = leaf_older(cells, cursor.context), cursor.context.place
        elif slot < node.children.slots:
            older[0] = <symbol_t>load(node.children.keys + slot * key_bytes, key_bytes)
            place[0] = child_place(
                cells, cursor.context.place.address, node, <uint32_t>slot, key_bytes
            )
        else:
            slot -= node.children.slots
            older[0] = <symbol_t>load(node.leaves.keys + slot * key_bytes, key_bytes)
            place[0] = leaf_place(cells, node, <uint32_t>slot, cursor.context.depth + 1)
        if older[0] < cells.symbols:
            return True
    return False


cdef inline uint64_t next_number(const Cells* cells, const uint8_t** at) noexcept nogil:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    cdef uint64_t value = 0
    cdef int shift = 0
    while at[0] < cells.data + cells.size and shift < 64:
        value |= <uint64_t>(at[0][0] & 127) << shift
        at[0], shift = at[0] + 1, shift + 7
        if (at[0] - 1)[0] < 128:
            break
    return value


cdef inline uint64_t occurrences(const Cursor* cursor, bint of_record) noexcept nogil:
    """How often training saw the context, or its latest record. Zero where that is not kept."""
    if cursor.context.place.leaf or not cursor.cells.layout.tallied:
        return cursor.context.place.leaf > 0
    cdef const uint8_t* at = table_end(&cursor.context.node.leaves, cursor.cells.layout.key_bytes)
    cdef uint64_t count, tagged = next_number(cursor.cells, &at)  # the low bit: another follows
    if not of_record:
        return tagged >> 1
    for _ in range(cursor.context.node.records.slots):
        if not tagged & 1:
            break
        tagged = next_number(cursor.cells, &at)
        count = next_number(cursor.cells, &at)
        if tagged >> 1 == cursor.slot - 1:
            return count
    return 0
