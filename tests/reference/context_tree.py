"""A source with a known context tree, and a plain reading of a frozen tree's depths."""

import numpy as np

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


def nodes(model):
    """Each context of ids that is a node: (backoff, stop, {symbol: own})."""
    words = model.arrays["cells"].view(np.uint32)
    found, waiting, empty = {}, [((), model.settings["root"])], (1 << 26) - 1
    while waiting:
        context, address = waiting.pop()
        children, records = words[4 * address : 4 * address + 2].tolist()
        backoff, stop = words[4 * address + 2 : 4 * address + 4].view(np.float32).tolist()
        cells = words[4 * address + 4 :][: 2 * (children + records)].reshape(-1, 2)
        for key, distance in cells[:children].tolist():
            if key < empty:
                waiting.append(((key, *context), address - distance))
        keys, own = cells[children:, 0].tolist(), cells[children:, 1].view(np.float32).tolist()
        found[context] = backoff, stop, {k: p for k, p in zip(keys, own, strict=True) if k != empty}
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
