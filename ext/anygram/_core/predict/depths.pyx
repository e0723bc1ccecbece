"""The posterior over the context length of a training token, with its own count left out.

As for any symbol, it is in proportion to p(stop at k) * p_k(symbol).
"""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.common cimport MAX_CONTEXT, symbol_t
from anygram._core.predict.contexts cimport discount_at, find_own
from anygram._core.predict.tree cimport Path, Tree

cdef enum:
    LEVELS = MAX_CONTEXT + 2
    ROUNDS = 3  # between a token's posterior and the share of the counts that is its own

cdef struct Levels:
    # One symbol's numbers at each depth of its path.
    int depth
    double own[LEVELS]
    double backoff[LEVELS]
    double stop[LEVELS]
    double p[LEVELS]  # p_k
    double posterior[LEVELS]


cdef inline void read_path(
    Tree tree, const Path* path, symbol_t symbol, Levels* levels
) noexcept nogil:
    cdef int k
    levels.depth = shared_depth(path)
    for k in range(levels.depth + 1):
        if not find_own(&tree.cells, path.contexts + k, symbol, levels.own + k):
            levels.own[k] = 0
        levels.backoff[k], levels.stop[k] = path.contexts[k].backoff, path.contexts[k].ending


cdef inline void infer(Levels* levels) noexcept nogil:
    """From p[0]. A symbol that is impossible goes to the longest context."""
    cdef double reach = 1, total = 0, stop
    cdef int k
    for k in range(levels.depth + 1):
        if k:
            levels.p[k] = levels.own[k] + levels.backoff[k] * levels.p[k - 1]
        stop = reach * levels.stop[k] if k < levels.depth else reach
        levels.posterior[k] = stop * levels.p[k]
        reach, total = reach - stop, total + levels.posterior[k]
    for k in range(levels.depth + 1):
        levels.posterior[k] = levels.posterior[k] / total if total > 0 else k == levels.depth


cdef inline int shared_depth(const Path* path) noexcept nogil:
    """The depth of the last node: what lies below it is a training token's own leaf."""
    cdef int depth = path.depth
    while path.contexts[depth].place.leaf:
        depth -= 1
    return depth


cdef void leave_out(Tree tree, Levels* levels, const uint32_t* seen) noexcept nogil:
    """Takes a training token out of its restaurants; seen[k] counts its n-gram at depth k.

    The tree keeps own = (c - d t) / (strength + C), not the counts. An n-gram seen once loses its
    whole record, which is exact. Otherwise the token is one of seen[k] customers, of whom the first
    brings 1 - d to the record and each other 1 - d * p(it opens a table).
    """
    cdef double own[LEVELS]
    cdef double backoff[LEVELS]
    cdef double discount, opens, comes, reaches, present, gain, lost, customers, deeper
    cdef int k
    for k in range(1, levels.depth + 1):
        own[k], backoff[k] = levels.own[k], levels.backoff[k]
    for _ in range(ROUNDS):
        infer(levels)
        comes = reaches = deeper = 0
        for k in range(levels.depth, 0, -1):
            # It is a customer here if it stops here, or opens a table one level down.
            comes, reaches = comes + levels.posterior[k], reaches + levels.posterior[k]
            present = comes / reaches if reaches > 0 else 1
            opens = 1 - levels.own[k] / levels.p[k] if levels.p[k] > 0 else 1
            discount = discount_at(&tree.cells, k)
            if seen[k] <= 1:
                opens, lost = 1, own[k]
            else:
                gain, deeper = 1 - discount * opens, max(deeper, 1.0)
                lost = own[k] * present * gain / (
                    1 - discount + gain * (seen[k] - deeper + (deeper - 1) * present)
                )
            customers = min(lost / (1 - discount * opens), 0.999)  # as a share of strength + C
            levels.own[k] = (own[k] - lost) / (1 - customers)
            levels.backoff[k] = min(
                max(backoff[k] - discount * opens * customers, 1e-9) / (1 - customers),
                1 - levels.own[k],
            )
            comes, deeper = comes * opens, seen[k]


def shared_lengths(Tree tree not None, const symbol_t[::1] ids, const int64_t[::1] positions):
    """The longest context of each position that the training text has more than once."""
    result = np.empty(positions.shape[0], np.int64)
    cdef int64_t[::1] out = result
    cdef Path path
    cdef Py_ssize_t i
    tree.check_positions(ids, positions)
    with nogil:
        for i in range(positions.shape[0]):
            tree.walk(&ids[positions[i]], &path)
            out[i] = shared_depth(&path)
    return result


def posteriors(
    Tree tree not None, const symbol_t[::1] ids, const int64_t[::1] positions, int width,
    const uint32_t[::1] seen not None,
):
    """A row of `width` for each position, whose last column takes all deeper, and each row's mean.

    `seen` has the counts of the n-grams up to each of the `shared_lengths`.
    """
    rows = np.zeros((positions.shape[0], width), np.float32)
    means = np.zeros(positions.shape[0])
    cdef float[:, ::1] out = rows
    cdef double[::1] mean = means
    cdef const symbol_t* here
    cdef Path path
    cdef Levels levels
    cdef Py_ssize_t i, used = 0
    cdef int k
    tree.check_positions(ids, positions)
    if width < 1:
        raise ValueError("there is no column to fill")
    with nogil:
        for i in range(positions.shape[0]):
            here = &ids[positions[i]]
            tree.walk(here, &path)
            read_path(tree, &path, here[0], &levels)
            levels.p[0] = tree.unigrams[here[0]]  # a base has seen the token, and cannot forget it
            if used + levels.depth >= seen.shape[0]:
                raise ValueError("the counts are cut short")
            leave_out(tree, &levels, &seen[used])
            used += levels.depth + 1
            infer(&levels)
            for k in range(levels.depth + 1):
                out[i, min(k, width - 1)] += <float>levels.posterior[k]
                mean[i] += k * levels.posterior[k]
    return rows, means
