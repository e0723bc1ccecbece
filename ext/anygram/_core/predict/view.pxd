cimport cython

from anygram._core.common cimport MAX_CONTEXT, symbol_t
from anygram._core.predict.predictor cimport Predictor

cdef enum:
    LEAD = MAX_CONTEXT + 1  # room for a context and the boundary before it


@cython.final
cdef class View(Predictor):
    cdef readonly Predictor part
    cdef readonly int gap
    cdef object arrays  # keeps what the pointers below point into
    cdef const symbol_t* contexts  # the part's id for each symbol of a context, or NULL
    cdef const symbol_t* targets  # the part's id for each symbol predicted, or NULL
    cdef const double* shares  # of its target's probability, for each symbol
    cdef const symbol_t* members  # the symbols, in order of their targets
    cdef const symbol_t* firsts  # where each target's members begin
    cdef const double* totals  # of the members' shares, running within each target

    # The part's `here` for a context and for the `more` positions after it. The buffer has room
    # for LEAD + more symbols.
    cdef const symbol_t* inner_context(
        self, const symbol_t* here, Py_ssize_t more, symbol_t* buffer
    ) noexcept nogil
