"""Writes nodes in the layout that tree.pxd describes."""

from cython cimport view
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

import numpy as np

from anygram._core.common cimport BREAK
from anygram._core.predict.tree cimport (
    BLOCK, EMPTY, LISTED, PADDING, Child, Node, Record, home_slot, leaf_code, node_cells, scramble,
)


cdef int reserve(uint64_t** cells, Py_ssize_t* capacity, Py_ssize_t wanted) noexcept nogil:
    if wanted <= capacity[0]:
        return 0
    wanted = max(wanted, 2 * capacity[0], 1024)
    cdef void* grown = realloc(cells[0], wanted * sizeof(uint64_t))
    if grown == NULL:
        return -1
    cells[0], capacity[0] = <uint64_t*>grown, wanted
    return 0


cdef uint32_t arrange(const Child* entries, uint32_t count, uint64_t* scratch) noexcept nogil:
    """Puts a table's entries in order in `scratch`, of twice their number, and returns its slots.

    A large table is four fifths full, which keeps an entry about two slots from home.
    """
    cdef Child* ordered = <Child*>scratch
    cdef uint32_t* starts = <uint32_t*>(scratch + count)
    cdef uint32_t i, j, bucket, total = 0, slots, end
    cdef Child entry
    if count <= LISTED:
        return count

    memset(starts, 0, count * sizeof(uint32_t))
    for i in range(count):
        starts[<uint64_t>scramble(entries[i].key & BREAK) * count >> 32] += 1
    for i in range(count):
        starts[i], total = total, total + starts[i]
    for i in range(count):
        bucket = <uint64_t>scramble(entries[i].key & BREAK) * count >> 32
        ordered[starts[bucket]] = entries[i]
        starts[bucket] += 1
    for i in range(1, count):  # only entries that share a bucket are still out of order
        entry, j = ordered[i], i
        while j > 0 and scramble(ordered[j - 1].key & BREAK) > scramble(entry.key & BREAK):
            ordered[j] = ordered[j - 1]
            j -= 1
        ordered[j] = entry

    slots = count + (count - LISTED) // 4
    while True:
        end = 0
        for i in range(count):
            end = max(end, home_slot(ordered[i].key & BREAK, slots)) + 1
        if end <= slots:
            return slots
        slots = end + slots // 32


cdef void lay_out(
    const Child* entries, uint32_t count, const uint64_t* arranged, Child* table, uint32_t slots
) noexcept nogil:
    cdef uint32_t i, slot = 0
    if count <= LISTED:
        for i in range(count):
            table[i] = entries[i]
        return
    entries = <const Child*>arranged
    for i in range(slots):
        table[i] = Child(EMPTY, 0)
    for i in range(count):
        slot = max(slot, home_slot(entries[i].key & BREAK, slots))
        table[slot] = entries[i]
        slot += 1


cdef void add_totals(Record* records, uint32_t slots) noexcept nogil:
    cdef float* totals = <float*>(records + slots)
    cdef double total = 0
    cdef uint32_t slot
    for slot in range(slots):
        total += records[slot].own
        totals[slot // BLOCK] = <float>total if -INFINITY < total < INFINITY else 0


cdef class NodeWriter:
    """Collects nodes, children before parents. The last one written is the root."""

    def __init__(self, int64_t origin=0):
        self.origin = origin

    def __dealloc__(self):
        free(self.cells)
        free(self.scratch)

    cdef int64_t write(
        self, const Child* children, uint32_t child_count, const Record* records,
        uint32_t record_count, float backoff, float stop
    ) noexcept nogil:
        cdef Py_ssize_t entries = <Py_ssize_t>child_count + record_count, slot
        if reserve(&self.scratch, &self.scratch_capacity, 2 * entries + 1) < 0:
            return -1
        cdef uint64_t* arranged = self.scratch + 2 * <Py_ssize_t>child_count
        cdef uint32_t child_slots = arrange(children, child_count, self.scratch)
        cdef uint32_t record_slots = arrange(<const Child*>records, record_count, arranged)
        cdef Py_ssize_t size = node_cells(child_slots, record_slots)
        cdef int64_t address = self.origin + self.used // 2
        if reserve(&self.cells, &self.capacity, self.used + size) < 0:
            return -1
        cdef Node* node = <Node*>(self.cells + self.used)
        cdef Child* table = <Child*>(node + 1)
        memset(self.cells + self.used + size - 2, 0, 2 * sizeof(uint64_t))  # any padding
        node.children, node.records = child_slots, record_slots
        node.backoff, node.stop = backoff, stop
        lay_out(children, child_count, self.scratch, table, child_slots)
        for slot in range(child_slots):
            if leaf_code(table + slot) == 0 and table[slot].key != EMPTY:
                table[slot].target = <uint32_t>(address - table[slot].target)
        lay_out(<const Child*>records, record_count, arranged, table + child_slots, record_slots)
        if record_count > LISTED:
            add_totals(<Record*>(table + child_slots), record_slots)
        self.used += size
        return address

    def add(
        self, const uint32_t[:, ::1] children, const uint32_t[:, ::1] records, float backoff,
        float stop
    ):
        """Appends a node from rows of (key, target) and of (key, the bits of own)."""
        if children.shape[1] != 2 or records.shape[1] != 2:
            raise ValueError("a cell is two words")
        cdef int64_t address = self.write(
            <const Child*>&children[0, 0] if children.shape[0] else NULL, children.shape[0],
            <const Record*>&records[0, 0] if records.shape[0] else NULL, records.shape[0],
            backoff, stop,
        )
        if address < 0:
            raise MemoryError
        return address

    def finish(self):
        """Hands over the cells, padded, and leaves the writer empty."""
        cdef Py_ssize_t size = self.used + PADDING
        cdef void* fitted = realloc(self.cells, size * sizeof(uint64_t))
        if fitted == NULL:
            raise MemoryError
        memset(<uint64_t*>fitted + self.used, 0, PADDING * sizeof(uint64_t))
        self.cells, self.capacity = <uint64_t*>fitted, size
        cdef view.array cells = <uint64_t[:size]>self.cells
        cells.callback_free_data = free
        self.cells, self.used, self.capacity = NULL, 0, 0
        return np.frombuffer(cells, np.uint64)
