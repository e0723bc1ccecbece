"""Passes over one table of a back-off model. ngrams/histories.py explains the chain."""

from libc.math cimport exp, log
from libc.stdint cimport uint32_t

import numpy as np

from anygram._core.common cimport prefetch

cdef enum:
    AHEAD = 32  # how far before its turn a row's memory is asked for

cdef double LN10 = 2.302585092994046


cdef class Links:
    """The rows, in the order below, of each n-gram's context and of its suffix."""

    cdef const uint32_t[::1] context, suffix
    cdef Py_ssize_t size, lower

    def __init__(self, const uint32_t[::1] context, const uint32_t[::1] suffix, Py_ssize_t lower):
        self.context, self.suffix, self.size, self.lower = context, suffix, len(context), lower
        if len(suffix) != self.size or self.size and max(np.max(context), np.max(suffix)) >= lower:
            raise ValueError("a link is out of range")

    cdef check(self, tuple own, tuple below):
        if {len(a) for a in own} != {self.size} or {len(a) for a in below} != {self.lower}:
            raise ValueError("the arrays do not fit together")

    cdef inline Py_ssize_t coming(self, Py_ssize_t i) noexcept nogil:
        return min(i + <Py_ssize_t>AHEAD, self.size - 1)

    def fall(self, const double[::1] values, double[::1] sums):
        """Adds each n-gram's value to its suffix's sum."""
        cdef Py_ssize_t i
        self.check((values,), (sums,))
        with nogil:
            for i in range(self.size):
                prefetch(&sums[self.suffix[self.coming(i)]])
                sums[self.suffix[i]] += values[i]

    def rise(
        self, const float[::1] p, double[::1] states, const double[::1] arriving,
        const float[::1] backoff, double[::1] barred,
    ):
        """Moves what arrives at each context to its n-grams.

        `states` comes with what is barred from each n-gram, and leaves with its new share. What
        backs off from a context is added to `barred` at the suffixes of its n-grams.
        """
        cdef Py_ssize_t i
        cdef uint32_t context
        self.check((p, states), (arriving, backoff, barred))
        with nogil:
            for i in range(self.size):
                prefetch(&barred[self.suffix[self.coming(i)]])
                context = self.context[i]
                states[i] = p[i] * max(arriving[context] - states[i], 0.0)
                barred[self.suffix[i]] += arriving[context] * backoff[context]

    def losses(
        self, const float[::1] log_p, const float[::1] log_lower, const float[::1] log_backoff,
        const double[::1] histories, double trace,
    ):
        """The nats lost by dropping each n-gram alone (Stolcke 1998). Logarithms are base 10."""
        cdef Py_ssize_t i
        cdef double p, shorter, left, available, weight, loss
        cdef uint32_t context
        self.check((log_p,), (log_lower, log_backoff, histories))
        result = np.empty(self.size, np.float32)
        cdef float[::1] out = result
        cdef double[:, ::1] listed = np.zeros((self.lower, 2))
        with nogil:
            for i in range(self.size):
                prefetch(&log_lower[self.suffix[self.coming(i)]])
                out[i] = log_lower[self.suffix[i]]
                listed[self.context[i], 0] += exp(LN10 * log_p[i])
                listed[self.context[i], 1] += exp(LN10 * out[i])
            for i in range(self.size):
                context, p, shorter = self.context[i], exp(LN10 * log_p[i]), exp(LN10 * out[i])
                left, available = max(1 - listed[context, 0], 0.0), max(1 - listed[context, 1], 0.0)
                # Without the n-gram, its mass joins what is left, under this log back-off weight.
                weight = log((left + p) / (available + shorter))
                loss = p * (LN10 * (<double>log_p[i] - out[i]) - weight) if p > 0 else 0
                loss += left * (LN10 * log_backoff[context] - weight) if left > trace else 0
                loss *= histories[context]
                out[i] = <float>loss if loss > 0 else 0
        return result
