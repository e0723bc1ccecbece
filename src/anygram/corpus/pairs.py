"""Sparse counts of pairs of symbols."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from anygram._core.text import bigrams
from anygram.errors import check_integer
from anygram.formats.mapped import FileArray, stretch
from anygram.parallel import thread_map
from anygram.symbols import MAX_CONTEXT, Array, Floats, Ids, Offsets

PIECE = 1 << 21  # ids counted at a time


class Workers(Protocol):
    """What counting needs of a training job."""

    def share(self, array: Array) -> Array | FileArray: ...

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]: ...


@dataclass(frozen=True, eq=False)
class BigramCounts:
    """A square matrix in compressed rows: a row for each context, a column for each next symbol.

    Columns rise within a row, and counts are above zero but need not be whole. Two records add and
    subtract, and `counts ** power` raises each count.
    """

    starts: Offsets
    columns: Ids
    counts: Floats

    @property
    def size(self) -> int:
        """Of the vocabulary."""
        return len(self.starts) - 1

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def rows(self) -> Ids:
        """The row of each count."""
        return np.repeat(np.arange(self.size, dtype=np.uint32), np.diff(self.starts))

    def row_totals(self) -> Floats:
        totals, used = np.zeros(self.size), self.starts[:-1] < self.starts[1:]
        totals[used] = np.add.reduceat(self.counts, self.starts[:-1][used])
        return totals

    def column_totals(self) -> Floats:
        return np.bincount(self.columns, self.counts, self.size).astype(float, copy=False)

    def select(self, kept: Array) -> "BigramCounts":
        """The counts at which a mask is true."""
        starts = np.concatenate([[0], np.cumsum(kept)])[self.starts]
        return BigramCounts(starts, self.columns[kept], self.counts[kept])

    def transposed(self) -> "BigramCounts":
        return BigramCounts(*bigrams.transpose(*self.arrays()))

    def to_scipy(self) -> Any:
        """The same counts as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        parts = self.counts, self.columns.astype(np.int32), self.starts.astype(np.int32)
        return csr_array(parts, (self.size, self.size), copy=True)

    def __add__(self, other: "BigramCounts") -> "BigramCounts":
        return BigramCounts(*bigrams.combine(*self.arrays(), *other.arrays(), 1))

    def __sub__(self, other: "BigramCounts") -> "BigramCounts":
        """Drops the counts that do not stay above zero."""
        return BigramCounts(*bigrams.combine(*self.arrays(), *other.arrays(), -1))

    def __pow__(self, power: float) -> "BigramCounts":
        return replace(self, counts=self.counts**power)

    def arrays(self) -> tuple[Offsets, Ids, Floats]:
        return self.starts, self.columns, self.counts


def bigram_counts(
    ids: Ids, size: int, *, lag: int = 1, threads: int | None = None, job: Workers | None = None
) -> BigramCounts:
    """Counts each symbol in the row of the one `lag` before it, a piece of the ids at a time.

    Nearer than that to a sequence's start, the context is the start. No pair spans a break.
    The work is done by a training job, if one is given, or else by threads.
    """
    lag = check_integer("lag", lag, 1, MAX_CONTEXT)

    count = partial(_count_piece, ids if job is None else job.share(ids), size, lag)
    starts = range(0, max(len(ids), 1), PIECE)
    pieces = thread_map(count, starts, threads) if job is None else job.map(count, starts)

    # Adding only sums of like size keeps the work at n log n, and the memory near the result's.
    sums: list[BigramCounts] = []
    for counts in pieces:
        while sums and len(sums[-1].counts) < 2 * len(counts.counts):
            counts = sums.pop() + counts
        sums.append(counts)
    return sum(reversed(sums[:-1]), sums[-1])


def _count_piece(ids: Ids | FileArray, size: int, lag: int, start: int) -> BigramCounts:
    first = max(0, start - lag)
    piece = np.ascontiguousarray(stretch(ids, first, start + PIECE))
    return BigramCounts(*bigrams.count_pairs(piece, start - first, size, lag))
