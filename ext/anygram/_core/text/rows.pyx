"""Writes columns as lines of CSV, TSV or JSON, and finds where CSV can be cut."""

from libc.math cimport fabs, floor, isfinite, isnan, log10, pow
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

cpdef enum Style:
    VERBATIM  # text that is already formatted
    CELL  # text, quoted and guarded for a spreadsheet
    STRING  # text, as a JSON string
    LINE  # text, with CR for each line break
    ROUNDED  # float64, to six places
    WHOLE  # int64

cdef enum:
    PLACES = 6
    SCALE = 1000000
    WIDEST = 24  # bytes in a number, or around a text

cdef struct Column:
    Style style
    const uint8_t* label
    Py_ssize_t label_length
    const void* values
    const int64_t* starts  # of each row's text in `values`; negative where it is missing
    const int64_t* stops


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


cdef inline uint8_t* put_whole(int64_t value, uint8_t* out) noexcept nogil:
    if value < 0:
        return put_digits(0 - <uint64_t>value, 1, put(b"-", 1, out))
    return put_digits(value, 1, out)


cdef uint8_t* put_rounded(double value, bint json, uint8_t* out) noexcept nogil:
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
    cdef uint64_t scaled = <uint64_t>(value * <double>SCALE + 0.5)
    out = put(b".", 1, put_digits(scaled // SCALE, 1, out))
    out = put_digits(scaled % SCALE, PLACES, out)
    return put_digits(<uint64_t>exponent, 1, put(b"e+", 2, out)) if exponent else out


cdef bint is_formula(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """Whether a spreadsheet would run a cell. It runs neither a lone sign nor a plain number."""
    cdef bint digits = False
    if at < end and at[0] in b"\t\r":
        return True
    while at < end and at[0] in b" \t\r\n":
        at += 1
    if end - at < 2 or at[0] not in b"=+-@":
        return False
    if at[0] in b"=@":
        return True
    at += 1
    while at < end and at[0] in b"0123456789.,":
        digits |= at[0] >= b"0"
        at += 1
    if end - at > 1 and at[0] in b"eE":
        at += 1 + (end - at > 2 and at[1] in b"+-")
        while at < end and b"0" <= at[0] <= b"9":
            at += 1
    while at < end and at[0] in b" %":
        at += 1
    return at < end or not digits


cdef uint8_t* put_cell(
    const uint8_t* text, Py_ssize_t length, uint8_t delimiter, uint8_t* out
) noexcept nogil:
    cdef uint8_t quoted = 0
    cdef Py_ssize_t i
    for i in range(length):  # no early exit, so that the compiler can use vectors
        quoted |= (text[i] == delimiter) | (text[i] == 34) | (text[i] == 10) | (text[i] == 13)
    if quoted:
        out = put(b'"', 1, out)
    if is_formula(text, text + length):
        out = put(b"'", 1, out)
    if not quoted:
        return put(text, length, out)
    for i in range(length):
        out[0], out[1] = text[i], b'"'
        out += 1 + (text[i] == b'"')
    return put(b'"', 1, out)


cdef uint8_t* put_string(const uint8_t* text, Py_ssize_t length, uint8_t* out) noexcept nogil:
    cdef const char* digits = b"0123456789abcdef"
    cdef Py_ssize_t i
    out = put(b'"', 1, out)
    for i in range(length):
        if text[i] == b"\n":
            out = put(b"\\n", 2, out)
        elif text[i] < 32:
            out = put(digits + (text[i] >> 4), 1, put(b"\\u00", 4, out))
            out = put(digits + (text[i] & 15), 1, out)
        else:
            if text[i] in b'"\\':
                out = put(b"\\", 1, out)
            out = put(text + i, 1, out)
    return put(b'"', 1, out)


cdef uint8_t* put_line(const uint8_t* text, Py_ssize_t length, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    if memchr(text, b"\n", length) == NULL:
        return put(text, length, out)
    for i in range(length):
        out[0] = b"\r" if text[i] == b"\n" else text[i]
        out += not (i and text[i] == b"\n" and text[i - 1] == b"\r")
    return out


cdef inline uint8_t* put_value(
    const Column* column, Py_ssize_t row, uint8_t delimiter, uint8_t* out
) noexcept nogil:
    if column.style == ROUNDED:
        return put_rounded((<const double*>column.values)[row], delimiter == 0, out)
    if column.style == WHOLE:
        return put_whole((<const int64_t*>column.values)[row], out)
    if column.starts[row] < 0:
        return out if delimiter else put(b"null", 4, out)
    cdef const uint8_t* text = <const uint8_t*>column.values + column.starts[row]
    cdef Py_ssize_t length = column.stops[row] - column.starts[row]
    if column.style == CELL:
        return put_cell(text, length, delimiter, out)
    if column.style == STRING:
        return put_string(text, length, out)
    return put_line(text, length, out) if column.style == LINE else put(text, length, out)


def compose(Py_ssize_t rows, list columns, list labels, uint8_t delimiter):
    """Rows end to end, and where each stops: every value after its label, then the last label.

    A column is (style, numbers) or (style, bytes, starts, stops). A delimiter of 0 means JSON, in
    which what is missing is null.
    """
    cdef Py_ssize_t row, i, count = len(columns), size = 1 + rows * sum(map(len, labels))
    if len(labels) != count + 1:
        raise ValueError("the columns and their labels do not fit together")
    cdef uint8_t[::1] memory = np.zeros((count + 1) * sizeof(Column), np.uint8)
    cdef Column* plan = <Column*>&memory[0]
    cdef const uint8_t[::1] values
    cdef const int64_t[::1] starts, stops
    for i in range(count + 1):
        plan[i].label, plan[i].label_length = <bytes?>labels[i], len(labels[i])
    for i in range(count if rows else 0):
        style, data, *spans = columns[i]
        plan[i].style, values = style, data.view(np.uint8)
        plan[i].values = &values[0] if len(data) else <const uint8_t*>plan
        size += rows * WIDEST
        if style >= ROUNDED:
            if values.shape[0] != 8 * rows:
                raise ValueError("a column has too few or too many rows")
            continue
        starts, stops = spans
        lengths = np.where(spans[0] < 0, 0, spans[1] - spans[0])
        if len(lengths) != rows or lengths.min() < 0 or spans[1].max() > values.shape[0]:
            raise ValueError("the rows lie outside the text")
        plan[i].starts, plan[i].stops = &starts[0], &stops[0]
        size += lengths.sum() * (6 if style == STRING else 2 if style == CELL else 1)
    result, end_array = np.empty(size, np.uint8), np.empty(rows, np.int64)
    cdef uint8_t[::1] room = result
    cdef int64_t[::1] ends = end_array
    cdef uint8_t* out = &room[0]
    with nogil:
        for row in range(rows):
            for i in range(count):
                out = put(plan[i].label, plan[i].label_length, out)
                out = put_value(plan + i, row, delimiter, out)
            out = put(plan[count].label, plan[count].label_length, out)
            ends[row] = out - &room[0]
    return result[:out - &room[0]], end_array


def open_quote(const uint8_t[::1] data, uint8_t delimiter):
    """Follows the quotes in whole lines of CSV.

    Returns where the row starts whose quoted cell is not closed (or the length), and where the
    first cell starts that has text after its closing quote (or -1).
    """
    cdef Py_ssize_t size = data.shape[0], at = 0, row = 0, opening, back, stray = -1
    cdef const uint8_t* found
    with nogil:
        while at < size:
            found = <const uint8_t*>memchr(&data[at], b'"', size - at)
            if found == NULL:
                break
            opening = back = found - &data[0]
            while back > at and data[back - 1] != b"\n":
                back -= 1
            row = back if back > at else row
            at = opening + 1
            if opening and data[opening - 1] != delimiter and data[opening - 1] != b"\n":
                continue
            while at < size and (data[at] != b'"' or (at + 1 < size and data[at + 1] == b'"')):
                at += 1 + (data[at] == b'"')
            if at >= size:
                size = row
                break
            at += 1
            while at < size and data[at] == b" ":
                at += 1
            if stray < 0 and at < size and data[at] != delimiter and data[at] not in b"\r\n":
                stray = opening
    return size, stray
