"""Writes tables of n-grams as ARPA, in the form that the strictest readers take."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from anygram._core.text.arpa import compose
from anygram._core.text.ngrams import group
from anygram.corpus import Vocabulary
from anygram.errors import InputError, OptionError
from anygram.ngrams.tables import Table, Tables, columns, rows_of
from anygram.parallel import thread_map
from anygram.symbols import Array, Ids

_SEPARATOR = re.compile("[\0\t-\r ]")


def spellings(vocabulary: Vocabulary, space: str) -> Vocabulary:
    """The symbols, respelled where a reader would split one."""
    if not isinstance(space, str) or not space or _SEPARATOR.search(space):
        raise OptionError(f"space must be a symbol with no white space, such as |, not {space!r}")
    if not (vocabulary.data <= ord(" ")).any():
        return vocabulary

    def escape(found: re.Match[str]) -> str:
        return space if found[0] == " " else f"<U+{ord(found[0]):04X}>"

    symbols = [_SEPARATOR.sub(escape, symbol) for symbol in vocabulary]
    spelled = Vocabulary(symbols)
    if len(spelled) < len(symbols):
        clash = symbols[int(np.argmax(spelled.ids(symbols) != np.arange(len(symbols))))]
        raise InputError(f"two symbols would both be written {clash!r}; choose another --space")
    return spelled


def lines(
    tables: Tables, words: Vocabulary, threads: int, is_sorted: bool = False
) -> Iterator[Any]:
    """The file, in pieces. Each section is sorted in the order of the unigrams."""
    if len(tables) == 1:  # KenLM reads no file of order 1
        tables = [tables[0], Table(*(column[:0] for column in tables[0]))]
    levels = range(len(tables))
    counts = (b"ngram %d=%d\n" % (level + 1, tables[level].size) for level in levels)
    yield b"\\data\\\n" + b"".join(counts)

    ordered, ranks = tables if is_sorted else tables[:1], tables[0].word

    def work(item: tuple[int, slice, Ids | slice]) -> Array:
        level, rows, sources = item
        table = tables[level]
        backoff = table.backoff[sources] if level + 1 < len(tables) else None
        ids = columns(ordered, level, rows)
        return compose(ids, table.probability[sources], backoff, words.lexicon)

    def sort(level: int) -> Ids | None:
        """Extends `ordered`, and returns the row that each n-gram came from, if it moved."""
        nonlocal ranks
        if level == 0 or is_sorted:
            return None
        contexts, lasts, sources = _sorted(tables[level], ranks, len(words))
        ordered.append(tables[level]._replace(context=contexts, word=lasts))
        if level + 1 < len(tables):
            ranks = np.empty(len(sources), np.uint32)
            ranks[sources] = np.arange(len(sources), dtype=np.uint32)
        return sources

    with ThreadPoolExecutor(1) as ahead:  # sorts the higher orders while the lower are written
        for level, sources in enumerate((ahead.map if threads > 1 else map)(sort, levels)):
            yield b"\n\\%d-grams:\n" % (level + 1)
            items = (
                (level, rows, rows if sources is None else sources[rows])
                for rows in rows_of(tables, level)
            )
            yield from (piece.data for piece in thread_map(work, items, threads))
    yield b"\n\\end\\\n"


def _sorted(table: Table, ranks: Ids, symbols: int) -> tuple[Ids, Ids, Ids]:
    """The rank of the context, the word and the row of each n-gram, by two counting sorts."""

    def owners(starts: Ids) -> Ids:
        return np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))

    rows, ids = (np.arange(size, dtype=np.uint32) for size in (table.size, symbols))
    starts, cells = group(table.word, ids, table.context, rows)[:2]
    starts, cells = group(cells[:, 0], ranks, owners(starts), cells[:, 1])[:2]
    return owners(starts), cells[:, 0].copy(), cells[:, 1].copy()
