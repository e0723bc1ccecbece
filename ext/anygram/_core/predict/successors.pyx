"""How often each symbol followed a context in training, from the counts that a tree keeps.

A common successor has its count beside its record. Another's is that of the context which it ends.
Those that have neither share what is left, in proportion to their weights.
"""

from libc.stdint cimport uint64_t

import numpy as np

from anygram._core.common cimport BREAK, END, MAX_CONTEXT, START, symbol_t
from anygram._core.predict.contexts cimport Cursor, next_record, occurrences, start_cursor
from anygram._core.predict.tree cimport Path, Tree

cdef enum:
    SEARCHED = 512  # in an alphabet up to this size, symbols with no record are looked for too

cdef double UNCLAIMED = 1e-9  # a weight that gets only what no record claims


cdef uint64_t count_of(Tree tree, const symbol_t* here, int length) noexcept nogil:
    cdef Path path
    cdef Cursor cursor
    tree.walk(here, &path)
    start_cursor(&tree.cells, path.contexts + path.depth, &cursor)
    return occurrences(&cursor, False) if path.depth == length else 0


cdef void fill_row(Tree tree, symbol_t* here, int length, double[::1] row) noexcept nogil:
    """`here` has room for one more symbol. Until it is shared out, a weight is held negated."""
    cdef Path path
    cdef Cursor cursor
    cdef symbol_t symbol
    cdef double own, count, left = count_of(tree, here, length), weights = 0
    if left == 0:
        return
    tree.walk(here, &path)
    start_cursor(&tree.cells, path.contexts + length, &cursor)
    # A tree that keeps the contexts seen once lacks no successor. In another they have backed off.
    cdef double unrecorded = UNCLAIMED
    if length and tree.cells.layout.leaf_depth <= length:
        unrecorded += path.contexts[length].backoff
    for symbol in range(tree.size):
        here[0], count = START if symbol == END else symbol, 0  # as many sequences end as begin
        if symbol != START and (length == 0 or (tree.size <= SEARCHED and symbol != END)):
            count = count_of(tree, here + 1, length + 1)
        row[symbol] = count or -unrecorded * tree.unigrams[symbol] * (symbol >= END)
    while length and next_record(&cursor, &symbol, &own):
        here[0], count = symbol, occurrences(&cursor, True)
        row[symbol] = count or <double>count_of(tree, here + 1, length + 1) or row[symbol] - own
    for symbol in range(tree.size):
        left, weights = left - max(row[symbol], 0), weights + min(row[symbol], 0)
    for symbol in range(tree.size):
        if row[symbol] < 0:
            row[symbol] *= max(left, 0) / weights


def counts(Tree tree not None, const symbol_t[:, ::1] contexts not None):
    """A row for each context, whose oldest symbol is first, and a column for each symbol."""
    result = np.zeros((contexts.shape[0], tree.size))
    cdef double[:, ::1] rows = result
    cdef symbol_t ids[MAX_CONTEXT + 2]
    cdef Py_ssize_t i, k, length = contexts.shape[1]
    if length > MAX_CONTEXT or np.max(contexts, initial=0) >= tree.size:
        raise ValueError("a context is out of range")
    ids[0] = BREAK
    with nogil:
        for i in range(contexts.shape[0]):
            for k in range(length):
                ids[1 + k] = contexts[i, k]
            fill_row(tree, ids + 1 + length, <int>length, rows[i])
    return result
