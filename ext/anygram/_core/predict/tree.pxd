"""The frozen context tree: its layout in memory, and the steps of a walk down it.

The tree is one array of 8-byte cells. A node is a two-cell header, a table of children, and a table
of records. Children come before their parents and are found by distance, so a subtree can be built
alone and copied anywhere, and a damaged file cannot hold a cycle. A context that was seen once is
not a node but a leaf, which points into the training text.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from anygram._core.common cimport (
    BREAK, MAX_CONTEXT, SYMBOL_BITS, lowest_bit, match_eight, symbol_t,
)
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.text cimport Text, symbol_at

cdef enum:
    LISTED = 8  # a table of up to this many cells is a plain list; a longer one is hashed
    PADDING = 8  # cells after the last node
    EMPTY = BREAK  # the key of an unused slot in a hashed table
    BLOCK = 16  # hashed records are followed by a running total of `own` for each BLOCK slots
    WEIGHT_ONE = 48  # a leaf with code c holds ((c - 1) / WEIGHT_ONE) ** 2 customers
    WEIGHT_CODES = 64

cdef struct Node:
    uint32_t children  # slots in the table of children
    uint32_t records  # slots in the table of records
    float backoff  # the weight of the parent's distribution
    float stop  # the probability that a context which reaches this node ends here

cdef struct Child:
    uint32_t key  # the symbol that extends the context; above SYMBOL_BITS, a leaf's weight code
    uint32_t target  # a node's distance before its parent, in pairs of cells; a leaf's position

cdef struct Record:
    uint32_t key  # the symbol predicted
    float own  # p(symbol | context) = own + backoff * p(symbol | parent)

cdef struct Step:
    # One context on the path from the root. Below a leaf, `node` is NULL and there is one record.
    const Node* node
    Record only  # the record, below a leaf
    float backoff
    float stop

cdef struct Path:
    int depth  # of the longest context found; steps[0] is the root, whose records are `unigram`
    Step steps[MAX_CONTEXT + 1]


@cython.final
cdef class Tree(Predictor):
    cdef readonly int max_depth
    # As in an ARPA file: `own` and `backoff` are log10, and a record replaces the backed-off value.
    cdef readonly bint logarithmic
    cdef readonly Predictor base  # or None
    cdef readonly double base_weight  # p_0 = (1 - base_weight) * unigram + base_weight * base
    cdef double start_log10  # what KenLM's calls give for <s>
    cdef bint closed
    cdef object arrays  # keeps what the pointers below point into
    cdef const uint64_t* cells
    cdef const uint64_t* cells_end
    cdef const Node* root
    cdef const Child* firsts  # the root's child for each symbol; all zero if it has none
    cdef const double* unigram
    cdef const double* unigram_totals
    cdef Text history  # the contexts that leaves point into
    cdef Text symbols  # what followed them
    cdef int leaf_depth  # leaves are followed no deeper
    cdef const double* hyper  # rows of discount, strength, alpha, beta, one for each depth
    cdef double tail_pass  # the share of a leaf's customers that goes on at each further symbol

    # Finds the contexts of `here` that the tree holds.
    cdef void walk(self, const symbol_t* here, Path* path) noexcept nogil
    # Sets weights[k] so that p = weights[0] * p_0 + the sum over k > 0 of weights[k] * own_k. For
    # a tree that is not logarithmic.
    cdef void weigh(self, const Path* path, double* weights) noexcept nogil


cdef inline const Child* children_of(const Node* node) noexcept nogil:
    return <const Child*>(node + 1)


cdef inline const Record* records_of(const Node* node) noexcept nogil:
    return <const Record*>(children_of(node) + node.children)


cdef inline uint64_t total_cells(uint64_t records) noexcept nogil:
    """Cells that the running totals take, two to a cell."""
    return (records + 2 * BLOCK - 1) // (2 * BLOCK) if records > LISTED else 0


cdef inline uint64_t node_cells(uint64_t children, uint64_t records) noexcept nogil:
    """Cells in a node with these many slots: even, so that no header spans two cache lines."""
    return (2 + children + records + total_cells(records) + 1) & ~(<uint64_t>1)


cdef inline uint32_t scramble(symbol_t symbol) noexcept nogil:
    return symbol * <uint32_t>2654435761U


cdef inline uint32_t home_slot(symbol_t symbol, uint32_t slots) noexcept nogil:
    """Where the search for a symbol begins: zero in a list, and never among the last slots."""
    cdef uint32_t homes = max(slots - slots // 64, <uint32_t>LISTED) - (LISTED - 1)
    return (<uint64_t>scramble(symbol) * homes) >> 32


cdef inline uint32_t find_slot(
    const Child* table, uint32_t slots, symbol_t symbol, uint32_t slot
) noexcept nogil:
    """The slot of a symbol in a table of either kind, given its home; or at least `slots`.

    A hashed table is in order of `scramble`, and an entry lies at its home or as soon after as it
    can. Nearly all are within eight slots of it, which are compared at once, with no branch: that
    may read past a list, so PADDING cells end the tree.
    """
    cdef uint32_t matches = match_eight(table + slot, BREAK, symbol)
    cdef symbol_t key = table[slot + LISTED - 1].key & BREAK
    if (slots > LISTED) & (key != EMPTY) & (scramble(key) < scramble(symbol)):
        for slot in range(slot + LISTED, slots):
            key = table[slot].key & BREAK
            if key == EMPTY or scramble(key) >= scramble(symbol):
                return slot if key == symbol else slots
        return slots
    return (slot + lowest_bit(matches | 1 << LISTED)) | -<uint32_t>(matches == 0)


cdef inline const Child* find(const Child* table, uint32_t slots, symbol_t symbol) noexcept nogil:
    """The cell of a symbol, or NULL."""
    cdef uint32_t slot = find_slot(table, slots, symbol, home_slot(symbol, slots))
    return table + slot if slot < slots else NULL


cdef inline const Record* find_record(const Node* node, symbol_t symbol) noexcept nogil:
    return <const Record*>find(<const Child*>records_of(node), node.records, symbol)


cdef inline uint32_t leaf_code(const Child* child) noexcept nogil:
    """Zero if the child is a node."""
    return child.key >> SYMBOL_BITS


cdef inline double leaf_customers(uint32_t code) noexcept nogil:
    return (code - 1) * (code - 1) / (<double>WEIGHT_ONE * <double>WEIGHT_ONE)


cdef inline const Node* child_node(
    const uint64_t* cells, const Node* parent, const Child* child
) noexcept nogil:
    """The node that a child cell points to, unread, or NULL in a damaged file."""
    if child.target == 0 or child.target > <uint64_t>(parent - <const Node*>cells):
        return NULL
    return parent - child.target


cdef inline bint is_whole(const uint64_t* cells_end, const Node* node) noexcept nogil:
    """Whether a node's tables lie inside the tree, as they do unless the file is damaged."""
    return node_cells(node.children, node.records) <= <uint64_t>(cells_end - <const uint64_t*>node)


cdef inline void leaf_step(Tree tree, int depth, double customers, Step* step) noexcept nogil:
    """The weights at a context below a leaf, where each customer has a table to itself."""
    cdef const double* hyper = tree.hyper + 4 * depth
    step.node = NULL
    step.only.own = customers * (1 - hyper[0]) / (hyper[1] + max(customers, 1.0))
    step.backoff = 1 - step.only.own
    step.stop = (customers * (1 - tree.tail_pass) + hyper[2]) / (customers + hyper[2] + hyper[3])


cdef inline const Record* step_records(const Step* step, uint32_t* slots) noexcept nogil:
    """A context's table of records. Skip the slots whose key is not below the tree's size."""
    slots[0] = step.node.records if step.node else 1
    return records_of(step.node) if step.node else &step.only
