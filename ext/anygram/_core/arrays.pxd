"""A growing buffer, a bisection and a counting sort, for every kernel."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy

cdef struct Buffer:
    # Starts as zeros; its owner frees `data`. `count` and `capacity` are in items.
    void* data
    Py_ssize_t count
    Py_ssize_t capacity

ctypedef fused Rising:
    float
    double
    uint32_t
    int64_t
    uint64_t

ctypedef fused Tally:
    uint32_t
    int64_t


cdef inline int reserve(Buffer* buffer, Py_ssize_t more, Py_ssize_t itemsize) noexcept nogil:
    """Makes room for more items after `count`. Returns -1 if memory ran out."""
    if buffer.count + more <= buffer.capacity and buffer.data != NULL:
        return 0
    cdef Py_ssize_t capacity = max(buffer.count + more, 2 * buffer.capacity, 64)
    cdef void* grown = realloc(buffer.data, capacity * itemsize)
    if grown == NULL:
        return -1
    buffer.data, buffer.capacity = grown, capacity
    return 0


cdef inline int append(
    Buffer* buffer, const void* items, Py_ssize_t count, Py_ssize_t itemsize
) noexcept nogil:
    if reserve(buffer, count, itemsize) < 0:
        return -1
    memcpy(<char*>buffer.data + buffer.count * itemsize, items, count * itemsize)
    buffer.count += count
    return 0


cdef inline Py_ssize_t count_up_to(
    const Rising* values, Py_ssize_t count, Rising level
) noexcept nogil:
    """How many of the rising values are at most the level: the place of the first above it."""
    cdef Py_ssize_t first = 0, half
    while count > 1:
        half = count // 2
        first += half if values[first + half - 1] <= level else 0
        count -= half
    return first + (count == 1 and values[first] <= level)


cdef inline void open_groups(Tally* tallies, Py_ssize_t groups) noexcept nogil:
    """Begins a counting sort's second pass: each group's size becomes the place where it starts."""
    cdef Tally total = 0
    cdef Py_ssize_t group
    for group in range(groups):
        tallies[group], total = total, total + tallies[group]


cdef inline Tally next_place(Tally* tallies, Py_ssize_t group) noexcept nogil:
    """Where a group's next item goes. Once all are placed, the tallies are the groups' ends."""
    tallies[group] += 1
    return tallies[group] - 1
