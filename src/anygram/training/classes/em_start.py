"""Where EM begins. Each scheme fills the two factors, a row a symbol, to be normalised after."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anygram.corpus.pairs import BigramCounts
from anygram.symbols import END, Array

if TYPE_CHECKING:
    from numpy.random import Generator

COMPARED = 256  # founders chosen for being unlike; any more are just the next most frequent
CONTEXTS = 512  # the most frequent, by which founders are compared


class Start(NamedTuple):
    """The factors to fill, and what a scheme may use."""

    memberships: Array
    emissions: Array
    unigram: Array
    counts: BigramCounts
    random: "Generator"


def _uniform(start: Start) -> None:
    """The textbook's: every entry is drawn from 0.1 to 1, and every class is as large."""
    memberships, emissions, _, _, random = start
    for factor in memberships, emissions:
        _fill(factor, random)
    emissions /= emissions.sum(axis=0, dtype=float)


def _peaked(start: Start) -> None:
    """Each symbol favours a few classes at random, and keeps its frequency."""
    for factor in start.memberships, start.emissions:
        _fill(factor, start.random)
        for _ in range(3):
            factor *= factor
    _weigh(start.emissions, start.unigram)


def _frequent(start: Start) -> None:
    """Frequent symbols that are unlike each other found a class each. The rest lie at random."""
    memberships, emissions, unigram, counts, random = start
    classes = emissions.shape[1]
    founders = _founders(counts, unigram, classes)
    memberships[:] = 1
    _fill(emissions, random)
    emissions[founders] = 1e-3 / classes
    emissions[founders, np.arange(len(founders))] = 1
    _weigh(emissions, unigram)


def _founders(counts: BigramCounts, unigram: Array, classes: int) -> Array:
    """Takes in turn the symbol whose frequency, times its distance from those taken, is greatest.

    Two founders from one natural class would leave EM at a poor local optimum.
    """
    ranked = END + 1 + np.argsort(-unigram[END + 1 :], kind="stable")
    compared = min(classes, COMPARED, len(ranked))
    candidates = ranked[: max(256, 2 * compared)]
    contexts = np.argsort(-counts.row_totals(), kind="stable")[:CONTEXTS]
    places = np.full(counts.size, len(candidates))  # a spare row takes the other symbols
    places[candidates] = np.arange(len(candidates))
    profiles = np.zeros((len(candidates) + 1, len(contexts)), np.float32)
    for column, context in enumerate(contexts):
        row = slice(*counts.starts[context : context + 2])
        profiles[places[counts.columns[row]], column] = counts.counts[row]
    profiles = np.sqrt(profiles[:-1] / (profiles[:-1].sum(axis=1, keepdims=True) + 1e-30))

    distances, taken = np.ones(len(candidates)), np.zeros(len(ranked), bool)
    for _ in range(compared):
        best = np.where(taken[: len(candidates)], -1, unigram[candidates] * distances).argmax()
        taken[best] = True
        distances = np.minimum(distances, 1 - np.einsum("ij,j", profiles, profiles[best]))
    return np.concatenate([ranked[taken], ranked[~taken]])[:classes]


def _fill(factor: Array, random: "Generator") -> None:
    for first in range(0, len(factor), 1024):
        rows = factor[first : first + 1024]
        rows[:] = 0.1 + 0.9 * random.random(rows.shape, np.float32)


def _weigh(emissions: Array, unigram: Array) -> None:
    emissions *= (unigram / emissions.sum(axis=1))[:, None]


STARTS: dict[str, Callable[[Start], None]] = {
    "frequent": _frequent,
    "uniform": _uniform,
    "peaked": _peaked,
}
