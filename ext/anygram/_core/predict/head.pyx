"""The likeliest symbols after a context, exactly, and mostly without a pass over the vocabulary.

The predictor nominates the symbols that may reach a threshold, and those are scored. The threshold
falls until the caller has enough; when it is so low that a pass is cheaper, the pass is made.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

import numpy as np

from anygram._core.arrays cimport append, reserve
from anygram._core.common cimport BREAK, START, symbol_t
from anygram._core.heap cimport Entry, clear, offer, sort_best
from anygram._core.predict.predictor cimport Predictor

# These trade time alone; bench/generation.py shows their effect.
cdef enum:
    FEW = 512  # a vocabulary of up to so many symbols is always taken whole
    PASS_SHARE = 64  # a pass over the vocabulary costs about what scoring this fraction of it does
    ROUNDS = 8  # thresholds tried before all that is possible is taken


cdef class Head:
    """Scratch for one thread. head.pxd gives each method's contract."""

    def __init__(self, Predictor predictor not None):
        self.predictor = predictor
        self.seen = <uint8_t*>calloc(predictor.size // 8 + 1, 1)
        if self.seen == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.entries.data)
        free(self.ranked.data)
        free(self.nominees.data)
        free(self.scores.data)
        free(self.seen)
        free(self.mass)

    cdef bint admits(self, symbol_t symbol) noexcept nogil:
        return True

    cdef void open(self, const symbol_t* here) noexcept nogil:
        memset(self.seen, 0, self.predictor.size // 8 + 1)
        self.seen[0] = 1 << START  # which is never predicted
        self.here, self.least, self.rest, self.is_spread = here, 2, 1, False
        self.entries.count = 0

    cdef int enter(self, symbol_t symbol, double probability) noexcept nogil:
        return 0 if has_seen(self, symbol) else take(self, symbol, probability)

    cdef int widen(self, double least) noexcept nogil:
        cdef Py_ssize_t size = self.predictor.size
        cdef int status = 1
        if least >= self.least:
            return 0
        if size <= FEW:
            least = 0
        # About rest / (ZIPF least) symbols reach the threshold, and some five times more are named.
        if not self.is_spread and 2 * least * size > PASS_SHARE * max(self.rest, 1e-6):
            status = self.enter_nominees(least)
        if status > 0:
            status = self.enter_from_spread(least)
        self.least = least
        return status

    cdef int enter_nominees(self, double least) noexcept nogil:
        """Returns 1, having entered none, if a pass would be quicker."""
        cdef Py_ssize_t i, fresh = 0
        self.nominees.count = 0
        cdef int status = self.predictor.nominate(self.here, least, &self.nominees)
        if status or self.nominees.count > self.predictor.size // (PASS_SHARE // 4):
            return status or 1
        cdef symbol_t* symbols = <symbol_t*>self.nominees.data
        for i in range(self.nominees.count):
            if symbols[i] < self.predictor.size and not has_seen(self, symbols[i]):
                mark(self, symbols[i])
                symbols[fresh] = symbols[i]
                fresh += 1
        self.effort += fresh + 1
        if fresh == 0:
            return 0
        if reserve(&self.scores, fresh, sizeof(double)) < 0:
            return -1
        cdef double* scores = <double*>self.scores.data
        status = self.predictor.score_each(self.here, symbols, fresh, scores)
        for i in range(fresh if status == 0 else 0):
            status |= take(self, symbols[i], scores[i])
        return status

    cdef int enter_from_spread(self, double least) noexcept nogil:
        cdef Py_ssize_t symbol, size = self.predictor.size
        cdef int status = 0
        self.effort += size // PASS_SHARE + 1
        if self.mass == NULL:
            self.mass = <double*>malloc(size * sizeof(double))
            if self.mass == NULL:
                return -1
        cdef double* mass = self.mass
        if not self.is_spread:
            memset(mass, 0, size * sizeof(double))
            if self.predictor.spread(self.here, 1, mass) < 0:
                return -1
            self.is_spread = True
        for symbol in range(size):
            if mass[symbol] >= least and not has_seen(self, symbol):
                status |= take(self, symbol, mass[symbol])
        return status

    cdef int rank(self, Py_ssize_t top) noexcept nogil:
        cdef Py_ssize_t i, offered = 0
        cdef double guess
        cdef int rounds = 0
        self.ranked.count = 0
        if reserve(&self.ranked, top, sizeof(Entry)) < 0:
            return -1
        cdef Entry* best = <Entry*>self.ranked.data
        clear(best, top)
        while True:
            for i in range(offered, self.entries.count):
                offer(best, top, (<Entry*>self.entries.data)[i])
            offered = self.entries.count
            if best[0].value >= self.least:  # no symbol that is unseen can displace the worst
                break
            rounds += 1
            guess = min(self.least / 4, self.rest / (ZIPF * top)) if rounds < ROUNDS else 0
            if self.widen(max(best[0].value, guess)) < 0:
                return -1
        self.ranked.count = sort_best(best, top)
        return 0


cdef inline void mark(Head head, symbol_t symbol) noexcept nogil:
    head.seen[symbol >> 3] |= 1 << (symbol & 7)


cdef inline int take(Head head, symbol_t symbol, double probability) noexcept nogil:
    cdef Entry entry = Entry(probability, symbol)
    mark(head, symbol)
    head.rest -= probability
    if probability > 0 and head.admits(symbol):
        return append(&head.entries, &entry, 1, sizeof(Entry))
    return 0


def likeliest(
    Predictor predictor not None, const symbol_t[::1] ids, const int64_t[::1] positions,
    Py_ssize_t top,
):
    """For each position, a row of the likeliest symbols there and one of their probabilities.

    A position may be just past the ids. BREAK and zero follow the last symbol that is possible.
    """
    cdef Py_ssize_t i, k
    cdef int64_t first = ids.shape[0], last = 0
    if not 1 <= top <= predictor.size:
        raise ValueError("top is out of range")
    for i in range(positions.shape[0]):
        first, last = min(first, positions[i]), max(last, positions[i])
    if positions.shape[0]:
        if first < 1:
            raise ValueError("a position has no context")
        predictor.check(ids, first, last)
    symbols = np.empty((positions.shape[0], top), np.uint32)
    probabilities = np.empty((positions.shape[0], top))
    cdef symbol_t[:, ::1] keys = symbols
    cdef double[:, ::1] values = probabilities
    cdef Head head = Head(predictor)
    cdef Entry entry
    with nogil:
        for i in range(positions.shape[0]):
            head.open(&ids[0] + positions[i])
            if head.rank(top) < 0:
                raise MemoryError
            for k in range(top):
                entry = (<Entry*>head.ranked.data)[k] if k < head.ranked.count else Entry(0, BREAK)
                keys[i, k], values[i, k] = <symbol_t>entry.key, entry.value
    return symbols, probabilities
