from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from anygram._core.common cimport symbol_t
from anygram._core.predict.predictor cimport Predictor

cdef enum:
    MOST_PROBES = 192  # in flight at once: their cache lines still fit the first-level cache
    MOST_ORDER = 64

cdef struct Probe:
    # An n-gram that has been found, and the word by which to lengthen it to the left.
    uint64_t node  # the layout's name for the n-gram; for a unigram, the word's id in the file
    uint32_t word  # an id in the file
    uint32_t owner  # the caller's note of what the n-gram is for
    float probability  # log10; a layout may keep a mark in its sign
    float backoff  # log10


cdef class Lookup(Predictor):
    cdef const uint32_t[::1] file_ids  # the file's id for each symbol
    cdef const float[:, ::1] unigrams  # a row for each id in the file: probability, back-off, ...

    # Replaces each n-gram of `length` words with the one that has the probe's word before it.
    # Those that the file lacks are dropped, and the rest keep their order. Returns how many stay.
    cdef int lengthen(self, int length, Probe* probes, int count) noexcept nogil

    cdef int _score_run(
        self, const symbol_t* first, int count, int unscored, double* out
    ) noexcept nogil
    cdef int _score_in_turn(
        self, const symbol_t* first, int count, int unscored, double* out
    ) noexcept nogil
    # `most` limits the symbols of context that are read.
    cdef int _context(self, const symbol_t* here, int most, float* backoffs) noexcept nogil
    cdef int _match(
        self, const symbol_t* here, symbol_t symbol, int most, double* value
    ) noexcept nogil


cdef inline uint64_t load64(const uint8_t* place) noexcept nogil:
    cdef uint64_t value
    memcpy(&value, place, 8)
    return value


cdef inline float as_float(uint32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline uint32_t as_bits(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return bits
