"""Writes tables of back-off n-grams as a tree whose records replace."""

cimport cython
from libc.math cimport exp
from libc.stdint cimport uint32_t

from anygram._core.common cimport MAX_ORDER, symbol_t
from anygram._core.predict.nodes cimport EXACT, Header, Leaf, NodeWriter

cdef struct Context:
    symbol_t older
    float backoff

cdef struct Record:
    symbol_t symbol
    float log10

cdef struct Level:
    # The contexts of one depth. Each has a stretch of the next depth's, and one of the records.
    const Context* contexts
    const uint32_t* first_child
    const uint32_t* first_record
    const Record* records
    float leaf_backoff  # what a context with one record must have in order to be in a leaf


cdef inline double linear(float log10) noexcept nogil:
    """An absurd back-off is capped, so that no product of them overflows."""
    return exp(2.302585092994046 * min(log10, 4.0))


@cython.final
cdef class Tabled:
    """Takes each depth from 1, as ngrams/freezing.py arranges it."""

    cdef Level levels[MAX_ORDER + 1]
    cdef int deepest
    cdef object arrays

    def __init__(self, list levels):
        cdef const uint32_t[::1] first_child, first_record
        cdef const uint32_t[:, ::1] contexts, records
        cdef Level* level
        self.arrays, self.deepest = levels, len(levels)
        if self.deepest > MAX_ORDER:
            raise ValueError("the order is out of range")
        for depth, entry in enumerate(levels, 1):
            level = &self.levels[depth]
            contexts, first_child, first_record, records, level.leaf_backoff = entry
            if not first_child.shape[0] == first_record.shape[0] == contexts.shape[0] + 1:
                raise ValueError("the arrays do not fit together")
            level.first_child, level.first_record = &first_child[0], &first_record[0]
            level.contexts = <const Context*>&contexts[0, 0] if contexts.shape[0] else NULL
            level.records = <const Record*>&records[0, 0] if records.shape[0] else NULL

    cdef bint is_leaf(
        self, int depth, uint32_t row, Leaf* leaf, symbol_t* tail, double* owns
    ) noexcept nogil:
        """Whether a context and all longer ones form a line, each with one record of one symbol.

        If so, `owns` has their logarithms.
        """
        cdef const Level* level = self.levels + depth
        cdef const Record* record
        cdef uint32_t children
        leaf.length, leaf.tail, leaf.owns = 0, tail, owns
        while level.first_record[row + 1] - level.first_record[row] == 1:
            record = level.records + level.first_record[row]
            children = level.first_child[row + 1] - level.first_child[row]
            if children > 1 or level.contexts[row].backoff != level.leaf_backoff:
                break
            if leaf.length and record.symbol != leaf.symbol:
                break
            leaf.symbol, owns[leaf.length] = record.symbol, record.log10
            if children == 0:
                return True
            row, level = level.first_child[row], level + 1
            tail[leaf.length] = level.contexts[row].older
            leaf.length += 1
        return False

    cdef void visit(self, NodeWriter writer, int depth, uint32_t row) noexcept nogil:
        cdef const Level* level = self.levels + depth
        cdef Context context = level.contexts[row]
        cdef Py_ssize_t mark = writer.mark()
        cdef symbol_t tail[MAX_ORDER]
        cdef double owns[MAX_ORDER]
        cdef Leaf leaf
        cdef uint32_t i
        cdef int k
        for i in range(level.first_child[row], level.first_child[row + 1]):
            if not self.is_leaf(depth + 1, i, &leaf, tail, owns):
                self.visit(writer, depth + 1, i)
        for i in range(level.first_child[row], level.first_child[row + 1]):
            if self.is_leaf(depth + 1, i, &leaf, tail, owns):
                for k in range(leaf.length + 1):
                    owns[k] = linear(<float>owns[k])
                writer.add_leaf(level[1].contexts[i].older, depth + 1, &leaf)
        for i in range(level.first_record[row], level.first_record[row + 1]):
            writer.add_record(level.records[i].symbol, linear(level.records[i].log10), 0)
        if context.backoff != 0 or not writer.is_empty(mark):
            writer.close(
                context.older, mark, Header(EXACT, depth, linear(context.backoff), 0, 0, 0, 0)
            )

    def write(self, NodeWriter writer not None, symbol_t first, symbol_t stop):
        """Writes the subtrees of a range of latest symbols."""
        cdef symbol_t symbol
        with nogil:
            for symbol in range(first, stop if self.deepest else first):
                self.visit(writer, 1, symbol)
