"""The bytes of the frozen context tree. Only the tree's own modules and its writer import this.

The tree is one array of nodes. Children come before their parents and are found by distance, so a
subtree can be written alone and copied anywhere, and a damaged file cannot hold a cycle. A context
that was seen once is not a node but a leaf in its parent. docs/format.md lists the fields.
"""

from libc.math cimport exp
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from anygram._core.common cimport BREAK, lowest_bit, match_sixteen, symbol_t
from anygram._core.predict.text cimport Text

cdef enum:
    WINDOW = 16  # keys compared at once; a table of no more is a plain list, a longer one is hashed
    PADDING = 96  # bytes after the last node, since a header or a window may be read past it
    BLOCK = 32  # hashed records are followed by a running total of `own` for each BLOCK slots
    LONG = 0xFFF  # in place of a node's three sizes, which then follow as 32-bit words
    CODES = 256
    CUSTOMER = 48  # a leaf with code c holds ((c - 1) / CUSTOMER) ** 2 customers
    POSITION_BYTES = 4

cdef enum Style:  # how a node holds its weights
    ROUNDED = 0  # a scale, a byte each for backoff and stop, and a byte a record
    CODED = 1  # a scale, backoff, and a byte a record: its place in the depth's codebook
    COUNTED = 2  # the same with two bytes a record; the codebook runs on in steps of one
    FULL = 3  # stop, backoff, and a float a record

cdef struct Layout:
    int key_bytes  # of a symbol; the largest value marks an unused slot
    int leaf_depth  # leaves are followed no deeper
    int leaf_tail  # nor for more symbols than this past their first
    bint weighted  # a leaf begins with the code of its customers; otherwise it has one
    bint pointing  # a leaf holds a position in the training text, not symbols
    bint replaces  # as in ARPA, a record replaces the backed-off value; floats are fourth roots
    bint nested  # a symbol with a record in a context has one in each shorter context
    bint retuned  # a header ends with the stop that the evidence gave, before any tuning
    bint tallied  # a node ends with its count, and those of its commonest records

cdef struct Cells:
    const uint8_t* data
    uint64_t size  # without the padding
    uint64_t root
    symbol_t symbols  # in the vocabulary
    int max_depth
    Layout layout
    const float* codebook  # a row of CODES for each depth
    const double* hyper  # a row of discount, strength, alpha and beta for each depth
    int hyper_rows
    double tail_pass  # the share of a leaf's customers that goes on at each further symbol
    Text history  # the contexts that pointing leaves point into
    Text targets  # what followed them
    float masses[CODES]  # of the codes of a ROUNDED record
    float chances[CODES]  # of the codes of a ROUNDED backoff or stop

cdef struct Table:
    const uint8_t* keys  # followed by the values
    uint32_t slots
    uint32_t width  # of a value

cdef struct Node:
    Table records  # a symbol, and its weight
    Table children  # the next older symbol, and the child's distance before this node
    Table leaves  # the next older symbol, and the leaf
    const float* codebook
    double backoff  # the weight of the parent's distribution
    float stop  # the probability that a context which reaches this node ends here
    float ending  # the same, by the evidence
    float scale  # of the records' codes


cdef inline double mass_step() noexcept nogil:
    """Between the logarithms of a ROUNDED record's codes, which so span five powers of ten."""
    return 0.045


cdef inline double chance_step() noexcept nogil:
    """Between the log odds of a ROUNDED probability's codes."""
    return 0.08


cdef inline void fill_codes(float* masses, float* chances) noexcept nogil:
    cdef int code
    for code in range(CODES):
        masses[code] = <float>exp(mass_step() * (code - (<int>CODES - 1)))
        chances[code] = <float>(1 / (1 + exp(chance_step() * (<int>CODES // 2 - code))))
    masses[0], chances[0], chances[CODES - 1] = 0, 0, 1


cdef inline int key_bytes_for(Py_ssize_t symbols) noexcept nogil:
    return 1 if symbols <= 0xFF else 2 if symbols <= 0xFFFF else 4


cdef inline uint64_t load(const uint8_t* address, int size) noexcept nogil:
    """A number of 1 to 8 bytes."""
    cdef uint64_t word
    memcpy(&word, address, 8)
    return word & (~(<uint64_t>0) >> (64 - 8 * size))


cdef inline float load_float(const uint8_t* address) noexcept nogil:
    cdef float value
    memcpy(&value, address, 4)
    return value


cdef inline symbol_t load_symbol(const uint8_t* address, int key_bytes) noexcept nogil:
    """BREAK for an unused slot."""
    cdef uint64_t key = load(address, key_bytes)
    return <symbol_t>BREAK if (key + 1) >> (8 * key_bytes) else <symbol_t>key


cdef inline double fourth_power(double root) noexcept nogil:
    """A fourth root lets a float hold ARPA's probabilities, which go down to 1e-99."""
    return (root * root) * (root * root)


cdef inline double leaf_customers(uint32_t code) noexcept nogil:
    return (code - 1.0) * (code - 1.0) / (<double>CUSTOMER * <double>CUSTOMER)


cdef inline int tail_length(const Layout* layout, int depth) noexcept nogil:
    """The older symbols that a leaf at this depth holds."""
    return max(0, min(layout.leaf_depth - depth, layout.leaf_tail))


cdef inline uint32_t leaf_bytes(const Layout* layout, int depth) noexcept nogil:
    """Its code, the symbol that followed, the older symbols, and any `own` at each level."""
    if layout.pointing:
        return layout.weighted + POSITION_BYTES
    return layout.weighted + (1 + tail_length(layout, depth)) * (
        layout.key_bytes + 4 * layout.replaces
    )


cdef inline uint32_t weight_bytes(int style) noexcept nogil:
    return 0x4211 >> 4 * style & 15


cdef inline uint32_t distance_bytes(int choice) noexcept nogil:
    return 0x6321 >> 4 * choice & 15


cdef inline uint32_t total_count(uint32_t slots) noexcept nogil:
    return (slots + <uint64_t>BLOCK - 1) // BLOCK * (slots > WINDOW)


cdef inline const uint8_t* value_at(
    const Table* table, uint64_t slot, int key_bytes
) noexcept nogil:
    return table.keys + <uint64_t>table.slots * key_bytes + slot * table.width


cdef inline const uint8_t* table_end(const Table* table, int key_bytes) noexcept nogil:
    return value_at(table, table.slots, key_bytes)


cdef inline bint read_node(
    const Cells* cells, uint64_t address, int depth, uint32_t leaf_width, int key_bytes, Node* node
) noexcept nogil:
    """Reads the header at an address below the size. False if the node runs past the end."""
    cdef const uint8_t* at = cells.data + address
    cdef uint32_t shape = <uint32_t>load(at, 2), style = shape & 3
    cdef uint32_t is_long = -<uint32_t>(shape >> 4 == LONG)  # a mask: a branch would be a toss
    node.records.slots = shape >> 4 & 15 & ~is_long | <uint32_t>load(at + 2, 4) & is_long
    node.children.slots = shape >> 8 & 15 & ~is_long | <uint32_t>load(at + 6, 4) & is_long
    node.leaves.slots = shape >> 12 & ~is_long | <uint32_t>load(at + 10, 4) & is_long
    at += 2 + (12 & is_long)
    if style == ROUNDED:
        node.scale, node.codebook = load_float(at), cells.masses
        node.backoff, node.stop = cells.chances[at[4]], cells.chances[at[5]]
        at += 6
    else:
        node.scale, node.codebook = load_float(at), cells.codebook + CODES * depth
        node.backoff, node.stop = load_float(at + 4), node.scale * (style == FULL)
        at += 8
    node.ending = cells.chances[at[0]] if cells.layout.retuned else node.stop
    at += cells.layout.retuned
    if cells.layout.replaces:
        node.backoff = fourth_power(node.backoff)
    node.records.width, node.children.width = weight_bytes(style), distance_bytes(shape >> 2 & 3)
    node.leaves.width = leaf_width
    node.children.keys = at
    node.records.keys = table_end(&node.children, key_bytes)
    node.leaves.keys = table_end(&node.records, key_bytes) + 4 * total_count(node.records.slots)
    return <uint64_t>(table_end(&node.leaves, key_bytes) - cells.data) <= cells.size


cdef inline float coded_mass(const float* codebook, uint32_t code) noexcept nogil:
    cdef uint32_t listed = min(code, <uint32_t>CODES - 1)
    return codebook[listed] + (code - listed)


cdef inline double own_at(
    const Cells* cells, const Node* node, uint32_t slot, int key_bytes
) noexcept nogil:
    cdef const uint8_t* at = value_at(&node.records, slot, key_bytes)
    cdef double own
    if node.records.width == 4:
        own = load_float(at)
    else:
        own = <double>node.scale * coded_mass(node.codebook, <uint32_t>load(at, node.records.width))
    return fourth_power(own) if cells.layout.replaces else own


cdef inline uint32_t scramble(symbol_t symbol) noexcept nogil:
    """Fibonacci hashing: 2 ** 32 over the golden ratio."""
    return symbol * <uint32_t>2654435761U


cdef inline uint32_t home_slot(symbol_t symbol, uint32_t slots) noexcept nogil:
    """Where the search for a symbol begins: zero in a list, and never among the last slots."""
    cdef uint32_t homes = max(slots - slots // 64, <uint32_t>WINDOW) - (WINDOW - 1)
    return (<uint64_t>scramble(symbol) * homes) >> 32


cdef inline uint32_t find_slot(
    const Table* table, symbol_t symbol, uint32_t home, int key_bytes
) noexcept nogil:
    """The slot of a symbol, given its home; or at least `slots`.

    A hashed table is in order of `scramble`, and an entry lies at its home or as soon after as it
    can. Nearly all are within one window of it, which is compared with no branch.
    """
    cdef const uint8_t* keys = table.keys + <uint64_t>home * key_bytes
    cdef uint32_t slot, matches = match_sixteen(keys, symbol, key_bytes)
    cdef symbol_t key = load_symbol(keys + (WINDOW - 1) * key_bytes, key_bytes)
    if (table.slots > WINDOW) & (key != BREAK) & (scramble(key) < scramble(symbol)):
        for slot in range(home + WINDOW, table.slots):
            key = load_symbol(table.keys + <uint64_t>slot * key_bytes, key_bytes)
            if key == BREAK or scramble(key) >= scramble(symbol):
                return slot if key == symbol else table.slots
        return table.slots
    return (home + lowest_bit(matches | 1 << WINDOW)) | -<uint32_t>(matches == 0)


cdef inline uint32_t find(const Table* table, symbol_t symbol, int key_bytes) noexcept nogil:
    return find_slot(table, symbol, home_slot(symbol, table.slots), key_bytes)
