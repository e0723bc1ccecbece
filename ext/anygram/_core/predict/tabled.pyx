"""Writes tables of back-off n-grams as a tree whose records replace."""

cimport cython
from libc.math cimport exp
from libc.stdint cimport uint32_t

from anygram._core.common cimport MAX_ORDER, prefetch, symbol_t
from anygram._core.predict.nodes cimport EXACT, Header, Leaf, NodeWriter

cdef struct Child:
    symbol_t older
    uint32_t row

cdef struct Record:
    symbol_t symbol
    float log10

cdef struct Level:
    # The contexts of one depth. Each has a stretch of the children and one of the records.
    const uint32_t* first_child
    const Child* children
    const uint32_t* first_record
    const Record* records
    const float* backoffs
    float leaf_backoff  # what a context with one record must have in order to be in a leaf


cdef inline double linear(float log10) noexcept nogil:
    """An absurd back-off is capped, so that no product of them overflows."""
    return exp(2.302585092994046 * min(log10, 4.0))


@cython.final
cdef class Tabled:
    """Takes, for each depth from 1: its children and its records as `ngrams.group` gives them, its
    log back-offs, and the log back-off of its leaves. A child's value is its row a level down."""

    cdef Level levels[MAX_ORDER + 1]
    cdef int deepest
    cdef object arrays

    def __init__(self, list levels):
        cdef const uint32_t[::1] first_child, first_record
        cdef const uint32_t[:, ::1] children, records
        cdef const float[::1] backoffs
        cdef Level* level
        self.arrays, self.deepest = levels, len(levels)
        if self.deepest > MAX_ORDER:
            raise ValueError("the order is out of range")
        for depth, entry in enumerate(levels, 1):
            level = &self.levels[depth]
            (first_child, children), (first_record, records), backoffs, level.leaf_backoff = entry
            if not first_child.shape[0] == first_record.shape[0] == backoffs.shape[0] + 1:
                raise ValueError("the arrays do not fit together")
            level.first_child, level.first_record = &first_child[0], &first_record[0]
            level.children = <const Child*>&children[0, 0] if children.shape[0] else NULL
            level.records = <const Record*>&records[0, 0] if records.shape[0] else NULL
            level.backoffs = &backoffs[0] if backoffs.shape[0] else NULL

    cdef bint is_leaf(
        self, int depth, uint32_t row, Leaf* leaf, symbol_t* tail, double* owns
    ) noexcept nogil:
        """Whether a context and all longer ones form a line, each with one record of one symbol."""
        cdef const Level* level = self.levels + depth
        cdef const Record* record
        cdef uint32_t children
        leaf.length, leaf.tail, leaf.owns = 0, tail, owns
        while level.first_record[row + 1] - level.first_record[row] == 1:
            record = level.records + level.first_record[row]
            children = level.first_child[row + 1] - level.first_child[row]
            if children > 1 or level.backoffs[row] != level.leaf_backoff:
                break
            if leaf.length and record.symbol != leaf.symbol:
                break
            leaf.symbol, owns[leaf.length] = record.symbol, linear(record.log10)
            if children == 0:
                return True
            tail[leaf.length] = level.children[level.first_child[row]].older
            row = level.children[level.first_child[row]].row
            leaf.length, level = leaf.length + 1, level + 1
        return False

    cdef void visit(
        self, NodeWriter writer, symbol_t older, int depth, uint32_t row
    ) noexcept nogil:
        cdef const Level* level = self.levels + depth
        cdef const Child* first = level.children + level.first_child[row]
        cdef const Child* end = level.children + level.first_child[row + 1]
        cdef const Child* child = first
        cdef Py_ssize_t mark = writer.mark()
        cdef symbol_t tail[MAX_ORDER]
        cdef double owns[MAX_ORDER]
        cdef Leaf leaf
        cdef uint32_t i
        while child < end:
            if child + 8 < end:
                prefetch(level[1].first_record + child[8].row)
                prefetch(level[1].first_child + child[8].row)
                prefetch(level[1].backoffs + child[8].row)
                prefetch(level[1].records + level[1].first_record[child[4].row])
                prefetch(level[1].children + level[1].first_child[child[4].row])
            if not self.is_leaf(depth + 1, child.row, &leaf, tail, owns):
                self.visit(writer, child.older, depth + 1, child.row)
            child += 1
        child = first
        while child < end:
            if self.is_leaf(depth + 1, child.row, &leaf, tail, owns):
                writer.add_leaf(child.older, depth + 1, &leaf)
            child += 1
        for i in range(level.first_record[row], level.first_record[row + 1]):
            writer.add_record(level.records[i].symbol, linear(level.records[i].log10), 0)
        if level.backoffs[row] != 0 or not writer.is_empty(mark):
            writer.close(older, mark, Header(EXACT, depth, linear(level.backoffs[row]), 0, 0, 0, 0))

    def write(self, NodeWriter writer not None, symbol_t first, symbol_t stop):
        """Writes the subtrees of a range of latest symbols."""
        cdef symbol_t symbol
        with nogil:
            for symbol in range(first, stop if self.deepest else first):
                self.visit(writer, symbol, 1, symbol)
