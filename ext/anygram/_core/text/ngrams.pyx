"""Steps on tables of n-grams, in which an n-gram is a pair: its context's row, and a word."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from anygram._core.arrays cimport next_place, open_groups
from anygram._core.common cimport prefetch

cdef enum:
    AHEAD = 24  # how far before its turn an item's memory is asked for
    BATCH = 64  # pairs whose cache misses overlap

cdef uint32_t NONE = 0xFFFFFFFFU
ABSENT = NONE  # in place of a row

cdef struct Probe:
    Py_ssize_t slot
    uint32_t mark  # spare bits of the pair's hash, which tell it from most others


@cython.final
cdef class Pairs:
    """A hash table over the first rows of a table's columns, which `intern` adds to.

    A slot holds a row plus one, under the pair's mark; the pair itself is only in the columns.
    """

    cdef uint32_t[::1] contexts, words, suffixes, slots
    cdef uint32_t ranks  # a mask for the bits that are not the mark's
    cdef readonly Py_ssize_t count

    def __init__(
        self, uint32_t[::1] contexts, uint32_t[::1] words, uint32_t[::1] suffixes, Py_ssize_t count
    ):
        cdef Py_ssize_t room = words.shape[0], i
        cdef Probe probes[BATCH]
        cdef Probe* probe
        if not 0 <= count <= room <= 1LL << 31 or not len(contexts) == len(suffixes) == room:
            raise ValueError("the arrays do not fit together")
        self.contexts, self.words, self.suffixes, self.count = contexts, words, suffixes, count
        self.slots = np.zeros(room + room // 2 + 1, np.uint32)
        self.ranks = (1 << int(room).bit_length()) - 1
        with nogil:
            for i in range(count + <Py_ssize_t>BATCH):
                probe = probes + i % BATCH
                if i >= BATCH:
                    self.search(probe, 0, 0, 0)
                    self.slots[probe.slot] = probe.mark | <uint32_t>(i - <Py_ssize_t>BATCH + 1)
                if i < count:
                    probe[0] = self.home(contexts[i], words[i])

    cdef inline Probe home(self, uint32_t context, uint32_t word) noexcept nogil:
        cdef uint64_t mixed = (<uint64_t>context << 32 | word) * <uint64_t>0x9E3779B97F4A7C15ULL
        mixed = (mixed ^ mixed >> 32) * <uint64_t>0xD6E8FEB86659FD93ULL
        cdef Probe probe = Probe(
            (mixed >> 32) * <uint64_t>self.slots.shape[0] >> 32, <uint32_t>mixed & ~self.ranks
        )
        prefetch(&self.slots[probe.slot])
        return probe

    cdef inline uint32_t candidate(self, Probe* probe) noexcept nogil:
        """Moves on to a slot that is free or has the mark, and returns its row, or NONE."""
        cdef uint32_t held = self.slots[probe.slot]
        while held and held & ~self.ranks != probe.mark:
            probe.slot = probe.slot + 1 if probe.slot + 1 < self.slots.shape[0] else 0
            held = self.slots[probe.slot]
        return (held & self.ranks) - 1U

    cdef inline uint32_t search(
        self, Probe* probe, uint32_t context, uint32_t word, Py_ssize_t count
    ) noexcept nogil:
        """A pair's row among the first `count`; or else NONE, with the probe at a free slot."""
        cdef uint32_t row = self.candidate(probe)
        while row != NONE:
            if row < count and self.contexts[row] == context and self.words[row] == word:
                break
            probe.slot = probe.slot + 1 if probe.slot + 1 < self.slots.shape[0] else 0
            row = self.candidate(probe)
        return row

    cdef inline Py_ssize_t approach(
        self, Probe* probes, const uint32_t[:] contexts, const uint32_t[:] words, Py_ssize_t start
    ) noexcept nogil:
        """Asks for the memory that a batch will read, and returns where the batch ends."""
        cdef Py_ssize_t i, size = min(words.shape[0] - start, <Py_ssize_t>BATCH)
        cdef uint32_t row
        for i in range(size):
            probes[i] = self.home(contexts[start + i], words[start + i])
        for i in range(size):
            row = self.candidate(probes + i)
            if row != NONE:
                prefetch(&self.contexts[row])
                prefetch(&self.words[row])
        return start + size

    def find(self, const uint32_t[:] contexts, const uint32_t[:] words, Py_ssize_t count):
        """Each pair's row among the first `count`, or ABSENT. Another thread may be adding rows."""
        cdef Probe probes[BATCH]
        cdef Py_ssize_t i, start = 0
        if contexts.shape[0] != words.shape[0]:
            raise ValueError("the arrays do not fit together")
        result = np.empty(words.shape[0], np.uint32)
        cdef uint32_t[::1] rows = result
        with nogil:
            while start < words.shape[0]:
                for i in range(start, self.approach(probes, contexts, words, start)):
                    rows[i] = self.search(probes + (i - start), contexts[i], words[i], count)
                start += BATCH
        return result

    def intern(
        self, const uint32_t[:] contexts, const uint32_t[:] words, const uint32_t[:] suffixes,
        uint32_t[::1] rows,
    ):
        """Fills `rows`, adding new pairs until the columns are full. Returns how many it filled."""
        cdef Probe probes[BATCH]
        cdef Probe* probe
        cdef Py_ssize_t i = 0, start, stop, count = self.count, room = self.words.shape[0]
        if not len(contexts) == len(words) == len(suffixes) == len(rows):
            raise ValueError("the arrays do not fit together")
        with nogil:
            while i < rows.shape[0] and count < room:
                start, stop = i, self.approach(probes, contexts, words, i)
                while i < stop and count < room:
                    probe = probes + (i - start)
                    rows[i] = self.search(probe, contexts[i], words[i], count)
                    if rows[i] == NONE:
                        self.contexts[count], self.words[count] = contexts[i], words[i]
                        self.suffixes[count], rows[i] = suffixes[i], <uint32_t>count
                        count += 1
                        self.slots[probe.slot] = probe.mark | <uint32_t>count
                    i += 1
        self.count = count
        return i


def group(
    const uint32_t[:] owners, const uint32_t[::1] ranks, const uint32_t[:] keys,
    const uint32_t[:] values,
):
    """A stable counting sort by the owners' ranks.

    Returns where each rank's cells start, the (key, value) cells, and each item's place among them.
    """
    cdef Py_ssize_t count = owners.shape[0], size = ranks.shape[0], i
    cdef uint32_t at
    if keys.shape[0] != count or values.shape[0] != count or count >= 1LL << 32:
        raise ValueError("the arrays do not fit together")
    if count and max(np.max(owners), np.max(ranks)) >= size:
        raise ValueError("an owner is out of range")
    result = np.zeros(size + 1, np.uint32), np.empty((count, 2), np.uint32), np.empty(count, "u4")
    cdef uint32_t[::1] starts, places
    cdef uint32_t[:, ::1] cells
    starts, cells, places = result
    cdef uint32_t* tallies = &starts[0] + 1  # which end as the next ranks' starts
    with nogil:
        for i in range(count):
            if i + AHEAD < count:
                prefetch(&ranks[owners[i + AHEAD]])
            places[i] = ranks[owners[i]]
        for i in range(count):
            if i + AHEAD < count:
                prefetch(tallies + places[i + AHEAD])
            tallies[places[i]] += 1
        open_groups(tallies, size)
        for i in range(count):
            if i + 2 * AHEAD < count:
                prefetch(tallies + places[i + 2 * AHEAD])
                prefetch(&cells[tallies[places[i + AHEAD]], 0])
            at = places[i] = next_place(tallies, places[i])
            cells[at, 0], cells[at, 1] = keys[i], values[i]
    return result


def step_back(
    uint32_t[::1] rows, const uint32_t[::1] contexts, const uint32_t[::1] words, uint32_t[::1] out
):
    """Puts each row's last word in `out`, and the row of its context in its own place."""
    cdef Py_ssize_t i, count = rows.shape[0]
    if out.shape[0] != count or contexts.shape[0] != words.shape[0]:
        raise ValueError("the arrays do not fit together")
    if count and np.max(rows) >= words.shape[0]:
        raise ValueError("a row is out of range")
    with nogil:
        for i in range(count):
            if i + AHEAD < count:
                prefetch(&words[rows[i + AHEAD]])
                prefetch(&contexts[rows[i + AHEAD]])
            out[i], rows[i] = words[rows[i]], contexts[rows[i]]


def add_at(double[:, ::1] sums, const uint32_t[::1] rows, const double[:, ::1] values):
    """Adds each column of two values to a row of two sums."""
    cdef Py_ssize_t i, count = rows.shape[0]
    if not sums.shape[1] == values.shape[0] == 2 or values.shape[1] != count:
        raise ValueError("the arrays do not fit together")
    if count and np.max(rows) >= sums.shape[0]:
        raise ValueError("a row is out of range")
    with nogil:
        for i in range(count):
            if i + AHEAD < count:
                prefetch(&sums[rows[i + AHEAD], 0])
            sums[rows[i], 0] += values[0, i]
            sums[rows[i], 1] += values[1, i]
