"""Questions about a training text, each answered by one pass over it."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport END, MAX_CONTEXT, START, is_boundary, symbol_t
from anygram._core.predict.text cimport Text, symbol_at, text_of

cdef uint64_t MULTIPLIER = 0x9E3779B97F4A7C15ULL


cdef inline uint64_t extend(uint64_t name, symbol_t symbol) noexcept nogil:
    """The 64-bit name of an n-gram with one more symbol. It is never zero."""
    name = (name ^ (name >> 29) ^ (<uint64_t>symbol << 1)) * MULTIPLIER
    return name | 1


cdef inline uint64_t slot_of(const uint64_t* names, uint64_t slots, uint64_t name) noexcept nogil:
    """Where a name is in a table, or the unused slot where it would go."""
    cdef uint64_t slot = ((name >> 32) * slots) >> 32
    while names[slot] != name and names[slot] != 0:
        slot = slot + 1 if slot + 1 < slots else 0
    return slot


def occurrences(
    stored, const symbol_t[::1] ids, const int64_t[::1] lasts,
    const int64_t[::1] lengths,
):
    """How often the stored text has the 1, 2... lengths[i] ids that end at lasts[i], end to end."""
    cdef Text text = text_of(stored)
    cdef Py_ssize_t i, total = 0
    cdef int64_t back, position
    if lasts.shape[0] != lengths.shape[0]:
        raise ValueError("each n-gram needs a length")
    for i in range(lasts.shape[0]):
        if not 0 <= lengths[i] <= lasts[i] + 1 <= ids.shape[0]:
            raise ValueError("an n-gram lies outside the ids")
        total += lengths[i]
    if total >= 1 << 30:
        raise ValueError("too many n-grams")
    cdef uint64_t slots = 2 * total + 4096, slot, name
    cdef uint64_t[::1] names = np.zeros(slots, np.uint64)
    cdef uint32_t[::1] counts = np.zeros(slots, np.uint32)
    result = np.empty(total, np.uint32)
    cdef uint32_t[::1] out = result  # holds slots until they are counted
    with nogil:
        total = 0
        for i in range(lasts.shape[0]):
            name = 1
            for back in range(lengths[i]):
                name = extend(name, ids[lasts[i] - back])
                slot = slot_of(&names[0], slots, name)
                names[slot], out[total] = name, <uint32_t>slot
                total += 1
        for position in range(text.length):
            name = 1
            for back in range(position + 1):
                name = extend(name, symbol_at(&text, position - back))
                slot = slot_of(&names[0], slots, name)
                if names[slot] == 0:
                    break
                counts[slot] += 1
        for i in range(total):
            out[i] = counts[out[i]]
    return result


cdef inline uint64_t bits_of(Runs runs, uint64_t name, uint64_t* word) noexcept nogil:
    """The word of the filter that stands for a run, and four bits in it."""
    cdef uint64_t one = 1
    name = (name ^ (name >> 32)) * MULTIPLIER
    word[0] = ((name >> 32) * <uint64_t>runs.bits.shape[0]) >> 32
    name >>= 8
    return one << (name & 63) | one << (name >> 6 & 63) | one << (name >> 12 & 63) | (
        one << (name >> 18 & 63)
    )


cdef inline void insert(Runs runs, uint64_t name) noexcept nogil:
    cdef uint64_t word
    cdef uint64_t bits = bits_of(runs, name, &word)
    runs.bits[word] |= bits


cdef inline bint contains(Runs runs, uint64_t name) noexcept nogil:
    cdef uint64_t word
    cdef uint64_t bits = bits_of(runs, name, &word)
    return runs.bits[word] & bits == bits


@cython.final
cdef class Runs:
    """A Bloom filter of the stored text's runs of one length, and of its shorter sequences.

    It never misses one.
    """

    def __init__(self, stored, int length):
        if not 1 <= length <= MAX_CONTEXT + 1:
            raise ValueError("the length is out of range")
        cdef Text text = text_of(stored)
        self.length = length
        self.bits = np.zeros(text.length // 2 + 4096, np.uint64)
        cdef uint64_t name = 0, oldest = 1, whole
        cdef int64_t position, back, opened = 0
        cdef symbol_t symbol
        with nogil:
            for _ in range(length):
                oldest *= MULTIPLIER
            for position in range(text.length):
                symbol = symbol_at(&text, position)
                name = name * MULTIPLIER + symbol - oldest * (
                    symbol_at(&text, position - length) if position >= length else 0
                )
                insert(self, name)
                if symbol == START:
                    opened = position
                elif symbol == END and position - opened <= length:
                    whole = 1
                    for back in range(1, position - opened + 1):
                        whole = extend(whole, symbol_at(&text, position - back))
                    insert(self, whole)

    cdef bint holds(self, const symbol_t* here, symbol_t symbol) noexcept nogil:
        cdef uint64_t name = symbol, power = 1
        cdef int back
        if symbol == END:
            return False
        for back in range(1, self.length):
            if is_boundary(here[-back]):
                return False
            power *= MULTIPLIER
            name += power * here[-back]
        return contains(self, name)

    cdef bint holds_whole(self, const symbol_t* here) noexcept nogil:
        cdef uint64_t name = 1
        cdef int back
        for back in range(1, self.length + 1):  # a longer sequence would hold a run
            name = extend(name, here[-back])
            if is_boundary(here[-back]):
                return here[-back] == START and contains(self, name)
        return False

    def copies(self, const symbol_t[::1] ids, const int64_t[::1] rows, Py_ssize_t given):
        """Whether each row has, after its first `given` ids, the end of a run or of a sequence."""
        cdef Py_ssize_t row, i
        if np.any(np.diff(rows) < 0) or rows[0] < 0 or rows[rows.shape[0] - 1] > ids.shape[0] or (
            given < 1 or (ids.shape[0] and not is_boundary(ids[0]))
        ):
            raise ValueError("the rows lie outside the ids")
        result = np.zeros(rows.shape[0] - 1, np.uint8)
        cdef uint8_t[::1] out = result
        with nogil:
            for row in range(out.shape[0]):
                for i in range(rows[row] + given, rows[row + 1]):
                    if ids[i] == END:
                        out[row] |= self.holds_whole(&ids[i])
                    elif not is_boundary(ids[i]):
                        out[row] |= self.holds(&ids[i], ids[i])
        return result.view(bool)
