from anygram._core.common cimport symbol_t


cdef class Student:
    # A private copy of a model that learns from one text, a symbol at a time.

    # Forgets all that it has learned.
    cdef void restart(self) noexcept nogil

    # Turns to a position that holds a symbol. Returns whether it predicts there; if so, the calls
    # below are about that position, and `learn` comes last.
    cdef bint attend(self, const symbol_t* here) noexcept nogil

    cdef double probability(self, symbol_t symbol) noexcept nogil

    # out[w] += weight * p(w), for every symbol w.
    cdef void spread(self, double weight, double* out) noexcept nogil

    cdef void learn(self, symbol_t symbol) noexcept nogil
