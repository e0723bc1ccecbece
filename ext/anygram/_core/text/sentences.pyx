"""Cuts prose into sentences of words and punctuation marks.

Models depend on these rules: a change needs a new version of them in corpus/units.py.
"""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from anygram._core.text.points cimport next_point, put_point

cpdef enum:  # the bits of a character's class; a letter has none of the first two
    SPACE = 1
    MARK = 2
    LOWER = 4
    UPPER = 8
    DIGIT = 16
    STOP = 32  # ends a sentence
    END = 64  # ends one unless a small letter follows
    CLOSER = 128

cdef enum:
    MARGIN = 8  # spaces around a row, so that rules may look about without a test
    FEED = 10
    OPEN_DOUBLE = 0x201C
    CLOSE_DOUBLE = 0x201D
    OPEN_SINGLE = 0x2018
    CLOSE_SINGLE = 0x2019
    DASH = 0x2014
    ELLIPSIS = 0x2026


cdef inline bint among(uint32_t point, const char* signs) noexcept nogil:
    while signs[0] and <uint32_t>signs[0] != point:
        signs += 1
    return signs[0] != 0


cdef inline Py_ssize_t matched(const uint32_t* text, const char* word) noexcept nogil:
    """The word's length if the text begins with it, and otherwise zero."""
    cdef Py_ssize_t i = 0
    while word[i] and <uint32_t>word[i] == text[i]:
        i += 1
    return 0 if word[i] else i


cdef bint listed(const uint64_t[::1] words, const uint32_t* text, Py_ssize_t length) noexcept nogil:
    """Whether a word, in any case, is among some that are held as their eight bytes."""
    cdef uint64_t key = 0
    cdef Py_ssize_t i
    if length > 8:
        return False
    for i in range(length):
        if text[i] >= 128:
            return False
        key |= <uint64_t>(text[i] | 32) << 8 * i
    for i in range(words.shape[0]):
        if words[i] == key:
            return True
    return False


@cython.final
cdef class Splitter:
    """Splitter(classes, titles, numbering, trailing). Characters past `classes` are letters.

    The others list the words that keep a full stop: always, before a digit, and before a small
    letter or a comma.
    """

    cdef const uint8_t[::1] classes
    cdef const uint64_t[::1] titles, numbering, trailing

    def __init__(self, classes, titles, numbering, trailing):
        self.classes = classes
        self.titles, self.numbering, self.trailing = [
            np.array(words, "S8").view("<u8") for words in (titles, numbering, trailing)
        ]

    cdef inline int kind(self, uint32_t point) noexcept nogil:
        return self.classes[point] if point < self.classes.shape[0] else 0

    cdef inline bint is_letter(self, uint32_t point) noexcept nogil:
        return not self.kind(point) & (SPACE | MARK)

    cdef int underscores(self, const uint8_t* text, const uint8_t* end) noexcept nogil:
        """0 if the rest of a word has no _, 1 if its first ends the word, and otherwise 2.

        With one at an end of the word, another inside it marks italics: _un_likely, 2_s_.
        """
        cdef uint32_t point
        while text < end:
            point = next_point(&text, end)
            if point == c"_":
                return 1 + (text < end and self.is_letter(next_point(&text, end)))
            if not self.is_letter(point):
                break
        return 0

    cdef Py_ssize_t decode(
        self, const uint8_t* text, const uint8_t* end, uint32_t* out
    ) noexcept nogil:
        """Code points, with one for each dash and ellipsis, and without the _ of italics."""
        cdef Py_ssize_t i, run, size = 0
        cdef uint32_t point
        cdef const uint8_t* ahead
        cdef int seen = 0  # runs of _ so far in this word, with 2 for one inside it
        cdef bint inner, handle = False  # inside a name like @_this_
        while text < end:
            point = next_point(&text, end)
            if point == c"-" and text < end and text[0] == c"-":
                point = DASH
                while text < end and text[0] == c"-":
                    text += 1
            elif point == c"." and end - text >= 2 and text[0] == c"." and text[1] == c".":
                point = ELLIPSIS
                text += 2
            elif point == 13:
                point = 32 if text < end and text[0] == FEED else FEED
            elif point == c"_":
                run = 1
                while text < end and text[0] == c"_":
                    text += 1
                    run += 1
                ahead = text
                inner = (
                    self.is_letter(out[size - 1])
                    and text < end
                    and self.is_letter(next_point(&ahead, end))
                )
                if handle or (inner and (run > 1 or seen + self.underscores(text, end) != 1)):
                    for i in range(run):
                        out[size + i] = point
                    size += run
                seen += 1 + inner
                continue
            seen = seen if self.is_letter(point) else 0
            handle = point == c"@" or (handle and self.is_letter(point))
            out[size] = point
            size += 1
        for i in range(MARGIN):
            out[size + i] = 32
        return size

    cdef Py_ssize_t address(self, const uint32_t* text) noexcept nogil:
        """The length of a web address, without the marks that follow it."""
        cdef Py_ssize_t length = 0
        if not (matched(text, "http://") or matched(text, "https://") or matched(text, "www.")):
            return 0
        while not (self.kind(text[length]) & SPACE or among(text[length], '"<>')):
            if text[length] >= 128 and not self.is_letter(text[length]):
                break
            length += 1
        while not self.is_letter(text[length - 1]) and text[length - 1] != c"/":
            length -= 1
        return length

    cdef Py_ssize_t word(self, uint32_t* text) noexcept nogil:
        """The length of a word: don't, well-known, 3.14, example.org, Ph.D. and Mr. are one."""
        cdef Py_ssize_t i = 1, part = 0, dots = 0
        cdef bint short_parts = True, joins
        cdef int before, after
        cdef uint32_t sign
        while True:
            while self.is_letter(text[i]):
                i += 1
            sign, before, after = text[i], self.kind(text[i - 1]), self.kind(text[i + 1])
            short_parts = short_parts and not before & DIGIT and (
                i - part <= (4 if self.kind(text[part]) & UPPER else 1)
            )
            if after & (SPACE | MARK) or sign == 32:
                break
            if sign == CLOSE_SINGLE:
                sign = text[i] = c"'"
            joins = among(sign, "'&-@") or (before & after & DIGIT and among(sign, ".,:/"))
            if sign == c"." and not joins:  # but a capital may begin a sentence with no space
                joins = after & (LOWER | DIGIT) or (
                    after & UPPER
                    and (before & UPPER or (short_parts and not self.kind(text[i + 2]) & LOWER))
                )
            if not joins:
                break
            dots += sign == c"."
            i += 1
            part = i
        if sign != c".":
            return i
        if (dots and short_parts) or listed(self.titles, text, i):
            return i + 1
        after = self.kind(text[i + 2]) if self.kind(text[i + 1]) & SPACE else 0
        return i + (
            (i == 1 and c"A" <= text[0] <= c"Z" and text[0] != c"I" and after & UPPER != 0)
            or (after & DIGIT != 0 and listed(self.numbering, text, i))
            or ((after & LOWER != 0 or text[i + 1] == c",") and listed(self.trailing, text, i))
        )

    cdef inline bint opens_word(self, const uint32_t* text) noexcept nogil:
        cdef uint32_t before = (text - 1)[0]
        return self.is_letter(text[1]) and (
            self.kind(before) & SPACE or before in (OPEN_DOUBLE, OPEN_SINGLE)
        )

    cdef void curl(self, uint32_t* text, bint quoting) noexcept nogil:
        """Makes a straight quotation mark open or close, by its neighbours."""
        cdef uint32_t before = (text - 1)[0]
        cdef bint spaced = self.kind(before) & SPACE
        cdef bint opens = not among(text[1], ",;:!?)") and (
            spaced or among(before, "([") or before in (DASH, OPEN_DOUBLE, OPEN_SINGLE)
        )
        if self.kind(text[1]) & SPACE:
            opens = spaced and not quoting and text[0] == c'"'
        if text[0] == c'"':
            text[0] = OPEN_DOUBLE if opens else CLOSE_DOUBLE
        else:
            text[0] = OPEN_SINGLE if opens else CLOSE_SINGLE

    cdef uint8_t* row(self, uint32_t* text, const uint32_t* end, uint8_t* out) noexcept nogil:
        cdef Py_ssize_t i, length
        cdef int kind, feeds = 0
        cdef int ending = 0  # the class of the last end, while only closers have followed it
        cdef bint quoting = False
        while text < end:
            if self.kind(text[0]) & SPACE:
                feeds += text[0] == FEED
                text += 1
                continue
            if feeds > 1:  # a new paragraph
                quoting = False
            length = 1
            if self.is_letter(text[0]) or (text[0] == c"@" and self.is_letter(text[1])):
                length = self.address(text) or self.word(text)
            elif text[0] == CLOSE_SINGLE and self.opens_word(text):  # 'tis, '90s
                text[0] = c"'"
                length = self.word(text)
            elif text[0] == c"<":
                length = matched(text, "<s>") or matched(text, "</s>") or matched(text, "<unk>")
                length = max(length, 1)
            elif text[0] == c'"' or text[0] == c"'":
                self.curl(text, quoting)
            if text[0] == OPEN_DOUBLE or text[0] == CLOSE_DOUBLE:
                quoting = text[0] == OPEN_DOUBLE
            kind = self.kind(text[0])
            if feeds > 1 or (
                ending
                and not (kind & (END | CLOSER) or among(text[0], ",;:") or matched(text, "</s>"))
                and (ending & STOP or not (kind & LOWER or text[0] == DASH))
            ):
                out[0] = FEED
                out += 1
            ending = kind if kind & END else END if ending and kind & CLOSER else 0
            for i in range(length):
                out = put_point(out, text[i])
            out[0] = 32
            out += 1
            text += length
            feeds = 0
        out[0] = FEED
        return out + 1

    def split(self, bytes data, const int64_t[::1] ends):
        """Rows of valid UTF-8 as a sentence a line with spaces between tokens, and their ends."""
        cdef const uint8_t* text = <const uint8_t*>PyBytes_AsString(data)
        cdef Py_ssize_t i, size, start = 0, longest = np.diff(ends, prepend=0).max(initial=0)
        cdef uint32_t[::1] points = np.full(longest + 2 * MARGIN, 32, np.uint32)
        # One straight quote can become a line feed, three bytes and a space.
        room = PyBytes_FromStringAndSize(NULL, 5 * len(data) + ends.shape[0] + 2)
        cdef uint8_t* first = <uint8_t*>PyBytes_AsString(room)
        cdef uint8_t* out = first
        stops = np.empty(ends.shape[0], np.int64)
        cdef int64_t[::1] new_ends = stops
        with nogil:
            for i in range(ends.shape[0]):
                size = self.decode(text + start, text + ends[i], &points[MARGIN])
                out = self.row(&points[MARGIN], &points[MARGIN + size], out)
                new_ends[i], start = out - first, ends[i]
        return room[:out - first], stops
