"""Pruning by relative entropy (Stolcke, 1998)."""

import numpy as np

from anygram.ngrams.histories import probabilities, settled
from anygram.ngrams.tables import TRACE, Tables, normalise, select
from anygram.parallel import thread_map
from anygram.symbols import Array


def pruned(
    tables: Tables, threshold: float | None, size: int | None, threads: int | None = None
) -> Tables:
    """The `size` n-grams that matter most, or else those worth `threshold`."""
    normalise(tables, threads)
    worth = _worth(tables, threads)
    if size is None:
        kept = [values >= np.log1p(threshold or 0) for values in worth]
    else:
        kept = _largest(worth, size)
    tables = select(tables, kept)
    while tables[-1].size == 0:
        tables.pop()
    normalise(tables, threads)
    return tables


def _worth(tables: Tables, threads: int | None) -> list[Array]:
    """The nats lost by dropping each n-gram alone, or any longer one that needs it if more."""
    links = settled(tables, threads) if len(tables) > 1 else []
    lower = [probabilities(tables[0].probability), *(each.probability for each in links)]
    worth = [np.full(tables[0].size, np.inf, np.float32)]
    worth += thread_map(lambda k: links[k].losses(lower[k], TRACE), range(len(links)), threads)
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
