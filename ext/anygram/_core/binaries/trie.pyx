"""KenLM's trie: for each order, rows of packed bits, sorted by suffix and then by first word.

A row holds the n-gram's first word, its values and, below the top order, the first row of its
children: the n-grams with one more word before it. Plain values are a probability without its sign
and a back-off; quantised ones are a back-off's bin and a probability's. Compressed pointers keep
only their low bits, beside a list of the rows at which the high bits rise (Raj and Whittaker 2003).
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from anygram._core.arrays cimport count_up_to
from anygram._core.binaries.lookup cimport (
    MOST_ORDER, MOST_PROBES, Lookup, Probe, as_float, load64,
)
from anygram._core.common cimport prefetch

import numpy as np

cdef enum:
    WIDEST = 56  # bits in a field, so that one load of eight bytes holds it at any shift

cdef struct Level:
    const uint8_t* packed
    uint64_t count  # of n-grams; one more row ends the last one's children
    uint64_t width  # of a row, in bits
    uint64_t probability_at, backoff_at, pointer_at  # bits into a row; the word is first
    uint64_t word_mask, probability_mask, backoff_mask, pointer_mask
    int pointer_bits
    const float* probabilities  # the bins, or NULL
    const float* backoffs
    const uint64_t* rises  # rises[h] is the first row whose pointer has high bits of h or more
    Py_ssize_t rise_count

cdef struct Search:
    # The word, if it is there, is in rows [low, high), whose words are in [least, limit).
    uint64_t low, high, guess
    uint32_t least, limit, word, probe


@cython.final
cdef class Trie(Lookup):
    """`unigrams` has four columns, of which the last two are a 64-bit pointer.

    `levels` has a `formats.kenlm.Rows` for each order from 2.
    """

    cdef Level levels[MOST_ORDER]  # by the length of the n-grams, less one
    cdef list arrays  # keeps the levels' memory alive

    def __init__(self, file_ids, unigrams, levels):
        super().__init__(len(levels) + 1, file_ids, unigrams[:len(unigrams) - 1])
        if self.unigrams.shape[1] != 4:
            raise ValueError("the unigrams have the wrong shape")
        self.arrays = [unigrams, *levels]
        self.levels[0].count = self.unigrams.shape[0]
        for level, rows in enumerate(levels, 1):
            describe_level(self.levels + <int>level, rows, level == self.reach)

    cdef inline void children(self, int level, uint64_t row, Search* search) noexcept nogil:
        """Sets `low` and `high` to the rows of a row's children, as the file has them."""
        cdef const Level* rows = self.levels + level
        cdef const uint8_t* unigram
        cdef Py_ssize_t risen
        if level == 0:
            unigram = <const uint8_t*>&self.unigrams[row, 2]
            search.low, search.high = load64(unigram), load64(unigram + 16)
            return
        search.low = field(rows, row, rows.pointer_at) & rows.pointer_mask
        search.high = field(rows, row + 1, rows.pointer_at) & rows.pointer_mask
        if rows.rise_count:
            risen = count_up_to(rows.rises, rows.rise_count, row)
            search.low |= <uint64_t>(risen - 1) << rows.pointer_bits
            if risen < rows.rise_count and rows.rises[risen] <= row + 1:
                risen += count_up_to(rows.rises + risen, rows.rise_count - risen, row + 1)
            search.high |= <uint64_t>(risen - 1) << rows.pointer_bits

    cdef int lengthen(self, int length, Probe* probes, int count) noexcept nogil:
        """Interpolation searches, a step of each in turn. Ids follow hashes, so they are even."""
        cdef Level rows = self.levels[length]
        cdef Search searches[MOST_PROBES]
        cdef uint64_t hits[MOST_PROBES]  # the row found, plus one
        cdef Search search
        cdef uint32_t word
        cdef uint64_t below  # all ones if the word read comes before the one sought
        cdef int i, going = 0, left, found = 0
        search.least, search.limit = 0, <uint32_t>self.levels[0].count
        for i in range(count):
            self.children(length - 1, probes[i].node, &search)
            search.word, search.probe, hits[i] = probes[i].word, i, 0
            searches[going] = search
            going += (
                (search.low < search.high) & (search.high <= rows.count)
                & (search.high - search.low <= search.limit)
            )
        while going:
            for i in range(going):
                aim(&rows, searches + i)
            left = 0
            for i in range(going):
                search = searches[i]
                word = <uint32_t>(field(&rows, search.guess, 0) & rows.word_mask)
                hits[search.probe] = (search.guess + 1) * (word == search.word)
                below = -<uint64_t>(word < search.word)
                search.low = choose(below, search.guess + 1, search.low)
                search.least = <uint32_t>choose(below, word + 1, search.least)
                search.high = choose(below, search.high, search.guess)
                search.limit = <uint32_t>choose(below, search.limit, word)
                searches[left] = search
                left += (word != search.word) & (search.low < search.high)
            going = left
        for i in range(count):
            probes[found] = probes[i]
            probes[found].node = hits[i] - 1
            found += hits[i] != 0
        for i in range(found):
            read_values(&rows, probes + i, length < self.reach)
        return found

    def rows(self, int level, uint64_t start, uint64_t stop):
        """The first word, log10 probability and back-off of some n-grams of level + 1 words."""
        if not (1 <= level <= self.reach and start <= stop <= self.levels[level].count):
            raise IndexError("there are no such rows")
        result = [np.zeros(stop - start, kind) for kind in (np.uint32, np.float32, np.float32)]
        cdef uint32_t[::1] words = result[0]
        cdef float[::1] probabilities = result[1], backoffs = result[2]
        cdef const Level* rows = self.levels + level
        cdef Probe probe
        cdef Py_ssize_t i
        probe.backoff = 0
        with nogil:
            for i in range(words.shape[0]):
                probe.node = start + i
                read_values(rows, &probe, level < self.reach)
                words[i] = <uint32_t>(field(rows, probe.node, 0) & rows.word_mask)
                probabilities[i], backoffs[i] = probe.probability, probe.backoff
        return tuple(result)

    def pointers(self, int level, uint64_t start, uint64_t stop):
        """Where the children of each of some rows begin, and where those of the last end."""
        if not (0 <= level < self.reach and start < stop <= self.levels[level].count):
            raise IndexError("there are no such rows")
        result = np.empty(stop - start + 1, np.int64)
        cdef int64_t[::1] edges = result
        cdef Search search
        cdef Py_ssize_t i
        with nogil:
            for i in range(edges.shape[0] - 1):
                self.children(level, start + i, &search)
                edges[i], edges[i + 1] = search.low, search.high
        return result

    def find(self, int level, const uint32_t[::1] parents, const uint32_t[::1] words):
        """The rows, in the next level, of some rows with a word put before each; -1 if absent."""
        if not (
            0 <= level < self.reach and len(parents) == len(words)
            and np.max(parents, initial=0) < self.levels[level].count
            and np.max(words, initial=0) < self.levels[0].count
        ):
            raise IndexError("there are no such rows")
        result = np.full(len(words), -1, np.int64)
        cdef int64_t[::1] rows = result
        cdef Probe probes[MOST_PROBES]
        cdef Py_ssize_t first = 0
        cdef int i, count
        with nogil:
            while first < words.shape[0]:
                count = <int>min(words.shape[0] - first, <Py_ssize_t>MOST_PROBES)
                for i in range(count):
                    probes[i] = Probe(parents[first + i], words[first + i], i, 0, 0)
                for i in range(self.lengthen(level + 1, probes, count)):
                    rows[first + probes[i].owner] = probes[i].node
                first += count
        return result


cdef int describe_level(Level* level, rows, bint top) except -1:
    """Fills in a level, after checking that no row's fields can be read out of bounds."""
    cdef const uint8_t[::1] packed = rows.packed
    cdef const float[::1] probabilities = rows.probability_bins, backoffs = rows.backoff_bins
    cdef const uint64_t[::1] rises = rows.rises
    word, probability, backoff, pointer = bits = rows.bits
    quantised = len(probabilities) > 0
    if (
        min(bits) < 0 or max(bits) > WIDEST or word > 31 or rows.count < 0
        or len(packed) < ((rows.count + 1) * sum(bits) + 7) // 8 + 8
        or (len(probabilities) != 2**probability if quantised else probability != 31)
        or not top and (len(backoffs) != 2**backoff if quantised else backoff != 32)
    ):
        raise ValueError("the rows do not fit their description")
    level.packed, level.count, level.width = &packed[0], rows.count, sum(bits)
    level.probability_at = word + (backoff if quantised else 0)
    level.backoff_at = word + (0 if quantised else probability)
    level.pointer_at, level.pointer_bits = word + probability + backoff, pointer
    level.word_mask, level.probability_mask, level.backoff_mask, level.pointer_mask = [
        2**each - 1 for each in bits
    ]
    level.probabilities = &probabilities[0] if quantised else NULL
    level.backoffs = &backoffs[0] if len(backoffs) else NULL
    level.rises = &rises[0] if len(rises) else NULL
    level.rise_count = len(rises)
    return 0


cdef inline uint64_t field(const Level* rows, uint64_t row, uint64_t offset) noexcept nogil:
    """The bits of a row from an offset on."""
    cdef uint64_t bit = row * rows.width + offset
    return load64(rows.packed + (bit >> 3)) >> (bit & 7)


cdef inline uint64_t choose(uint64_t mask, uint64_t chosen, uint64_t other) noexcept nogil:
    """A choice without a branch, which would be mispredicted half of the time."""
    return other ^ ((other ^ chosen) & mask)


cdef inline void aim(const Level* rows, Search* search) noexcept nogil:
    """Guesses the row. Since least <= word < limit, whatever the file holds, it is in range."""
    search.guess = search.low + (
        (search.word - search.least) * (search.high - search.low) // (search.limit - search.least)
    )
    prefetch(rows.packed + (search.guess * rows.width >> 3))
    prefetch(rows.packed + ((search.guess + 1) * rows.width >> 3) + 7)


cdef inline void read_values(const Level* rows, Probe* probe, bint with_backoff) noexcept nogil:
    cdef uint64_t bits = field(rows, probe.node, rows.probability_at) & rows.probability_mask
    if rows.probabilities:
        probe.probability = rows.probabilities[bits]
    else:
        probe.probability = -as_float(<uint32_t>bits)
    if with_backoff:
        bits = field(rows, probe.node, rows.backoff_at) & rows.backoff_mask
        probe.backoff = rows.backoffs[bits] if rows.probabilities else as_float(<uint32_t>bits)
