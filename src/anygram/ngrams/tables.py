"""Tables of n-grams, one for each order, and the index that gathers them."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anygram._core.text.ngrams import enlarged, intern_pairs
from anygram.errors import InputError
from anygram.formats.mapped import drop_pages, zeros
from anygram.symbols import START, Array, Ids

PIECE = 1 << 16  # n-grams handled at a time
MAX_NGRAMS = 1 << 31  # of one order
TRACE = 1e-6  # a remainder below this is lost in the rounding of float32 logarithms


class Table(NamedTuple):
    """The n-grams of one order. The unigrams have a row for each symbol, in order of id."""

    context: Ids  # the row, in the order below, of the n-gram without its last word
    word: Ids
    suffix: Ids  # the row, in the order below, of the n-gram without its first word
    probability: Array  # float32 log10
    backoff: Array  # float32 log10

    @property
    def size(self) -> int:
        return len(self.word)


Tables = list[Table]  # tables[k] holds the n-grams of k + 1 words


class Index:
    """Gives each n-gram a row, and adds the prefixes and suffixes that it lacks.

    A new row has a probability of NaN and a back-off of zero, until the caller sets them.
    """

    def __init__(self, symbols: int, order: int) -> None:
        self.sizes = [symbols] + [0] * (order - 1)
        self._columns = [_blank(size) for size in self.sizes]
        self._slots = [np.zeros((1, 3), np.uint32) for _ in self.sizes]
        self._columns[0].word[:] = np.arange(symbols)
        self._columns[0].probability[:] = np.nan

    def __getitem__(self, level: int) -> Table:
        """Views of a table, good until the next addition."""
        return Table(*(column[: self.sizes[level]] for column in self._columns[level]))

    def tables(self) -> Tables:
        return [self[level] for level in range(len(self.sizes))]

    def add(self, words: Ids) -> Ids:
        """The rows of n-grams given as a matrix of words."""
        rows = words[:, 0]
        for level in range(1, words.shape[1]):
            rows = self.extend(level, rows, words[:, level])
        return rows

    def extend(self, level: int, contexts: Ids, words: Ids) -> Ids:
        """The rows of n-grams given as a row of the level below and a last word."""
        rows = np.empty(len(words), np.uint32)
        first, start = self.sizes[level], 0
        while True:
            table, rest = self._columns[level], slice(start, None)
            done, self.sizes[level] = intern_pairs(
                self._slots[level], self.sizes[level], contexts[rest], words[rest],
                table.context, table.word, rows[rest],
            )  # fmt: skip
            start += done
            if start == len(words):
                break
            self.reserve(level, max(2 * table.size, 256))
        new = slice(first, self.sizes[level])
        if new.stop > first:
            table.probability[new] = np.nan
            suffixes = table.word[new]
            if level > 1:
                shorter = self._columns[level - 1].suffix.take(table.context[new])
                suffixes = self.extend(level - 1, shorter, suffixes)
            table.suffix[new] = suffixes
        return rows

    def reserve(self, level: int, size: int) -> None:
        """Makes room for this many rows in all."""
        if level == 0 or size <= self._columns[level].size:
            return
        if size > MAX_NGRAMS:
            raise InputError(f"there are over {MAX_NGRAMS:,} {level + 1}-grams; prune the model")
        larger = _blank(size)
        for new, old in zip(larger, self[level], strict=True):
            new[: len(old)] = old
        self._columns[level] = larger
        self._slots[level] = enlarged(self._slots[level], size + size // 2 + 1)


def _blank(size: int) -> Table:
    context, word, suffix = (np.zeros(size, np.uint32) for _ in range(3))
    return Table(context, word, suffix, np.zeros(size, np.float32), np.zeros(size, np.float32))


def columns(tables: Tables, level: int, rows: slice) -> Ids:
    """The words of some n-grams, with a row for each place in the n-gram."""
    contexts = tables[level].context[rows]
    words = np.empty((level + 1, len(contexts)), np.uint32)
    words[level] = tables[level].word[rows]
    for below in range(level - 1, 0, -1):
        words[below] = tables[below].word.take(contexts)
        contexts = tables[below].context.take(contexts)
    if level:
        words[0] = contexts
    return words


def pieces(size: int, *mapped: Array) -> Iterator[slice]:
    """Rows a piece at a time. Those of the arrays that are in files are let go now and then."""
    for start in range(0, size, PIECE):
        yield slice(start, start + PIECE)
        if start % (8 * PIECE) == 0 or start + PIECE >= size:
            for array in mapped:
                drop_pages(array)


def rows_of(tables: Tables, level: int, *mapped: Array) -> Iterator[slice]:
    """The pieces of one table."""
    return pieces(tables[level].size, *chain(*tables), *mapped)


def linear(logarithms: Array) -> Array:
    """Powers of ten, as float64."""
    return np.exp(np.multiply(logarithms, np.log(10), dtype=np.float64))


def logarithmic(values: Array) -> Array:
    """Logarithms to base ten, as float32."""
    with np.errstate(divide="ignore"):
        return np.log10(values).astype(np.float32, copy=False)


def backed_off(tables: Tables, level: int, rows: slice | Array) -> Array:
    """The log probabilities that some n-grams would have if they were not listed."""
    lower, table = tables[level - 1], tables[level]
    return lower.backoff.take(table.context[rows]) + lower.probability.take(table.suffix[rows])


def fill_blanks(tables: Tables) -> None:
    """Gives each n-gram that has no probability the one that backing off gives."""
    for level in range(1, len(tables)):
        for rows in rows_of(tables, level):
            blank = rows.start + np.flatnonzero(np.isnan(tables[level].probability[rows]))
            tables[level].probability[blank] = backed_off(tables, level, blank)


def normalise(tables: Tables, scratch: Path | None = None) -> None:
    """Sets the back-offs so that each context's probabilities sum to one.

    Listed probabilities are scaled only where no back-off could do it: where they leave nothing
    over, or where the shorter context has nothing left to share out.
    """
    unigrams = tables[0].probability
    predicted = np.arange(len(unigrams)) != START
    unigrams[predicted] -= logarithmic(linear(unigrams[predicted]).sum())
    for level in range(1, len(tables)):
        lower, table = tables[level - 1], tables[level]
        sums = [zeros(lower.size, np.float64, scratch) for _ in range(2)]
        for rows in rows_of(tables, level, *sums):
            own, shorter = table.probability[rows], lower.probability.take(table.suffix[rows])
            for total, logarithms in zip(sums, (own, shorter), strict=True):
                np.add.at(total, table.context[rows], linear(logarithms))
        scales, scaled = sums[0], False  # each context's sum gives way to its scale
        for rows in rows_of(tables, level - 1, *sums):
            listed, available = sums[0][rows], np.maximum(1 - sums[1][rows], 0)
            stuck = (listed > 0) & ((listed > 1 - TRACE) | (available < TRACE))
            left = np.where(stuck, np.minimum(available, TRACE), 1 - listed)
            weight = np.divide(left, available, out=np.ones(len(left)), where=available >= TRACE)
            lower.backoff[rows] = logarithmic(weight)
            scales[rows] = np.divide(1 - left, listed, out=np.ones(len(left)), where=stuck)
            scaled |= bool(stuck.any())
        for rows in rows_of(tables, level, scales) if scaled else ():
            table.probability[rows] += logarithmic(scales.take(table.context[rows]))
    for rows in rows_of(tables, -1):
        tables[-1].backoff[rows] = 0


def select(tables: Tables, kept: list[Array]) -> Tables:
    """Copies the n-grams marked in each table, which must include their prefixes and suffixes."""
    result, renumbered = [], np.zeros(1, np.uint32)
    for table, marks in zip(tables, kept, strict=True):
        chosen = Table(*(column[marks] for column in table))
        links = {"context": renumbered[chosen.context], "suffix": renumbered[chosen.suffix]}
        result.append(chosen._replace(**links))
        renumbered = np.cumsum(marks, dtype=np.uint32) - np.uint32(1)
    return result
