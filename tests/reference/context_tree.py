"""Sources with known contexts, and a plain reading of a frozen tree's depths."""

from bisect import bisect

import numpy as np

from anygram._core.predict.levels import Level

# The contexts, latest symbol last, and the probabilities of a, b and c after each.
SOURCE = {
    "a": (0.2, 0.5, 0.3),
    "ab": (0.1, 0.6, 0.3),
    "cb": (0.7, 0.2, 0.1),
    "cbb": (0.1, 0.1, 0.8),
    "bbb": (0.6, 0.1, 0.3),
    "aabb": (0.8, 0.1, 0.1),
    "babb": (0.1, 0.8, 0.1),
    "cabb": (0.1, 0.2, 0.7),
    "c": (0.5, 0.4, 0.1),
}


def planted(length, seed):
    """A text from the source, and each symbol's context length and entropy in bits."""
    text, depths, entropies = "aaaa", [], []
    bits = {context: -np.dot(p, np.log2(p)) for context, p in SOURCE.items()}
    for level in np.random.default_rng(seed).random(length).tolist():
        context = next(text[-k:] for k in range(1, 5) if text[-k:] in SOURCE)
        a, b, _ = SOURCE[context]
        text += "abc"[(level >= a) + (level >= a + b)]
        depths.append(len(context))
        entropies.append(bits[context])
    return text[4:], np.array(depths), np.array(entropies)


def chain(symbols, order, seed, length=100_000, lag_only=False):
    """A text from a chain whose rows are drawn uniformly, and those rows, in the states' order.

    With `lag_only`, only the oldest symbol of a state matters.
    """
    rng, states = np.random.default_rng(seed), symbols**order
    rows = rng.dirichlet(np.ones(symbols), symbols if lag_only else states)
    rows = np.repeat(rows, states // len(rows), axis=0)
    bounds, state, text = rows.cumsum(axis=1)[:, :-1].tolist(), 0, []
    for level in rng.random(length).tolist():
        symbol = bisect(bounds[state], level)
        state = (state * symbols + symbol) % states
        text.append(chr(ord("a") + symbol))
    return "".join(text), rows


def nodes(model):
    """Each context of ids in the tree: (backoff, stop, {symbol: own})."""
    found, level = {}, Level(model.predictor)
    while len(level):
        contexts, (stops, _) = list(map(tuple, level.words.tolist())), level.summary()
        backoffs, *records = level.records()
        found |= {u: (b, q, {}) for u, b, q in zip(contexts, backoffs, stops, strict=True)}
        for row, symbol, own in zip(*(column.tolist() for column in records), strict=True):
            found[contexts[row]][2][symbol] = own
        level = level.below()[0]
    return found


def joint(model, tree, context, symbol):
    """p(symbol, depth) for each depth of a context that is a node; the last is not yet stopped."""
    p, reach, masses = model.arrays["unigram"][symbol], 1.0, []
    for depth in range(len(context) + 1):
        backoff, stop, own = tree[context[len(context) - depth :]]
        p = own.get(symbol, 0) + backoff * p if depth else p
        stop = stop if depth < len(context) else 1
        masses.append(reach * stop * p)
        reach *= 1 - stop
    return np.array(masses)


def cohesion(model, tree, context, symbol):
    """The probability of reaching a context, times what its oldest symbol adds."""
    reaches = np.cumprod([1, *(1 - tree[context[k:]][1] for k in range(len(context), 0, -1))])
    shorter, whole = (joint(model, tree, u, symbol)[-1] for u in (context[1:], context))
    return whole - reaches[-1] * shorter / reaches[-2]
