"""Replaces each character of a text by a string, which Python is asked for only once."""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from anygram._core.text.points cimport next_point

cdef enum:
    WIDTH = 16  # a row of the table: the replacement in UTF-8, and last, its length plus one
    GROWTH = 3  # the most bytes that a replacement may have for each of the character's
    REFUSED = 255


@cython.final
cdef class Respeller:
    """`replacement(character)` gives a string, or None if that depends on the neighbours."""

    cdef object replacement
    cdef uint8_t[:, ::1] table

    def __init__(self, replacement):
        self.replacement = replacement
        self.table = np.zeros((0x110000, WIDTH), np.uint8)  # only touched pages take memory

    cdef int learn(self, uint32_t point) except -1:
        character = chr(point)
        replaced = self.replacement(character)
        if replaced is None or len(replaced.encode()) > GROWTH * len(character.encode()):
            self.table[point, WIDTH - 1] = REFUSED
            return 0
        cdef bytes encoded = replaced.encode()
        memcpy(&self.table[point, 0], <const char*>encoded, len(encoded))
        self.table[point, WIDTH - 1] = len(encoded) + 1
        return 0

    def respell(self, string):
        """The string with each character replaced, or None if one of them cannot be."""
        cdef Py_ssize_t length, size = 0
        cdef const uint8_t* text = <const uint8_t*>PyUnicode_AsUTF8AndSize(string, &length)
        cdef const uint8_t* end = text + length
        cdef const uint8_t* row
        cdef uint32_t point
        room = PyBytes_FromStringAndSize(NULL, GROWTH * length + WIDTH)
        cdef char* out = PyBytes_AsString(room)
        while text < end:
            point = next_point(&text, end)
            row = &self.table[point, 0]
            if row[WIDTH - 1] == 0:
                self.learn(point)
            if row[WIDTH - 1] == REFUSED:
                return None
            memcpy(out + size, row, WIDTH)
            size += row[WIDTH - 1] - 1
        return PyUnicode_DecodeUTF8(out, size, NULL)
