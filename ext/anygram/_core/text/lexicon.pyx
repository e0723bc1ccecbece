"""A hash table from UTF-8 strings to symbol ids: growing, or borrowed from flat arrays."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdlib cimport calloc, free, malloc, qsort, realloc

from anygram._core.common cimport BREAK

import numpy as np

from anygram.errors import InputError

cdef struct Ranked:
    int64_t count
    const uint8_t* text
    uint32_t length
    uint32_t symbol


cdef class Lexicon:
    """Lexicon() grows, from <unk>, <s> and </s>. Lexicon(data, offsets, slots) is read-only.

    The caller has checked that the offsets rise within the data, and that the slots, two uint64
    each, number a power of two.
    """

    def __cinit__(
        self,
        const uint8_t[::1] data=None,
        const int64_t[::1] offsets=None,
        const uint64_t[::1] slots=None,
    ):
        if data is not None:
            self.arrays = data, offsets, slots
            self.table.data = <uint8_t*>&data[0]
            self.table.offsets = <int64_t*>&offsets[0]
            self.table.slots = <Slot*>&slots[0]
            self.table.mask = slots.shape[0] // 2 - 1
            self.table.size = offsets.shape[0] - 1
            return
        self.growing = True
        if not resize(&self.table, 16):
            raise MemoryError
        self.table.offsets[0] = 0
        self.ids(["<unk>", "<s>", "</s>"])

    def __dealloc__(self):
        if self.growing:
            free(self.table.slots)
            free(self.table.data)
            free(self.table.offsets)

    def __len__(self):
        return self.table.size

    cdef int64_t find(self, const char* text, Py_ssize_t length) noexcept nogil:
        cdef const uint8_t* start = <const uint8_t*>text
        return find_with_head(&self.table, load_head(start, length), start, length)

    cdef int64_t intern(self, const char* text, Py_ssize_t length) noexcept nogil:
        cdef Table* table = &self.table
        cdef int64_t symbol = self.find(text, length)
        cdef int64_t used = table.offsets[table.size]
        cdef void* larger
        if symbol != ABSENT or length == 0 or not self.growing:
            return symbol
        if table.size >= BREAK - 1 or length > 0x7FFFFFFF:
            return TOO_MANY
        if 2 * <uint64_t>table.size > table.mask and not resize(table, 2 * (table.mask + 1)):
            return NO_MEMORY
        if used + length > table.data_capacity:
            larger = realloc(table.data, 2 * (used + length))
            if larger == NULL:
                return NO_MEMORY
            table.data = <uint8_t*>larger
            table.data_capacity = 2 * (used + length)
        memcpy(table.data + used, text, length)
        table.size += 1
        table.offsets[table.size] = used + length
        place_symbol(table, table.size - 1)
        return table.size - 1

    cdef int fail(self, int64_t status) except -1:
        if status == NO_MEMORY:
            raise MemoryError
        raise InputError(
            f"the input has more than {BREAK - 1:,} distinct symbols, or one longer than 2 GB;"
            " use a smaller unit"
        )

    def ids(self, list symbols):
        """The id of each string. A growing lexicon adds the new ones; otherwise they give -1."""
        cdef Py_ssize_t i, length
        cdef const char* text
        result = np.empty(len(symbols), np.int64)
        cdef int64_t[::1] found = result
        for i in range(found.shape[0]):
            symbol = symbols[i]
            text = PyUnicode_AsUTF8AndSize(symbol, &length)
            found[i] = self.intern(text, length)
            if found[i] < ABSENT:
                self.fail(found[i])
        return result

    def id_of(self, symbol):
        """The id of one string, or -1."""
        cdef Py_ssize_t length
        cdef const char* text = PyUnicode_AsUTF8AndSize(symbol, &length)
        return self.find(text, length)

    def translate(self, Lexicon other, const int64_t[::1] chosen=None):
        """As `ids`, for the chosen symbols of another lexicon, or for all of them."""
        cdef Py_ssize_t i
        cdef const int64_t* span
        cdef int64_t status = 0
        result = np.empty(other.table.size if chosen is None else chosen.shape[0], np.int64)
        cdef int64_t[::1] found = result
        cdef bint every = chosen is None
        with nogil:
            for i in range(found.shape[0]):
                span = other.table.offsets + (i if every else chosen[i])
                status = self.intern(<const char*>other.table.data + span[0], span[1] - span[0])
                if status < ABSENT:
                    break
                found[i] = status
        if status < ABSENT:
            self.fail(status)
        return result

    def spell(self, const int64_t[::1] ids):
        """The strings of some ids."""
        cdef Py_ssize_t i
        cdef const int64_t* span
        cdef list symbols = []
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.table.size:
                raise IndexError(f"no symbol has the id {ids[i]}")
            span = self.table.offsets + ids[i]
            symbols.append(
                PyUnicode_DecodeUTF8(<char*>self.table.data + span[0], span[1] - span[0], "replace")
            )
        return symbols

    def ranking(self, const int64_t[::1] counts):
        """The ids after the reserved ones, by falling count and then by code point."""
        cdef Py_ssize_t i, size = self.table.size - 3
        cdef const int64_t* span
        result = np.empty(size, np.int64)
        cdef int64_t[::1] order = result
        cdef Ranked* ranked = <Ranked*>malloc((size + 1) * sizeof(Ranked))
        if ranked == NULL:
            raise MemoryError
        with nogil:
            for i in range(size):
                span = self.table.offsets + i + 3
                ranked[i].count = counts[i + 3]
                ranked[i].text = self.table.data + span[0]
                ranked[i].length = <uint32_t>(span[1] - span[0])
                ranked[i].symbol = <uint32_t>(i + 3)
            qsort(ranked, size, sizeof(Ranked), compare)
            for i in range(size):
                order[i] = ranked[i].symbol
        free(ranked)
        return result

    def to_arrays(self):
        """Copies of the data, the offsets and the slots."""
        cdef Table* table = &self.table
        return (
            np.frombuffer((<char*>table.data)[:table.offsets[table.size]], np.uint8),
            np.frombuffer((<char*>table.offsets)[:8 * (table.size + 1)], np.int64),
            np.frombuffer((<char*>table.slots)[:sizeof(Slot) * (table.mask + 1)], np.uint64),
        )


cdef void place_symbol(Table* table, int64_t symbol) noexcept nogil:
    cdef const uint8_t* text = table.data + table.offsets[symbol]
    cdef Py_ssize_t length = table.offsets[symbol + 1] - table.offsets[symbol]
    cdef uint64_t head = load_head(text, length)
    cdef uint64_t place = hash_text(head, text, length) & table.mask
    while table.slots[place].length:
        place = (place + 1) & table.mask
    table.slots[place].head = head
    table.slots[place].length = <uint32_t>length
    table.slots[place].symbol = <uint32_t>symbol


cdef bint resize(Table* table, uint64_t count) noexcept nogil:
    """Places the symbols again in order of id, so that frequent ones keep their first choice."""
    cdef int64_t symbol
    cdef void* offsets = realloc(table.offsets, (count // 2 + 1) * sizeof(int64_t))
    if offsets == NULL:
        return False
    table.offsets = <int64_t*>offsets
    cdef Slot* slots = <Slot*>calloc(count, sizeof(Slot))
    if slots == NULL:
        return False
    free(table.slots)
    table.slots = slots
    table.mask = count - 1
    for symbol in range(table.size):
        place_symbol(table, symbol)
    return True


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    if a.count != b.count:
        return -1 if a.count > b.count else 1
    cdef int order = memcmp(a.text, b.text, min(a.length, b.length))
    return order if order else (a.length > b.length) - (a.length < b.length)
