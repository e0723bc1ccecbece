# The aggregate model's predictor (Saul and Pereira 1997):
#     p(w | u) = sum over classes c of p(c | u) * p(w | c).

cimport cython
from libc.string cimport memset

import numpy as np

from anygram._core.arrays cimport Buffer, append, count_up_to
from anygram._core.common cimport (
    BREAK, MAX_CONTEXT, UNKNOWN, is_boundary, prefetch, symbol_t,
)
from anygram._core.lanes cimport (
    GROUP, LANES, LINE, Lanes, flush_denormals, lanes_load, lanes_of, multiply_add,
    restore_denormals, sum_each,
)
from anygram._core.predict.predictor cimport Predictor
from anygram._core.rng cimport Rng, uniform


cdef enum:
    BATCH = 256  # positions whose rows are looked up before any is read; whole groups
    AHEAD = 12  # positions between a prefetch and its use
    FETCHED = 128  # floats of a row to prefetch; the processor follows a longer row by itself


cdef inline void dot_pairs(
    const float** left, const float** right, Py_ssize_t classes, float* out
) noexcept nogil:
    """The dot products of a group of pairs of rows."""
    cdef Lanes a = lanes_of(0), b = a, c = a, d = a
    cdef Py_ssize_t step, k, i
    for step in range(classes // LANES):
        k = step * LANES
        a = multiply_add(lanes_load(left[0] + k), lanes_load(right[0] + k), a)
        b = multiply_add(lanes_load(left[1] + k), lanes_load(right[1] + k), b)
        c = multiply_add(lanes_load(left[2] + k), lanes_load(right[2] + k), c)
        d = multiply_add(lanes_load(left[3] + k), lanes_load(right[3] + k), d)
    sum_each(a, b, c, d, out)
    for k in range(classes - classes % LANES, classes):
        for i in range(GROUP):
            out[i] += left[i][k] * right[i][k]


@cython.final
cdef class Factored(Predictor):
    """Both factors hold a row for each symbol.

    For drawing, `cumulative[c, k]` is the mass in class c of the first (k + 1) * span symbols.
    """

    cdef const float[:, ::1] memberships  # p(class | context)
    cdef const float[:, ::1] emissions  # p(symbol | class)
    cdef const float[::1] marginal  # p(class), for where there is no context
    cdef const float[:, ::1] cumulative
    cdef const symbol_t[::1] by_peak  # the symbols, by falling peak: the most that any class emits
    cdef const float[::1] peaks  # negated, so that they rise
    cdef Py_ssize_t classes, span
    cdef int lag

    def __init__(
        self, const float[:, ::1] memberships not None, const float[:, ::1] emissions not None,
        const float[::1] marginal not None, const float[:, ::1] cumulative not None,
        Py_ssize_t span, int lag,
    ):
        cdef Py_ssize_t size = emissions.shape[0], classes = emissions.shape[1]
        if not (
            3 <= size < BREAK and classes > 0 and memberships.shape[0] == size
            and memberships.shape[1] == marginal.shape[0] == cumulative.shape[0] == classes
            and 0 < span < BREAK and cumulative.shape[1] == (size + span - 1) // span
        ):
            raise ValueError("the factors differ in shape")
        if not 1 <= lag <= MAX_CONTEXT:
            raise ValueError("the lag is out of range")
        self.memberships, self.emissions = memberships, emissions
        self.marginal, self.cumulative = marginal, cumulative
        self.size, self.classes, self.span, self.lag = size, classes, span, lag
        self.reach = lag
        peaks = -np.max(emissions, axis=1)
        order = np.argsort(peaks, kind="stable")
        self.by_peak, self.peaks = order.astype(np.uint32), peaks[order]

    @property
    def factors(self):
        if self.lag > 1:
            return None
        return np.asarray(self.memberships), np.asarray(self.emissions), np.asarray(self.marginal)

    cdef inline const float* classes_after(self, const symbol_t* here) noexcept nogil:
        cdef int back = 1
        while back < self.lag and not is_boundary(here[-back]):
            back += 1
        if here[-back] >= self.size:
            return &self.marginal[0]
        return &self.memberships[here[-back], 0]

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef const float* left[BATCH + AHEAD]
        cdef const float* right[BATCH + AHEAD]
        cdef float dots[BATCH]
        cdef Py_ssize_t classes = self.classes, done = 0, size, i, k, group, line
        cdef Py_ssize_t lines = (min(classes, <Py_ssize_t>FETCHED) + LINE - 1) // LINE
        cdef unsigned mode = flush_denormals()
        while done < count:
            size = min(count - done, <Py_ssize_t>BATCH)
            for i in range(size):
                if is_boundary(symbols[done + i]) or symbols[done + i] >= self.size:
                    left[i] = right[i] = &self.marginal[0]
                else:
                    left[i] = self.classes_after(here + done + i)
                    right[i] = &self.emissions[symbols[done + i], 0]
            for i in range(size, min(size + AHEAD + GROUP, <Py_ssize_t>(BATCH + AHEAD))):
                left[i] = right[i] = &self.marginal[0]
            for group in range((size + GROUP - 1) // GROUP):
                i = group * GROUP
                for line in range(lines):
                    for k in range(GROUP):
                        prefetch(left[i + AHEAD + k] + line * LINE)
                        prefetch(right[i + AHEAD + k] + line * LINE)
                dot_pairs(left + i, right + i, classes, dots + i)
            for i in range(size):
                out[done + i] = 1 if is_boundary(symbols[done + i]) else dots[i]
            done += size
        restore_denormals(mode)
        return 0

    cdef inline void dot_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double weight,
        double* out,
    ) noexcept nogil:
        """Adds the weighted probabilities of some symbols, or of the first `count` if NULL."""
        cdef const float* left[GROUP]
        cdef const float* right[GROUP]
        cdef float dots[GROUP]
        cdef Py_ssize_t group, k, i
        cdef unsigned mode = flush_denormals()
        for k in range(GROUP):
            left[k] = self.classes_after(here)
        for group in range((count + GROUP - 1) // GROUP):
            for k in range(GROUP):
                i = min(group * GROUP + k, count - 1)
                right[k] = &self.emissions[<Py_ssize_t>symbols[i] if symbols else i, 0]
            dot_pairs(left, right, self.classes, dots)
            for k in range(min(<Py_ssize_t>GROUP, count - group * GROUP)):
                out[group * GROUP + k] += weight * dots[k]
        restore_denormals(mode)

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        self.dot_each(here, NULL, self.size, weight, out)
        return 0

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        memset(out, 0, count * sizeof(double))
        self.dot_each(here, symbols, count, 1, out)
        return 0

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        """A mean over the classes is at most the peak. Those that pass are scored, being cheap."""
        cdef double scores[BATCH]
        cdef Py_ssize_t done = 0, size, i
        cdef int status = 0
        least *= 1 - 1e-5  # for rounding
        cdef Py_ssize_t count = count_up_to(&self.peaks[0], self.size, <float>-least)
        while done < count:
            size = min(count - done, <Py_ssize_t>BATCH)
            self.score_each(here, &self.by_peak[done], size, scores)
            for i in range(size):
                if scores[i] >= least:
                    status |= append(symbols, &self.by_peak[done + i], 1, sizeof(symbol_t))
            done += size
        return status

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        """Draws a class, then a span of symbols by bisection, then a symbol."""
        cdef const float* memberships = self.classes_after(here)
        cdef Py_ssize_t chosen = pick(memberships, self.classes, 1, uniform(rng))
        cdef const float* totals = &self.cumulative[chosen, 0]
        cdef Py_ssize_t last = self.cumulative.shape[1] - 1
        cdef double remaining = uniform(rng) * totals[last]
        cdef Py_ssize_t low = count_up_to(totals, last, <float>remaining)
        if low:
            remaining -= totals[low - 1]
        low *= self.span
        depth[0] = memberships != &self.marginal[0]
        cdef symbol_t symbol = low + pick(
            &self.emissions[low, chosen], min(self.span, self.size - low), self.classes, remaining
        )
        return UNKNOWN if is_boundary(symbol) else symbol  # only if the factors are damaged


cdef inline Py_ssize_t pick(
    const float* masses, Py_ssize_t count, Py_ssize_t stride, double remaining
) noexcept nogil:
    """The index at which the masses add up past `remaining`, or the last that has any."""
    cdef Py_ssize_t i, chosen = 0
    for i in range(count):
        if masses[i * stride] > 0:
            chosen = i
            remaining -= masses[i * stride]
            if remaining < 0:
                break
    return chosen
