"""KenLM's probing layout: for each order a hash table, which holds hashes but not their words.

The structure is Heafield's (2011, "KenLM: faster and smaller language model queries").

A bucket is a 64-bit key, zero if it is empty, then a float32 probability and, below the top order,
a back-off. The probability's sign is cleared if the n-gram is the suffix of a longer one.
"""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from anygram._core.binaries.lookup cimport MOST_ORDER, MOST_PROBES, Lookup, Probe, as_bits, load64
from anygram._core.common cimport prefetch

# The format's hash of an n-gram comes from that of its suffix and from its first word.
cdef uint64_t SUFFIX_FACTOR = 8978948897894561157ULL
cdef uint64_t WORD_FACTOR = 17894857484156487943ULL

cdef struct Table:
    const uint8_t* first
    const uint8_t* end
    uint64_t buckets
    uint64_t width  # of a bucket, in bytes


@cython.final
cdef class Probing(Lookup):
    """`tables` has an array of bytes for each order from 2, with a row for each bucket."""

    cdef Table tables[MOST_ORDER]  # by the length of the n-grams, less one
    cdef tuple arrays  # keeps the tables' memory alive

    def __init__(self, file_ids, unigrams, tables):
        cdef const uint8_t[:, ::1] table
        cdef int level
        self.arrays = tuple(tables)
        super().__init__(len(self.arrays) + 1, file_ids, unigrams)
        for level in range(1, self.reach + 1):
            table = self.arrays[level - 1]
            if len(table) == 0 or table.shape[1] < (12 if level == self.reach else 16):
                raise ValueError("a table has the wrong shape")
            self.tables[level] = Table(
                &table[0, 0], &table[0, 0] + table.shape[0] * table.shape[1],
                table.shape[0], table.shape[1],
            )

    cdef int lengthen(self, int length, Probe* probes, int count) noexcept nogil:
        cdef Table table = self.tables[length]
        cdef const uint8_t* homes[MOST_PROBES]
        cdef const uint8_t* bucket
        cdef int i, wanted = 0, found = 0
        for i in range(count):
            probes[wanted] = probes[i]
            wanted += as_bits(probes[i].probability) >> 31 == 0
        for i in range(wanted):
            probes[i].node = probes[i].node * SUFFIX_FACTOR ^ (probes[i].word + 1ULL) * WORD_FACTOR
            homes[i] = home(&table, probes[i].node)
            prefetch(homes[i])
            prefetch(<const void*>(<size_t>homes[i] + 64))  # a search often runs into the next line
        for i in range(wanted):
            bucket = search(&table, homes[i], probes[i].node)
            if bucket:
                probes[found] = probes[i]
                memcpy(&probes[found].probability, bucket + 8, 4)
                if length < self.reach:
                    memcpy(&probes[found].backoff, bucket + 12, 4)
                found += 1
        return found

    def check_buckets(self, int level, uint64_t start, uint64_t stop):
        """How many of some buckets are full. Raises ValueError if one could not have been."""
        if not 1 <= level <= self.reach or stop > self.tables[level].buckets:
            raise IndexError("there are no such buckets")
        cdef const Table* table = self.tables + level
        cdef const uint8_t* bucket
        cdef const uint8_t* found
        cdef uint64_t place, key, full = 0
        cdef float[2] values = [0, 0]
        for place in range(start, stop):
            bucket = table.first + place * table.width
            key = load64(bucket)
            if key:
                full += 1
                found = search(table, home(table, key), key)
                memcpy(values, bucket + 8, 8 if level < self.reach else 4)
                if found == NULL or isnan(values[0]) or isnan(values[1]):
                    raise ValueError(f"the table of {level + 1}-grams is garbled")
        return full


cdef inline const uint8_t* home(const Table* table, uint64_t key) noexcept nogil:
    return table.first + key % table.buckets * table.width


cdef inline const uint8_t* search(
    const Table* table, const uint8_t* start, uint64_t key
) noexcept nogil:
    """The key's bucket, or NULL. A damaged table may have no empty bucket to stop at."""
    cdef const uint8_t* bucket = start
    cdef uint64_t held
    while True:
        held = load64(bucket)
        if held == key:
            return bucket
        bucket += table.width
        if bucket == table.end:
            bucket = table.first
        if held == 0 or bucket == start:
            return NULL
