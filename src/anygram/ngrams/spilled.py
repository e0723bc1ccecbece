"""Tables of n-grams that are gathered by sorting, and kept in files."""

from enum import IntEnum
from pathlib import Path

import numpy as np

from anygram.errors import InputError
from anygram.formats.mapped import drop_pages, nameless, written, zeros
from anygram.ngrams.index import Index
from anygram.ngrams.sorting import Pile
from anygram.ngrams.tables import MAX_NGRAMS, Table, Tables, pieces
from anygram.symbols import Array, Ids


class _Role(IntEnum):
    """Why a row is in a pile, and so what its last number is."""

    LISTED = 0  # its probability
    CONTEXT = 1  # its back-off
    PREFIX = 2  # which run of longer n-grams begins with it
    SUFFIX = 3  # the row of a longer n-gram that ends with it


class Spill:
    """Gives the n-grams that an `Index` would, in sorted order, with little of them in memory."""

    def __init__(self, symbols: int, order: int, folder: Path) -> None:
        self.order, self.folder = order, folder
        self._tables = {0: Index(symbols, 1)[0]}
        self._piles = {level: Pile(level + 1, 2, symbols, folder) for level in range(1, order)}

    def put(self, contexts: Ids, backoff: Array, owners: Ids, words: Ids, own: Array) -> None:
        """Adds some contexts of one length, and the words that follow each."""
        length = contexts.shape[1]
        if length == 1:
            self._tables[0].backoff[contexts[:, 0]] = backoff
        else:
            self._piles[length - 1].add(contexts, _Role.CONTEXT, _bits(backoff))
        ngrams = np.column_stack([contexts.take(owners, axis=0), words])
        self._piles[length].add(ngrams, _Role.LISTED, _bits(own))

    def add(self, ngrams: Ids) -> None:
        """Adds n-grams of one length, with no values."""
        self._piles[ngrams.shape[1] - 1].add(ngrams, _Role.LISTED, _bits(np.array(np.nan)))

    def tables(self) -> Tables:
        """All that was put, with the prefixes and suffixes that it lacks."""
        runs = 0
        for level in range(self.order - 1, 0, -1):
            runs = self._settle(level, runs)
        return [self._tables[level] for level in range(self.order)]

    def _settle(self, level: int, runs_above: int) -> int:
        """Makes one table, links the one above to it, and piles its prefixes and suffixes below.

        Until the next call, its `context` numbers the runs that share a prefix. Returns how many.
        """
        above, pile = self._tables.get(level + 1), self._piles[level]
        prefixes, size, runs = zeros(runs_above, np.uint32, self.folder), 0, 0
        files = [nameless(self.folder) for _ in Table._fields]
        for rows in pile.sorted():
            firsts = _firsts(rows[:, :-2])
            words, places = rows[firsts, :-2], np.cumsum(firsts) - 1
            if size + len(words) > MAX_NGRAMS:
                raise InputError(
                    f"there are over {MAX_NGRAMS:,} {level + 1}-grams; prune the model"
                )
            probability = np.full(len(words), np.nan, np.float32)
            backoff = np.zeros(len(words), np.float32)
            roles, numbers = rows[:, -2].copy(), rows[:, -1].copy()
            for role, values in (_Role.LISTED, probability), (_Role.CONTEXT, backoff):
                chosen = np.flatnonzero(roles == role)
                values[places[chosen]] = numbers[chosen].view(np.float32)
            if above is not None:
                for role, links in (_Role.PREFIX, prefixes), (_Role.SUFFIX, above.suffix):
                    chosen = np.flatnonzero(roles == role)
                    links[numbers[chosen]] = size + places[chosen]
                    drop_pages(links)
            context = words[:, 0]
            if level > 1:
                opens, below = _firsts(words[:, :-1]), self._piles[level - 1]
                context = (runs + np.cumsum(opens) - 1).astype(np.uint32)
                below.add(words[opens, :-1], _Role.PREFIX, context[opens])
                below.add(words[:, 1:], _Role.SUFFIX, size + np.arange(len(words)))
                runs = int(context[-1]) + 1
            part = Table(context, words[:, -1], words[:, -1], probability, backoff)
            for file, column in zip(files, part, strict=True):
                file.write(np.ascontiguousarray(column).data)
            size += len(words)
        pile.close()
        if above is not None:
            for span in pieces(above.size, *above, prefixes):
                above.context[span] = prefixes.take(above.context[span])
        kinds = (column.dtype for column in self._tables[0])
        self._tables[level] = Table(*map(written, files, kinds))
        return runs


def _bits(values: Array) -> Array:
    return values.astype(np.float32, copy=False).view(np.uint32)


def _firsts(words: Ids) -> Array:
    """Marks the sorted rows that differ from the one before."""
    firsts = np.zeros(len(words), bool)
    firsts[:1] = True
    for column in words.T:
        firsts[1:] |= column[1:] != column[:-1]
    return firsts
