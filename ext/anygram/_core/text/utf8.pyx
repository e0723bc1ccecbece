"""Gathers text for the scanner, so that Python normalises only what may need it."""

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    GAP = 256  # bytes; a shorter clean stretch is cheaper to normalise than to skip


cdef inline bint is_settled(uint32_t point) noexcept nogil:
    """Common characters that are not white space, and that NFC keeps beside any of their like."""
    return (
        0xA1 <= point <= 0x2FF  # Latin
        or 0x388 <= point <= 0x482  # Greek and Cyrillic
        or 0x2010 <= point <= 0x2027  # dashes and quotes
        or 0x3001 <= point <= 0x3029  # CJK punctuation
        or 0x3041 <= point <= 0x3096  # hiragana
        or 0x309B <= point <= 0x30FF  # katakana
        or 0x4E00 <= point <= 0x9FFF  # ideographs
        or 0xAC00 <= point <= 0xD7A3  # Hangul
        or 0xFF01 <= point <= 0xFF9F  # full-width forms
    )


cdef Py_ssize_t first_doubt(
    const uint8_t* text, Py_ssize_t i, Py_ssize_t length, bint lowercase
) noexcept nogil:
    """The first position from i that cleaning might change, ASCII aside, or the length."""
    cdef uint64_t eight
    while i < length:
        if text[i] < 0x80:
            eight = 0x80
            if i + 8 <= length:
                memcpy(&eight, text + i, 8)
            i += 1 if eight & 0x8080808080808080ULL else 8
        elif lowercase or text[i] >= 0xF0 or i + 1 + (text[i] >= 0xE0) >= length:
            break
        elif text[i] < 0xE0:
            if not is_settled((text[i] & 31) << 6 | text[i + 1] & 63):
                break
            i += 2
        else:
            if not is_settled((text[i] & 15) << 12 | (text[i + 1] & 63) << 6 | text[i + 2] & 63):
                break
            i += 3
    return i


def doubtful_spans(bytes data, bint lowercase):
    """Starts and stops, in turn, of the runs of whole lines that cleaning might change."""
    cdef const uint8_t* text = <const uint8_t*>PyBytes_AsString(data)
    cdef Py_ssize_t start, stop = 0, found = 0, length = len(data)
    result = np.empty(2 * (length // GAP + 1), np.int64)
    cdef int64_t[::1] bounds = result
    with nogil:
        while True:
            start = stop = first_doubt(text, stop, length, lowercase)
            if start == length:
                break
            while start > 0 and text[start - 1] != 10:
                start -= 1
            while stop < length and text[stop] != 10:
                stop += 1
            if found == 0 or start - bounds[found - 1] >= GAP:
                bounds[found] = start
                found += 2
            bounds[found - 1] = stop
    return result[:found].tolist()


def pack(list texts, clean, bint lowercase, bint always):
    """Strings as UTF-8, end to end with a newline after each, and where each stops.

    `clean` is applied to those that it might change other than by ASCII's case, or to all.
    """
    cdef Py_ssize_t i, length, total = 0
    cdef const char* text
    cdef list cleaned = texts[:]
    stops = np.empty(len(cleaned), np.int64)
    cdef int64_t[::1] ends = stops
    for i in range(ends.shape[0]):
        string = cleaned[i]
        text = PyUnicode_AsUTF8AndSize(string, &length)
        if always or (
            length != len(string)
            and first_doubt(<const uint8_t*>text, 0, length, lowercase) < length
        ):
            string = clean(string)
            cleaned[i] = string
            PyUnicode_AsUTF8AndSize(string, &length)
        total += length + 1
        ends[i] = total
    data = PyBytes_FromStringAndSize(NULL, total)
    cdef char* out = PyBytes_AsString(data)
    for string in cleaned:
        text = PyUnicode_AsUTF8AndSize(string, &length)
        memcpy(out, text, length)
        out[length] = 10
        out += length + 1
    return data, stops
