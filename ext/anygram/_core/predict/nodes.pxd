from libc.stdint cimport int64_t, uint32_t, uint64_t

from anygram._core.predict.tree cimport Child, Record


cdef class NodeWriter:
    cdef uint64_t* cells
    cdef Py_ssize_t used, capacity
    cdef uint64_t* scratch
    cdef Py_ssize_t scratch_capacity
    cdef int64_t origin  # the address of the first node written

    # Appends a node and returns its address, in pairs of cells, or -1 if memory ran out. The
    # `target` of a child that is a node is that node's address. Entries may come in any order.
    cdef int64_t write(
        self, const Child* children, uint32_t child_count, const Record* records,
        uint32_t record_count, float backoff, float stop
    ) noexcept nogil
