"""Writes rows of numbers beside text that is already formatted."""

from libc.math cimport fabs, floor, isfinite, isnan, log10, pow
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    PLACES = 6
    SCALE = 1000000
    WIDEST = 24  # bytes in a number


cdef inline uint8_t* put(const void* data, Py_ssize_t length, uint8_t* out) noexcept nogil:
    memcpy(out, data, length)
    return out + length


cdef inline uint8_t* put_digits(uint64_t value, int least, uint8_t* out) noexcept nogil:
    cdef uint8_t[WIDEST] digits
    cdef int count = 0
    while value or count < least:
        count += 1
        digits[WIDEST - count] = 48 + value % 10
        value //= 10
    return put(&digits[WIDEST - count], count, out)


cdef uint8_t* put_number(double value, bint whole, bint json, uint8_t* out) noexcept nogil:
    """The C library's formatting is slower than scoring a short row, and follows the locale."""
    cdef double exponent = 0
    if json and not isfinite(value):
        return put(b"null", 4, out)
    if isnan(value):
        return out
    if value < 0:
        out = put(b"-", 1, out)
        value = fabs(value)
    if not isfinite(value):
        return put(b"inf", 3, out)
    if value >= 1e12:
        exponent = floor(log10(value))
        value /= pow(10, exponent)
    elif whole:
        return put_digits(<uint64_t>value, 1, out)
    cdef uint64_t scaled = <uint64_t>(value * <double>SCALE + 0.5)
    out = put(b".", 1, put_digits(scaled // SCALE, 1, out))
    out = put_digits(scaled % SCALE, PLACES, out)
    return put_digits(<uint64_t>exponent, 1, put(b"e+", 2, out)) if exponent else out


def compose(
    const uint8_t[::1] texts, const int64_t[::1] ends, const uint8_t[::1] kept, list columns,
    list labels, bint json, list words=None,
):
    """The kept rows, a line each: every number after its label, then the last label.

    A row's text comes last. In JSON it comes first, and a row with no text is a blank line.
    A column of unsigned integers holds indices into `words`, which are written as they are.
    """
    cdef Py_ssize_t row, column, start = 0, rows = ends.shape[0], count = len(columns)
    if len(labels) != count + 1 or kept.shape[0] != rows:
        raise ValueError("the rows and their labels do not fit together")
    if rows and (np.diff(ends, prepend=0).min() < 0 or ends[rows - 1] > texts.shape[0]):
        raise ValueError("the rows lie outside the text")
    cdef const double[:, ::1] values = np.array(columns, np.float64).reshape(count, rows)
    cdef const uint8_t[::1] whole = np.array([c.dtype.kind == "i" for c in columns], np.uint8)
    cdef const uint8_t[::1] names = b"".join(labels) + b"\n"
    cdef const int64_t[::1] edges = np.cumsum([0, *map(len, labels)], dtype=np.int64)
    cdef const uint8_t[::1] named = np.array([c.dtype.kind == "u" for c in columns], np.uint8)
    cdef const uint8_t[::1] spellings = b"".join(words or ()) + b"\n"
    lengths = np.array([len(each) for each in words or ()], np.int64)
    cdef const int64_t[::1] starts = np.cumsum(np.append(0, lengths))
    cdef Py_ssize_t word, size = texts.shape[0] + rows * (names.shape[0] + count * WIDEST) + 1
    size += sum([lengths[c].sum() for c in columns if c.dtype.kind == "u"])  # also checks them
    result = np.empty(size, np.uint8)
    cdef uint8_t[::1] room = result
    cdef uint8_t* out = &room[0]
    with nogil:
        for row in range(rows):
            if kept[row] and json and ends[row] > start:
                out = put(&texts[start], ends[row] - start, out)
            if kept[row] and (ends[row] > start or not json):
                for column in range(count + 1):
                    out = put(&names[edges[column]], edges[column + 1] - edges[column], out)
                    if column < count and named[column]:
                        word = <Py_ssize_t>values[column, row]
                        out = put(&spellings[starts[word]], starts[word + 1] - starts[word], out)
                    elif column < count:
                        out = put_number(values[column, row], whole[column], json, out)
            if kept[row] and not json and ends[row] > start:
                out = put(&texts[start], ends[row] - start, out)
            if kept[row]:
                out = put(b"\n", 1, out)
            start = ends[row]
    return result[:out - &room[0]].data
