"""Finds the runs of a text that repeat an earlier run, exactly or with a few edits.

Windows of the text are sampled by their hash, so that a copy samples what its original did. A
window that has occurred before is a hit on its first occurrence. Hits that keep about the same
distance from their sources are chained into a run, as seeds are in aligning genomes.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

import numpy as np

from anygram._core.arrays cimport Buffer, append
from anygram._core.common cimport BREAK, symbol_t

cdef enum:
    POSITION_BITS = 31  # a key is a hash, and a hit a position, above a position of so many bits
    POSITION = 0x7FFFFFFF
    OPEN_CHAINS = 8
    # In windows: the most new text at one edit, and the most text that an edit adds or drops.
    MOST_NEW = 4
    MOST_SHIFT = 12

cdef uint64_t RADIX = 0x9E3779B97F4A7C15ULL  # of the rolling hash; any odd number with mixed bits

cdef struct Run:
    uint32_t start
    uint32_t stop
    uint32_t first_source  # where the source's first and last hit windows end
    uint32_t last_source
    uint32_t bits  # information in the hit windows, which were new where the source had them
    uint32_t edited  # symbols that the source lacks
    uint32_t number  # in order of opening

cdef struct Chain:
    Run run
    int64_t lag  # from the source, at the last hit
    int64_t first_lag
    int64_t last_hit  # where its window ends; 0 while the chain is not in use
    double bits


def sample_windows(
    const symbol_t[::1] ids, Py_ssize_t start, Py_ssize_t stop, int window, double stride
):
    """Keys for about one in `stride` of the windows whose last symbols lie from start to stop."""
    result = np.empty(stop - start + 1, np.uint64)
    cdef uint64_t[::1] keys = result
    cdef uint64_t rolling = 0, mixed, leaving = 1, limit = <uint64_t>((1 << 24) / stride)
    cdef Py_ssize_t i, count = 0, first = max(0, start - window + 1)
    with nogil:
        for _ in range(window):
            leaving *= RADIX
        for i in range(first, stop):
            rolling = rolling * RADIX + ids[i] + 1
            if i - window >= first:
                rolling -= leaving * (ids[i - window] + 1)
            mixed = (rolling ^ (rolling >> 29)) * RADIX
            mixed = (mixed ^ (mixed >> 32)) * RADIX
            keys[count] = (mixed >> POSITION_BITS << POSITION_BITS) | <uint64_t>(i + 1)
            count += (((mixed >> 7) & 0xFFFFFF) < limit) & (i - first + 1 >= window)
    return result[:count].copy()


def keys_to_hits(uint64_t[::1] keys):
    """Overwrites sorted keys with a hit for each that is not the first of its hash; counts them."""
    cdef Py_ssize_t i, count = 0
    cdef uint64_t key, first = 0
    with nogil:
        for i in range(keys.shape[0]):
            key = keys[i]
            if i == 0 or (key ^ first) >> POSITION_BITS:
                first = key
            else:
                keys[count] = (key & POSITION) << POSITION_BITS | (first & POSITION)
                count += 1
    return count


cdef inline int64_t agree_back(
    const symbol_t[::1] ids, int64_t position, int64_t lag, int64_t floor
) noexcept nogil:
    """The start, not below `floor`, of the text before a position that equals its source."""
    floor = max(floor, lag)
    while position > floor and ids[position - 1] == ids[position - 1 - lag]:
        position -= 1
    return position


cdef inline void agree_on(const symbol_t[::1] ids, Chain* chain, int64_t limit) noexcept nogil:
    """Moves a chain's stop up to a limit, for as long as the text equals its source."""
    cdef int64_t stop = chain.run.stop
    while stop < limit and ids[stop] == ids[stop - chain.lag]:
        stop += 1
    chain.run.stop = <uint32_t>stop


cdef inline bint joins(
    const symbol_t[::1] ids, Chain* chain, int64_t position, int64_t lag, int window
) noexcept nogil:
    """Takes a chain as far as a hit, unless too much lies between them that is new."""
    agree_on(ids, chain, position)
    cdef int64_t new = agree_back(ids, position, lag, chain.run.stop) - chain.run.stop
    if new > MOST_NEW * window:
        return False
    chain.run.edited += <uint32_t>new
    return True


cdef int close(
    const symbol_t[::1] ids, Chain* chain, int64_t limit, int window, double least, Buffer* runs
) noexcept nogil:
    """Frees a chain, and lists its run if it holds `least` bits. Returns -1 without memory."""
    if chain.last_hit == 0:
        return 0
    chain.last_hit = 0
    if chain.bits < least:
        return 0
    # The limits keep the time linear where a text is periodic.
    agree_on(ids, chain, min(limit + MOST_SHIFT * window, ids.shape[0]))
    cdef int64_t start = chain.run.start
    cdef int64_t floor = start - (chain.run.stop - start) - MOST_SHIFT * window
    chain.run.start = <uint32_t>agree_back(ids, start, chain.first_lag, floor)
    chain.run.bits = <uint32_t>min(chain.bits, 4e9)
    return append(runs, &chain.run, 1, sizeof(Run))


cdef inline Chain* nearest(
    Chain* chains, int64_t source, int64_t lag, int window
) noexcept nogil:
    """The open chain that a hit may carry on, or NULL."""
    cdef Chain* found = NULL
    cdef int64_t shift, least = MOST_SHIFT * window
    cdef int i
    for i in range(OPEN_CHAINS):
        shift = max(lag - chains[i].lag, chains[i].lag - lag)
        if chains[i].last_hit and shift < least and source > chains[i].run.last_source:
            found, least = &chains[i], shift
    return found


cdef inline Chain* stalest(Chain* chains) noexcept nogil:
    """The chain to give up. Never the strongest: a copy may run through much common text."""
    cdef int i, strongest = 0, found
    for i in range(OPEN_CHAINS):
        if chains[i].bits > chains[strongest].bits:
            strongest = i
    found = strongest == 0
    for i in range(OPEN_CHAINS):
        if i != strongest and chains[i].last_hit < chains[found].last_hit:
            found = i
    return &chains[found]


def chain_hits(
    const symbol_t[::1] ids, const float[::1] information, const uint64_t[::1] hits, int window,
    double least, uint32_t[::1] numbers,
):
    """The runs of at least `least` bits, as rows of `Run`, from hits in order of position.

    `information` is each symbol's, in bits. `numbers`, unless empty, gets each true hit's run.
    """
    cdef Chain chains[OPEN_CHAINS]
    cdef Chain* chain
    cdef Buffer runs = Buffer(NULL, 0, 0)
    cdef int64_t position, source, lag, j
    cdef Py_ssize_t i
    cdef uint32_t opened = 0
    cdef int failed = 0
    with nogil:
        for i in range(OPEN_CHAINS):
            chains[i].last_hit = chains[i].lag = 0
            chains[i].bits = 0
        for i in range(hits.shape[0]):
            position, source = hits[i] >> POSITION_BITS, hits[i] & POSITION
            lag = position - source
            if agree_back(ids, position, lag, position - window) > position - window:
                continue  # only the hashes are equal
            chain = nearest(chains, source, lag, window)
            if chain == NULL or not joins(ids, chain, position, lag, window):
                if chain == NULL:
                    chain = stalest(chains)
                failed |= close(ids, chain, position, window, least, &runs)
                opened += 1
                chain.run = Run(<uint32_t>(position - window), 0, <uint32_t>source, 0, 0, 0, opened)
                chain.first_lag, chain.bits = lag, 0
            for j in range(max(chain.last_hit, position - window), position):
                chain.bits += 0 if ids[j] == BREAK else information[ids[j]]
            chain.run.stop, chain.run.last_source = <uint32_t>position, <uint32_t>source
            chain.lag, chain.last_hit = lag, position
            if numbers.shape[0]:
                numbers[i] = chain.run.number
        for i in range(OPEN_CHAINS):
            failed |= close(ids, &chains[i], ids.shape[0], window, least, &runs)
    try:
        if failed:
            raise MemoryError
        listed = (<char*>runs.data)[:runs.count * sizeof(Run)] if runs.count else b""
    finally:
        free(runs.data)
    return np.frombuffer(listed, np.uint32).reshape(-1, sizeof(Run) // sizeof(uint32_t))
