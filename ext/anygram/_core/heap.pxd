"""A binary heap whose top is its worst entry, for keeping the best few of many."""

from libc.stdint cimport int64_t

cdef struct Entry:
    double value
    int64_t key  # of equal values, the lower key is the better


cdef inline bint is_worse(Entry a, Entry b) noexcept nogil:
    return a.value < b.value or (a.value == b.value and a.key > b.key)


cdef inline void sink(Entry* heap, Py_ssize_t count, Py_ssize_t place, Entry entry) noexcept nogil:
    """Puts an entry at a place, or as far below it as it belongs."""
    cdef Py_ssize_t child = 2 * place + 1
    while child < count:
        child += child + 1 < count and is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], entry):
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = entry


cdef inline void heapify(Entry* heap, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(count // 2 - 1, -1, -1):
        sink(heap, count, place, heap[place])


cdef inline Entry pop(Entry* heap, Py_ssize_t count) noexcept nogil:
    """Moves the top to the last place, which leaves the heap, and returns it."""
    cdef Entry top = heap[0]
    sink(heap, count - 1, 0, heap[count - 1])
    heap[count - 1] = top
    return top


cdef inline void clear(Entry* heap, Py_ssize_t count) noexcept nogil:
    """Fills a heap with entries that any positive value beats."""
    cdef Py_ssize_t place
    for place in range(count):
        heap[place] = Entry(0, -1)


cdef inline bint offer(Entry* heap, Py_ssize_t count, Entry entry) noexcept nogil:
    """Puts an entry in place of the worst, if it is better."""
    if not is_worse(heap[0], entry):
        return False
    sink(heap, count, 0, entry)
    return True


cdef inline Py_ssize_t sort_best(Entry* heap, Py_ssize_t count) noexcept nogil:
    """Sorts a heap that began clear, best first, and returns how many entries it was given."""
    cdef Py_ssize_t left, given = 0
    for left in range(count, 0, -1):
        given += pop(heap, left).key >= 0
    return given
