"""Steps on tables of n-grams, in which an n-gram is a pair: its context's row, and a word."""

from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from anygram._core.arrays cimport next_place, open_groups
from anygram._core.common cimport prefetch

cdef enum:
    AHEAD = 24  # how far before its turn an item's memory is asked for

cdef struct Slot:
    uint32_t context
    uint32_t word
    uint32_t rank  # the row plus one, or zero in an unused slot


cdef inline Py_ssize_t home(uint32_t context, uint32_t word, uint64_t size) noexcept nogil:
    """Keeps its order as the size changes, so that a table grows in one sequential pass."""
    cdef uint64_t mixed = (<uint64_t>context << 32 | word) * <uint64_t>0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ mixed >> 32) * <uint64_t>0xD6E8FEB86659FD93ULL
    return ((mixed >> 32) * size) >> 32


cdef inline Slot* probe(
    Slot* slots, Py_ssize_t size, Py_ssize_t at, uint32_t context, uint32_t word
) noexcept nogil:
    while slots[at].rank and (slots[at].context != context or slots[at].word != word):
        at = at + 1 if at + 1 < size else 0
    return slots + at


def intern_pairs(
    uint32_t[:, ::1] table, Py_ssize_t count, const uint32_t[:] contexts, const uint32_t[:] words,
    uint32_t[::1] context_column, uint32_t[::1] word_column, uint32_t[::1] rows,
):
    """Fills `rows` with each pair's row, and returns how many pairs were dealt with and the count.

    New pairs join the hash table and the columns, until the columns are full.
    """
    cdef Py_ssize_t size = table.shape[0], total = rows.shape[0], room = word_column.shape[0]
    cdef Py_ssize_t i, done = total
    cdef Py_ssize_t homes[32]
    cdef Slot* slot
    if (
        table.shape[1] != 3 or not 0 <= count <= room < size or context_column.shape[0] != room
        or contexts.shape[0] != total or words.shape[0] != total
    ):
        raise ValueError("the arrays do not fit together")
    cdef Slot* slots = <Slot*>&table[0, 0]
    with nogil:
        for i in range(-AHEAD, total):
            if i + AHEAD < total:
                homes[(i + AHEAD) & 31] = home(contexts[i + AHEAD], words[i + AHEAD], size)
                prefetch(slots + homes[(i + AHEAD) & 31])
                prefetch(&slots[homes[(i + AHEAD) & 31]].rank + 3)
            if i < 0:
                continue
            slot = probe(slots, size, homes[i & 31], contexts[i], words[i])
            if slot.rank == 0:
                if count == room:
                    done = i
                    break
                context_column[count], word_column[count] = contexts[i], words[i]
                count += 1
                slot[0] = Slot(contexts[i], words[i], <uint32_t>count)
            rows[i] = slot.rank - 1
    return done, count


def enlarged(const uint32_t[:, ::1] table, Py_ssize_t size):
    """A hash table of pairs, with more slots."""
    if table.shape[1] != 3 or not 0 < table.shape[0] < size <= 1LL << 32:
        raise ValueError("the size is out of range")
    result = np.zeros((size, 3), np.uint32)
    cdef uint32_t[:, ::1] out = result
    cdef const Slot* old = <const Slot*>&table[0, 0]
    cdef Py_ssize_t i, at
    with nogil:
        for i in range(table.shape[0]):
            if old[i].rank:
                at = home(old[i].context, old[i].word, size)
                probe(<Slot*>&out[0, 0], size, at, old[i].context, old[i].word)[0] = old[i]
    return result


def group(
    const uint32_t[:] owners, Py_ssize_t size, const uint32_t[:] keys, const uint32_t[:] values
):
    """A stable counting sort by owner: where each owner's cells start, and (key, value) cells."""
    cdef Py_ssize_t count = owners.shape[0], i
    cdef uint32_t highest = 0, at
    if keys.shape[0] != count or values.shape[0] != count or count >= 1LL << 32:
        raise ValueError("the arrays do not fit together")
    with nogil:
        for i in range(count):
            highest = max(highest, owners[i])
    if count and highest >= size:
        raise ValueError("an owner is out of range")
    edges, result = np.zeros(size + 1, np.uint32), np.empty((count, 2), np.uint32)
    cdef uint32_t[::1] starts = edges
    cdef uint32_t* tallies = &starts[0] + 1  # which end as the next owners' starts
    cdef uint32_t[:, ::1] cells = result
    with nogil:
        for i in range(count):
            if i + AHEAD < count:
                prefetch(tallies + owners[i + AHEAD])
            tallies[owners[i]] += 1
        open_groups(tallies, size)
        for i in range(count):
            if i + 2 * AHEAD < count:
                prefetch(tallies + owners[i + 2 * AHEAD])
                prefetch(&cells[tallies[owners[i + AHEAD]], 0])
            at = next_place(tallies, owners[i])
            cells[at, 0], cells[at, 1] = keys[i], values[i]
    return edges, result
