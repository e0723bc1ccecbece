"""The probability of an unknown word's spelling: p(word) = p(<unk>) p(its bytes | <unk>).

Unknown words look most like the rarest known ones, so the second factor is a bigram model of those
words' UTF-8 bytes, with Witten-Bell smoothing.
"""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport END
from anygram._core.text.lexicon cimport Lexicon

cdef enum:
    EDGE = 0xFF  # stands before and after a word; UTF-8 never uses it
    UNITS_A_NAT = 1024
    MOST_UNITS = (1 << 29) - 1
    RAREST = 20000  # words learned from: enough for a bigram model, and counted in under 1 ms

NATS = 1.0 / UNITS_A_NAT


cdef object smoothed(counts, lower):
    """p(b | a) = (n(a, b) + t(a) lower(b)) / (n(a) + t(a)), where t counts the distinct b."""
    distinct = np.count_nonzero(counts, axis=-1, keepdims=True)
    totals = counts.sum(axis=-1, keepdims=True) + distinct
    # After a byte that was never seen, the script is foreign and any byte is as likely.
    return np.where(totals > 0, (counts + distinct * lower) / np.maximum(totals, 1), 1.0 / 256)


@cython.final
cdef class Speller:
    """Learns from the later half of a lexicon, whose symbols run from common to rare."""

    def __init__(self, Lexicon lexicon not None):
        pairs = np.zeros((256, 256), np.int64)
        cdef int64_t[:, ::1] counts = pairs
        cdef int64_t size = lexicon.table.size, symbol, place
        cdef uint8_t previous
        for symbol in range(max((size + END + 1) // 2, size - <int64_t>RAREST), size):
            previous = EDGE
            for place in range(lexicon.table.offsets[symbol], lexicon.table.offsets[symbol + 1]):
                counts[previous, lexicon.table.data[place]] += 1
                previous = lexicon.table.data[place]
            counts[previous, <uint8_t>EDGE] += 1
        probabilities = smoothed(pairs, smoothed(pairs.sum(axis=0), 1.0 / 256))
        costs = np.ceil(-np.log(probabilities) / NATS)  # up, so that spellings sum to at most one
        self.costs = np.minimum(costs, 0xFFFF).astype(np.uint16)

    cdef uint32_t units(self, const uint8_t* text, Py_ssize_t length) noexcept nogil:
        cdef uint64_t total = 0
        cdef uint8_t previous = EDGE
        cdef Py_ssize_t i
        for i in range(length):
            total += self.costs[previous, text[i]]
            previous = text[i]
        return <uint32_t>min(total + self.costs[previous, <uint8_t>EDGE], <uint64_t>MOST_UNITS)

    cdef double nats(self, const uint8_t* text, Py_ssize_t length) noexcept nogil:
        return self.units(text, length) * (1.0 / UNITS_A_NAT)

    def units_of(self, Lexicon lexicon not None):
        """The cost of each symbol of a lexicon, in units of NATS."""
        result = np.empty(lexicon.table.size, np.uint32)
        cdef uint32_t[::1] out = result
        cdef const int64_t* offsets = lexicon.table.offsets
        cdef Py_ssize_t i
        with nogil:
            for i in range(out.shape[0]):
                out[i] = self.units(lexicon.table.data + offsets[i], offsets[i + 1] - offsets[i])
        return result

    def units_of_words(self, list words):
        """The cost of each string, in units of NATS."""
        result = np.empty(len(words), np.uint32)
        cdef uint32_t[::1] out = result
        cdef const char* text
        cdef Py_ssize_t i, length
        for i in range(out.shape[0]):
            text = PyUnicode_AsUTF8AndSize(words[i], &length)
            out[i] = self.units(<const uint8_t*>text, length)
        return result
