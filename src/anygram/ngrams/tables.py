"""Tables of n-grams, one for each order."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anygram._core.text.ngrams import add_at, step_back
from anygram.formats.mapped import drop_pages, zeros
from anygram.parallel import thread_map
from anygram.symbols import START, Array, Floats, Ids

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


def columns(tables: Tables, level: int, rows: slice) -> Ids:
    """The words of some n-grams, with a row for each place in the n-gram."""
    lasts = tables[level].word[rows]
    words = np.empty((level + 1, len(lasts)), np.uint32)
    words[0], words[level] = tables[level].context[rows], lasts
    for below in range(level - 1, 0, -1):
        step_back(words[0], tables[below].context, tables[below].word, words[below])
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


def listed_sums(tables: Tables, level: int, threads: int | None, scratch: Path | None) -> Floats:
    """For each context, what it gives to the words that it lists, and what the shorter one does."""
    lower, table = tables[level - 1], tables[level]
    sums = zeros(2 * lower.size, np.float64, scratch).reshape(-1, 2)

    def work(rows: slice) -> tuple[Ids, Floats]:
        both = np.stack([table.probability[rows], lower.probability.take(table.suffix[rows])])
        return table.context[rows], linear(both)

    for contexts, values in thread_map(work, rows_of(tables, level, sums), threads):
        add_at(sums, contexts, values)
    return sums


def normalise(tables: Tables, threads: int | None = None, scratch: Path | None = None) -> None:
    """Sets the back-offs so that each context's probabilities sum to one.

    Listed probabilities are scaled only where no back-off could do it: where they leave nothing
    over, or where the shorter context has nothing left to share out.
    """
    unigrams = tables[0].probability
    predicted = np.arange(len(unigrams)) != START
    unigrams[predicted] -= logarithmic(linear(unigrams[predicted]).sum())
    for level in range(1, len(tables)):
        _normalise_level(tables, level, threads, scratch)


def _normalise_level(tables: Tables, level: int, threads: int | None, scratch: Path | None) -> None:
    sums, table = listed_sums(tables, level, threads, scratch), tables[level]
    scales = sums[:, 0]  # each context's sum gives way to its scale

    def work(rows: slice) -> bool:
        listed, available = sums[rows, 0].copy(), np.maximum(1 - sums[rows, 1], 0)
        stuck = (listed > 0) & ((listed > 1 - TRACE) | (available < TRACE))
        left = np.where(stuck, np.minimum(available, TRACE), 1 - listed)
        weight = np.divide(left, available, out=np.ones(len(left)), where=available >= TRACE)
        tables[level - 1].backoff[rows] = logarithmic(weight)
        scales[rows] = np.divide(1 - left, listed, out=np.ones(len(left)), where=stuck)
        return bool(stuck.any())

    scaled = sum(thread_map(work, rows_of(tables, level - 1, sums), threads))
    for rows in rows_of(tables, level, sums) if scaled else ():
        table.probability[rows] += logarithmic(scales[table.context[rows]])
    for rows in rows_of(tables, level) if level == len(tables) - 1 else ():
        if table.backoff[rows].any():  # zeros that were never written take no memory
            table.backoff[rows] = 0


def select(tables: Tables, kept: list[Array]) -> Tables:
    """Copies the n-grams marked in each table, which must include their prefixes and suffixes."""
    result, renumbered = [], np.zeros(1, np.uint32)
    for table, marks in zip(tables, kept, strict=True):
        chosen = Table(*(column[marks] for column in table))
        links = {"context": renumbered[chosen.context], "suffix": renumbered[chosen.suffix]}
        result.append(chosen._replace(**links))
        renumbered = np.cumsum(marks, dtype=np.uint32) - np.uint32(1)
    return result
