"""Draws sequences from any predictor."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

from anygram._core.arrays cimport Buffer, append
from anygram._core.common cimport END, START, symbol_t
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.sampling cimport NO_MEMORY, NOTHING, Rules, Sampler
from anygram._core.rng cimport Rng, seeded

cdef enum:
    LANES = 16  # sequences that advance together, so that their cache misses overlap
    FRESH_STARTS = 8  # after so many attempts, a sequence that would end as a copy goes on instead

cdef struct Lane:
    Buffer text  # the context, then what has been drawn
    Rng rng
    Py_ssize_t sequence


cdef inline const symbol_t* end_of(const Lane* lane) noexcept nogil:
    return <symbol_t*>lane.text.data + lane.text.count


@cython.final
cdef class Batch:
    """An attempt at each of some numbered sequences.

    Each attempt has its own random stream, so no sequence depends on its batch. It fails if it is
    a whole sequence of the training text, where copies are limited, or if it is cut off and
    must be `whole`.
    """

    cdef Rules rules
    cdef Sampler sampler
    cdef const symbol_t[::1] context
    cdef const int64_t[::1] numbers
    cdef uint64_t seed, attempt
    cdef int64_t min_length, max_length
    cdef bint whole
    cdef Lane lanes[LANES]
    cdef int active
    cdef Py_ssize_t started
    cdef Buffer finished
    cdef int64_t[:, ::1] spans  # by sequence: where it begins and ends in `finished`
    cdef uint8_t[::1] passed

    def __init__(
        self, Rules rules not None, const symbol_t[::1] context, const int64_t[::1] numbers,
        uint64_t seed, uint64_t attempt, int64_t min_length, int64_t max_length, bint whole,
    ):
        rules.predictor.check(context, 0, context.shape[0])
        self.rules, self.context, self.numbers = rules, context, numbers
        self.seed, self.attempt = seed, attempt
        self.min_length, self.max_length, self.whole = min_length, max_length, whole
        self.spans = np.zeros((numbers.shape[0], 2), np.int64)
        self.passed = np.zeros(numbers.shape[0], np.uint8)

    def __dealloc__(self):
        cdef int i
        for i in range(LANES):
            free(self.lanes[i].text.data)
        free(self.finished.data)

    cdef inline bint is_copy(self, const Lane* lane) noexcept nogil:
        return self.rules.runs is not None and self.rules.runs.holds_whole(end_of(lane))

    cdef int extend(self, Lane* lane) noexcept nogil:
        """Draws a symbol. Returns 1 if the sequence is over."""
        cdef Py_ssize_t given = self.context.shape[0], drawn = lane.text.count - given
        cdef bint may_end = drawn >= self.min_length
        cdef int symbol = NOTHING
        if may_end and self.attempt >= FRESH_STARTS:
            may_end = not self.is_copy(lane)
        if drawn < self.max_length or self.whole:
            symbol = self.sampler.sample(end_of(lane), may_end, &lane.rng)
        if symbol == NO_MEMORY:
            return -1
        if symbol != NOTHING and symbol != END and drawn < self.max_length:
            return append(&lane.text, &symbol, 1, sizeof(symbol_t))
        if (self.whole and symbol != END) or (self.max_length and self.is_copy(lane)):
            return 1
        self.passed[lane.sequence] = True
        self.spans[lane.sequence, 0] = self.finished.count
        self.spans[lane.sequence, 1] = self.finished.count + drawn
        return append(&self.finished, end_of(lane) - drawn, drawn, sizeof(symbol_t)) or 1

    cdef int step(self) noexcept nogil:
        """Fills the idle lanes, and draws a symbol in each."""
        cdef const symbol_t* contexts[LANES]
        cdef Lane* lane
        cdef int i, status
        while self.active < LANES and self.started < self.numbers.shape[0]:
            lane = self.lanes + self.active
            lane.rng = seeded(self.seed, self.numbers[self.started] + (self.attempt << 32))
            lane.sequence, lane.text.count = self.started, 0
            if append(&lane.text, &self.context[0], self.context.shape[0], sizeof(symbol_t)) < 0:
                return -1
            self.active, self.started = self.active + 1, self.started + 1
        if self.active > 1:
            for i in range(self.active):
                contexts[i] = end_of(self.lanes + i)
            self.rules.predictor.warm(contexts, self.active)
        self.sampler.effort += self.active
        for i in range(self.active - 1, -1, -1):
            status = self.extend(self.lanes + i)
            if status < 0:
                return -1
            if status:
                self.active -= 1
                self.lanes[i], self.lanes[self.active] = self.lanes[self.active], self.lanes[i]
        return 0

    cdef inline bint is_done(self) noexcept nogil:
        return self.active == 0 and self.started == self.numbers.shape[0]

    def advance(self, int64_t draws):
        """Works for about as long as so many draws take, and says whether all is done."""
        self.sampler = Sampler(self.rules)
        with nogil:
            while self.sampler.effort < draws and not self.is_done():
                if self.step() < 0:
                    raise MemoryError
        self.sampler = None  # its scratch is as large as the vocabulary, and many batches wait
        return self.is_done()

    def result(self):
        """The ids drawn, less contexts and ends; each one's span in them; and whether it passed."""
        ids = np.empty(self.finished.count, np.uint32)
        cdef symbol_t[::1] out = ids
        if self.finished.count:
            memcpy(&out[0], self.finished.data, self.finished.count * sizeof(symbol_t))
        return ids, np.asarray(self.spans), np.asarray(self.passed).view(bool)


def lists_empty_sequence(Predictor tree not None):
    """Whether a context tree has the bigram <s> </s>."""
    cdef symbol_t[2] ids = [START, END]
    cdef double value
    cdef int matched
    if tree.step(ids + 1, &value, &matched) < 0:
        raise MemoryError
    return matched > 1
