"""Finds a tree's firmest phrases, depth first.

A context u of k symbols and a symbol w score p(depth >= k | u) * (p_k(w) - p_(k-1)(w)): the
probability that w comes next and owes that to all of u. It is Mochihashi and Sumita's
p(w, depth | u), less what a shorter context explains, so a phrase with any word before it is none.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from anygram._core.common cimport BREAK, END, MAX_CONTEXT, START, UNKNOWN, symbol_t
from anygram._core.heap cimport Entry, clear, is_worse, offer, sort_best
from anygram._core.predict.contexts cimport (
    Context, Cursor, Place, next_child, next_record, occurrences, open_context,
    open_root, start_cursor,
)
from anygram._core.predict.tree cimport Tree, extend


@cython.final
@cython.internal
cdef class Finder:
    """A phrase's key is its record's place in the tree, and then its row of `rows`."""

    cdef Tree tree
    cdef Entry* best
    cdef int64_t top, filled
    cdef int64_t room  # nodes not yet visited; damage could make parents share one
    cdef Entry bound  # only worse phrases are wanted
    cdef symbol_t[:, ::1] rows
    cdef int64_t[::1] counts  # beside each row
    cdef int least_depth, most_depth
    cdef uint64_t least_count
    cdef bint unknown, boundaries
    cdef Context path[MAX_CONTEXT + 1]
    cdef symbol_t phrase[MAX_CONTEXT + 2]  # the symbol predicted is the last

    cdef inline bint allows(self, symbol_t symbol) noexcept nogil:
        if symbol == START or symbol == END:
            return self.boundaries
        return self.unknown or symbol != UNKNOWN

    cdef int offer_record(self, const Cursor* cursor, symbol_t symbol, double reach) noexcept nogil:
        cdef symbol_t* here = self.phrase + MAX_CONTEXT + 1
        cdef uint64_t count = occurrences(cursor, True)
        cdef int k, depth = cursor.context.depth
        if count < self.least_count:
            return 0
        here[0], here[-depth - 1] = symbol, BREAK
        cdef double p = self.tree.first_level(here, symbol)
        if p == -1:
            return -1
        cdef double shorter = p
        for k in range(1, depth + 1):
            shorter, p = p, extend(self.tree, self.path + k, symbol, p)
        p = reach * (p - shorter)
        cdef int64_t place = cursor.context.place.address + cursor.slot
        cdef int64_t row = self.filled if self.best[0].key < 0 else self.best[0].key % self.top
        if (
            is_worse(Entry(p, place), self.bound)
            and offer(self.best, self.top, Entry(p, place * self.top + row))
        ):
            self.filled += row == self.filled
            self.counts[row] = count
            for k in range(self.most_depth + 1):
                self.rows[row, self.most_depth - k] = here[-k] if k <= depth else BREAK
        return 0

    cdef int visit(self, int depth, double reach) noexcept nogil:
        cdef symbol_t* here = self.phrase + MAX_CONTEXT + 1
        cdef const Context* context = self.path + depth
        cdef Cursor cursor
        cdef Place place
        cdef symbol_t symbol
        cdef double own
        start_cursor(&self.tree.cells, context, &cursor)
        self.room -= 1
        if occurrences(&cursor, False) < self.least_count:
            return 0
        cdef double onward = reach * (1 - context.ending)
        cdef bint last = depth > 0 and here[-depth] == START
        if depth >= self.least_depth and reach >= self.best[0].value:
            while next_record(&cursor, &symbol, &own):
                if reach * own >= self.best[0].value and self.allows(symbol):
                    if self.offer_record(&cursor, symbol, reach) < 0:
                        return -1
        cursor.slot = 0
        while depth < self.most_depth and not last and next_child(&cursor, &symbol, &place):
            if place.leaf or onward < self.best[0].value or self.room < 0:
                break
            if self.allows(symbol) and open_context(
                &self.tree.cells, place, depth + 1, self.path + depth + 1
            ):
                here[-depth - 1] = symbol
                if self.visit(depth + 1, onward) < 0:
                    return -1
        return 0


def find(
    Tree tree not None, int64_t top, int least_length, int most_length, uint64_t least_count,
    bint unknown, bint boundaries, double below, int64_t after,
):
    """The best phrases that rank after the one with probability `below` and place `after`.

    Returns their probabilities, places and counts, and rows of ids padded in front with BREAK.
    """
    if not (0 < top < 1 << 24 and 2 <= least_length <= most_length <= MAX_CONTEXT + 1):
        raise ValueError("the number or the lengths are out of range")
    entries = np.empty(top, [("value", np.float64), ("key", np.int64)])
    rows, counts = np.empty((top, most_length), np.uint32), np.empty(top, np.int64)
    cdef Entry[::1] best = entries
    cdef Finder finder = Finder()
    cdef Py_ssize_t found
    cdef int status
    finder.tree, finder.best, finder.top = tree, &best[0], top
    finder.rows, finder.counts, finder.least_count = rows, counts, least_count
    finder.least_depth, finder.most_depth = least_length - 1, most_length - 1
    finder.unknown, finder.boundaries, finder.bound = unknown, boundaries, Entry(below, after)
    finder.room = tree.cells.size
    with nogil:
        clear(finder.best, top)
        open_root(&tree.cells, finder.path)
        status = finder.visit(0, 1)
        found = sort_best(finder.best, top)
    if status < 0:
        raise MemoryError
    places, order = np.divmod(entries["key"][:found], top)
    return entries["value"][:found], places, counts[order], rows[order]
