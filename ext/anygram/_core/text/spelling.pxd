cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t


@cython.final
cdef class Speller:
    cdef const uint16_t[:, ::1] costs  # by a byte and the next: -log p(next | byte), in units

    # What it costs to spell a word, in whole units, below 2^29 so that it fits in an id's low bits.
    cdef uint32_t units(self, const uint8_t* text, Py_ssize_t length) noexcept nogil

    # The same in nats: -log p(this spelling | the word is unknown).
    cdef double nats(self, const uint8_t* text, Py_ssize_t length) noexcept nogil
