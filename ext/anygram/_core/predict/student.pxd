from anygram._core.common cimport symbol_t


cdef class Sketcher:
    # Sums a learner's distributions, and its student's, with their light parts blurred.

    # Adds weight * p(. | context) to the sum, a part of which goes to `out` at once.
    cdef void add(self, const symbol_t* here, double weight, float* out) noexcept nogil

    # Adds the rest of the sum to `out`, and returns the mass blurred, times the forks it skipped.
    cdef double finish(self, float* out) noexcept nogil


cdef class Gauge:
    # Measures the entropy of a model's predictions, or of what adaptation makes of them.

    cdef Sketcher sketcher

    # Begins with weight * p(. | context), less `replaced` times the learner's. The caller may add
    # to the array that is returned.
    cdef float* start(self, const symbol_t* here, double weight, double replaced) noexcept nogil

    # The entropy in bits.
    cdef double finish(self) noexcept nogil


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

    # The same, into a sum of its learner's.
    cdef void sketch(self, Sketcher sketcher, double weight, float* out) noexcept nogil

    cdef void learn(self, symbol_t symbol) noexcept nogil
