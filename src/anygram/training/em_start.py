"""Where EM begins. Each scheme fills the two factors, a row a symbol, to be normalised after."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from anygram.symbols import Array

if TYPE_CHECKING:
    from numpy.random import Generator


def _uniform(memberships: Array, emissions: Array, unigram: Array, random: "Generator") -> None:
    """The textbook's: every entry is drawn from 0.1 to 1, and every class is as large."""
    for factor in memberships, emissions:
        _fill(factor, random)
    emissions /= emissions.sum(axis=0, dtype=float)


def _peaked(memberships: Array, emissions: Array, unigram: Array, random: "Generator") -> None:
    """Each symbol favours a few classes at random, and keeps its frequency."""
    for factor in memberships, emissions:
        _fill(factor, random)
        for _ in range(3):
            factor *= factor
    _weigh(emissions, unigram)


def _frequent(memberships: Array, emissions: Array, unigram: Array, random: "Generator") -> None:
    """The most frequent symbols each found a class, and the rest are spread at random."""
    classes = emissions.shape[1]
    founders = np.argsort(-unigram, kind="stable")[:classes]
    memberships[:] = 1
    _fill(emissions, random)
    emissions[founders] = 1e-3 / classes
    emissions[founders, np.arange(len(founders))] = 1
    _weigh(emissions, unigram)


def _fill(factor: Array, random: "Generator") -> None:
    for start in range(0, len(factor), 1024):
        rows = factor[start : start + 1024]
        rows[:] = 0.1 + 0.9 * random.random(rows.shape, np.float32)


def _weigh(emissions: Array, unigram: Array) -> None:
    emissions *= (unigram / emissions.sum(axis=1))[:, None]


STARTS: dict[str, Callable[[Array, Array, Array, "Generator"], None]] = {
    "frequent": _frequent,
    "uniform": _uniform,
    "peaked": _peaked,
}
