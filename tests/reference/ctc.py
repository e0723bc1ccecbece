"""CTC decoding by listing every alignment."""

from collections import defaultdict
from itertools import groupby, product

import numpy as np


def transcripts(log_probs, labels):
    """Each text's log probability. The blank is "", and " " or ▁ parts two words."""
    totals = defaultdict(float)
    frames = np.arange(len(log_probs))
    for path in product(range(len(labels)), repeat=len(log_probs)):
        written = "".join(labels[label] for label, _ in groupby(path))
        totals[" ".join(written.replace("▁", " ").split())] += np.exp(log_probs[frames, path].sum())
    return {text: np.log(total) for text, total in totals.items()}


def cuttings(text, pieces):
    """Every way to write a text in pieces."""
    if not text:
        yield []
    for piece in pieces:
        if text.startswith(piece):
            yield from ([piece, *rest] for rest in cuttings(text[len(piece) :], pieces))


def edit_distance(first, second):
    if not first or not second:
        return len(first) + len(second)
    return min(
        edit_distance(first[1:], second) + 1,
        edit_distance(first, second[1:]) + 1,
        edit_distance(first[1:], second[1:]) + (first[0] != second[0]),
    )
