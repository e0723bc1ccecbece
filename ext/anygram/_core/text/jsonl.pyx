"""Checks rows of JSON Lines and takes one string from each, without building objects.

It accepts what Python's json module does. Every line ends in a line feed, which no token may hold,
so that byte stops each loop.
"""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

import numpy as np

cpdef enum Row:
    TEXT
    NULL_TEXT
    BLANK
    INVALID  # this and those below are malformed
    NO_FIELD
    NOT_TEXT

cdef enum:
    DEEPEST = 200  # arrays and objects inside each other

cdef struct Span:
    const uint8_t* start
    Py_ssize_t length


cdef inline const uint8_t* skip_space(const uint8_t* at) noexcept nogil:
    while at[0] in b" \t\r":
        at += 1
    return at


cdef inline const uint8_t* skip_digits(const uint8_t* at) noexcept nogil:
    """Like every skip below: the position after what was asked for, or NULL if it is not there."""
    cdef const uint8_t* start = at
    while b"0" <= at[0] <= b"9":
        at += 1
    return at if at > start else NULL


cdef inline const uint8_t* skip_word(const uint8_t* at, const char* word) noexcept nogil:
    while word[0] and at[0] == word[0]:
        at += 1
        word += 1
    return NULL if word[0] else at


cdef const uint8_t* skip_number(const uint8_t* at) noexcept nogil:
    at += at[0] == b"-"
    if at[0] == b"I":
        return skip_word(at, "Infinity")
    at = at + 1 if at[0] == b"0" else skip_digits(at)
    if at and at[0] == b".":
        at = skip_digits(at + 1)
    if at and at[0] in b"eE":
        at = skip_digits(at + 1 + (at[1] == b"+" or at[1] == b"-"))
    return at


cdef inline const uint8_t* skip_character(const uint8_t* at) noexcept nogil:
    """A character of two to four bytes, in its shortest form and not a surrogate."""
    cdef uint8_t lead = at[0]
    cdef int i, length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    cdef uint8_t low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not (0xC2 <= lead <= 0xF4 and low <= at[1] <= high):
        return NULL
    for i in range(2, length):
        if at[i] & 0xC0 != 0x80:
            return NULL
    return at + length


cdef inline int hexadecimal(const uint8_t* at) noexcept nogil:
    """The value of four digits, or -1."""
    cdef int i, value = 0
    for i in range(4):
        if b"0" <= at[i] <= b"9":
            value = 16 * value + at[i] - 48
        elif 97 <= at[i] | 32 <= 102:
            value = 16 * value + (at[i] | 32) - 87
        else:
            return -1
    return value


cdef inline bint all_ordinary(const uint8_t* at) noexcept nogil:
    """Whether eight bytes are printable ASCII, with no quote or backslash."""
    cdef uint64_t eight, ones = 0x0101010101010101ULL
    memcpy(&eight, at, 8)
    return not 0x80 * ones & (
        eight | (eight - 32 * ones) | ((eight ^ 34 * ones) - ones) | ((eight ^ 92 * ones) - ones)
    )


cdef const uint8_t* skip_string(const uint8_t* at, const uint8_t* limit) noexcept nogil:
    at += 1
    while at:
        while limit - at > 8 and all_ordinary(at):
            at += 8
        while 32 <= at[0] < 0x80 and at[0] != b'"' and at[0] != b"\\":
            at += 1
        if at[0] == b'"':
            return at + 1
        if at[0] != b"\\":
            while at and at[0] >= 0x80:
                at = skip_character(at)
            if at and at[0] < 32:
                return NULL
        elif at[1] == b"u":
            at = at + 6 if hexadecimal(at + 2) >= 0 else NULL
        else:
            at = at + 2 if at[1] in b'"\\/bfnrt' else NULL
    return NULL


cdef inline uint8_t* put_character(uint32_t point, uint8_t* out) noexcept nogil:
    cdef int i, more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    out[0] = <uint8_t>((0xFF80 >> more) | point >> 6 * more if more else point)
    for i in range(1, more + 1):
        out[i] = 0x80 | (point >> 6 * (more - i)) & 63
    return out + more + 1


cdef uint8_t* unescape(Span string, uint8_t* out) noexcept nogil:
    """Writes a checked string, with CR for each line end and U+FFFD for a lone surrogate."""
    cdef const uint8_t* at = string.start + 1
    cdef const uint8_t* end = string.start + string.length - 1
    cdef const uint8_t* stop
    cdef const uint8_t* after_return = NULL
    cdef int point
    while True:
        stop = at if at[0] == b"\\" else <const uint8_t*>memchr(at, b"\\", end - at)
        stop = stop if stop else end
        memcpy(out, at, stop - at)
        out += stop - at
        if stop == end:
            return out
        point, at = stop[1], stop + 2
        if point == b"u":
            point, at = hexadecimal(at), at + 4
            if point >> 10 == 0x36 and skip_word(at, "\\u") and hexadecimal(at + 2) >> 10 == 0x37:
                point, at = 0x10000 + ((point & 1023) << 10 | hexadecimal(at + 2) & 1023), at + 6
            elif 0xD800 <= point <= 0xDFFF:
                point = 0xFFFD
        elif point > b"\\":
            point = (
                10 if point == b"n" else 9 if point == b"t" else 13 if point == b"r"
                else 8 if point == b"b" else 12
            )
        if point == 13:
            after_return = at
        if point != 10 or stop != after_return:
            out = put_character(13 if point == 10 else point, out)


cdef inline bint same(Span one, Span other) noexcept nogil:
    return one.length == other.length and memcmp(one.start, other.start, one.length) == 0


cdef inline Span span_of(bytes data):
    return Span(<const uint8_t*>PyBytes_AsString(data), len(data))


@cython.final
@cython.internal
cdef class Reader:
    cdef const uint8_t* limit  # the end of the input
    cdef uint8_t* text  # where the next text goes; until then, room for a key
    cdef const uint8_t* last  # the end of the row's last member
    cdef const Span* reserved  # names that no row should have
    cdef int reserved_count
    cdef int clash  # one of them that a row has, or -1

    cdef const uint8_t* skip_value(self, const uint8_t* at, int depth) noexcept nogil:
        cdef Span unused
        if at[0] == b'"':
            return skip_string(at, self.limit)
        if at[0] == b"{":
            return self.skip_object(at, depth + 1, Span(NULL, 0), &unused)
        if at[0] == b"[":
            return self.skip_array(at, depth + 1)
        if at[0] == b"t" or at[0] == b"f":
            return skip_word(at, "true") if at[0] == b"t" else skip_word(at, "false")
        if at[0] == b"n" or at[0] == b"N":
            return skip_word(at, "null") if at[0] == b"n" else skip_word(at, "NaN")
        return skip_number(at)

    cdef const uint8_t* skip_array(self, const uint8_t* at, int depth) noexcept nogil:
        at = skip_space(at + 1)
        if depth > DEEPEST:
            return NULL
        if at[0] == b"]":
            return at + 1
        while True:
            at = self.skip_value(at, depth)
            if at == NULL:
                return NULL
            at = skip_space(at)
            if at[0] != b",":
                return at + 1 if at[0] == b"]" else NULL
            at = skip_space(at + 1)

    cdef const uint8_t* skip_object(
        self, const uint8_t* at, int depth, Span field, Span* found
    ) noexcept nogil:
        """Finds the member called `field`, or else follows the name's part before a dot.

        Of members with one name the last counts.
        """
        cdef const uint8_t* value
        cdef const uint8_t* dot = NULL
        cdef Span key = Span(NULL, 0), exact = Span(NULL, 0)
        cdef int i
        found.start = NULL
        if field.start:
            dot = <const uint8_t*>memchr(field.start, b".", field.length)
        at = skip_space(at + 1)
        if depth > DEEPEST:
            return NULL
        if at[0] == b"}":
            return at + 1
        while at[0] == b'"':
            value = skip_string(at, self.limit)
            if value == NULL:
                return NULL
            if field.start:
                key = Span(self.text, unescape(Span(at, value - at), self.text) - self.text)
            value = skip_space(value)
            if value[0] != b":":
                return NULL
            value = skip_space(value + 1)
            for i in range(self.reserved_count if depth == 1 else 0):
                if same(key, self.reserved[i]):
                    self.clash = i

            if dot and same(key, Span(field.start, dot - field.start)):
                found.start = NULL
                if value[0] == b"{":
                    key = Span(dot + 1, field.start + field.length - dot - 1)
                    at = self.skip_object(value, depth + 1, key, found)
                else:
                    at = self.skip_value(value, depth)
                    if value[0] == b"n":
                        found[0] = Span(value, 4)
            else:
                at = self.skip_value(value, depth)
                if at and field.start and same(key, field):
                    exact = Span(value, at - value)
            if at == NULL:
                return NULL
            self.last = at
            at = skip_space(at)
            if at[0] != b",":
                if exact.start:
                    found[0] = exact
                return at + 1 if at[0] == b"}" else NULL
            at = skip_space(at + 1)
        return NULL

    cdef Row read(self, const uint8_t* at, Span field) noexcept nogil:
        cdef Span found
        at = skip_space(at)
        if at[0] != b"{":
            return BLANK if at[0] == b"\n" else INVALID
        at = self.skip_object(at, 1, field, &found)
        if at == NULL or skip_space(at)[0] != b"\n":
            return INVALID
        if found.start == NULL:
            return NO_FIELD
        if found.start[0] != b'"':
            return NULL_TEXT if found.start[0] == b"n" else NOT_TEXT
        self.text = unescape(found, self.text)
        return TEXT


def extract(bytes data, bytes field, list reserved):
    """Returns each line's kind of Row, the texts, the lines' starts and heads, and a clash.

    Each line of the kind TEXT or NULL_TEXT gives a line of the texts. A head is where the object's
    last member stops. The clash is the index of a name in `reserved` that some row has, or -1.
    """
    if not data.endswith(b"\n"):
        raise ValueError("the data must be whole lines")
    cdef Py_ssize_t row, rows = np.count_nonzero(np.frombuffer(data, np.uint8) == 10)
    kind_array, bound_array = np.empty(rows, np.uint8), np.empty((2, rows), np.int64)
    cdef uint8_t[::1] kinds = kind_array, texts = np.empty(len(data), np.uint8)
    cdef uint8_t[::1] memory = np.empty((len(reserved) + 1) * sizeof(Span), np.uint8)
    cdef int64_t[:, ::1] bounds = bound_array
    cdef Span* names = <Span*>&memory[0]
    cdef Span wanted = span_of(field)
    cdef const uint8_t* first = span_of(data).start
    cdef const uint8_t* at = first
    cdef Reader reader = Reader()
    reader.limit, reader.text = at + len(data), &texts[0]
    reader.reserved, reader.reserved_count, reader.clash = names, len(reserved), -1
    for row in range(len(reserved)):
        names[row] = span_of(reserved[row])
    with nogil:
        for row in range(rows):
            reader.last = at
            kinds[row] = reader.read(at, wanted)
            if kinds[row] <= NULL_TEXT:
                reader.text[0] = b"\n"
                reader.text += 1
            bounds[0, row], bounds[1, row] = at - first, reader.last - first
            at = <const uint8_t*>memchr(at, b"\n", reader.limit - at) + 1
    lines = PyBytes_FromStringAndSize(<char*>&texts[0], reader.text - &texts[0])
    return kind_array, lines, bound_array[0], bound_array[1], reader.clash
