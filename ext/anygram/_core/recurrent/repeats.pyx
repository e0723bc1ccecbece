"""How often each token's trigram occurs, roughly."""

from libc.stdint cimport uint8_t, uint16_t, uint64_t

import numpy as np

from anygram._core.common cimport prefetch, symbol_t


cdef enum:
    AHEAD = 24  # tokens between a prefetch and its use
    MOST = 0xFFFF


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
