"""Exact order statistics of more scores than memory holds.

Scores wait in spool files. Each pass over them fixes sixteen more bits of the value sought, by
counting the scores that share the bits fixed so far (radix selection).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from anygram.symbols import Array

DIGIT = 16  # bits
_SIGN = np.uint64(1 << 63)


class Spool(Protocol):
    """A file of scores, such as a Path."""

    def open(self, mode: Any) -> Any: ...


# Gives the scores of a spool a batch at a time, each with its number of symbols.
Reader = Callable[[Spool], Iterable[tuple[Array, Array]]]
Mapper = Callable[[Callable[[Spool], Any], Sequence[Spool]], Iterable[Any]]  # like map


class Rank(NamedTuple):
    """A place in the order from the lowest score: after a share of the rows, or so many symbols."""

    share: float = 0
    symbols: int | None = None


class Cut(NamedTuple):
    """The score at a rank. `room` is how many rows, or symbols, of that score come before it."""

    score: float
    room: tuple[int, ...]  # as each spool begins; rows that tie are taken in order


def cuts_at(
    ranks: Sequence[Rank], spools: Sequence[Spool], read: Reader, mapper: Mapper = map
) -> list[Cut]:
    """The cut for each rank. One past the last row has an infinite score."""
    by_symbols = [rank.symbols is not None for rank in ranks]
    prefixes, left, beyond = [0] * len(ranks), [0] * len(ranks), [False] * len(ranks)
    for shift in range(64 - DIGIT, -1, -DIGIT):
        totals = np.zeros((len(ranks), 1 << DIGIT), np.int64)
        for found in mapper(partial(_tally, read, tuple(prefixes), by_symbols, shift), spools):
            for total, (digits, weights) in zip(totals, found, strict=True):
                total[digits] += weights
        for i, (rank, rising) in enumerate(zip(ranks, totals.cumsum(axis=1), strict=True)):
            if shift == 64 - DIGIT:
                everything = int(rising[-1])
                left[i] = round(rank.share * everything) if rank.symbols is None else rank.symbols
                beyond[i] = left[i] >= everything
            digit = 0 if beyond[i] else int(rising.searchsorted(left[i], "right"))
            left[i] -= int(rising[digit - 1]) if digit else 0
            prefixes[i] = prefixes[i] << DIGIT | digit
    scores = [np.inf if past else _score(key) for key, past in zip(prefixes, beyond, strict=True)]
    ties = np.array([[0] * len(ranks), *mapper(partial(_ties, read, scores, by_symbols), spools)])
    rooms = (np.array(left, object) - ties.cumsum(axis=0)[:-1]).T.tolist()
    return [Cut(score, tuple(room)) for score, room in zip(scores, rooms, strict=True)]


def _keys(scores: Array) -> Array:
    """Integers in the same order as some floats."""
    bits = (scores + 0.0).view(np.uint64)  # the sum has no negative zero
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _score(key: int) -> float:
    bits = np.uint64(key)
    return float((bits ^ _SIGN if bits & _SIGN else ~bits).view(np.float64))


def _tally(
    read: Reader, prefixes: Sequence[int], by_symbols: Sequence[bool], shift: int, spool: Spool
) -> list[tuple[Array, Array]]:
    """For each prefix, the digits that follow it in a spool, and the rows or symbols with each."""
    totals = np.zeros((len(prefixes), 1 << DIGIT), np.int64)
    for scores, symbols in read(spool):
        keys = _keys(scores) >> np.uint64(shift)
        for total, prefix, weighted in zip(totals, prefixes, by_symbols, strict=True):
            alike = keys >> np.uint64(DIGIT) == prefix
            np.add.at(total, keys[alike].astype(np.uint16), symbols[alike] if weighted else 1)
    return [(np.flatnonzero(total), total[total != 0]) for total in totals]


def _ties(
    read: Reader, cuts: Sequence[float], by_symbols: Sequence[bool], spool: Spool
) -> list[int]:
    totals = [0] * len(cuts)
    for scores, symbols in read(spool):
        for i, (cut, weighted) in enumerate(zip(cuts, by_symbols, strict=True)):
            totals[i] += int(symbols[scores == cut].sum() if weighted else (scores == cut).sum())
    return totals


def batches_in(spool: Spool) -> Iterator[Array]:
    """The arrays that were put in a file, one after another, with `numpy.save`."""
    with spool.open("rb") as file, suppress(EOFError):
        while True:
            yield np.load(file)
