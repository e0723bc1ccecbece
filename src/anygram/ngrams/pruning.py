"""Pruning by relative entropy (Stolcke, 1998)."""

import numpy as np

from anygram.ngrams.histories import frequencies
from anygram.ngrams.tables import TRACE, Tables, linear, normalise, select, sums_by_context
from anygram.symbols import Array


def pruned(tables: Tables, threshold: float | None, size: int | None) -> Tables:
    """The `size` n-grams that matter most, or else those worth `threshold`."""
    normalise(tables)
    worth = _worth(tables)
    if size is None:
        kept = [values >= np.log1p(threshold or 0) for values in worth]
    else:
        kept = _largest(worth, size)
    tables = select(tables, kept)
    while tables[-1].size == 0:
        tables.pop()
    normalise(tables)
    return tables


def _worth(tables: Tables) -> list[Array]:
    """The nats lost by dropping each n-gram alone, or any longer one that needs it if more."""
    histories = frequencies(tables)
    worth = [np.full(tables[0].size, np.inf, np.float32)]
    for level in range(1, len(tables)):
        lower, table = tables[level - 1], tables[level]
        p, shorter = linear(table.probability), linear(lower.probability.take(table.suffix))
        left = np.maximum(1 - sums_by_context(tables, level, p), 0).take(table.context)
        available = np.maximum(1 - sums_by_context(tables, level, shorter), 0).take(table.context)
        history = histories[level - 1].take(table.context)
        with np.errstate(all="ignore"):
            # Without the n-gram, its mass joins what is left, under this back-off weight.
            weight = (left + p) / (available + shorter)
            loss = np.where(p > 0, p * np.log(p / (weight * shorter)), 0)
            old = linear(lower.backoff).take(table.context)
            loss += np.where(left > TRACE, left * np.log(old / weight), 0)
            worth.append(np.fmax(history * loss, 0).astype(np.float32))
    for level in range(len(tables) - 1, 1, -1):
        for link in tables[level].context, tables[level].suffix:
            np.maximum.at(worth[level - 1], link, worth[level])
    return worth


def _largest(worth: list[Array], size: int) -> list[Array]:
    """Marks the n-grams worth most. Ties go to the shorter, so none loses a prefix or suffix."""
    values = np.concatenate(worth)
    size = min(size, len(values))
    cutoff = np.partition(values, -size)[-size]
    kept = values > cutoff
    kept[np.flatnonzero(values == cutoff)[: size - np.count_nonzero(kept)]] = True
    return np.split(kept, np.cumsum([len(level) for level in worth[:-1]]))
