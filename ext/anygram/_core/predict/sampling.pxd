cimport cython

from anygram._core.common cimport symbol_t
from anygram._core.heap cimport Entry
from anygram._core.predict.head cimport Head
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.recall cimport Runs
from anygram._core.rng cimport Rng

cdef enum:
    NO_MEMORY = -1
    NOTHING = -2  # no symbol is allowed
    UNDECIDED = -3  # a quick way gave up


@cython.final
cdef class Rules:
    cdef Predictor predictor
    cdef Py_ssize_t top_k  # or zero
    cdef double power  # 1 / temperature
    cdef double top_p
    cdef bint unknown
    cdef bint sums_to_one  # without which the bounds on the unseen symbols fail
    cdef Runs runs  # that may not be copied, or None
    cdef readonly bint reshaped


@cython.final
cdef class Sampler(Head):
    cdef Rules rules
    cdef Rng* rng
    cdef bint may_end
    cdef bint is_open  # whether the head is that of this context
    cdef double drawn_probability  # of the symbol that a quick way last gave

    # The next symbol after `here`, or NOTHING, or NO_MEMORY.
    cdef int sample(self, const symbol_t* here, bint may_end, Rng* rng) noexcept nogil

    cdef void open_once(self) noexcept nogil
    cdef int propose(self) noexcept nogil
    cdef int weigh(self, int symbol) noexcept nogil
    cdef int plain(self) noexcept nogil
    cdef int flattened(self) noexcept nogil
    cdef int sharpened(self) noexcept nogil
    cdef int sharpened_by_head(self) noexcept nogil
    cdef int tempered(self) noexcept nogil
    cdef double enter_drawn(self, symbol_t symbol) noexcept nogil
    cdef int in_top(self, symbol_t symbol) noexcept nogil
    cdef int in_nucleus(self, symbol_t symbol) noexcept nogil
    cdef int by_rejection(self) noexcept nogil
    cdef int choose(self, Entry* entries, Py_ssize_t count) noexcept nogil
