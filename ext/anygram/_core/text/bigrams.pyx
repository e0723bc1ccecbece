"""Sparse counts of pairs of symbols. A matrix is (starts, columns, counts), with sorted rows."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.arrays cimport next_place, open_groups
from anygram._core.common cimport BREAK, is_boundary, symbol_t


cdef int check(
    const int64_t[::1] starts, const uint32_t[::1] columns, const double[::1] counts
) except -1:
    cdef Py_ssize_t i, size = starts.shape[0] - 1
    cdef bint wrong = size < 0 or starts[0] != 0 or not (
        starts[size] == columns.shape[0] == counts.shape[0]
    )
    with nogil:
        for i in range(size):
            wrong |= starts[i] > starts[i + 1]
        for i in range(columns.shape[0]):
            wrong |= columns[i] >= size
    if wrong:
        raise ValueError("the arrays are not a square sparse matrix")
    return 0


def count_pairs(const symbol_t[::1] ids, Py_ssize_t start, Py_ssize_t size, Py_ssize_t lag):
    """Counts the symbols from `start` on, each in the row of the symbol `lag` before it.

    A nearer boundary takes that symbol's place, and a pair whose context is a break is dropped.
    """
    if not (0 <= start <= ids.shape[0] < 1LL << 31 and 3 <= size < BREAK and lag > 0):
        raise ValueError("the range, the size or the lag is out of bounds")
    # Entry s + 1 is where the next context of symbol s goes, and so ends as the end of them all.
    cdef int64_t[::1] ends = np.zeros(size + 1, np.int64)
    cdef uint32_t[::1] contexts = np.empty(ids.shape[0] - start + 1, np.uint32)
    cdef Py_ssize_t i, boundary = 0, symbol, found = 0, first
    cdef symbol_t context
    cdef bint stray = ids.shape[0] > 0 and start == 0 and not is_boundary(ids[0])
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= size:
                stray |= ids[i] != BREAK
            elif i >= start and not is_boundary(ids[i]):
                ends[ids[i] + 1] += 1
    if stray:
        raise ValueError("ids must begin with a boundary and lie inside the vocabulary")
    with nogil:
        open_groups(&ends[0] + 1, size)
        for i in range(ids.shape[0]):
            if is_boundary(ids[i]):
                boundary = i
            elif i >= start:
                context = min(ids[max(i - lag, boundary)], <symbol_t>size)
                contexts[next_place(&ends[0] + 1, ids[i])] = context

    # Each symbol's distinct contexts overwrite the list that they came from.
    cdef uint32_t[::1] tally = np.zeros(size + 1, np.uint32)
    cdef double[::1] counts = np.empty(contexts.shape[0])
    cdef int64_t[::1] starts = np.zeros(size + 1, np.int64)
    with nogil:
        tally[size] = 1  # stands for a break, which then never looks new
        for symbol in range(size):
            first = found
            for i in range(ends[symbol], ends[symbol + 1]):
                context = contexts[i]
                contexts[found] = context
                found += tally[context] == 0
                tally[context] += 1
            for i in range(first, found):
                counts[i] = tally[contexts[i]]
                tally[contexts[i]] = 0
            starts[symbol + 1] = found
    return transpose(starts, contexts[:found], counts[:found])


def transpose(const int64_t[::1] starts, const uint32_t[::1] columns, const double[::1] counts):
    """The transposed matrix. Its rows are sorted even if those given are not."""
    check(starts, columns, counts)
    cdef Py_ssize_t size = starts.shape[0] - 1, row
    cdef int64_t i, at
    result = np.zeros(size + 1, np.int64), np.empty_like(columns), np.empty_like(counts)
    cdef int64_t[::1] ends = result[0]
    cdef uint32_t[::1] rows = result[1]
    cdef double[::1] moved = result[2]
    with nogil:
        for i in range(columns.shape[0]):
            ends[columns[i] + 1] += 1
        open_groups(&ends[0] + 1, size)
        for row in range(size):
            for i in range(starts[row], starts[row + 1]):
                at = next_place(&ends[0] + 1, columns[i])
                rows[at], moved[at] = row, counts[i]
    return result


def combine(
    const int64_t[::1] starts, const uint32_t[::1] columns, const double[::1] counts,
    const int64_t[::1] other_starts, const uint32_t[::1] other_columns,
    const double[::1] other_counts, double sign,
):
    """The first matrix plus `sign` times the second, keeping only what is above zero."""
    check(starts, columns, counts)
    check(other_starts, other_columns, other_counts)
    if starts.shape[0] != other_starts.shape[0]:
        raise ValueError("the matrices differ in size")
    cdef Py_ssize_t room = columns.shape[0] + other_columns.shape[0], row
    result = np.zeros_like(starts), np.empty(room, np.uint32), np.empty(room)
    cdef int64_t[::1] ends = result[0]
    cdef uint32_t[::1] merged = result[1]
    cdef double[::1] sums = result[2]
    cdef int64_t i = 0, j = 0, found = 0
    cdef uint32_t a, b
    with nogil:
        for row in range(1, starts.shape[0]):
            while i < starts[row] and j < other_starts[row]:
                a, b = columns[i], other_columns[j]
                merged[found] = min(a, b)
                sums[found] = counts[i] * (a <= b) + sign * other_counts[j] * (b <= a)
                found += sums[found] > 0
                i += a <= b
                j += b <= a
            while i < starts[row]:
                merged[found], sums[found] = columns[i], counts[i]
                found += sums[found] > 0
                i += 1
            while j < other_starts[row]:
                merged[found], sums[found] = other_columns[j], sign * other_counts[j]
                found += sums[found] > 0
                j += 1
            ends[row] = found
    return result[0], result[1][:found], result[2][:found]
