"""Views and mixtures, from their parts' distributions."""

import numpy as np

from anygram.symbols import BREAK, START


def viewed_context(ids, contexts, gap):
    """What a view's part sees of the ids that come before a position."""
    opening = max(i for i, symbol in enumerate(ids) if symbol in (START, BREAK))
    kept = list(ids[opening + 1 : max(len(ids) - gap, opening + 1)])
    return np.array([ids[opening], *(kept if contexts is None else contexts[kept])], np.uint32)


def view_distribution(part, ids, contexts=None, targets=None, shares=None, gap=0):
    inner = part.distribution(viewed_context(ids, contexts, gap))
    return inner if targets is None else shares * inner[targets]


def gate_weights(features, hidden, output):
    units = np.maximum(features @ hidden[:-1] + hidden[-1], 0)
    odds = np.exp((units @ output[:-1] + output[-1]).astype(float))
    return odds / odds.sum(axis=-1, keepdims=True)
