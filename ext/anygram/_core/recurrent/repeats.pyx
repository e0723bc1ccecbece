"""Counts of what a text repeats."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport BREAK, MAX_CONTEXT, START, prefetch, symbol_t


cdef enum:
    AHEAD = 24  # tokens between a prefetch and its use
    MOST = 0xFFFF
    PASSAGE = 16  # ids
    TELLING = 64  # nats of a passage that cannot recur by chance, as one of letters or bases does
    COMPARED = 2  # one passage in so many


cdef inline uint64_t slot_of(const symbol_t* three, int shift) noexcept nogil:
    cdef uint64_t bits = (<uint64_t>three[0] << 32 | three[1]) * 0x9E3779B97F4A7C15ULL
    return ((bits ^ bits >> 32) + three[2]) * 0xBF58476D1CE4E5B9ULL >> shift


def weights(const symbol_t[::1] ids, double power):
    """255 * (the count of the trigram that ends at each id) ** -power, where a few collide."""
    cdef Py_ssize_t count = ids.shape[0], i
    cdef int bits = min(int(2 * count + 1).bit_length(), 24), shift = 64 - bits
    cdef uint16_t[::1] counts = np.zeros(1 << bits, np.uint16)
    cdef uint8_t[::1] out = np.full(count, 255, np.uint8)
    cdef const uint8_t[::1] levels = np.ceil(
        255 * np.maximum(np.arange(MOST + 1), 1.0) ** -power
    ).astype(np.uint8)
    cdef uint64_t slot
    with nogil:
        for i in range(2, count):
            prefetch(&counts[slot_of(&ids[min(i + AHEAD, count - 1) - 2], shift)])
            slot = slot_of(&ids[i - 2], shift)
            counts[slot] += counts[slot] < MOST
        for i in range(2, count):
            prefetch(&counts[slot_of(&ids[min(i + AHEAD, count - 1) - 2], shift)])
            out[i] = levels[counts[slot_of(&ids[i - 2], shift)]]
    return np.asarray(out)


def recurrences(const symbol_t[::1] ids, const uint8_t[::1] rare):
    """Three counts for each symbol: of its tokens, of those that repeat one in their context, and
    of those that are followed by such a repeat of a rare symbol."""
    cdef int64_t[::1] latest = np.full(rare.shape[0], -1, np.int64)
    cdef double[:, ::1] counts = np.zeros((rare.shape[0], 3))
    cdef int64_t i, opening = 0
    cdef symbol_t symbol
    with nogil:
        for i in range(ids.shape[0]):
            symbol = ids[i]
            if symbol >= rare.shape[0] or symbol == START:
                opening = i + 1
            if symbol < rare.shape[0]:
                counts[symbol, 0] += 1
                if latest[symbol] >= max(opening, i - <int64_t>MAX_CONTEXT):
                    counts[symbol, 1] += 1
                    counts[ids[i - 1], 2] += rare[symbol]
                latest[symbol] = i
    return np.asarray(counts).T


def blank_copies(symbol_t[::1] ids, const float[::1] surprises):
    """Puts breaks in place of passages that came before, which a network would learn by heart.

    `surprises` has each symbol's in nats. Only some passages are compared, chosen by their hash.
    """
    cdef Py_ssize_t count = ids.shape[0], i, k, blanked = 0
    cdef int bits = min(int(count // 2 + 1).bit_length(), 23), shift = 64 - bits
    cdef uint32_t[::1] seen = np.zeros(1 << bits, np.uint32)
    cdef symbol_t passage[PASSAGE]
    cdef uint64_t rolling = 0, mixed, leaving = 1, base = 0x9E3779B97F4A7C15ULL
    cdef float surprise
    with nogil:
        for k in range(PASSAGE):
            passage[k], leaving = 0, leaving * base
        for i in range(count):
            rolling = rolling * base + ids[i] - leaving * passage[i % PASSAGE]
            passage[i % PASSAGE] = ids[i]
            mixed = (rolling ^ rolling >> 32) * 0xBF58476D1CE4E5B9ULL
            if (mixed >> 36) % COMPARED or i + 1 < PASSAGE:
                continue
            if seen[mixed >> shift] != <uint32_t>mixed:
                seen[mixed >> shift] = <uint32_t>mixed
                continue
            surprise = 0
            for k in range(PASSAGE):
                surprise += surprises[passage[k]] if passage[k] < surprises.shape[0] else 0
            if surprise >= TELLING:
                for k in range(max(blanked, i + 1 - PASSAGE), i + 1):
                    ids[k] = BREAK
                blanked = i + 1
