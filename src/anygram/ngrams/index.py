"""Gathers n-grams into tables, by hashing."""

from typing import NamedTuple

import numpy as np

from anygram._core.text.ngrams import ABSENT, Pairs
from anygram.errors import InputError
from anygram.ngrams.tables import MAX_NGRAMS, Table, Tables
from anygram.parallel import thread_map
from anygram.symbols import Ids


class Batch(NamedTuple):
    """N-grams of one length, with the rows that a `Finder` knew; the others are ABSENT."""

    contexts: Ids  # a matrix of words
    owners: Ids | slice  # each n-gram's context
    words: Ids
    context_rows: Ids
    suffix_rows: Ids


class Finder(NamedTuple):
    """An index as it stood, which other threads can search while it grows."""

    tables: Tables
    pairs: list[Pairs]

    def batch(self, contexts: Ids, owners: Ids | slice, words: Ids) -> Batch:
        rows, suffixes = contexts[:, 0], words
        for level in range(1, contexts.shape[1]):
            rows = self._find(level, rows, contexts[:, level])
        if level := contexts.shape[1] - 1:
            known = self.tables[level].suffix
            shorter = known.take(rows, mode="clip") if len(known) else rows.copy()
            shorter[rows == ABSENT] = ABSENT
            suffixes = self._find(level, shorter[owners], words)
        return Batch(contexts, owners, words, rows, suffixes)

    def _find(self, level: int, contexts: Ids, words: Ids) -> Ids:
        return self.pairs[level].find(contexts, words, self.tables[level].size)


class Index:
    """Gives each n-gram a row, and adds the prefixes and suffixes that it lacks.

    A new row has a probability of NaN and a back-off of zero, until the caller sets them.
    """

    def __init__(self, symbols: int, order: int) -> None:
        self.sizes = [symbols] + [0] * (order - 1)
        self._columns = [_blank(size) for size in self.sizes]
        self._pairs = [Pairs(*_blank(0)[:3], 0) for _ in self.sizes]
        self._columns[0].word[:] = np.arange(symbols)
        self._columns[0].probability[:] = np.nan

    def __getitem__(self, level: int) -> Table:
        """Views of a table, good until the next addition."""
        return Table(*(column[: self.sizes[level]] for column in self._columns[level]))

    def tables(self) -> Tables:
        return [self[level] for level in range(len(self.sizes))]

    def finder(self) -> Finder:
        return Finder(self.tables(), self._pairs.copy())

    def add(self, words: Ids) -> Ids:
        """The rows of n-grams given as a matrix of words."""
        rows = words[:, 0]
        for level in range(1, words.shape[1]):
            rows = self.extend(level, rows, words[:, level])
        return rows

    def add_batch(self, batch: Batch) -> tuple[Ids, Ids]:
        """The rows of a batch's contexts, and of its n-grams."""
        contexts, owners, words, rows, suffixes = batch
        if len(absent := np.flatnonzero(rows == ABSENT)):
            rows[absent] = self.add(contexts[absent])
        return rows, self.extend(contexts.shape[1], rows[owners], words, suffixes)

    def extend(self, level: int, contexts: Ids, words: Ids, suffixes: Ids | None = None) -> Ids:
        """The rows of n-grams given as a row of the level below and a last word."""
        if suffixes is None:
            suffixes = words if level == 1 else np.full(len(words), ABSENT, np.uint32)
        rows = np.empty(len(words), np.uint32)
        first, done = self.sizes[level], 0
        while True:
            pairs = self._pairs[level]
            done += pairs.intern(contexts[done:], words[done:], suffixes[done:], rows[done:])
            self.sizes[level] = pairs.count
            if done == len(words):
                break
            self.reserve(level, max(3 * pairs.count // 2, pairs.count + len(words) - done))
        table, new = self._columns[level], slice(first, pairs.count)
        table.probability[new] = np.nan
        if len(unlinked := first + np.flatnonzero(table.suffix[new] == ABSENT)):
            shorter = self._columns[level - 1].suffix[table.context[unlinked]]
            table.suffix[unlinked] = self.extend(level - 1, shorter, table.word[unlinked])
        return rows

    def reserve(self, level: int, size: int, threads: int | None = 1) -> None:
        """Makes room for this many rows in all, and some more."""
        if level == 0 or size <= self._columns[level].size:
            return
        if size > MAX_NGRAMS:
            raise InputError(f"there are over {MAX_NGRAMS:,} {level + 1}-grams; prune the model")
        larger = _blank(min(size + size // 8 + 256, MAX_NGRAMS))

        def fill(column: int) -> None:  # fresh memory is slow to come, so threads fetch it
            old = self[level][column]
            larger[column][: len(old)], larger[column][len(old) : size] = old, 0

        for _ in thread_map(fill, range(4), threads):
            pass
        larger.backoff[: self.sizes[level]] = self[level].backoff
        self._columns[level], self._pairs[level] = larger, Pairs(*larger[:3], self.sizes[level])


def _blank(size: int) -> Table:
    context, word, suffix = (np.zeros(size, np.uint32) for _ in range(3))
    return Table(context, word, suffix, np.zeros(size, np.float32), np.zeros(size, np.float32))
