"""Fits how likely each symbol of a context is to come again. echo.pxd gives the equation.

The weights are log-linear in a few traits, and are fitted on held-out text: on the training text
a network has little use for an echo.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anygram._core.recurrent import repeats
from anygram.symbols import BREAK, MAX_CONTEXT, START, Array, Floats, Ids

AGES = np.array([1, 2, 3, 5, 9, 17, 33, 65, 129, MAX_CONTEXT + 1])  # where each band begins
RARE = 1e-3  # the frequency below which a repeat is seldom chance
PSEUDO_COUNT = 3
COUNTED = 4_000_000  # tokens from which the traits are taken
FITTED = 60_000  # held-out tokens that are used
STEPS = 10  # of Fisher scoring
FIRST_WEIGHT = -8  # the logarithm of every band's weight before the fit
RIDGE = 0.5  # the precision of a prior on each coefficient, about where it starts
TRAITS = 4


class Echo(NamedTuple):
    """The three factors of a repeat's weight."""

    strengths: Array  # of each symbol, when it is in the context
    appetites: Array  # of each symbol, when it is the latest
    fading: Array  # at each age from 1


def silence(size: int) -> Echo:
    """No echo."""
    return Echo(*(np.zeros(count, np.float32) for count in (size, size, MAX_CONTEXT)))


def mean_echo(echoes: Sequence[Echo]) -> Echo:
    """Each factor's mean."""
    return Echo(*(np.mean(factor, axis=0) for factor in zip(*echoes, strict=True)))


def symbol_traits(ids: Ids, frequencies: Array) -> Array:
    """A row for each of three traits that set a symbol's strength, and one for its appetite."""
    rare = frequencies < RARE
    tokens, repeated, followed = repeats.recurrences(ids[:COUNTED], rare.view(np.uint8))
    usual = (repeated[rare].sum() + 1) / (tokens[rare].sum() + 1)
    burst = (repeated / usual + PSEUDO_COUNT) / (tokens + PSEUDO_COUNT)
    expected = tokens * followed.sum() / max(tokens.sum(), 1)
    appetite = (followed + PSEUDO_COUNT) / (expected + PSEUDO_COUNT)
    commonness = np.log(np.maximum(frequencies, 1e-7) / RARE) / 3
    return np.array([commonness, commonness**2, np.log(burst), np.log(appetite)], np.float32)


def fit_echo(ids: Ids, probabilities: Floats, traits: Array, reach: int) -> Echo:
    """Maximises the likelihood of held-out ids, to which a network gave those probabilities."""
    places = np.arange(len(ids))
    boundary = (ids == START) | (ids == BREAK)
    opening = np.maximum.accumulate(np.where(boundary, places + 1, 0))
    targets = places[opening < places]
    if len(targets) == 0 or reach == 0:
        return silence(traits.shape[1])
    # Band k of a target's context lies from edges[k + 1] up to edges[k].
    edges = np.maximum(targets + 1 - np.minimum(AGES, reach + 1)[:, None], opening[targets])
    keys = ids.astype(np.int64) * len(ids)
    matches = -np.diff(np.sort(keys + places).searchsorted(keys[targets] + edges), axis=0)
    each = traits[:, np.where(boundary, START, ids)].astype(float)
    of_target, of_latest = each[:-1, targets], each[-1, targets - 1]
    given = probabilities[targets]

    start = np.append(np.zeros(TRAITS), np.full(len(AGES) - 1, FIRST_WEIGHT))
    coefficients = start.copy()
    for _ in range(STEPS):
        fading, appetites = (
            np.exp(coefficients[TRAITS:]),
            np.exp(coefficients[TRAITS - 1] * of_latest),
        )
        strengths = np.exp(np.einsum("i,ij", coefficients[: TRAITS - 1], each[:-1]))
        own = fading[:, None] * matches * (appetites * strengths[targets])
        everyone = fading[:, None] * _band_sums(strengths, edges) * appetites
        above, below = given + own.sum(axis=0), 1 + everyone.sum(axis=0)
        by_band = own / above - everyone / below
        by_trait = of_target * (1 - given / above) - appetites / below * np.array(
            [np.einsum("i,ij", fading, _band_sums(strengths * trait, edges)) for trait in each[:-1]]
        )
        scores = np.vstack([by_trait, of_latest * by_band.sum(axis=0), by_band])
        information = np.einsum("ik,jk", scores, scores) + RIDGE * np.eye(len(scores))
        step = np.linalg.solve(information, scores.sum(axis=1) - RIDGE * (coefficients - start))
        coefficients += step / max(np.abs(step).max(), 1)

    strengths = np.exp(np.einsum("i,ij", coefficients[: TRAITS - 1], traits[:-1]))
    strengths[START] = 0
    appetites = np.exp(coefficients[TRAITS - 1] * traits[-1])
    fading = np.repeat(np.exp(coefficients[TRAITS:]), np.diff(AGES))
    return Echo(
        *(np.minimum(part, 1e5).astype(np.float32) for part in (strengths, appetites, fading))
    )


def _band_sums(values: Floats, edges: Array) -> Floats:
    totals = np.append(0, values.cumsum())[edges]
    return totals[:-1] - totals[1:]
