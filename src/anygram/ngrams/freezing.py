"""From tables of n-grams to a tree whose records replace."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from anygram._core.predict.tabled import Tabled
from anygram._core.text.ngrams import group
from anygram.formats.tree import Frozen, Shape, finished, leaf_weights
from anygram.ngrams.tables import Table, Tables, linear
from anygram.parallel import thread_map
from anygram.symbols import START, Array, Ids

PIECES = 64  # of the tree, written side by side
SAMPLED = 1 << 14  # contexts from which a depth's commonest back-off is found


class _Depth(NamedTuple):
    """The contexts of one length, as `Tabled` takes them."""

    contexts: Ids  # rows of the oldest word and the bits of the log back-off
    first_child: Ids  # among the next depth's contexts
    first_record: Ids
    records: Ids  # rows of a word and the bits of its log probability
    leaf_backoff: float


def freeze(tables: Tables, threads: int | None = None) -> Frozen:
    """The tree, which empties the list of tables so as to reuse their memory."""
    unigrams, ngrams = tables[0], [table.size for table in tables]
    levels = list(thread_map(_with_records, _depths(tables), threads))
    size, depth, tabled = unigrams.size, len(levels), Tabled(levels)
    backoffs = linear(np.nan_to_num([0, *(level.leaf_backoff for level in levels)]))
    successors = levels[0].first_record if levels else np.zeros(1)  # running totals, by latest word
    shape = Shape.for_vocabulary(size)._replace(
        leaf_depth=depth,
        leaf_tail=depth,
        replaces=True,
        start_log10=max(float(unigrams.probability[START]), -99.0),
    )

    cuts = np.unique([0, *successors.searchsorted(np.linspace(0, successors[-1], PIECES)), size])
    parts, children, origin = [], [], 0
    for cells, orphans in thread_map(
        partial(_write, shape, tabled), pairwise(cuts.tolist()), threads
    ):
        orphans[:, 1] += origin
        parts.append(cells)
        children.append(orphans)
        origin += len(cells)
    del levels, tabled
    writer = shape.writer(origin=origin)
    writer.close_root(np.concatenate(children))
    shape, cells = finished(shape, writer, parts)

    unigram = linear(unigrams.probability)
    unigram[START] = 0
    return Frozen(
        {"order": len(ngrams), "ngrams": ngrams, "tree": shape._asdict()},
        {"cells": cells, "unigram": unigram, "hyperparameters": leaf_weights(backoffs)},
    )


def _depths(tables: Tables) -> Iterator[tuple[Ids, Ids, Table, Ids]]:
    """For each depth: its contexts, where their children start, the longer n-grams, and ranks.

    An n-gram, taken as a context, is a child of its suffix, and the key is its first word. Contexts
    are ranked by their parents' ranks, so that the writer reads each depth straight through.
    """
    table = tables.pop(0)
    first_words = ranks = table.word
    contexts = np.column_stack([table.word, table.backoff.view(np.uint32)])
    while tables:
        table = tables.pop(0)
        count = table.size if tables else 0  # the longest n-grams are no contexts
        first_words, backoffs = first_words.take(table.context[:count]), table.backoff[:count]
        starts, *below = group(table.suffix[:count], ranks, first_words, backoffs.view(np.uint32))
        yield contexts, starts, table, ranks
        contexts, ranks = below


def _with_records(depth: tuple[Ids, Ids, Table, Ids]) -> _Depth:
    contexts, first_child, longer, ranks = depth
    values = longer.probability.view(np.uint32)
    first_record, records, _ = group(longer.context, ranks, longer.word, values)
    leaf_backoff = _commonest_backoff(contexts[:, 1].view(np.float32), first_record)
    return _Depth(contexts, first_child, first_record, records, leaf_backoff)


def _write(shape: Shape, tabled: Tabled, span: tuple[int, int]) -> tuple[Array, Array]:
    writer = shape.writer()
    tabled.write(writer, *span)
    return writer.finish()


def _commonest_backoff(backoffs: Array, first_record: Ids) -> float:
    """Among contexts with one record, which it lets be leaves; NaN if there is none to use."""
    rows = np.arange(0, len(backoffs), len(backoffs) // SAMPLED + 1)
    sample = backoffs[rows[first_record[rows + 1] - first_record[rows] == 1]]
    values, counts = np.unique(sample[np.abs(sample) < 6], return_counts=True)
    return float(values[counts.argmax()]) if len(values) else np.nan
