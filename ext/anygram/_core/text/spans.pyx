"""Finds each symbol in the text that it was read from.

Text and symbols come folded to keys in which reading changes nothing but what it leaves out, so the
symbols' keys, end to end, are a subsequence of the text's.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t

import numpy as np

cpdef enum:  # how a symbol is found
    SPELLED = 0  # by its key
    WILD = 1  # an unknown piece: the next character, and any that run on from it
    SHARED = 2  # a later byte of the character before
    OPENING = 3
    EMPTY = 4

cdef enum:
    # How far a key is sought past letters and digits. It bounds the time for one that is absent.
    REACH = 64


cdef inline Py_ssize_t seek(
    const uint32_t[::1] text, Py_ssize_t place, Py_ssize_t end, uint32_t key
) noexcept nogil:
    """Where the key is next, or -1. A space is never sought past a word."""
    cdef int passed = 0
    while place < end and text[place] != key:
        if key == 32:
            passed += text[place] != 0
        elif text[place] >= c"0" and text[place] != c"_":
            passed += 1
        if passed > (0 if key == 32 else REACH):
            return -1
        place += 1
    return place if place < end else -1


def locate(
    const uint32_t[::1] text,
    const int64_t[::1] origins,
    const uint8_t[::1] runs_on,
    const int64_t[::1] text_rows,
    const uint32_t[::1] keys,
    const int64_t[::1] key_starts,
    const uint8_t[::1] kinds,
    const int64_t[::1] symbols,
    const int64_t[::1] symbol_rows,
):
    """The first character of each symbol, and the one after its last.

    `origins` has the character that each key of `text` came from, and one more entry for the end.
    `runs_on` is by character. `key_starts` and `kinds` are by distinct symbol. A key of zero in the
    text matches nothing.
    """
    start_array, stop_array = np.empty((2, symbols.shape[0]), np.int64)
    cdef int64_t[::1] starts = start_array, stops = stop_array
    cdef Py_ssize_t row, i, k, place, end, found, first
    cdef int64_t reached
    cdef int kind
    with nogil:
        for row in range(text_rows.shape[0] - 1):
            place, end = text_rows[row], text_rows[row + 1]
            reached = origins[place]
            for i in range(symbol_rows[row], symbol_rows[row + 1]):
                kind, first = kinds[symbols[i]], -1
                if kind == SPELLED:
                    for k in range(key_starts[symbols[i]], key_starts[symbols[i] + 1]):
                        found = seek(text, place, end, keys[k])
                        if found >= 0:
                            first, place = found if first < 0 else first, found + 1
                elif kind == WILD:
                    while place < end and text[place] in (0, 10, 32):
                        place += 1
                    if place < end:
                        first = place
                        while place < end and (
                            origins[place] == origins[first]
                            or (runs_on[origins[first]] and runs_on[origins[place]])
                        ):
                            place += 1
                if first >= 0:
                    reached = origins[place - 1] + 1
                    starts[i] = origins[first]
                else:
                    starts[i] = starts[i - 1] if kind == SHARED and i > 0 else reached
                stops[i] = reached
                if i > symbol_rows[row] and kinds[symbols[i - 1]] == OPENING:
                    starts[i - 1] = stops[i - 1] = starts[i]
                if kind == OPENING:  # past the spaces that ended a line, and any blank lines
                    found = place
                    while found < end and text[found] in (0, 10, 32):
                        found += 1
                        place = found if text[found - 1] == 10 else place
    return start_array, stop_array
