"""Draws a depth's discount d and strength s from their posterior, given the seating.

A restaurant with c customers at t tables has likelihood (Teh 2006)
    prod_(i < t) (s + i d)  /  prod_(i < c) (s + i)  *  prod_tables prod_(j < size) (j - d),
with i and j counted from 1. A priori d is uniform and log s is normal.
"""

from libc.math cimport INFINITY, exp, lgamma, log
from libc.stdint cimport int64_t, uint64_t

from anygram._core.rng cimport Rng, seeded, uniform

cdef double LOG_STRENGTH_SPREAD = 2.5
cdef double[2] LOWEST = [1e-3, -7]  # of d and log s
cdef double[2] HIGHEST = [0.999, 14]


cdef double log_rising(const int64_t[:, ::1] histogram, double start, double factor) noexcept:
    """Sums log prod_(0 < i < value) factor * (start + i), taking each bucket at its mean."""
    cdef double total = 0, value, first = lgamma(start + 1), log_factor = log(factor)
    cdef Py_ssize_t i
    for i in range(2, histogram.shape[0]):
        if histogram[i, 0]:
            value = <double>histogram[i, 1] / histogram[i, 0]
            total += histogram[i, 0] * (lgamma(start + value) - first + (value - 1) * log_factor)
    return total


cdef double log_posterior(const int64_t[:, :, ::1] histograms, const double* point) noexcept:
    cdef double discount = point[0], strength = exp(point[1])
    return (
        log_rising(histograms[1], strength / discount, discount)
        - log_rising(histograms[0], strength, 1)
        + log_rising(histograms[2], -discount, 1)
        - 0.5 * point[1] * point[1] / (LOG_STRENGTH_SPREAD * LOG_STRENGTH_SPREAD)
    )


def draw(
    const int64_t[:, :, ::1] histograms, double discount, double strength, uint64_t seed,
    uint64_t stream,
):
    """The next discount and strength, by slice sampling each in turn."""
    cdef Rng rng = seeded(seed, stream)
    cdef double[2] point = [discount, log(strength)]
    cdef double low, high, start, level, height = log_posterior(histograms, point)
    cdef int step, axis
    for step in range(4):
        axis = step % 2
        low, high, start = LOWEST[axis], HIGHEST[axis], point[axis]
        level, height = height + log(1 - uniform(&rng)), -INFINITY
        while height < level and high - low > 1e-9:
            point[axis] = low + uniform(&rng) * (high - low)
            height = log_posterior(histograms, point)
            if point[axis] < start:
                low = point[axis]
            else:
                high = point[axis]
    return point[0], exp(point[1])
