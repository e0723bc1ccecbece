"""Splits UTF-8 text, token lists and integers into sequences of symbol ids.

A symbol that the lexicon lacks, and a <s> or </s> inside a line, comes out with the MISSING bit
set. `finish` turns those into <unk> and lists them.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp

from anygram._core.common cimport END, START, UNKNOWN, lowest_bit
from anygram._core.text.lexicon cimport (
    ABSENT, Lexicon, Slot, Table, find_with_head, hash_text, load_head
)

import numpy as np

cdef enum:
    WORDS = 0
    CHARACTERS = 1
    CODES = 2  # each byte through a table
    MISSING = 0x40000000
    DROPPED = 0x20000000  # in a table: the byte is no symbol at all

cdef object empty = np.empty
cdef object ID_TYPE = np.dtype(np.uint32)


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == 10 or byte == 13


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == 32 or 9 <= byte <= 13


cdef inline bint rest_is_blank(const uint8_t* text, const uint8_t* end) noexcept nogil:
    while text < end and is_space(text[0]) and not is_line_end(text[0]):
        text += 1
    return text == end or is_line_end(text[0])


cdef inline uint32_t* close_sequence(uint32_t* first, uint32_t* out) noexcept nogil:
    """Wraps the symbols written from first + 1 on, or takes back the room if there are none."""
    if out == first + 1:
        return first
    first[0] = START
    out[0] = END
    return out + 1


cdef inline uint32_t* close_row(uint32_t* first, uint32_t* out, bint keep_blank) noexcept nogil:
    if out > first or not keep_blank:
        return out
    out[0] = START
    out[1] = END
    return out + 2


cdef inline Py_ssize_t most_ids(Py_ssize_t length, Py_ssize_t rows) noexcept nogil:
    """A symbol and its line end, two bytes, make three ids; so does a row's last symbol."""
    return length + length // 2 + 3 * rows + 1


cdef inline uint64_t below_33(uint64_t eight) noexcept nogil:
    """Not zero if a byte is below 33, and then its lowest bit lies in the first such byte."""
    return (eight - 0x2121212121212121ULL) & ~eight & 0x8080808080808080ULL


cdef inline const uint8_t* common_words(
    const Table* table, const uint8_t* text, const uint8_t* end, uint32_t** written
) noexcept nogil:
    """Takes words while each is under eight bytes, before a space, and in its first slot."""
    cdef const Slot* slots = table.slots
    cdef const Slot* slot
    cdef uint64_t head, low, length, mask = table.mask
    cdef uint32_t ordinary = <uint32_t>table.size - (END + 1)
    cdef uint32_t* out = written[0]
    while end - text > 8:
        head = load_head(text, 8)
        low = below_33(head)
        if low == 0:
            break
        length = lowest_bit(low) >> 3
        head &= (1ULL << (8 * length)) - 1
        slot = slots + (hash_text(head, text, 8) & mask)
        if text[length] != 32 or slot.head != head or slot.length != length:
            break
        if <uint32_t>(slot.symbol - (END + 1)) >= ordinary:  # reserved, empty or damaged
            break
        out[0] = slot.symbol
        out += 1
        text += length + 1
    written[0] = out
    return text


@cython.final
cdef class Scanner:
    """Scanner(lexicon, mode, table). Thread-safe unless the lexicon grows.

    The table gives the id of each byte in the mode CODES, and of each integer if there is one.
    """

    cdef readonly Lexicon lexicon
    cdef int mode
    cdef const uint32_t[::1] table
    cdef bint has_table
    cdef int64_t failure

    def __cinit__(self, Lexicon lexicon not None, int mode, const uint32_t[::1] table=None):
        self.lexicon = lexicon
        self.mode = mode
        self.table = table
        self.has_table = table is not None

    cdef inline uint32_t lookup(
        self, uint64_t head, const uint8_t* text, Py_ssize_t length
    ) noexcept nogil:
        cdef int64_t symbol = find_with_head(&self.lexicon.table, head, text, length)
        if symbol == ABSENT and self.lexicon.growing:
            symbol = self.lexicon.intern(<const char*>text, length)
            if symbol < ABSENT:
                self.failure = symbol
        return MISSING if symbol < 0 else <uint32_t>symbol

    cdef uint32_t* words(
        self, const uint8_t* text, const uint8_t* end, const uint8_t* limit, uint32_t* out
    ) noexcept nogil:
        """Bytes from end to limit may be loaded, but belong to other rows."""
        cdef uint32_t* first = out
        cdef uint64_t head, low
        cdef Py_ssize_t length
        cdef uint32_t symbol
        cdef bint opened = False
        out += 1
        while text < end:
            text = common_words(&self.lexicon.table, text, end, &out)
            if is_space(text[0]):
                if is_line_end(text[0]):
                    first = close_sequence(first, out)
                    out = first + 1
                    opened = False
                text += 1
                continue
            head = load_head(text, limit - text)
            low = below_33(head)
            length = lowest_bit(low) >> 3 if low else 8
            if low and length < end - text and is_space(text[length]):
                head &= (1ULL << (8 * length)) - 1
            else:
                length = min(length, end - text)
                while length < end - text and not is_space(text[length]):
                    length += 1
                if length < 8:
                    head = load_head(text, length)
            symbol = self.lookup(head, text, length)
            text += length
            if symbol == START or symbol == END:
                if symbol == START and out == first + 1 and not opened:
                    opened = True
                    continue
                if symbol == END and rest_is_blank(text, end):
                    continue
                symbol |= MISSING
            out[0] = symbol
            out += 1
            if text < end and text[0] == 32:
                text += 1
        return close_sequence(first, out)

    cdef uint32_t* characters(
        self, const uint8_t* text, const uint8_t* end, uint32_t* out, bint trim
    ) noexcept nogil:
        """The characters of one line."""
        cdef Py_ssize_t length
        cdef uint8_t space = 32
        while trim and end > text and is_space((end - 1)[0]):
            end -= 1
        if end - text >= 7 and memcmp(text, b"<s>", 3) == 0 and memcmp(end - 4, b"</s>", 4) == 0:
            text += 4 if text[3] == 32 else 3
            end -= 4
            while end > text and is_space((end - 1)[0]):
                end -= 1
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
        if self.mode == WORDS:
            return self.words(text, end, limit, out)
        while text < end:
            if feed == NULL or feed < text:
                feed = <const uint8_t*>memchr(text, 10, end - text)
                feed = end if feed == NULL else feed
            stop = <const uint8_t*>memchr(text, 13, feed - text)
            stop = feed if stop == NULL else stop
            if self.mode == CHARACTERS:
                out = close_sequence(out, self.characters(text, stop, out + 1, trim))
            else:
                out = close_sequence(out, self.codes(text, stop, out + 1))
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

    def text(self, string):
        """The finished ids of one string, with the least overhead."""
        cdef Py_ssize_t i, size, length
        cdef Py_buffer view
        cdef const uint8_t* text = <const uint8_t*>PyUnicode_AsUTF8AndSize(string, &length)
        cdef uint32_t* found = <uint32_t*>malloc(most_ids(length, 1) * sizeof(uint32_t))
        if found == NULL:
            raise MemoryError
        try:
            size = close_row(
                found, self.row(text, text + length, text + length, found, True), True
            ) - found
            ids = empty(size, ID_TYPE)
            PyObject_GetBuffer(ids, &view, PyBUF_WRITABLE)
            for i in range(size):
                (<uint32_t*>view.buf)[i] = UNKNOWN if found[i] & MISSING else found[i]
            PyBuffer_Release(&view)
            return ids
        finally:
            free(found)

    def tokens(self, list tokens, const int64_t[::1] ends, bint keep_blank, spell, bint always):
        """As `lines`, for tokens. `spell` turns any but an ASCII string, or all, into a symbol."""
        cdef Py_ssize_t i, j, length, start = 0
        cdef const uint8_t* text = NULL
        cdef uint32_t symbol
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
                symbol = self.lookup(load_head(text, length), text, length)
                if (symbol == START and j == start) or (symbol == END and j == ends[i] - 1):
                    continue
                out[0] = symbol | MISSING if symbol == START or symbol == END else symbol
                out += 1
            out = close_row(first, close_sequence(first, out), keep_blank)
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
    """How often each of `size` ids occurs."""
    cdef Py_ssize_t i
    result = np.zeros(size, np.int64)
    cdef int64_t[::1] counts = result
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] < size:
                counts[ids[i]] += 1
    return result


def finish(const uint32_t[::1] ids, const uint32_t[::1] mapping, uint32_t[::1] out):
    """Writes the ids, through a mapping if there is one, to `out`, which may be the same array.

    Returns the positions of the sequences' starts and of the missing symbols.
    """
    cdef Py_ssize_t i, sequences = 0, missing = 0
    cdef Py_ssize_t size = 0 if mapping is None else mapping.shape[0]
    cdef uint32_t symbol
    cdef const uint32_t* source = &out[0] if out.shape[0] else NULL
    with nogil:
        if size or (source != NULL and source != &ids[0]):
            for i in range(ids.shape[0]):
                out[i] = mapping[ids[i]] if ids[i] < size else ids[i]
        for i in range(ids.shape[0]):
            sequences += source[i] == START
            missing += source[i] >= MISSING
    # One spare entry lets the loop store without a branch.
    start_array = empty(sequences + 1, np.int64)
    oov_array = empty(missing, np.int64)
    cdef int64_t[::1] starts = start_array
    cdef int64_t[::1] oov = oov_array
    sequences = missing = 0
    with nogil:
        for i in range(ids.shape[0]):
            symbol = out[i]
            starts[sequences] = i
            sequences += symbol == START
            if symbol >= MISSING:
                out[i] = UNKNOWN
                oov[missing] = i
                missing += 1
    return start_array[:sequences], oov_array
