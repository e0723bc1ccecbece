cimport cython
from libc.stdint cimport uint64_t

from anygram._core.common cimport symbol_t


@cython.final
cdef class Runs:
    cdef readonly int length
    cdef uint64_t[::1] bits

    # Whether the training text has the `length - 1` symbols before `here` and then this one.
    cdef bint holds(self, const symbol_t* here, symbol_t symbol) noexcept nogil
    # Whether it has, as one of its sequences, the symbols from the last <s> before `here`.
    cdef bint holds_whole(self, const symbol_t* here) noexcept nogil
