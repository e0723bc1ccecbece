"""Reads the frozen tree's contexts and records, a level at a time."""

from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport is_boundary, symbol_t
from anygram._core.predict.contexts cimport (
    Context, Cursor, Place, most_children, most_records, next_child, next_record, occurrences,
    open_context, open_root, prefetch_place, start_cursor,
)
from anygram._core.predict.tree cimport Tree

cdef enum:
    AHEAD = 16  # how far before its turn a context's memory is asked for


cdef inline uint64_t packed(Place place) noexcept nogil:
    return place.address << 8 | place.leaf


cdef inline Place unpacked(uint64_t word) noexcept nogil:
    return Place(word >> 8, word & 255)


cdef class Level:
    """Contexts of one length in a tree; a new Level is the root alone.

    `words` has a row for each context, oldest symbol first. A slice or an array selects some.
    """

    cdef Tree tree
    cdef readonly object words
    cdef const uint64_t[::1] places
    cdef int depth
    cdef Py_ssize_t known_room

    def __init__(self, Tree tree not None):
        cdef Context root
        open_root(&tree.cells, &root)
        self.tree, self.words = tree, np.empty((1, 0), np.uint32)
        self.places = np.array([packed(root.place)], np.uint64)

    cdef Level sibling(self, words, places):
        cdef Level level = Level.__new__(Level)
        level.tree, level.words, level.places = self.tree, words, places
        level.depth = words.shape[1]
        return level

    def __len__(self):
        return self.places.shape[0]

    def __getitem__(self, rows):
        return self.sibling(self.words[rows], np.asarray(self.places)[rows])

    cdef inline bint open(self, Py_ssize_t i, Context* context, Cursor* cursor) noexcept nogil:
        cdef Py_ssize_t coming = min(i + <Py_ssize_t>AHEAD, self.places.shape[0] - 1)
        prefetch_place(&self.tree.cells, unpacked(self.places[coming]))
        if not open_context(&self.tree.cells, unpacked(self.places[i]), self.depth, context):
            return False
        start_cursor(&self.tree.cells, context, cursor)
        return True

    def summary(self):
        """Each context's probability of stopping, and its count if the tree keeps that."""
        stops, counts = np.ones(len(self)), np.zeros(len(self), np.uint64)
        cdef double[::1] stop = stops
        cdef uint64_t[::1] count = counts
        cdef Py_ssize_t i
        cdef Context context
        cdef Cursor cursor
        with nogil:
            for i in range(self.places.shape[0]):
                if self.open(i, &context, &cursor):
                    stop[i] = context.ending if most_children(&cursor) else 1
                    count[i] = occurrences(&cursor, False)
        return stops, counts.view(np.int64)

    def room(self):
        """The number of records, or a little more."""
        cdef Py_ssize_t i, room = 0
        cdef Context context
        cdef Cursor cursor
        if self.known_room == 0:
            with nogil:
                for i in range(self.places.shape[0]):
                    room += most_records(&cursor) if self.open(i, &context, &cursor) else 0
            self.known_room = room
        return self.known_room

    def records(self):
        """Each context's back-off, and each record's context, symbol and `own`."""
        cdef Py_ssize_t i, used = 0, room = self.room()
        cdef Context context
        cdef Cursor cursor
        self.tree.check_room(room)
        weights, values = np.ones(len(self)), np.empty(room + 1)
        pairs = np.empty((2, room + 1), np.uint32)
        cdef double[::1] backoff = weights, own = values
        cdef uint32_t[:, ::1] out = pairs
        with nogil:
            for i in range(self.places.shape[0]):
                if self.open(i, &context, &cursor):
                    backoff[i] = context.backoff
                    while next_record(&cursor, &out[1, used], &own[used]):
                        out[0, used] = <uint32_t>i
                        used += 1
        return weights, pairs[0, :used], pairs[1, :used], values[:used]

    def below(self):
        """The contexts that are one symbol longer, and the row here of each one's parent."""
        cdef Py_ssize_t i, k, used = 0, room = 0
        cdef Context context
        cdef Cursor cursor
        cdef Place place
        cdef symbol_t older
        cdef const uint32_t[:, ::1] shorter = self.words
        with nogil:
            for i in range(self.places.shape[0]):
                room += most_children(&cursor) if self.open(i, &context, &cursor) else 0
        self.tree.check_room(room)
        words, places = np.empty((room, self.depth + 1), np.uint32), np.empty(room, np.uint64)
        parents = np.empty(room, np.uint32)
        cdef uint32_t[:, ::1] longer = words
        cdef uint32_t[::1] parent = parents
        cdef uint64_t[::1] found = places
        with nogil:
            for i in range(self.places.shape[0]):
                if self.depth and is_boundary(shorter[i, 0]) or not self.open(i, &context, &cursor):
                    continue
                while next_child(&cursor, &older, &place):
                    longer[used, 0], found[used], parent[used] = older, packed(place), <uint32_t>i
                    for k in range(self.depth):
                        longer[used, k + 1] = shorter[i, k]
                    used += 1
        return self.sibling(words[:used], places[:used]), parents[:used]
