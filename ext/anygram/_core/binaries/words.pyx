"""The words that end one of KenLM's binary files: strings with a NUL after each."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr

from anygram._core.binaries.lookup cimport load64
from anygram._core.text.lexicon cimport ABSENT, Lexicon, load_head

import numpy as np

cdef uint64_t MURMUR = 0xC6A4A7935BD1E995ULL


def read_words(const uint8_t[::1] strings, Py_ssize_t count, Lexicon lexicon not None):
    """Adds the words to a growing lexicon. Returns each one's id there, and its hash."""
    if not 0 < 2 * count <= strings.shape[0]:
        raise ValueError("it is cut short")
    result = np.empty(count, np.int64), np.empty(count, np.uint64)
    cdef int64_t[::1] ids = result[0]
    cdef uint64_t[::1] hashes = result[1]
    cdef const uint8_t* word = &strings[0]
    cdef const uint8_t* end = word + strings.shape[0]
    cdef const uint8_t* stop
    cdef Py_ssize_t i
    for i in range(count):
        stop = <const uint8_t*>memchr(word, 0, end - word)
        if stop == NULL:
            raise ValueError("it is cut short")
        ids[i] = lexicon.intern(<const char*>word, stop - word)
        if ids[i] == ABSENT:
            raise ValueError("a word is blank")
        if ids[i] < 0:
            lexicon.fail(ids[i])
        hashes[i] = murmur(word, stop - word)
        word = stop + 1
    return result


cdef uint64_t murmur(const uint8_t* text, Py_ssize_t length) noexcept nogil:
    """Appleby's MurmurHash64A, with a seed of zero."""
    cdef uint64_t block, state = length * MURMUR
    while length >= 8:
        block = load64(text) * MURMUR
        state = (state ^ (block ^ block >> 47) * MURMUR) * MURMUR
        text, length = text + 8, length - 8
    if length:
        state = (state ^ load_head(text, length)) * MURMUR
    state = (state ^ state >> 47) * MURMUR
    return state ^ state >> 47
