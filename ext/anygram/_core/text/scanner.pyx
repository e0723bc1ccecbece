"""Splits UTF-8 text, token lists and integers into sequences of symbol ids.

A symbol that the lexicon lacks, and a <s> or </s> inside a line, comes out with the MISSING bit
set, and below it what its spelling costs.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_GetLength
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp

from anygram._core.common cimport END, START, UNKNOWN, lowest_bit
from anygram._core.text.lexicon cimport ABSENT, MISSING, Lexicon, find_with_head, load_head
from anygram._core.text.scanning cimport (
    below_33, close_row, close_sequence, common_words, is_line_end, is_marker, is_space, most_ids
)
from anygram._core.text.spelling cimport Speller

import numpy as np

from anygram._core.text.spelling import NATS as _NATS

cdef enum:
    WORDS = 0
    CHARACTERS = 1
    CODES = 2  # each byte through a table
    LMPLZ = 3  # words, as KenLM's trainer cuts them: NUL parts them, and VT and FF do not
    DROPPED = 0x20000000  # in a table: the byte is no symbol at all

cdef double NATS_A_UNIT = _NATS
cdef object empty = np.empty
cdef object ID_TYPE = np.dtype(np.uint32)


@cython.final
cdef class Scanner:
    """Thread-safe unless the lexicon grows.

    `table` gives the id of each byte in the mode CODES, and of each integer if there is one.
    `markers` is the most <s> and </s> to drop from each end of a sequence. Words are parted by
    `separator` if there is one; or else by white space, but for symbols of the lexicon that have up
    to `phrase` words.
    """

    cdef readonly Lexicon lexicon
    cdef int mode
    cdef const uint32_t[::1] table
    cdef bint has_table
    cdef int64_t failure
    cdef Speller speller
    cdef Py_ssize_t markers, phrase
    cdef bytes separator
    cdef const char* gap
    cdef Py_ssize_t gap_length
    cdef uint64_t spaces  # a bit for each byte that parts words

    def __cinit__(
        self,
        Lexicon lexicon not None,
        int mode,
        const uint32_t[::1] table=None,
        Speller speller=None,
        Py_ssize_t markers=1,
        bytes separator not None=b"",
        Py_ssize_t phrase=1,
    ):
        self.lexicon, self.mode, self.speller = lexicon, mode, speller
        self.table, self.has_table = table, table is not None
        self.markers, self.phrase = markers, phrase
        self.separator, self.gap, self.gap_length = separator, separator, len(separator)
        for byte in b"\0\t\n\r " if mode == LMPLZ else b"\t\n\v\f\r ":
            self.spaces |= 1ULL << byte

    cdef inline bint parts(self, uint8_t byte) noexcept nogil:
        return byte <= 32 and self.spaces >> byte & 1

    cdef inline uint32_t lookup(
        self, uint64_t head, const uint8_t* text, Py_ssize_t length
    ) noexcept nogil:
        cdef int64_t symbol = find_with_head(&self.lexicon.table, head, text, length)
        if symbol == ABSENT and self.lexicon.growing:
            symbol = self.lexicon.intern(<const char*>text, length)
            if symbol < ABSENT:
                self.failure = symbol
        return MISSING | self.cost(text, length) if symbol < 0 else <uint32_t>symbol

    cdef inline uint32_t cost(self, const uint8_t* text, Py_ssize_t length) noexcept nogil:
        return 0 if self.speller is None else self.speller.units(text, length)

    cdef uint32_t* close_marked(self, uint32_t* first, uint32_t* out) noexcept nogil:
        """As close_sequence, for symbols among which are <s> or </s>. Inner ones are unknown."""
        cdef Py_ssize_t i, start = 1, stop = out - first
        while start < stop and start <= self.markers and first[start] == START:
            start += 1
        while stop > start and out - first - stop < self.markers and first[stop - 1] == END:
            stop -= 1
        out = first + 1
        for i in range(start, stop):
            out[0] = first[i]
            if is_marker(out[0]) and self.lexicon.growing:
                out[0] |= MISSING  # and its id, for those who want its spelling
            elif out[0] == START:
                out[0] = MISSING | self.cost(b"<s>", 3)
            elif out[0] == END:
                out[0] = MISSING | self.cost(b"</s>", 4)
            out += 1
        return close_sequence(first, out)

    cdef inline uint32_t* close(self, uint32_t* first, uint32_t* out, bint marked) noexcept nogil:
        return self.close_marked(first, out) if marked else close_sequence(first, out)

    cdef uint32_t* words(
        self, const uint8_t* text, const uint8_t* end, const uint8_t* limit, uint32_t* out
    ) noexcept nogil:
        """Bytes from end to limit may be loaded, but belong to other rows."""
        cdef uint32_t* first = out
        cdef uint64_t head, low
        cdef Py_ssize_t length
        cdef bint marked = False
        out += 1
        while text < end:
            text = common_words(&self.lexicon.table, text, end, &out)
            if self.parts(text[0]):
                if is_line_end(text[0]):
                    first = self.close(first, out, marked)
                    out, marked = first + 1, False
                text += 1
                continue
            head = load_head(text, limit - text)
            low = below_33(head)
            length = lowest_bit(low) >> 3 if low else 8
            if low and length < end - text and self.parts(text[length]):
                head &= (1ULL << (8 * length)) - 1
            else:
                length = min(length, end - text)
                while length < end - text and not self.parts(text[length]):
                    length += 1
                if length < 8:
                    head = load_head(text, length)
            out[0] = self.lookup(head, text, length)
            marked |= is_marker(out[0])
            text += length
            out += 1
            if text < end and text[0] == 32:
                text += 1
        return self.close(first, out, marked)

    cdef const uint8_t* field_end(self, const uint8_t* text, const uint8_t* end) noexcept nogil:
        """The next separator; without one, the end of the longest known phrase, or of the word."""
        cdef const uint8_t* stop = text
        cdef const uint8_t* best = text
        cdef Py_ssize_t taken
        if self.gap_length:
            while end - stop >= self.gap_length and memcmp(stop, self.gap, self.gap_length):
                stop += 1
            return stop if end - stop >= self.gap_length else end
        for taken in range(self.phrase):
            while stop < end and is_space(stop[0]):
                stop += 1
            if stop == end:
                break
            while stop < end and not is_space(stop[0]):
                stop += 1
            if taken == 0 or self.lexicon.find(<const char*>text, stop - text) >= 0:
                best = stop
        return best

    cdef uint32_t* fields(
        self, const uint8_t* text, const uint8_t* end, uint32_t* out
    ) noexcept nogil:
        """The tokens of one line, where they may hold spaces."""
        cdef const uint8_t* stop
        cdef Py_ssize_t length
        while text < end:
            if is_space(text[0]):
                text += 1
                continue
            stop = self.field_end(text, end)
            length = stop - text
            while length and is_space(text[length - 1]):
                length -= 1
            if length:
                out[0] = self.lookup(load_head(text, length), text, length)
                out += 1
            text = stop + min(self.gap_length, end - stop)
        return out

    cdef uint32_t* characters(
        self, const uint8_t* text, const uint8_t* end, uint32_t* out, bint trim
    ) noexcept nogil:
        """The characters of one line."""
        cdef Py_ssize_t length, dropped = 0
        cdef uint8_t space = 32
        while trim and end > text and is_space((end - 1)[0]):
            end -= 1
        while dropped < self.markers and end - text >= 3 and memcmp(text, b"<s>", 3) == 0:
            if end - text >= 7 and memcmp(end - 4, b"</s>", 4) == 0:
                end -= 4
            elif dropped == 0:
                break
            text += 4 if end - text > 3 and text[3] == 32 else 3
            while end > text and is_space((end - 1)[0]):
                end -= 1
            dropped += 1
        while text < end:
            length = 1
            if is_space(text[0]):
                out[0] = self.lookup(space, &space, 1)
            elif text[0] < 0x80:
                out[0] = self.lookup(text[0], text, 1)
            else:
                length = min(2 + (text[0] >= 0xE0) + (text[0] >= 0xF0), end - text)
                out[0] = self.lookup(load_head(text, length), text, length)
            text += length
            out += 1
        return out

    cdef uint32_t* codes(
        self, const uint8_t* text, const uint8_t* end, uint32_t* out
    ) noexcept nogil:
        cdef const uint32_t* table = &self.table[0]
        cdef uint32_t symbol
        while text < end:
            symbol = table[text[0]]
            out[0] = symbol
            out += symbol != DROPPED
            text += 1
        return out

    cdef uint32_t* row(
        self,
        const uint8_t* text,
        const uint8_t* end,
        const uint8_t* limit,
        uint32_t* out,
        bint trim,
    ) noexcept nogil:
        cdef const uint8_t* stop
        cdef const uint8_t* feed = NULL
        if self.mode == LMPLZ or (self.mode == WORDS and self.phrase == 1 and not self.gap_length):
            return self.words(text, end, limit, out)
        while text < end:
            if feed == NULL or feed < text:
                feed = <const uint8_t*>memchr(text, 10, end - text)
                feed = end if feed == NULL else feed
            stop = <const uint8_t*>memchr(text, 13, feed - text)
            stop = feed if stop == NULL else stop
            if self.mode == CHARACTERS:
                out = close_sequence(out, self.characters(text, stop, out + 1, trim))
            elif self.mode == CODES:
                out = close_sequence(out, self.codes(text, stop, out + 1))
            else:
                out = self.close_marked(out, self.fields(text, stop, out + 1))
            text = stop + 1
        return out

    cdef object trimmed(self, ids, Py_ssize_t size):
        if self.failure:
            self.lexicon.fail(self.failure)
        ids.resize(size, refcheck=False)  # the caller's view of it is not used again
        return ids

    def lines(self, bytes data, const int64_t[::1] ends, bint keep_blank, bint trim=True):
        """The ids of rows of text that stop at `ends`, and where each row starts in them."""
        cdef const uint8_t* text = <const uint8_t*>PyBytes_AsString(data)
        cdef Py_ssize_t i, start = 0, length = len(data)
        ids = empty(most_ids(length, ends.shape[0]), ID_TYPE)
        starts = empty(ends.shape[0], np.int64)
        cdef uint32_t[::1] view = ids
        cdef int64_t[::1] rows = starts
        cdef uint32_t* out = &view[0]
        cdef uint32_t* after
        with nogil:
            for i in range(ends.shape[0]):
                rows[i] = out - &view[0]
                after = self.row(text + start, text + ends[i], text + length, out, trim)
                out = close_row(out, after, keep_blank)
                start = ends[i]
        return self.trimmed(ids, out - &view[0]), starts

    cdef Py_ssize_t short_tokens(self, tuple tokens, uint32_t* found, bint clean) except -1:
        """The number of ids written, or zero if a token needs Python to spell it."""
        cdef Py_ssize_t length
        cdef const uint8_t* text
        cdef uint32_t* out = found + 1
        cdef bint marked = False
        for token in tokens:
            if type(token) is not str:
                return 0
            text = <const uint8_t*>PyUnicode_AsUTF8AndSize(token, &length)
            if length == 0 or not (clean or length == PyUnicode_GetLength(token)):
                return 0
            out[0] = self.lookup(load_head(text, length), text, length)
            marked |= is_marker(out[0])
            out += 1
        return close_row(found, self.close(found, out, marked), True) - found

    def text(self, given, bint clean=False):
        """The finished ids of one string or tuple, and the nats that spell its unknown symbols.

        This has the least overhead. It gives None for a tuple of anything but strings that are
        ASCII, or already `clean`.
        """
        cdef Py_ssize_t i, size, length
        cdef Py_buffer view
        cdef uint64_t units = 0
        cdef const uint8_t* text = NULL
        if type(given) is tuple:
            length = len(<tuple>given)
        else:
            text = <const uint8_t*>PyUnicode_AsUTF8AndSize(given, &length)
        cdef uint32_t* found = <uint32_t*>malloc(most_ids(length, 1) * sizeof(uint32_t))
        if found == NULL:
            raise MemoryError
        try:
            if text == NULL:
                size = self.short_tokens(given, found, clean)
                if size == 0:
                    return None
            else:
                size = close_row(
                    found, self.row(text, text + length, text + length, found, True), True
                ) - found
            ids = empty(size, ID_TYPE)
            PyObject_GetBuffer(ids, &view, PyBUF_WRITABLE)
            for i in range(size):
                if found[i] & MISSING:
                    units += found[i] ^ MISSING
                    found[i] = UNKNOWN
                (<uint32_t*>view.buf)[i] = found[i]
            PyBuffer_Release(&view)
            return ids, units * NATS_A_UNIT
        finally:
            free(found)

    def ids(self, list symbols):
        """The unfinished id of each string."""
        cdef Py_ssize_t i, length
        cdef const uint8_t* text
        result = empty(len(symbols), ID_TYPE)
        cdef uint32_t[::1] found = result
        for i in range(found.shape[0]):
            text = <const uint8_t*>PyUnicode_AsUTF8AndSize(symbols[i], &length)
            found[i] = self.lookup(load_head(text, length), text, length)
        if self.failure:
            self.lexicon.fail(self.failure)
        return result

    def tokens(self, list tokens, const int64_t[::1] ends, bint keep_blank, spell, bint always):
        """As `lines`, for tokens. `spell` turns any but an ASCII string, or all, into a symbol."""
        cdef Py_ssize_t i, j, length, start = 0
        cdef const uint8_t* text = NULL
        cdef uint32_t* first
        ids = empty(len(tokens) + 2 * ends.shape[0] + 1, ID_TYPE)
        starts = empty(ends.shape[0], np.int64)
        cdef uint32_t[::1] view = ids
        cdef int64_t[::1] rows = starts
        cdef uint32_t* out = &view[0]
        for i in range(ends.shape[0]):
            rows[i] = out - &view[0]
            first = out
            out += 1
            for j in range(start, ends[i]):
                token = tokens[j]
                length = 0
                if not always and isinstance(token, str):
                    text = <const uint8_t*>PyUnicode_AsUTF8AndSize(token, &length)
                if length == 0 or length != len(token):
                    token = spell(token)
                    text = <const uint8_t*>PyUnicode_AsUTF8AndSize(token, &length)
                out[0] = self.lookup(load_head(text, length), text, length)
                out += 1
            out = close_row(first, self.close_marked(first, out), keep_blank)
            start = ends[i]
        return self.trimmed(ids, out - &view[0]), starts

    cdef uint32_t integer(self, int64_t value) noexcept nogil:
        cdef uint8_t[24] digits
        cdef Py_ssize_t place = 24
        cdef uint64_t rest = -<uint64_t>value if value < 0 else <uint64_t>value
        if self.has_table:
            return self.table[value] if 0 <= value < self.table.shape[0] else MISSING
        while rest or place == 24:
            place -= 1
            digits[place] = 48 + rest % 10
            rest //= 10
        if value < 0:
            place -= 1
            digits[place] = 45
        return self.lookup(load_head(&digits[place], 24 - place), &digits[place], 24 - place)

    def integers(self, const int64_t[::1] values, const int64_t[::1] ends, bint keep_blank):
        """As `lines`, for integers. Without a table, an integer's symbol is its decimal form."""
        cdef Py_ssize_t i, j, start = 0
        cdef int64_t value
        cdef uint32_t* first
        ids = empty(values.shape[0] + 2 * ends.shape[0] + 1, ID_TYPE)
        starts = empty(ends.shape[0], np.int64)
        cdef uint32_t[::1] view = ids
        cdef int64_t[::1] rows = starts
        cdef uint32_t[::1] known = np.zeros(min(values.shape[0], 1 << 18), ID_TYPE)
        cdef uint32_t* out = &view[0]
        with nogil:
            for i in range(ends.shape[0]):
                rows[i] = out - &view[0]
                first = out
                out += 1
                for j in range(start, ends[i]):
                    value = values[j]
                    if 0 <= value < known.shape[0]:
                        if known[value] == 0:
                            known[value] = self.integer(value)
                        out[0] = known[value]
                    else:
                        out[0] = self.integer(value)
                    out += 1
                out = close_row(first, close_sequence(first, out), keep_blank)
                start = ends[i]
        return self.trimmed(ids, out - &view[0]), starts


def count(const uint32_t[::1] ids, Py_ssize_t size):
    """How often each of `size` ids occurs. A missing symbol counts as <unk>."""
    cdef Py_ssize_t i
    result = np.zeros(size, np.int64)
    cdef int64_t[::1] counts = result
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] < size:
                counts[ids[i]] += 1
            elif ids[i] >= MISSING:
                counts[<int>UNKNOWN] += 1
    return result
