"""A hash table from UTF-8 strings to symbol ids, which other kernels use without the GIL."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef enum:
    ABSENT = -1  # find: no such symbol
    NO_MEMORY = -2  # intern: an allocation failed
    TOO_MANY = -3  # intern: past the limit on the vocabulary, or on a symbol's length

cdef enum:
    MISSING = 0x40000000  # set in the id that a scanner gives for an absent symbol

cdef struct Slot:
    uint64_t head  # the first eight bytes, zero-padded: most words are compared by this alone
    uint32_t length  # in bytes; zero in an empty slot
    uint32_t symbol

cdef struct Table:
    Slot* slots  # open addressing with linear probing
    uint64_t mask  # slots - 1
    uint8_t* data  # the spellings, end to end
    int64_t* offsets  # size + 1 starts in data
    int64_t size
    int64_t data_capacity


cdef class Lexicon:
    cdef Table table
    cdef readonly bint growing  # whether it owns its memory, and so may intern
    cdef object arrays  # keeps borrowed memory alive

    cdef int64_t find(self, const char* text, Py_ssize_t length) noexcept nogil
    # Only for a growing lexicon, on one thread at a time. Pass a negative result to `fail`.
    cdef int64_t intern(self, const char* text, Py_ssize_t length) noexcept nogil
    cdef int fail(self, int64_t status) except -1


cdef inline uint64_t load_head(const uint8_t* text, Py_ssize_t length) noexcept nogil:
    """Up to eight bytes as a little-endian number."""
    cdef uint64_t head = 0
    cdef Py_ssize_t i
    if length >= 8:
        memcpy(&head, text, 8)
    else:
        for i in range(length):
            head |= <uint64_t>text[i] << (8 * i)
    return head


cdef inline uint64_t hash_text(
    uint64_t head, const uint8_t* text, Py_ssize_t length
) noexcept nogil:
    """Part of the model file's format, since the table is stored."""
    cdef uint64_t mixed = (head ^ (head >> 29)) * 0x9E3779B97F4A7C15ULL
    while length > 8:
        mixed = (mixed ^ (mixed >> 32) ^ load_head(text + length - 8, 8)) * 0x9E3779B97F4A7C15ULL
        length -= 8
    return mixed >> 36


cdef inline int64_t find_with_head(
    const Table* table, uint64_t head, const uint8_t* text, Py_ssize_t length
) noexcept nogil:
    """The id of a spelling, or ABSENT. It trusts the offsets but not the slots."""
    cdef uint64_t place = hash_text(head, text, length)
    cdef uint64_t last = place + table.mask
    cdef const Slot* slot
    cdef const int64_t* span
    while place <= last:
        slot = table.slots + (place & table.mask)
        if slot.length == 0:
            break
        if slot.head == head and slot.length == length and slot.symbol < table.size:
            if length <= 8:
                return slot.symbol
            span = table.offsets + slot.symbol
            if span[1] - span[0] == length and memcmp(table.data + span[0], text, length) == 0:
                return slot.symbol
        place += 1
    return ABSENT
