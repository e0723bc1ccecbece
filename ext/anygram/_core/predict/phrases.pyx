"""Finds the n-grams with the greatest p(symbol, depth | context), depth first through a tree."""

cimport cython
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.common cimport BREAK, END, MAX_CONTEXT, START, UNKNOWN, symbol_t
from anygram._core.heap cimport Entry, clear, is_worse, offer, sort_best
from anygram._core.predict.tree cimport (
    Child, Node, Record, Tree, child_node, children_of, find_record, is_whole, leaf_code,
    records_of,
)


@cython.final
cdef class Finder:
    """A phrase's key is the cell of its record, and then its row of `rows`."""

    cdef Tree tree
    cdef Entry* best
    cdef int64_t top, filled, visits
    cdef Entry bound  # only worse phrases are wanted
    cdef symbol_t[:, ::1] rows
    cdef int least_depth, most_depth
    cdef bint unknown, boundaries
    cdef const Node* path[MAX_CONTEXT + 1]
    cdef symbol_t phrase[MAX_CONTEXT + 2]  # the symbol predicted is the last

    cdef inline bint allows(self, symbol_t symbol) noexcept nogil:
        if symbol == START or symbol == END:
            return self.boundaries
        return symbol < self.tree.size and (self.unknown or symbol != UNKNOWN)

    cdef int offer_record(self, const Record* record, int depth, double stop) noexcept nogil:
        cdef symbol_t* here = self.phrase + MAX_CONTEXT + 1
        cdef double p = record.own, backoff = self.path[depth].backoff, base = 0
        cdef const Record* shorter
        cdef int k
        if stop * (p + backoff) < self.best[0].value or not self.allows(record.key):
            return 0
        for k in range(depth - 1, 0, -1):
            shorter = find_record(self.path[k], record.key)
            p += backoff * shorter.own if shorter else 0
            backoff *= self.path[k].backoff
        here[0], here[-depth - 1] = record.key, BREAK
        if self.tree.base is not None and self.tree.base.score(here, here, 1, &base) < 0:
            return -1
        p += backoff * (
            self.tree.unigram[here[0]] * (1 - self.tree.base_weight) + self.tree.base_weight * base
        )
        cdef int64_t cell = record - <const Record*>self.tree.cells
        cdef int64_t row = self.filled if self.best[0].key < 0 else self.best[0].key % self.top
        if (
            is_worse(Entry(stop * p, cell), self.bound)
            and offer(self.best, self.top, Entry(stop * p, cell * self.top + row))
        ):
            self.filled += row == self.filled
            for k in range(self.most_depth + 1):
                self.rows[row, self.most_depth - k] = here[-k] if k <= depth else BREAK
        return 0

    cdef int visit(self, const Node* node, int depth, double reach) noexcept nogil:
        cdef symbol_t* here = self.phrase + MAX_CONTEXT + 1
        cdef bint last = depth == self.tree.max_depth or (depth > 0 and here[-depth] == START)
        cdef double stop = reach if last else reach * node.stop
        cdef const Child* child
        cdef const Node* below
        cdef uint32_t slot
        self.path[depth] = node
        self.visits -= 1
        if depth >= self.least_depth and stop > 0 and stop >= self.best[0].value:
            for slot in range(node.records):
                if self.offer_record(records_of(node) + slot, depth, stop) < 0:
                    return -1
        for slot in range(node.children if depth < self.most_depth and not last else 0):
            child = children_of(node) + slot
            if reach - stop < self.best[0].value or self.visits < 0:
                break
            if leaf_code(child) or not self.allows(child.key):
                continue
            below, here[-depth - 1] = child_node(self.tree.cells, node, child), child.key
            if below != NULL and is_whole(self.tree.cells_end, below):
                if self.visit(below, depth + 1, reach - stop) < 0:
                    return -1
        return 0


def find(
    Tree tree not None, int64_t top, int least_length, int most_length, bint unknown,
    bint boundaries, double below, int64_t after,
):
    """The best phrases that rank after the one with probability `below` and cell `after`.

    Returns their probabilities, their cells, and their ids in rows padded in front with BREAK.
    """
    if not (0 < top < 1 << 28 and 2 <= least_length <= most_length <= MAX_CONTEXT + 1):
        raise ValueError("the number or the lengths are out of range")
    if tree.logarithmic:
        raise ValueError("the tree has no depths")
    entries = np.empty(top, [("value", np.float64), ("key", np.int64)])
    rows = np.empty((top, most_length), np.uint32)
    cdef Entry[::1] best = entries
    cdef Finder finder = Finder()
    cdef Py_ssize_t found
    cdef int status
    finder.tree, finder.best, finder.top, finder.rows = tree, &best[0], top, rows
    finder.least_depth, finder.most_depth = least_length - 1, most_length - 1
    finder.unknown, finder.boundaries, finder.bound = unknown, boundaries, Entry(below, after)
    finder.visits = tree.cells_end - tree.cells  # a damaged file may share a node among parents
    with nogil:
        clear(finder.best, top)
        status = finder.visit(tree.root, 0, 1)
        found = sort_best(finder.best, top)
    if status < 0:
        raise MemoryError
    cells, places = np.divmod(entries["key"][:found], top)
    return entries["value"][:found], cells, rows[places]
