"""What a model that goes on learning offers the short-term model."""

from anygram._core.common cimport symbol_t


cdef class Sketcher:
    cdef void add(self, const symbol_t* here, double weight, float* out) noexcept nogil:
        pass

    cdef double finish(self, float* out) noexcept nogil:
        return 0


cdef class Gauge:
    cdef float* start(self, const symbol_t* here, double weight, double replaced) noexcept nogil:
        return NULL

    cdef double finish(self) noexcept nogil:
        return 0


cdef class Student:
    """This one never predicts. student.pxd gives each method's contract."""

    cdef void restart(self) noexcept nogil:
        pass

    cdef bint attend(self, const symbol_t* here) noexcept nogil:
        return False

    cdef double probability(self, symbol_t symbol) noexcept nogil:
        return 0

    cdef void spread(self, double weight, double* out) noexcept nogil:
        pass

    cdef void sketch(self, Sketcher sketcher, double weight, float* out) noexcept nogil:
        pass

    cdef void learn(self, symbol_t symbol) noexcept nogil:
        pass
