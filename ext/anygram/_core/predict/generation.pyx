"""Draws sequences from any predictor."""

cimport cython
from libc.math cimport exp, log
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.common cimport END, START, UNKNOWN, symbol_t
from anygram._core.heap cimport Entry, clear, heapify, offer, pop, sort_best
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.recall cimport Runs
from anygram._core.rng cimport Rng, seeded, uniform

cdef enum:
    LANES = 16  # sequences that advance together, so that their cache misses overlap
    REDRAWS = 24  # of a forbidden symbol, before a pass over the vocabulary

cdef struct Buffer:
    symbol_t* ids
    Py_ssize_t length, capacity

cdef struct Lane:
    Buffer text  # the context, then what has been drawn
    Rng rng
    Py_ssize_t sequence


cdef inline int append(Buffer* buffer, const symbol_t* ids, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t capacity = 2 * (buffer.length + count) + 64
    cdef void* grown
    if buffer.length + count >= buffer.capacity:
        grown = realloc(buffer.ids, capacity * sizeof(symbol_t))
        if grown == NULL:
            return -1
        buffer.ids, buffer.capacity = <symbol_t*>grown, capacity
    memcpy(buffer.ids + buffer.length, ids, count * sizeof(symbol_t))
    buffer.length += count
    return 0


@cython.final
cdef class Rules:
    """What is drawn from, and how. A `top_k` of zero and a `top_p` of one keep every symbol."""

    cdef Predictor predictor
    cdef const symbol_t[::1] context
    cdef uint64_t seed
    cdef int64_t min_length, max_length
    cdef Py_ssize_t top_k
    cdef double temperature, top_p
    cdef bint unknown, limited
    cdef Runs runs  # that may not be copied, if limited
    cdef readonly bint reshaped

    def __init__(
        self, Predictor predictor not None, const symbol_t[::1] context, uint64_t seed,
        int64_t min_length, int64_t max_length, double temperature, Py_ssize_t top_k, double top_p,
        bint unknown, Runs runs,
    ):
        predictor.check(context, 0, context.shape[0])
        if not (temperature > 0 and 0 <= top_k <= predictor.size and 0 < top_p <= 1):
            raise ValueError("an option is out of range")
        self.predictor, self.context, self.seed = predictor, context, seed
        self.min_length, self.max_length = min_length, max_length
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.unknown, self.runs, self.limited = unknown, runs, runs is not None
        self.reshaped = temperature != 1 or top_k != 0 or top_p != 1

    cdef inline bint allows(self, const Buffer* text, symbol_t symbol) noexcept nogil:
        if symbol == END:
            return text.length - self.context.shape[0] >= self.min_length
        if symbol == START or (symbol == UNKNOWN and not self.unknown):
            return False
        return not (self.limited and self.runs.holds(text.ids + text.length, symbol))

    cdef int choose(self, const double* mass, Entry* entries, Rng* rng) noexcept nogil:
        """Draws after top-k, the temperature and top-p, in that order. END if nothing is left."""
        cdef Py_ssize_t i, count = 0, first = 0
        cdef double largest = 0, total = 0, least, kept = 0
        if self.top_k:
            clear(entries, self.top_k)
            for i in range(self.predictor.size):
                offer(entries, self.top_k, Entry(mass[i], i))
            count = sort_best(entries, self.top_k)
        else:
            for i in range(self.predictor.size):
                entries[count] = Entry(mass[i], i)
                count += mass[i] > 0
        for i in range(count):
            largest = max(largest, entries[i].value)
        for i in range(count):
            if self.temperature != 1:
                entries[i].value = exp(log(entries[i].value / largest) / self.temperature)
            total += entries[i].value

        if self.top_p < 1 and count:
            least = (1 - self.top_p) * total / count  # all below this hold less than 1 - top_p
            for i in range(count):
                if entries[i].value >= min(least, 1.0 if self.temperature != 1 else largest):
                    entries[first] = Entry(-entries[i].value, -entries[i].key)  # best on top
                    first += 1
            count = first
            heapify(entries, count)
            while first and kept < self.top_p * total:
                kept -= pop(entries, first).value
                first -= 1
                entries[first] = Entry(-entries[first].value, -entries[first].key)
            total = kept

        total *= uniform(rng)
        for i in range(first, count):
            total -= entries[i].value
            if total < 0 or i + 1 == count:
                return <int>entries[i].key
        return END


@cython.final
cdef class Batch:
    """Consecutive sequences. Each has its own random stream, so none depends on its batch."""

    cdef Rules rules
    cdef Lane lanes[LANES]
    cdef int active
    cdef Py_ssize_t first, started
    cdef Buffer finished
    cdef int64_t[:, ::1] spans  # by sequence: where it begins and ends in `finished`
    cdef double* mass  # scratch by symbol, made when first needed
    cdef int64_t effort  # left in this call, in draws

    def __init__(self, Rules rules not None, Py_ssize_t first, Py_ssize_t count):
        self.rules, self.first, self.spans = rules, first, np.zeros((count, 2), np.int64)

    def __dealloc__(self):
        cdef int i
        for i in range(LANES):
            free(self.lanes[i].text.ids)
        free(self.finished.ids)

    cdef int next_symbol(self, Lane* lane) noexcept nogil:
        cdef const symbol_t* here = lane.text.ids + lane.text.length
        cdef Py_ssize_t size = self.rules.predictor.size
        cdef int symbol, depth
        if lane.text.length - self.rules.context.shape[0] >= self.rules.max_length:
            return END
        for _ in range(0 if self.rules.reshaped else REDRAWS):
            symbol = self.rules.predictor.draw(here, &lane.rng, &depth)
            if symbol < 0 or self.rules.allows(&lane.text, symbol):
                return symbol

        if self.mass == NULL:
            self.mass = <double*>realloc(NULL, size * (sizeof(double) + sizeof(Entry)))
            if self.mass == NULL:
                return -1
        memset(self.mass, 0, size * sizeof(double))
        if self.rules.predictor.spread(here, 1, self.mass) < 0:
            return -1
        for symbol in range(END + 1):
            self.mass[symbol] *= self.rules.allows(&lane.text, symbol)
        while True:
            self.effort -= size // 16
            symbol = self.rules.choose(self.mass, <Entry*>(self.mass + size), &lane.rng)
            if symbol == END or self.rules.allows(&lane.text, symbol):
                return symbol
            self.mass[symbol] = 0

    cdef int step(self) noexcept nogil:
        """Fills the idle lanes, and draws a symbol in each."""
        cdef Py_ssize_t given = self.rules.context.shape[0]
        cdef Lane* lane
        cdef int i, symbol
        while self.active < LANES and self.started < self.spans.shape[0]:
            lane = self.lanes + self.active
            lane.rng = seeded(self.rules.seed, self.first + self.started)
            lane.sequence, lane.text.length = self.started, 0
            if append(&lane.text, &self.rules.context[0], given) < 0:
                return -1
            self.active, self.started = self.active + 1, self.started + 1
        for i in range(self.active - 1, -1, -1):
            lane = self.lanes + i
            symbol = self.next_symbol(lane)
            if symbol < 0:
                return -1
            if symbol != END:
                if append(&lane.text, <symbol_t*>&symbol, 1) < 0:
                    return -1
                continue
            self.spans[lane.sequence, 0] = self.finished.length
            if append(&self.finished, lane.text.ids + given, lane.text.length - given) < 0:
                return -1
            self.spans[lane.sequence, 1] = self.finished.length
            self.active -= 1
            self.lanes[i], self.lanes[self.active] = self.lanes[self.active], self.lanes[i]
        return 0

    def advance(self, int64_t draws):
        """Works for about as long as so many draws take, and says whether all is done."""
        cdef const symbol_t* contexts[LANES]
        cdef int i, status = 0
        self.effort = draws
        with nogil:
            while self.effort > 0 and status == 0 and (
                self.active or self.started < self.spans.shape[0]
            ):
                for i in range(self.active):
                    contexts[i] = self.lanes[i].text.ids + self.lanes[i].text.length
                if self.active > 1:
                    self.rules.predictor.warm(contexts, self.active)
                self.effort -= self.active + 1
                status = self.step()
            free(self.mass)
            self.mass = NULL
        if status < 0:
            raise MemoryError
        return self.active == 0 and self.started == self.spans.shape[0]

    def result(self):
        """The ids drawn, without contexts or ends, and each sequence's span in them."""
        ids = np.empty(self.finished.length, np.uint32)
        cdef symbol_t[::1] out = ids
        if self.finished.length:
            memcpy(&out[0], self.finished.ids, self.finished.length * sizeof(symbol_t))
        return ids, np.asarray(self.spans)
