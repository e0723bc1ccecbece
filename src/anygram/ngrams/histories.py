"""How often each context occurs in the text that a back-off model generates.

Multiplying the model's own probabilities along a context does not give this: Kneser-Ney's lower
orders count distinct neighbours, not occurrences, and so underrate the commonest contexts.
"""

import numpy as np

from anygram.ngrams.tables import Tables, linear
from anygram.symbols import END, START, Floats

SETTLING = 3  # steps of the chain, after those that it takes to reach the longest contexts


def frequencies(tables: Tables) -> list[Floats]:
    """For each n-gram of a normalised model, the share of all contexts that end in it.

    The longest listed n-gram that ends the text so far is the state of a Markov chain, which this
    runs from the unigram distribution until it has nearly settled.
    """
    p = [linear(table.probability) for table in tables]
    p[0][START] = 0
    backoff = [linear(table.backoff) for table in tables[:-1]]
    ends = [np.flatnonzero(table.word == END) for table in tables]
    states = [p[0].copy(), *(np.zeros(table.size) for table in tables[1:])]
    for _ in range(len(tables) + SETTLING):
        leaving, barred = states[-1], np.zeros(1)
        for level in range(len(tables) - 1, 0, -1):
            context = tables[level].context
            arriving = states[level - 1] + _sums_by_suffix(tables, level, leaving)
            leaving = arriving * backoff[level - 1]
            states[level] = p[level] * np.maximum(arriving.take(context) - barred, 0)
            # What backs off from a context cannot go to a word that the context lists.
            barred = _sums_by_suffix(tables, level, leaving.take(context))
        states[0] = p[0] * np.maximum(leaving.sum() - barred, 0)
        for shares, rows in zip(states, ends, strict=True):
            states[0][START] += shares[rows].sum()
            shares[rows] = 0
    for level in range(len(tables) - 1, 0, -1):
        states[level - 1] += _sums_by_suffix(tables, level, states[level])
    return states


def _sums_by_suffix(tables: Tables, level: int, values: Floats) -> Floats:
    return np.bincount(tables[level].suffix, values, tables[level - 1].size).astype(float)
