"""The exchange algorithm: moves each word to the hard class that best suits a class bigram model.

It is Kneser and Ney's (1993).
With N(a, b) the count of class b after class a, and f(x) = x log x, the log likelihood is, but for
a constant, the sum of f(N(a, b)), less the sums of f over the row totals and the column totals.
"""

from libc.math cimport log
from libc.stdint cimport int64_t, uint32_t

import numpy as np


cdef enum:
    TABULATED = 1 << 16  # whole counts below this have f looked up

cdef double TABLE[TABULATED]
cdef Py_ssize_t _count
for _count in range(1, TABULATED):
    TABLE[_count] = _count * log(_count)

cdef struct Side:
    # The counts by context, or transposed. Each side keeps N its own way round, to read by rows.
    const int64_t* starts
    const uint32_t* columns
    const double* counts
    double* pairs  # [the neighbour's class, the word's class]
    double* totals  # by the word's class
    double* near  # the current word's counts by the neighbour's class, itself aside
    double total  # of the current word


cdef inline double f(double x) noexcept nogil:
    if 0 <= x < <double>TABULATED and <int>x == x:
        return TABLE[<int>x]
    return x * log(x) if x > 0 else 0


cdef double gather(Side* side, Py_ssize_t word, const uint32_t* labels, int size) noexcept nogil:
    """Sets `near` and `total`, and returns how often the word follows itself."""
    cdef double repeats = 0
    cdef int64_t i
    for i in range(size):
        side.near[i] = 0
    side.total = 0
    for i in range(side.starts[word], side.starts[word + 1]):
        side.total += side.counts[i]
        if side.columns[i] == word:
            repeats += side.counts[i]
        else:
            side.near[labels[side.columns[i]]] += side.counts[i]
    return repeats


cdef void shift(
    Side* sides, Py_ssize_t label, double repeats, double sign, Py_ssize_t size
) noexcept nogil:
    """Adds the current word to a class, or with a sign of -1 takes it out."""
    cdef Py_ssize_t s, other
    for s in range(2):
        sides[s].totals[label] += sign * sides[s].total
        sides[s].pairs[label * size + label] += sign * repeats
        for other in range(size):
            if sides[s].near[other] != 0:
                sides[s].pairs[other * size + label] += sign * sides[s].near[other]
                sides[1 - s].pairs[label * size + other] += sign * sides[s].near[other]


cdef void weigh(
    const Side* sides, double repeats, Py_ssize_t classes, Py_ssize_t size, double* gains
) noexcept nogil:
    """What the likelihood gains from the current word joining each class."""
    cdef Py_ssize_t s, other, c
    cdef double near, within, after, before
    cdef const double* row
    for c in range(classes):  # the loops below count the diagonal once for each side
        within, after, before = sides[0].pairs[c * size + c], sides[0].near[c], sides[1].near[c]
        gains[c] = 0
        if repeats != 0 or after != 0 and before != 0:
            gains[c] = f(within + after + before + repeats) + f(within)
            gains[c] -= f(within + after) + f(within + before)
    for s in range(2):
        for c in range(classes):
            gains[c] -= f(sides[s].totals[c] + sides[s].total) - f(sides[s].totals[c])
        for other in range(size):
            near, row = sides[s].near[other], sides[s].pairs + other * size
            if near != 0:
                for c in range(classes):
                    gains[c] += f(row[c] + near) - f(row[c])


def sweep(forward, backward, uint32_t[::1] labels, Py_ssize_t classes, Py_ssize_t size):
    """Visits every word whose label is below `classes`, and returns the likelihood gained.

    The counts and their transpose are each (starts, columns, counts). Labels from `classes` to
    `size` are fixed.
    """
    cdef Side sides[2]
    cdef const int64_t[::1] starts
    cdef const uint32_t[::1] columns
    cdef const double[::1] counts
    cdef Py_ssize_t words = labels.shape[0], s, word, c, best
    cdef double repeats, gained = 0
    if not 0 < classes <= size < 1 << 15 or np.max(labels) >= size:
        raise ValueError("a label is out of range")
    cdef double[:, ::1] tables = np.zeros((2, (size + 2) * size))
    cdef double[::1] gains = np.empty(classes)
    for s in range(2):
        starts, columns, counts = (forward, backward)[s]
        if not (
            starts.shape[0] == words + 1 and starts[0] == 0 and np.diff(starts).min() >= 0
            and 0 < starts[words] == columns.shape[0] == counts.shape[0] and np.max(columns) < words
        ):
            raise ValueError("the arrays are not a square sparse matrix")
        sides[s] = Side(
            &starts[0], &columns[0], &counts[0], &tables[s, 2 * size], &tables[s, size],
            &tables[s, 0], 0,
        )
    with nogil:
        for s in range(2):
            for word in range(words):
                for c in range(sides[s].starts[word], sides[s].starts[word + 1]):
                    best = labels[sides[s].columns[c]]
                    sides[s].pairs[best * size + labels[word]] += sides[s].counts[c]
                    sides[s].totals[labels[word]] += sides[s].counts[c]
        for word in range(words):
            best = labels[word]
            if best >= classes:
                continue
            gather(&sides[0], word, &labels[0], size)
            repeats = gather(&sides[1], word, &labels[0], size)
            shift(sides, best, repeats, -1, size)
            weigh(sides, repeats, classes, size, &gains[0])
            for c in range(classes):
                if gains[c] > gains[best] + 1e-6:
                    best = c
            gained += gains[best] - gains[labels[word]]
            shift(sides, best, repeats, 1, size)
            labels[word] = best
    return gained
