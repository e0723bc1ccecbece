"""From tables of n-grams to a tree whose records replace."""

from itertools import pairwise
from typing import Any

import numpy as np

from anygram._core.predict.tabled import Tabled
from anygram._core.text.ngrams import group
from anygram.formats.tree import Frozen, Shape, finished, leaf_weights
from anygram.ngrams.tables import Tables, linear
from anygram.parallel import thread_map
from anygram.symbols import START, Array, Ids

PIECES = 64  # of the tree, written side by side
SAMPLED = 1 << 14  # contexts from which a depth's commonest back-off is found


def freeze(tables: Tables, threads: int | None = None) -> Frozen:
    """An n-gram, taken as a context, is a child of its suffix, and the key is its first word."""
    first_words = [tables[0].word]
    for table in tables[1:-1]:
        first_words.append(first_words[-1].take(table.context))

    def contexts_of(level: int) -> tuple[Any, ...]:
        table, longer = tables[level], tables[level + 1]
        records = group(longer.context, table.size, longer.word, longer.probability.view(np.uint32))
        parents = keys = longer.word[:0]
        if level + 2 < len(tables):
            parents, keys = longer.suffix, first_words[level + 1]
        children = group(parents, table.size, keys, np.arange(len(keys), dtype=np.uint32))
        return children, records, table.backoff, _commonest_backoff(table.backoff, records[0])

    levels = list(thread_map(contexts_of, range(len(tables) - 1), threads))
    size, depth, tabled = tables[0].size, len(levels), Tabled(levels)
    shape = Shape.for_vocabulary(size)._replace(
        leaf_depth=depth,
        leaf_tail=depth,
        replaces=True,
        start_log10=max(float(tables[0].probability[START]), -99.0),
    )

    def write(span: tuple[int, int]) -> tuple[Array, Array]:
        writer = shape.writer()
        tabled.write(writer, *span)
        return writer.finish()

    successors = levels[0][1][0] if levels else np.zeros(1)  # running totals, by latest word
    cuts = np.unique([0, *successors.searchsorted(np.linspace(0, successors[-1], PIECES)), size])
    parts, children, origin = [], [], 0
    for cells, orphans in thread_map(write, pairwise(cuts.tolist()), threads):
        orphans[:, 1] += origin
        parts.append(cells)
        children.append(orphans)
        origin += len(cells)
    writer = shape.writer(origin=origin)
    writer.close_root(np.concatenate(children))
    shape, cells = finished(shape, writer, parts)

    unigram = linear(tables[0].probability)
    unigram[START] = 0
    backoffs = linear(np.nan_to_num([0, *(level[3] for level in levels)]))
    return Frozen(
        {"order": len(tables), "ngrams": [table.size for table in tables], "tree": shape._asdict()},
        {"cells": cells, "unigram": unigram, "hyperparameters": leaf_weights(backoffs)},
    )


def _commonest_backoff(backoffs: Array, first_record: Ids) -> float:
    """Among contexts with one record, which it lets be leaves; NaN if there is none to use."""
    rows = np.arange(0, len(backoffs), len(backoffs) // SAMPLED + 1)
    sample = backoffs[rows[first_record[rows + 1] - first_record[rows] == 1]]
    values, counts = np.unique(sample[np.abs(sample) < 6], return_counts=True)
    return float(values[counts.argmax()]) if len(values) else np.nan
