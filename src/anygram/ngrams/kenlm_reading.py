"""The words and n-grams of KenLM's binary files. A damaged file raises ValueError."""

from functools import partial

import numpy as np

from anygram._core.binaries.probing import Probing
from anygram._core.binaries.trie import Trie
from anygram._core.binaries.words import read_words
from anygram._core.text.lexicon import Lexicon
from anygram.corpus import Vocabulary
from anygram.errors import InputError
from anygram.formats.kenlm import Layout
from anygram.ngrams.tables import MAX_NGRAMS, PIECE, Table, Tables
from anygram.parallel import thread_map
from anygram.symbols import UNKNOWN, Array, Ids

# The format has no checksum, so each order is inspected at so many places, for so many rows: all
# of a small file, and a few hundred pages of a large one.
SPOTS, SPOT_ROWS = 32, 256
FEWEST_EXPECTED = 20  # full buckets in a spot, for it to be damaged if it has none


def words(layout: Layout) -> tuple[Vocabulary, Ids]:
    """The vocabulary, and the file's id for each of its symbols. A missing marker is <unk>."""
    lexicon = Lexicon()
    ids, hashes = read_words(layout.strings, layout.words, lexicon)
    listed = layout.hashes
    if layout.tables:
        listed = listed[listed["hash"] != 0]
        listed = listed["hash"][np.argsort(listed["id"])]
    if ids[0] != UNKNOWN or not np.array_equal(listed, hashes[1:]):
        raise ValueError("its words do not match their hashes")
    file_ids = np.zeros(len(lexicon), np.uint32)
    file_ids[ids[::-1]] = np.arange(len(ids))[::-1]
    if layout.levels:  # a much-copied repair script lists </s> twice; a hash table finds the first
        for place in np.flatnonzero(listed[1:] == listed[:-1]).tolist():
            file_ids[ids[place + 1]] = _place_found(listed, int(listed[place])) + 1
    return Vocabulary.from_lexicon(lexicon), file_ids


def _place_found(hashes: Array, wanted: int) -> int:
    """Which of equal hashes a trie's n-grams use: the one that interpolating in float32 meets."""
    low, high, least, most = 0, len(hashes), 0, 2**64 - 1
    while low < high and least < most:
        share = np.float32(wanted - least) / np.float32(most - least)
        guess = min(low + int(share * np.float32(high - low)), high - 1)
        held = int(hashes[guess])
        if held == wanted:
            return guess
        if held < wanted:
            low, least = guess + 1, held
        else:
            high, most = guess, held
    raise ValueError("its words are out of order")


def inspect(layout: Layout, predictor: Probing | Trie) -> None:
    """Looks for what no sound file holds, at a cost that does not grow with the n-grams."""
    if np.isnan(layout.unigrams[: layout.words, :2]).any():
        raise ValueError("the unigrams are garbled")
    if isinstance(predictor, Probing):
        for level, table in enumerate(layout.tables, 1):
            for start, stop in _spots(len(table)):
                expected = (stop - start) * layout.ngrams[level] / len(table)
                if not predictor.check_buckets(level, start, stop) and expected > FEWEST_EXPECTED:
                    raise ValueError(f"a stretch of the {level + 1}-grams is blank")
        return
    for level in range(1, len(layout.ngrams)):
        spots = _spots(layout.ngrams[level - 1])
        edges = [predictor.pointers(level - 1, *spot) for spot in spots]
        _check_edges(np.concatenate(edges or [np.zeros(1, np.int64)]), layout, level)
        for each in edges:
            _rows(layout, predictor, level, each.clip(max=each[0] + SPOT_ROWS))


def _spots(count: int) -> list[tuple[int, int]]:
    """Ranges of rows, spread evenly from the first to the last."""
    if count <= SPOTS * SPOT_ROWS:
        return [(start, min(start + SPOT_ROWS, count)) for start in range(0, count, SPOT_ROWS)]
    starts = np.linspace(0, count - SPOT_ROWS, SPOTS, dtype=np.int64).tolist()
    return [(start, start + SPOT_ROWS) for start in starts]


def _check_edges(edges: Array, layout: Layout, level: int) -> None:
    """Refuses pointers into a level, unless they rise from its first row to its end."""
    if edges[0] != 0 or edges[-1] != layout.ngrams[level] or (edges[1:] < edges[:-1]).any():
        raise ValueError(f"the pointers to the {level + 1}-grams are garbled")


def _rows(layout: Layout, trie: Trie, level: int, edges: Array) -> tuple[Ids, Array, Array]:
    """The children of some n-grams, whose first words must rise between one edge and the next."""
    firsts, probability, backoff = trie.rows(level, edges[0], edges[-1])
    rises = np.ones(len(firsts) + 1, bool)
    rises[1:-1] = firsts[1:] > firsts[:-1]
    rises[edges - edges[0]] = True
    known = firsts < layout.words
    if not (rises.all() and known.all()) or np.isnan(probability).any() or np.isnan(backoff).any():
        raise ValueError(f"the {level + 1}-grams are garbled")
    return firsts, probability, backoff


def trie_tables(
    layout: Layout, trie: Trie, file_ids: Ids, order: int, threads: int | None
) -> Tables:
    """A trie's n-grams, up to an order. Above the unigrams, the rows are the file's own.

    An n-gram's parent is its suffix, and its context is a child of its parent's context.
    """
    if max(layout.ngrams[:order]) > MAX_NGRAMS:
        raise InputError(f"an order has over {MAX_NGRAMS:,} n-grams, too many to list")
    symbols = np.arange(len(file_ids), dtype=np.uint32)
    own_ids = np.zeros(layout.ngrams[0], np.uint32)
    own_ids[file_ids[::-1]] = symbols[::-1]
    probability, backoff = layout.unigrams[file_ids, :2].T.copy()
    tables = [Table(symbols * 0, symbols, symbols * 0, probability, backoff)]

    def fill(level: int, edges: Array, start: int) -> None:
        table, lower = tables[level], tables[level - 1]
        edges = edges[start : start + PIECE + 1]
        rows = slice(edges[0], edges[-1])
        firsts, table.probability[rows], table.backoff[rows] = _rows(layout, trie, level, edges)
        parents = np.arange(start, start + len(edges) - 1).repeat(np.diff(edges))
        if level == 1:
            table.context[rows], table.suffix[rows] = own_ids[firsts], own_ids[parents]
        else:
            shorter = lower.context.take(parents)
            contexts = trie.find(level - 2, file_ids[shorter] if level == 2 else shorter, firsts)
            if (contexts < 0).any():
                raise ValueError(f"a {level + 1}-gram's context is missing")
            table.context[rows], table.suffix[rows] = contexts, parents
        table.word[rows] = lower.word.take(table.suffix[rows])

    for level in range(1, order):
        parents, count = layout.ngrams[level - 1 : level + 1]
        edges = trie.pointers(level - 1, 0, parents) if parents else np.zeros(1, np.int64)
        _check_edges(edges, layout, level)
        kinds = ["uint32"] * 3 + ["float32"] * 2
        tables.append(Table(*(np.empty(count, kind) for kind in kinds)))
        for _ in thread_map(partial(fill, level, edges), range(0, parents, PIECE), threads):
            pass
    tables[-1].backoff[:] = 0
    for table in tables:
        table.backoff[:] += 0  # turns -0.0, which marks a dead end, into zero
        table.probability[:] = -np.abs(table.probability)
    return tables
