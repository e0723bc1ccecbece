"""The n-gram lines of an ARPA file, to arrays and back."""

from libc.math cimport INFINITY, fabs, pow
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

import numpy as np

from anygram._core.common cimport START, UNKNOWN
from anygram._core.text.lexicon cimport ABSENT, Lexicon, Table, find_with_head

cpdef enum Fault:
    NONE
    PROBABILITY  # is not a number
    SHORT  # too few words
    STRANGER  # a word that is not among the unigrams
    BACKOFF  # is not a number, or more follows it

cdef enum:
    MILLION = 1000000  # numbers are written to six decimals
    NUMBER_BYTES = 16  # the longest number written, with its separator
    WORD_BYTES = 16  # a word up to this long is copied in one move

cdef double[19] TENS = [
    1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17,
    1e18,
]
cdef uint64_t ONES = 0x0101010101010101ULL

ctypedef const uint8_t* Cursor


# Every reading step stops at a line feed, and the text ends in one, so none checks for the end.

cdef inline bint is_gap(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline bint ends_field(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t" or byte == c"\n"


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - c"0") < 10


cdef inline Cursor skip_gaps(Cursor at) noexcept nogil:
    while is_gap(at[0]):
        at += 1
    return at


cdef inline Cursor read_number(Cursor at, float* out) noexcept nogil:
    """Returns the start of the next field, or NULL unless this one is a finite number or -inf."""
    cdef bint negative = at[0] == c"-"
    cdef Cursor units = at + negative, stop = units + 1
    cdef uint64_t digits = units[0] - c"0"
    cdef Py_ssize_t decimals = 0
    if digits > 9:
        return read_any_number(at, out)
    if stop[0] == c".":
        stop += 1
        while is_digit(stop[0]):
            digits = 10 * digits + stop[0] - c"0"
            stop += 1
        decimals = stop - units - 2
    if decimals > 17 or not ends_field(stop[0]):
        return read_any_number(at, out)
    out[0] = <float>((-<int64_t>digits if negative else <int64_t>digits) / TENS[decimals])
    return skip_gaps(stop)


cdef Cursor read_any_number(Cursor at, float* out) noexcept nogil:
    """The same, for the rare number that is not one digit and some decimals."""
    cdef bint negative = at[0] == c"-", shrinks
    cdef uint64_t digits = 0, limit = 100000000000000000ULL
    cdef int64_t exponent = 0, written = 0
    at += negative or at[0] == c"+"
    cdef Cursor first = at
    while is_digit(at[0]):
        if digits < limit:
            digits = 10 * digits + (at[0] - c"0")
        else:
            exponent += 1
        at += 1
    if at[0] == c"." and (at > first or is_digit(at[1])):
        at += 1
        while is_digit(at[0]):
            if digits < limit:
                digits, exponent = 10 * digits + (at[0] - c"0"), exponent - 1
            at += 1
    if at == first:
        out[0] = -INFINITY
        return skip_infinity(at) if negative else NULL
    if at[0] | 32 == c"e":
        shrinks = at[1] == c"-"
        at += 1 + (shrinks or at[1] == c"+")
        if not is_digit(at[0]):
            return NULL
        while is_digit(at[0]):
            written = min(10 * written + (at[0] - c"0"), <int64_t>MILLION)
            at += 1
        exponent += -written if shrinks else written
    cdef double value = <double><int64_t>digits
    if -19 < exponent <= 0:
        value /= TENS[-exponent]
    elif digits:
        value *= pow(10, exponent)
    if value > 3.5e38 or not ends_field(at[0]):
        return NULL
    value = min(value, 1e30)  # so that sums stay finite
    out[0] = <float>(-value if negative else value)
    return skip_gaps(at)


cdef Cursor skip_infinity(Cursor at) noexcept nogil:
    cdef const char* name = "infinity"
    cdef int length = 0
    while length < 8 and at[length] | 32 == name[length]:
        length += 1
    if (length == 3 or length == 8) and ends_field(at[length]):
        return skip_gaps(at + length)
    return NULL


cdef inline Py_ssize_t measure_word(Cursor at, Cursor end, uint64_t* head) noexcept nogil:
    """A word's length and first eight bytes. A short word is measured without a loop."""
    cdef uint64_t eight = 0, low, mask
    cdef Py_ssize_t length = 0
    if end - at >= 8:
        memcpy(&eight, at, 8)
        low = (eight - 0x21 * ONES) & ~eight & (0x80 * ONES)  # marks the first byte up to a space
        mask = ((low & (~low + 1)) >> 7) - 1
        length = ((mask & ONES) * ONES) >> 56
        eight &= mask
    while not ends_field(at[length]):
        if length < 8:
            eight |= <uint64_t>at[length] << (8 * length)
        length += 1
    head[0] = eight
    return length


def measure_section(const uint8_t[::1] text):
    """The bytes and the lines before the first line that begins with a backslash."""
    cdef Py_ssize_t size = text.shape[0], at = 0, line_start, lines = 0, block, i
    cdef uint8_t in_block
    cdef Cursor first = &text[0] if size else NULL, found
    with nogil:
        while at < size:
            found = <Cursor>memchr(first + at, c"\\", size - at)
            if found == NULL:
                break
            line_start = found - first
            at = line_start + 1
            while line_start > 0 and is_gap(first[line_start - 1]):
                line_start -= 1
            if line_start == 0 or first[line_start - 1] == c"\n":
                size = line_start
        for block in range(0, size, 192):  # a count that fits a byte vectorises best
            in_block = 0
            for i in range(block, min(block + 192, size)):
                in_block += first[i] == c"\n"
            lines += in_block
    return size, lines


def parse(const uint8_t[::1] text, int order, Py_ssize_t room, Lexicon lexicon not None):
    """Reads `room` lines of n-grams. Unigrams join the lexicon; longer n-grams must be in it.

    Returns the words, the log probabilities, the back-offs and the line of each n-gram kept, the
    number listed, a line where an unlisted <UNK> was taken for <unk> or else -1, and a fault with
    its line. Lines count from zero. An n-gram with <s> after its first word can never be reached,
    and is not kept.
    """
    if order < 1 or text.shape[0] == 0 or text[text.shape[0] - 1] != c"\n":
        raise ValueError("the text must be whole lines")
    cdef Py_ssize_t most = min(room, text.shape[0] // (2 * <Py_ssize_t>order) + 1)
    rows, numbers = np.empty((most, order), np.uint32), np.empty((2, most), np.float32)
    places = np.empty(most, np.uint32)
    cdef uint32_t[:, ::1] words = rows
    cdef float[:, ::1] values = numbers
    cdef uint32_t[::1] lines = places
    cdef Cursor at = &text[0], end = at + text.shape[0]
    cdef Py_ssize_t line = 0, kept = 0, listed = 0, capitals = -1, length, k
    cdef int64_t symbol = 0
    cdef uint64_t head
    cdef bint reachable
    cdef uint32_t* row
    cdef Table known = lexicon.table
    cdef Fault fault = NONE
    with nogil:
        while at < end and line < room:
            at = skip_gaps(at)
            if at[0] != c"\n":
                at = read_number(at, &values[0, kept])
                if at == NULL:
                    fault = PROBABILITY
                    break
                row, reachable = &words[kept, 0], True
                for k in range(order):
                    length = measure_word(at, end, &head)
                    if order == 1:
                        symbol = lexicon.intern(<const char*>at, length)
                    else:
                        symbol = find_with_head(&known, head, at, length)
                    if symbol == ABSENT and length == 5 and memcmp(at, b"<UNK>", 5) == 0:
                        symbol, capitals = UNKNOWN, line
                    elif symbol < 0:
                        fault = STRANGER if length else SHORT
                        break
                    row[k] = <uint32_t>symbol
                    reachable &= (symbol != START) | (k == 0)
                    at = skip_gaps(at + length)
                if fault != NONE:
                    break
                values[1, kept], lines[kept] = 0, <uint32_t>line
                if at[0] != c"\n":
                    at = read_number(at, &values[1, kept])
                    if at == NULL or at[0] != c"\n":
                        fault = BACKOFF
                        break
                kept, listed = kept + reachable, listed + 1
            at, line = at + 1, line + 1
    if symbol < ABSENT:
        lexicon.fail(symbol)
    found = rows[:kept], numbers[0, :kept], numbers[1, :kept], places[:kept]
    return *found, listed, capitals, fault, line


cdef inline uint8_t* write_number(uint8_t* out, double value) noexcept nogil:
    """Writes up to six decimals. A probability of zero is -99, as is customary."""
    if not fabs(value) < MILLION:
        value = 99 if value > 0 else -99
    cdef uint64_t scaled = <int64_t>(fabs(value) * <double>MILLION + 0.5)
    cdef uint32_t whole = <uint32_t>(scaled // MILLION), part = <uint32_t>(scaled % MILLION)
    cdef uint32_t unit = 1, high = part // 1000, low = part % 1000
    out[0] = c"-"
    out += (value < 0) & (scaled > 0)
    while whole >= 10 * unit:
        unit *= 10
    while unit > 1:
        out[0] = <uint8_t>(c"0" + whole // unit)
        out, whole, unit = out + 1, whole % unit, unit // 10
    out[0], out[1] = <uint8_t>(c"0" + whole), c"."
    write_three(out + 2, high)
    write_three(out + 5, low)
    return out + (8 if part else 1)


cdef inline void write_three(uint8_t* out, uint32_t value) noexcept nogil:
    out[0] = <uint8_t>(c"0" + value // 100)
    out[1] = <uint8_t>(c"0" + value // 10 % 10)
    out[2] = <uint8_t>(c"0" + value % 10)


def compose(
    const uint32_t[:, ::1] columns, const float[::1] probability, const float[::1] backoff,
    Lexicon lexicon not None,
):
    """The lines of some n-grams, as bytes in an array. `backoff` is None on the top order.

    `columns` has a row for each place in an n-gram.
    """
    cdef Py_ssize_t order = columns.shape[0], count = columns.shape[1], i, k, length
    cdef Py_ssize_t size = WORD_BYTES + count * (2 * NUMBER_BYTES + order)
    cdef Table table = lexicon.table
    cdef const int64_t* span
    cdef int64_t last = table.offsets[table.size] - WORD_BYTES
    cdef bint has_backoff = backoff is not None, stray = False
    if probability.shape[0] != count or (has_backoff and backoff.shape[0] != count):
        raise ValueError("the arrays do not fit together")
    with nogil:
        for k in range(order):
            for i in range(count):
                stray |= columns[k, i] >= table.size
                span = table.offsets + (0 if stray else columns[k, i])
                size += span[1] - span[0]
    if stray:
        raise ValueError("an id is outside the vocabulary")
    result = np.empty(size, np.uint8)
    cdef uint8_t[::1] text = result
    cdef uint8_t* out = &text[0]
    with nogil:
        for i in range(count):
            out = write_number(out, min(probability[i], 0))
            for k in range(order):
                span = table.offsets + columns[k, i]
                length = span[1] - span[0]
                out[0] = c" " if k else c"\t"
                if length <= WORD_BYTES and span[0] <= last:
                    memcpy(out + 1, table.data + span[0], WORD_BYTES)
                else:
                    memcpy(out + 1, table.data + span[0], length)
                out += 1 + length
            if has_backoff:
                out[0] = c"\t"
                out = write_number(out + 1, backoff[i])
            out[0] = c"\n"
            out += 1
    return result[:out - &text[0]]
