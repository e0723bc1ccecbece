"""Sorting more rows of words than memory holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from anygram.formats.mapped import nameless
from anygram.symbols import Array, Ids

CHUNK_BYTES = 1 << 23  # sorted at once, which takes about five times as much


class Pile:
    """Rows in a nameless file, each of `length` words below `symbols` and then `extra` numbers."""

    def __init__(self, length: int, extra: int, symbols: int, folder: Path) -> None:
        self.length, self.width, self.symbols, self.folder = length, length + extra, symbols, folder
        self.size = 0
        self._file = nameless(folder)
        self._chunk = max(CHUNK_BYTES // (4 * self.width), 1)

    def add(self, words: Ids, *extra: Array | int) -> None:
        rows = np.empty((len(words), self.width), np.uint32)
        rows[:, : self.length] = words
        for column, values in enumerate(extra, self.length):
            rows[:, column] = values
        self._write(self._file, self.size, rows)
        self.size += len(rows)

    def close(self) -> None:
        self._file.close()

    def sorted(self) -> Iterator[Ids]:
        """The rows in order of their words, in chunks that never part rows with the same words."""
        return self._sorted(self._file, 0, self.size, 0)

    def _sorted(self, file: BinaryIO, start: int, stop: int, column: int) -> Iterator[Ids]:
        """Sorts rows that agree before `column`, by dealing them into ranges of that column."""
        if stop - start <= self._chunk or column == self.length:
            if stop > start:
                rows = self._read(file, start, stop)
                yield rows.take(_order(rows[:, : self.length], self.symbols), axis=0)
            return
        counts = np.zeros(self.symbols, np.int64)
        for rows in self._chunks(file, start, stop):
            counts += np.bincount(rows[:, column], minlength=self.symbols)
        ranges = _ranges(counts, self._chunk // 2)
        sizes = np.bincount(ranges, counts).astype(np.int64)
        ends = np.cumsum(sizes)
        with nameless(self.folder) as dealt:
            filled = ends - sizes
            for rows in self._chunks(file, start, stop):
                homes = ranges.take(rows[:, column])
                shares = np.bincount(homes, minlength=len(sizes))
                rows = rows.take(_order(homes[:, None], len(sizes)), axis=0)
                for place, share in zip(filled, np.split(rows, shares.cumsum()), strict=False):
                    self._write(dealt, place, share)
                filled += shares
            for end, size in zip(ends.tolist(), sizes.tolist(), strict=True):
                yield from self._sorted(dealt, end - size, end, column + 1)

    def _chunks(self, file: BinaryIO, start: int, stop: int) -> Iterator[Ids]:
        for first in range(start, stop, self._chunk):
            yield self._read(file, first, min(first + self._chunk, stop))

    def _read(self, file: BinaryIO, start: int, stop: int) -> Ids:
        file.seek(4 * self.width * start)
        data = file.read(4 * self.width * (stop - start))
        return np.frombuffer(data, np.uint32).reshape(-1, self.width)

    def _write(self, file: BinaryIO, start: int, rows: Ids) -> None:
        if len(rows):
            file.seek(4 * self.width * int(start))
            file.write(rows.data)


def _ranges(counts: Array, half: int) -> Ids:
    """A range for each word: one of its own if it has over `half` rows, else one of under twice."""
    half = max(half, 1)
    heavy, before = counts > half, (np.cumsum(counts) - counts) // half
    opens = heavy[1:] | heavy[:-1] | (before[1:] != before[:-1])
    return np.concatenate([[0], np.cumsum(opens)]).astype(np.uint32)


def _order(words: Array, symbols: int) -> Array:
    """What sorts the rows: a radix sort, whose digit is the words that fit beside a row's place."""
    place_bits, word_bits = len(words).bit_length(), symbols.bit_length()
    step, order = max((63 - place_bits) // word_bits, 1), np.arange(len(words))
    places = order
    for stop in range(words.shape[1], 0, -step):
        keys = np.zeros(len(words), np.int64)
        for column in range(max(stop - step, 0), stop):
            keys <<= word_bits
            keys |= words[:, column]
        keys = keys.take(order) << place_bits | places
        keys.sort()
        order = order.take(keys & (1 << place_bits) - 1)
    return order
