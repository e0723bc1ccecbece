"""Word errors, and the weights that make the fewest."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

# The first grid holds the defaults. Smaller steps then close in on its best point.
ALPHAS, BETAS = (0.25, 0.5, 1.0), (0.0, 1.5, 3.0)
STEPS = (0.2, 1.0), (0.1, 0.5)
MOVES = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)]


class Tuning(NamedTuple):
    """The rates are on the speech that was tuned on, so new speech will do a little worse."""

    alpha: float
    beta: float
    word_error_rate: float
    word_error_rate_before: float


def word_errors(reference: Sequence[str], transcript: Sequence[str]) -> int:
    """The fewest substitutions, insertions and deletions between two lists of words."""
    heard, places = np.array(transcript, str), np.arange(len(transcript) + 1)
    row = places.copy()
    for word in reference:
        row[1:] = np.minimum(row[1:] + 1, row[:-1] + (heard != word))
        row[0] += 1
        row = np.minimum.accumulate(row - places) + places
    return int(row[-1])


def best_weights(error_rate: Callable[[float, float], float], alpha: float, beta: float) -> Tuning:
    """A pattern search, since the rate is a step function. Ties go to the point in hand."""
    rate = cache(lambda point: error_rate(*point))
    best = min([(alpha, beta), *((a, b) for a in ALPHAS for b in BETAS)], key=rate)
    for across, along in STEPS:
        centre = None
        while centre != best:
            centre = best
            near = [
                (round(max(centre[0] + a * across, 0), 6), round(centre[1] + b * along, 6))
                for a, b in MOVES
            ]
            best = min([centre, *near], key=rate)
    return Tuning(*best, rate(best), rate((alpha, beta)))
