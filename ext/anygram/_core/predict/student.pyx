"""What a model that goes on learning offers the short-term model."""

import numpy as np

from anygram._core.common cimport symbol_t
from anygram._core.lanes cimport LINE


def lines_of_zeros(Py_ssize_t count):
    """Rows of floats that each fill one cache line."""
    floats = np.zeros((count + 1) * LINE, np.float32)
    return floats[-floats.ctypes.data // 4 % LINE:][:count * LINE].reshape(count, LINE)


cdef class Spreader:
    cdef void add(self, const symbol_t* here, double weight, int lane, float* out) noexcept nogil:
        pass

    cdef void finish(self, float* out) noexcept nogil:
        pass


cdef class Gauge:
    cdef int start(
        self, const symbol_t* here, double weight, double replaced, double* result
    ) noexcept nogil:
        return 0

    cdef void finish(self) noexcept nogil:
        pass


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

    cdef void spread_lane(
        self, Spreader spreader, double weight, int lane, float* out
    ) noexcept nogil:
        pass

    cdef void learn(self, symbol_t symbol) noexcept nogil:
        pass
