"""Writes nodes in the layout that tree.pxd describes."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.common cimport BREAK
from anygram._core.tree cimport (
    BLOCK, EMPTY, LISTED, Child, Node, Record, home_slot, leaf_code, node_cells, scramble,
)


cdef inline uint32_t slots_for(uint32_t entries) noexcept nogil:
    """A hashed table is four fifths full, which keeps an entry about two slots from home."""
    return entries + entries // 4 if entries > LISTED else entries


cdef int reserve(uint64_t** cells, Py_ssize_t* capacity, Py_ssize_t wanted) noexcept nogil:
    if wanted <= capacity[0]:
        return 0
    wanted = max(wanted, 2 * capacity[0], 1024)
    cdef void* grown = realloc(cells[0], wanted * sizeof(uint64_t))
    if grown == NULL:
        return -1
    cells[0], capacity[0] = <uint64_t*>grown, wanted
    return 0


cdef void lay_out(
    const Child* entries, uint32_t count, Child* table, uint64_t* scratch
) noexcept nogil:
    """Fills a table, using `scratch` of twice its slots."""
    cdef uint32_t slots = slots_for(count), i, j, home, total = 0
    cdef Child* ordered = <Child*>scratch
    cdef uint32_t* starts = <uint32_t*>(scratch + slots)
    cdef Child entry
    cdef int64_t slot = -1
    if count <= LISTED:
        for i in range(count):
            table[i] = entries[i]
        return

    memset(starts, 0, slots * sizeof(uint32_t))
    for i in range(count):
        starts[home_slot(entries[i].key & BREAK, slots)] += 1
    for i in range(slots):
        starts[i], total = total, total + starts[i]
        table[i].key, table[i].target = EMPTY, 0
    for i in range(count):
        home = home_slot(entries[i].key & BREAK, slots)
        ordered[starts[home]] = entries[i]
        starts[home] += 1
    for i in range(1, count):  # only entries that share a home are still out of order
        entry, j = ordered[i], i
        while j > 0 and scramble(ordered[j - 1].key & BREAK) > scramble(entry.key & BREAK):
            ordered[j] = ordered[j - 1]
            j -= 1
        ordered[j] = entry
    for i in range(count):
        slot = max(slot + 1, <int64_t>home_slot(ordered[i].key & BREAK, slots))
        slot = min(slot, <int64_t>(slots - count + i))  # leave room for the rest
        table[slot] = ordered[i]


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
        cdef uint32_t child_slots = slots_for(child_count), record_slots = slots_for(record_count)
        cdef Py_ssize_t size = node_cells(child_slots, record_slots), slot
        cdef int64_t address = self.origin + self.used // 2
        if reserve(&self.cells, &self.capacity, self.used + size) < 0 or reserve(
            &self.scratch, &self.scratch_capacity, 2 * <Py_ssize_t>max(child_slots, record_slots)
        ) < 0:
            return -1
        cdef Node* node = <Node*>(self.cells + self.used)
        cdef Child* table = <Child*>(node + 1)
        memset(self.cells + self.used + size - 2, 0, 2 * sizeof(uint64_t))  # any padding
        node.children, node.records = child_slots, record_slots
        node.backoff, node.stop = backoff, stop
        lay_out(children, child_count, table, self.scratch)
        for slot in range(child_slots):
            if leaf_code(table + slot) == 0 and table[slot].key != EMPTY:
                table[slot].target = <uint32_t>(address - table[slot].target)
        lay_out(<const Child*>records, record_count, table + child_slots, self.scratch)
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
        """The cells written so far."""
        result = np.empty(self.used, np.uint64)
        cdef uint64_t[::1] out = result
        if self.used:
            with nogil:
                memcpy(&out[0], self.cells, self.used * sizeof(uint64_t))
        return result
