"""Writes nodes in the layout that cells.pxd describes."""

cimport cython
from cython cimport view
from libc.math cimport log, logf, sqrt
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.arrays cimport Buffer, append, next_place, open_groups, reserve
from anygram._core.common cimport symbol_t
from anygram._core.predict.cells cimport (
    BLOCK, CODED, CODES, COUNTED, CUSTOMER, FULL, LONG, PADDING, POSITION_BYTES, ROUNDED, WINDOW,
    Layout, chance_step, coded_mass, distance_bytes, fill_codes, fourth_power, home_slot,
    key_bytes_for, leaf_bytes, mass_step, scramble, tail_length, total_count, weight_bytes,
)

cdef enum:
    HEADER_BYTES = 23  # at most
    NUMBER_BYTES = 10  # at most, of a number in a tally

cdef struct Entry:
    symbol_t key
    uint32_t slot
    uint64_t number  # a child's address, a leaf's place among the bodies, or a record's occurrences
    double weight

PADDING_BYTES = PADDING
CODEBOOK_SIZE = CODES


def symbol_bytes(Py_ssize_t symbols):
    """The `key_bytes` of a vocabulary of this size."""
    return key_bytes_for(symbols)


@cython.final
cdef class NodeWriter:
    """Collects nodes, children before parents."""

    def __init__(self, Layout layout, const float[:, ::1] codebook=None, uint64_t origin=0):
        self.layout, self.codebook, self.origin = layout, codebook, origin
        fill_codes(self.masses, self.chances)

    def __dealloc__(self):
        free(self.cells.data)
        free(self.children.data)
        free(self.records.data)
        free(self.leaves.data)
        free(self.leaf_bodies.data)
        free(self.spare.data)
        free(self.tallies.data)

    cdef Py_ssize_t mark(self) noexcept nogil:
        return self.children.count

    cdef void graft(self, symbol_t older, uint64_t address) noexcept nogil:
        push(self, &self.children, Entry(older, 0, address, 0))

    cdef void add_record(self, symbol_t symbol, double weight, uint64_t occurrences) noexcept nogil:
        push(self, &self.records, Entry(symbol, 0, occurrences, weight))

    cdef void add_leaf(self, symbol_t older, int depth, const Leaf* leaf) noexcept nogil:
        cdef int level, size = self.layout.key_bytes, tail = tail_length(&self.layout, depth)
        cdef uint32_t width = leaf_bytes(&self.layout, depth)
        if reserve(&self.leaf_bodies, width + 8, 1) < 0:
            self.failed = True
            return
        push(self, &self.leaves, Entry(older, 0, self.leaf_bodies.count, 0))
        cdef uint8_t* at = <uint8_t*>self.leaf_bodies.data + self.leaf_bodies.count
        self.leaf_bodies.count += width
        if self.layout.weighted:
            at = put(at, <int>min(sqrt(leaf.customers) * <double>CUSTOMER + 1.5, CODES - 1.0), 1)
        if self.layout.pointing:
            put(at, leaf.position, POSITION_BYTES)
            return
        at = put(at, leaf.symbol, size)
        for level in range(tail):
            at = put(at, leaf.tail[level] if level < leaf.length else ~(<uint64_t>0), size)
        for level in range(tail + 1 if self.layout.replaces else 0):
            at = put_float(at, sqrt(sqrt(leaf.owns[level])) if level <= leaf.length else 0)

    cdef bint is_empty(self, Py_ssize_t mark) noexcept nogil:
        return self.children.count == mark and self.records.count + self.leaves.count == 0

    cdef void close(self, symbol_t older, Py_ssize_t mark, Header header) noexcept nogil:
        cdef uint64_t address = self.origin + self.cells.count
        if not self.failed:
            write_node(self, <Entry*>self.children.data + mark, self.children.count - mark, header)
        self.children.count, self.records.count = mark, 0
        self.leaves.count, self.leaf_bodies.count = 0, 0
        self.graft(older, address)

    def close_root(self, const uint64_t[:, ::1] children):
        """Writes a root over the (symbol, address) rows of nodes that other writers closed."""
        cdef Py_ssize_t i
        for i in range(children.shape[0]):
            self.graft(<symbol_t>children[i, 0], children[i, 1])
        self.close(0, 0, Header(EXACT, 0, 1, 0, 0, 0, 0))

    def add_node(self, symbol_t older, const symbol_t[:] symbols, const double[:] owns, backoff):
        """Writes a context of one symbol that has no children."""
        cdef Py_ssize_t i
        for i in range(min(symbols.shape[0], owns.shape[0])):
            self.add_record(symbols[i], owns[i], 0)
        self.close(older, self.mark(), Header(EXACT, 1, backoff, 0, 0, 0, 0))

    def finish(self):
        """Hands over the bytes, and the (symbol, address) rows of the nodes that have no parent."""
        cdef Py_ssize_t i, size = self.cells.count
        cdef void* fitted = NULL if self.failed else realloc(self.cells.data, size + 1)
        if fitted == NULL:
            raise MemoryError
        self.cells = Buffer(NULL, 0, 0)
        cdef view.array cells = <uint8_t[:size + 1]>fitted
        cells.callback_free_data = free
        orphans = np.empty((self.children.count, 2), np.uint64)
        cdef uint64_t[:, ::1] out = orphans
        cdef const Entry* children = <const Entry*>self.children.data
        for i in range(self.children.count):
            out[i, 0], out[i, 1] = children[i].key, children[i].number
        return np.frombuffer(cells, np.uint8)[:size], orphans


cdef inline void push(NodeWriter writer, Buffer* entries, Entry entry) noexcept nogil:
    writer.failed |= append(entries, &entry, 1, sizeof(Entry)) < 0


cdef inline uint8_t* put(uint8_t* at, uint64_t value, int size) noexcept nogil:
    cdef int i
    for i in range(size):
        at[i] = <uint8_t>(value >> 8 * i)
    return at + size


cdef inline uint8_t* put_float(uint8_t* at, double value) noexcept nogil:
    cdef float single = <float>value
    memcpy(at, &single, 4)
    return at + 4


cdef inline uint8_t* put_number(uint8_t* at, uint64_t value) noexcept nogil:
    while value > 127:
        at, value = put(at, value & 127 | 128, 1), value >> 7
    return put(at, value, 1)


cdef uint32_t arrange(NodeWriter writer, Entry* entries, uint32_t count) noexcept nogil:
    """Sorts a table's entries, gives each its slot, and returns the number of slots.

    A large table is eight ninths full, which keeps an entry about four slots from home.
    """
    cdef uint32_t i, j, slots, end
    cdef Entry entry
    if count <= WINDOW:
        for i in range(count):
            entries[i].slot = i
        return count
    if reserve(&writer.spare, count, sizeof(Entry)) < 0 or reserve(&writer.tallies, count, 4) < 0:
        writer.failed = True
        return 0
    cdef Entry* unsorted = <Entry*>memcpy(writer.spare.data, entries, count * sizeof(Entry))
    cdef uint32_t* buckets = <uint32_t*>memset(writer.tallies.data, 0, <size_t>count * 4)
    for i in range(count):
        unsorted[i].slot = <uint64_t>scramble(unsorted[i].key) * count >> 32
        buckets[unsorted[i].slot] += 1
    open_groups(buckets, count)
    for i in range(count):
        entries[next_place(buckets, unsorted[i].slot)] = unsorted[i]
    for i in range(1, count):  # only entries that share a bucket are still out of order
        entry, j = entries[i], i
        while j > 0 and scramble(entries[j - 1].key) > scramble(entry.key):
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry
    slots = count + (count - WINDOW) // 8
    while True:
        end = 0
        for i in range(count):
            entries[i].slot = max(end, home_slot(entries[i].key, slots))
            end = entries[i].slot + 1
        if end <= slots:
            return slots
        slots = end + slots // 64


cdef inline uint8_t* put_keys(
    uint8_t* at, const Entry* entries, Py_ssize_t count, uint64_t slots, int size, uint64_t width
) noexcept nogil:
    """Returns where the values begin. Those of unused slots are zero."""
    cdef Py_ssize_t i
    if <uint64_t>count < slots:
        memset(at, 0xFF, slots * size)
        memset(at + slots * size, 0, slots * width)
    for i in range(count):
        put(at + <uint64_t>entries[i].slot * size, entries[i].key, size)
    return at + slots * size


cdef inline int chance_code(double chance) noexcept nogil:
    if not 0 < chance < 1:
        return (CODES - 1) * (chance >= 1)
    cdef double code = log(chance / (1 - chance)) / chance_step() + CODES // 2 + 0.5
    return <int>min(max(code, 1.0), CODES - 2.0)


cdef int choose_style(NodeWriter writer, Header* header) noexcept nogil:
    """Leaves each record's weight as the node stores it, and sets the scale."""
    cdef Entry* records = <Entry*>writer.records.data
    cdef Py_ssize_t i, count = writer.records.count
    cdef double largest = 0, total = 0
    for i in range(count):
        largest = max(largest, records[i].weight)
    if header.weights == NARROW:
        for i in range(count):
            if records[i].weight > 0:
                records[i].weight = max(1, <int>(
                    logf(<float>(records[i].weight / largest) + 1e-30) / mass_step() + CODES - 0.5
                ))
            else:
                records[i].weight = 0
            total += writer.masses[<int>records[i].weight]
        header.backoff = writer.chances[chance_code(header.backoff)] if total else 1
        header.scale = (1 - header.backoff) / total if total else 0
        return ROUNDED
    if header.weights == COUNTS and largest < CODES * CODES:
        return CODED if largest < CODES else COUNTED
    for i in range(count):
        if header.weights == COUNTS:
            records[i].weight = header.scale * coded_mass(
                &writer.codebook[header.depth, 0], <uint32_t>records[i].weight
            )
        elif writer.layout.replaces:
            records[i].weight = sqrt(sqrt(records[i].weight))
    return FULL


cdef uint8_t* put_records(
    NodeWriter writer, uint8_t* at, uint32_t slots, int style, const Header* header
) noexcept nogil:
    cdef const Entry* records = <const Entry*>writer.records.data
    cdef Py_ssize_t i, count = writer.records.count
    cdef uint64_t width = weight_bytes(style), block = 0
    cdef double own, total = 0
    at = put_keys(at, records, count, slots, writer.layout.key_bytes, width)
    cdef uint8_t* totals = at + slots * width
    for i in range(count):
        if style == FULL:
            put_float(at + records[i].slot * width, records[i].weight)
        else:
            put(at + records[i].slot * width, <uint64_t>records[i].weight, <int>width)
    for i in range(count if slots > WINDOW else 0):
        while block < records[i].slot // BLOCK:
            totals, block = put_float(totals, total), block + 1
        own = records[i].weight
        if style == ROUNDED:
            own = header.scale * writer.masses[<int>own]
        elif style != FULL:
            own = header.scale * coded_mass(&writer.codebook[header.depth, 0], <uint32_t>own)
        total += fourth_power(own) if writer.layout.replaces else own
    for _ in range(block, total_count(slots)):
        totals = put_float(totals, total)
    return totals


cdef uint8_t* put_tally(NodeWriter writer, uint8_t* at, uint64_t occurrences) noexcept nogil:
    """The node's count, then each known record's slot and count; a low bit says that more come."""
    cdef const Entry* records = <const Entry*>writer.records.data
    cdef uint8_t* tag = at
    cdef Py_ssize_t i
    at = put_number(at, 2 * occurrences)
    for i in range(writer.records.count):
        if records[i].number:
            tag[0] |= 1
            tag = at
            at = put_number(put_number(at, 2 * <uint64_t>records[i].slot), records[i].number)
    return at


cdef void write_node(
    NodeWriter writer, Entry* children, Py_ssize_t count, Header header
) noexcept nogil:
    cdef Entry* leaves = <Entry*>writer.leaves.data
    cdef uint64_t address = writer.origin + writer.cells.count, farthest = 0
    cdef uint64_t child_slots = arrange(writer, children, count)
    cdef uint64_t record_slots = arrange(writer, <Entry*>writer.records.data, writer.records.count)
    cdef uint64_t leaf_slots = arrange(writer, leaves, writer.leaves.count)
    cdef uint64_t leaf_width = leaf_bytes(&writer.layout, header.depth + 1)
    cdef int size = writer.layout.key_bytes, style = choose_style(writer, &header), choice = 0
    cdef Py_ssize_t i
    for i in range(count):
        farthest = max(farthest, address - children[i].number)
    while choice < 3 and farthest >> 8 * distance_bytes(choice):
        choice += 1
    cdef uint64_t width = distance_bytes(choice)
    if writer.failed or reserve(&writer.cells, (
        HEADER_BYTES + NUMBER_BYTES + child_slots * (size + width)
        + leaf_slots * (size + leaf_width) + record_slots * (size + 8 + 2 * NUMBER_BYTES)
    ), 1) < 0:
        writer.failed = True
        return

    cdef uint8_t* first = <uint8_t*>writer.cells.data + writer.cells.count
    cdef uint64_t sizes = record_slots | child_slots << 4 | leaf_slots << 8
    if max(record_slots, child_slots, leaf_slots) > 15:
        sizes = LONG
    cdef uint8_t* at = put(first, style | choice << 2 | sizes << 4, 2)
    if sizes == LONG:
        at = put(put(put(at, record_slots, 4), child_slots, 4), leaf_slots, 4)
    at = put_float(at, header.stop if style == FULL else header.scale)
    if style == ROUNDED:
        at = put(put(at, chance_code(header.backoff), 1), chance_code(header.stop), 1)
    else:
        at = put_float(at, sqrt(sqrt(header.backoff)) if writer.layout.replaces else header.backoff)
    at = put(at, chance_code(header.ending), writer.layout.retuned)

    at = put_keys(at, children, count, child_slots, size, width)
    for i in range(count):
        put(at + children[i].slot * width, address - children[i].number, <int>width)
    at = put_records(writer, at + child_slots * width, <uint32_t>record_slots, style, &header)
    at = put_keys(at, leaves, writer.leaves.count, leaf_slots, size, leaf_width)
    for i in range(writer.leaves.count):
        memcpy(
            at + leaves[i].slot * leaf_width, <uint8_t*>writer.leaf_bodies.data + leaves[i].number,
            leaf_width,
        )
    at += leaf_slots * leaf_width
    if writer.layout.tallied:
        at = put_tally(writer, at, header.occurrences)
    writer.cells.count += at - first
