from anygram._core.common cimport symbol_t


cdef class Spreader:
    # Sums a learner's distributions, and its student's, at LINE positions side by side. `out` has a
    # line of floats for each symbol, in which each position has a lane.

    # Adds weight * p(. | context) to a lane, though some of it waits for `finish`. Once a lane.
    cdef void add(self, const symbol_t* here, double weight, int lane, float* out) noexcept nogil

    cdef void finish(self, float* out) noexcept nogil


cdef class Gauge:
    # Measures the entropy of a model's predictions, or of what adaptation makes of them.

    cdef Spreader spreader
    cdef float* lines  # as the spreader's `out`

    # Begins a position with weight * p(. | context), less `replaced` times the learner's. Returns
    # its lane, which the caller may add to. Its entropy in bits is in `result` after `finish`.
    cdef int start(
        self, const symbol_t* here, double weight, double replaced, double* result
    ) noexcept nogil

    cdef void finish(self) noexcept nogil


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

    # The same, as its learner's spreader would add it.
    cdef void spread_lane(
        self, Spreader spreader, double weight, int lane, float* out
    ) noexcept nogil

    cdef void learn(self, symbol_t symbol) noexcept nogil
