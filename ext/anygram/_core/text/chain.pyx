"""Passes over one table of a back-off model. ngrams/histories.py explains the chain."""

cimport cython
from libc.math cimport log
from libc.stdint cimport uint32_t

import numpy as np

from anygram._core.common cimport prefetch

cdef enum:
    AHEAD = 32  # how far before its turn a row's memory is asked for

cdef struct State:  # of an n-gram that is a context
    float arriving  # its own share, and what backs off to it
    float backoff
    float fallen  # from longer contexts, in the step under way
    float barred  # in that step: what backed off from contexts that list its last word

STATE = np.dtype([(name, "f4") for name in ("arriving", "backoff", "fallen", "barred")])


@cython.final
cdef class Links:
    """The rows, in the order below, of each n-gram's context and suffix, and its probability."""

    cdef const uint32_t[::1] context, suffix
    cdef readonly object probability
    cdef const float[::1] p
    cdef State[::1] lower
    cdef Py_ssize_t size

    def __init__(
        self, const uint32_t[::1] context, const uint32_t[::1] suffix, probability, State[::1] lower
    ):
        self.context, self.suffix, self.size, self.lower = context, suffix, len(context), lower
        self.p = self.probability = probability
        if not len(suffix) == len(probability) == self.size:
            raise ValueError("the arrays do not fit together")
        if self.size and max(np.max(context), np.max(suffix)) >= len(lower):
            raise ValueError("a link is out of range")

    cdef inline Py_ssize_t coming(self, Py_ssize_t i) noexcept nogil:
        return min(i + <Py_ssize_t>AHEAD, self.size - 1)

    def step(self, State[::1] own, bint last, int parts, int part):
        """Moves what arrives at each context to its n-grams, and on from them to their suffixes.

        The longest n-grams have no `own`. In the `last` step all falls, not just what backs off.
        Each of the `parts` has its own range of suffixes, so they can run side by side.
        """
        cdef Py_ssize_t i
        cdef const State* context
        cdef State* suffix
        cdef float share
        cdef bint longest = own is None
        cdef Py_ssize_t size = self.lower.shape[0]
        cdef Py_ssize_t low = size * part // parts, high = size * (part + 1) // parts
        if not longest and own.shape[0] != self.size:
            raise ValueError("the arrays do not fit together")
        with nogil:
            for i in range(self.size):
                if not low <= self.suffix[i] < high:
                    continue
                prefetch(&self.lower[self.context[self.coming(i)]])
                prefetch(&self.lower[self.suffix[self.coming(i)]])
                context, suffix = &self.lower[self.context[i]], &self.lower[self.suffix[i]]
                if longest:
                    share = self.p[i] * context.arriving
                else:
                    share = own[i].fallen + self.p[i] * max(context.arriving - own[i].barred, 0)
                    own[i] = State(share, own[i].backoff, 0, 0)
                    share *= 1 if last else own[i].backoff
                suffix.fallen += share
                suffix.barred += context.arriving * context.backoff

    def losses(self, const float[::1] lower_p, double trace):
        """The nats lost by dropping each n-gram alone (Stolcke 1998), under the settled chain."""
        cdef Py_ssize_t i
        cdef double p, shorter, left, available, loss
        cdef State* context
        if lower_p.shape[0] != self.lower.shape[0]:
            raise ValueError("the arrays do not fit together")
        result = np.empty(self.size, np.float32)
        cdef float[::1] out = result
        with nogil:
            for i in range(self.size):  # the two spare fields sum what each context lists
                prefetch(&self.lower[self.context[self.coming(i)]])
                prefetch(&lower_p[self.suffix[self.coming(i)]])
                context, out[i] = &self.lower[self.context[i]], lower_p[self.suffix[i]]
                context.fallen += self.p[i]
                context.barred += out[i]
            for i in range(self.size):
                prefetch(&self.lower[self.context[self.coming(i)]])
                context, p, shorter = &self.lower[self.context[i]], self.p[i], out[i] + 1e-100
                left, available = max(1.0 - context.fallen, 0.0), max(1.0 - context.barred, 0.0)
                # Without the n-gram, the back-off weight is (left + p) / (available + shorter).
                loss = p * log(p * (available + shorter) / (shorter * (left + p))) if p > 0 else 0
                if min(left, available) > trace:
                    loss += left * log(left * (available + shorter) / (available * (left + p)))
                loss *= context.arriving
                out[i] = <float>loss if loss > 0 else 0
        return result
