"""From a frozen tree to tables of n-grams."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from anygram._core.predict.levels import Level
from anygram._core.predict.tree import Tree
from anygram.formats.mapped import drop_pages
from anygram.ngrams.index import Batch, Finder, Index
from anygram.ngrams.spilled import Spill
from anygram.ngrams.tables import (
    PIECE,
    Tables,
    backed_off,
    fill_blanks,
    linear,
    logarithmic,
    rows_of,
)
from anygram.parallel import pieces as sliced
from anygram.parallel import thread_map
from anygram.symbols import END, START, Array, Ids

# Contexts and their back-offs; then each record's context, word and `own`.
Records = tuple[Ids, Array, Ids, Ids, Array]


def list_tree(index: Index, tree: Tree, ids: Ids | None, threads: int | None) -> None:
    """Adds a tree's n-grams, up to the index's order, with each `own` and back-off as stored.

    `ids` gives the index's id for each of the tree's, if they differ.
    """
    order = len(index.sizes)

    def work(finder: Finder, piece: Level) -> tuple[Batch, Array, Array, list[tuple[Level, int]]]:
        (contexts, backoff, owners, words, own), below = _opened(tree, piece, ids, order)
        return finder.batch(contexts, owners, words), backoff, own, _with_room(below)

    waiting = _with_room(sliced(Level(tree).below()[0], PIECE // 64))
    for level in range(1, order):
        room = sum(room for _, room in waiting)
        tree.check_room(room)
        index.reserve(level, index.sizes[level] + room, threads)
        current, waiting, contexts = _drained(waiting), [], 0
        find = partial(work, index.finder())
        for batch, backoff, own, below in thread_map(find, current, threads):
            context_rows, rows = index.add_batch(batch)
            index[level - 1].backoff[context_rows] = backoff
            index[level].probability[rows] = own
            waiting += below
            contexts += sum(len(piece) for piece, _ in below)
            tree.check_room(contexts)


def _with_room(pieces: list[Level]) -> list[tuple[Level, int]]:
    return [(piece, piece.room()) for piece in pieces]


def _drained(waiting: list[tuple[Level, int]]) -> Iterator[Level]:
    """The pieces in order, each let go once it is used."""
    waiting.reverse()
    while waiting:
        yield waiting.pop()[0]


def spill_tree(spill: Spill, tree: Tree, ids: Ids | None, mapped: Collection[Array]) -> None:
    """As `list_tree`. `mapped` are the tree's arrays."""
    for records in _depth_first(tree, ids, spill.order, mapped):
        spill.put(*records)


def census(tree: Tree, order: int, mapped: Collection[Array]) -> tuple[int, int]:
    """The n-grams that a tree lists above its unigrams, and about the fewest that its text had.

    Each n-gram of the text that does not end a sequence begins a longer one, listed or not.
    """
    listed, ending, contexts = np.zeros((3, order), np.int64)
    for words, _, _, lasts, _ in _depth_first(tree, None, order, mapped):
        level = words.shape[1]
        listed[level] += len(lasts)
        ending[level] += np.count_nonzero(lasts == END)
        contexts[level] += len(words)
    counts = listed.astype(float)
    for level in range(2, order):
        going_on = counts[level - 1] * (1 - ending[level - 1] / max(listed[level - 1], 1))
        counts[level] += max(going_on - contexts[level], 0)
    return int(listed.sum()), int(counts.sum())


def _depth_first(
    tree: Tree, ids: Ids | None, order: int, mapped: Collection[Array]
) -> Iterator[Records]:
    """A tree's records, in an order that keeps little waiting."""
    waiting = sliced(Level(tree).below()[0], PIECE // 64) if order > 1 else []
    listed = [0] * order
    while waiting:
        records, below = _opened(tree, waiting.pop(), ids, order)
        length = records[0].shape[1]
        listed[length] += max(len(records[0]), len(records[3]))
        tree.check_room(listed[length] // 2)  # each context or record may be counted for the other
        yield records
        waiting += below
        for array in mapped:
            drop_pages(array)


def _opened(tree: Tree, piece: Level, ids: Ids | None, order: int) -> tuple[Records, list[Level]]:
    """What some contexts hold, and the contexts below them."""
    backoff, owners, words, own = piece.records()
    contexts = piece.words
    below = sliced(piece.below()[0], PIECE) if contexts.shape[1] + 1 < order else []
    if ids is not None:
        contexts, words = ids[contexts], ids[words]
    own = logarithmic(own) if tree.layout["replaces"] else own
    return (contexts, logarithmic(backoff), owners, words, own), below


def list_tables(index: Index, tables: Tables, ids: Ids | None) -> None:
    """Adds the n-grams of other tables, without their values."""
    rows = tables[0].word if ids is None else ids
    for level, table in enumerate(tables[1 : len(index.sizes)], 1):
        words = table.word if ids is None else ids[table.word]
        rows = index.extend(level, rows.take(table.context), words)


def exact_tables(
    tree: Tree, order: int, threads: int | None, scratch: Path | None, mapped: Collection[Array]
) -> Tables:
    """The tables of a tree in which no context stops early, and which has no base.

    With a `scratch` folder they are sorted, and in files there.
    """
    if scratch is None:
        index = Index(tree.size, order)
        list_tree(index, tree, None, threads)
        tables = index.tables()
    else:
        spill = Spill(tree.size, order, scratch)
        spill_tree(spill, tree, None, mapped)
        tables = spill.tables()
    tables[0].probability[:] = logarithmic(tree.unigram)
    tables[0].probability[START] = tree.start_log10
    if tree.layout["replaces"]:
        fill_blanks(tables)
    else:
        for level in range(1, order):
            _interpolate(tables, level, threads)
    return tables


def _interpolate(tables: Tables, level: int, threads: int | None) -> None:
    """Turns each `own` into the n-gram's whole log probability."""

    def work(rows: slice) -> None:
        own = tables[level].probability[rows]
        own[:] = logarithmic(np.fmax(own, 0) + linear(backed_off(tables, level, rows)))

    for _ in thread_map(work, rows_of(tables, level), threads):
        pass
