"""Sends each token to the shard that its context belongs to."""

from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

from anygram._core.arrays cimport count_up_to, next_place, open_groups
from anygram._core.common cimport BREAK, START, is_boundary, symbol_t

cdef struct Fork:
    # How an ancestor divides its tokens.
    int32_t first_range
    int32_t ranges  # zero if no token goes deeper
    int32_t first_shard  # for the tokens that end here, which are dealt out by position
    int32_t shards


def route(
    const symbol_t[::1] history, const symbol_t[::1] symbols, Py_ssize_t start, Py_ssize_t stop,
    const Fork[::1] forks, const symbol_t[::1] lows, const int32_t[::1] routes, int shards,
):
    """The positions from start to stop, grouped by shard, and where each shard's begin.

    The symbols from lows[i] up to lows[i + 1] lead to shard routes[i], or to ancestor ~routes[i].
    """
    cdef int32_t[::1] owners = np.empty(stop - start, np.int32)
    starts = np.zeros(shards + 2, np.int64)
    cdef int64_t[::1] cursor = starts
    result = np.empty(stop - start, np.uint32)
    cdef uint32_t[::1] positions = result
    cdef Py_ssize_t position, back
    cdef int32_t owner
    cdef const Fork* fork
    cdef symbol_t symbol
    with nogil:
        for position in range(start, stop):
            owner, back = -1, position - 1
            if not is_boundary(symbols[position]):
                while owner < 0:
                    fork = &forks[~owner]
                    symbol = history[back] if fork.ranges else <symbol_t>BREAK
                    if symbol == BREAK:
                        owner = fork.first_shard + <uint32_t>position % <uint32_t>fork.shards
                        break
                    owner = routes[fork.first_range - 1 + count_up_to(
                        &lows[fork.first_range], fork.ranges, symbol
                    )]
                    back -= symbol != START
                cursor[owner + 1] += 1
            owners[position - start] = owner
        open_groups(&cursor[1], shards)
        for position in range(start, stop):
            owner = owners[position - start]
            if owner >= 0:
                positions[next_place(&cursor[1], owner)] = <uint32_t>position
    return result[:starts[shards]], starts[:shards + 1]
