from libc.stdint cimport int64_t, uint8_t

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport symbol_t
from anygram._core.heap cimport Entry
from anygram._core.predict.predictor cimport Predictor

cdef enum:
    ZIPF = 10  # of a mass m, the kth likeliest word has about m / (ZIPF k)


cdef class Head:
    cdef Predictor predictor
    cdef const symbol_t* here
    cdef double least  # every symbol at least this likely has been seen
    cdef double rest  # the probability of the symbols not seen
    cdef Buffer entries  # Entry(probability, symbol) for those seen that are possible and admitted
    cdef Buffer ranked  # the Entry values that `rank` leaves, best first
    cdef Buffer nominees, scores  # scratch: symbol_t, and double
    cdef uint8_t* seen  # a bit for each symbol
    cdef double* mass  # the whole distribution, if `is_spread`
    cdef bint is_spread
    cdef int64_t effort  # spent so far, in draws or their like

    # Those that return int return -1 if memory ran out.

    # Whether a symbol belongs among the entries. A subclass may narrow it.
    cdef bint admits(self, symbol_t symbol) noexcept nogil
    # Forgets all, and turns to the context before `here`.
    cdef void open(self, const symbol_t* here) noexcept nogil
    # Takes in a symbol of known probability, unless it has been seen.
    cdef int enter(self, symbol_t symbol, double probability) noexcept nogil
    # Sees every symbol whose probability is at least `least`, and perhaps others.
    cdef int widen(self, double least) noexcept nogil
    # Sets `ranked` to the likeliest `top` admitted symbols, or all that are possible if fewer.
    cdef int rank(self, Py_ssize_t top) noexcept nogil

    cdef int enter_nominees(self, double least) noexcept nogil
    cdef int enter_from_spread(self, double least) noexcept nogil


cdef inline bint has_seen(Head head, symbol_t symbol) noexcept nogil:
    return head.seen[symbol >> 3] >> (symbol & 7) & 1
