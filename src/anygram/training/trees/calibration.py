"""Refits a sampled tree's hyperparameters, and its base's weights, to predict held-out tokens.

The counts stay as sampled. The likelihood is that of tree.pyx, and is raised by Fisher scoring,
which needs about ten passes. A prior holds each parameter near where the sampler left it, and
makes neighbouring depths move alike, so that a few hundred tokens are enough to tune on.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from anygram.symbols import Array, Floats
from anygram.training.trees.freezing import Selection

LEVELS = 24  # depths that are traced
TIED = 20  # depths from here on move together
BY_DEPTH = 4 * (TIED + 1)  # shifts of discount, strength, alpha and beta; then the base's four
BASE_START = np.array([1.0, -1.5, 0.5, 0.0])  # the log odds of its weight in p_0, and the gate
PRIOR_PRECISION, NEIGHBOUR_PRECISION = 0.5, 0.25
MOST_BASE_WEIGHT = 0.98  # the unigram keeps enough to carry unknown symbols
CURVATURE_TOKENS = 16_000  # that are enough to estimate the information from
STEPS = 20
TOLERANCE = 3e-5  # nats a token


class Calibration(NamedTuple):
    """Fitted parameters, and the log probability that they give to each held-out token."""

    hyper: Floats
    base_weight: float
    gate: Floats
    logs: Floats


class _Level(NamedTuple):
    """The mean counts of the tokens that reach one depth. `gibbs.trace` has this order."""

    own: Floats
    own_tables: Floats
    customers: Floats
    tables: Floats
    stops: Floats
    passes: Floats


class HeldOut:
    """Held-out tokens, with the mean counts along their paths through what will be stored."""

    def __init__(self, counts: Array, size: int, selection: Selection) -> None:
        seen, context_seen = counts[:, :, 6].round(), counts[:, :, 7].round()
        depth = np.arange(counts.shape[1])
        nodes = np.count_nonzero(context_seen > 1, axis=1, keepdims=True)
        in_leaf = (depth <= selection.leaf_depth) & (depth <= nodes + selection.leaf_tail)
        depths = np.count_nonzero((depth < nodes) | (in_leaf & (context_seen > 0)), axis=1)
        after_rare = context_seen[:, min(1, len(depth) - 1), None] < selection.rare
        hidden = (seen[:, :1] < selection.rare) & (seen == 1) & (after_rare | (context_seen == 1))
        hidden[:, 0] = False

        # Deepest first, so that the tokens which reach a level are a prefix.
        self.rows = np.argsort(-depths, kind="stable")
        reaching = np.cumsum(np.bincount(depths)[::-1])[::-1][1:]
        # A symbol seen only in the held-out text shows how much must back off, and nothing more.
        self.novel = counts[self.rows, 0, 0] == 0
        self.levels = []
        for level, count in enumerate(reaching):
            columns = np.ascontiguousarray(counts[self.rows[:count], level, :6].T, float)
            columns[:2, hidden[self.rows[:count], level]] = 0
            self.levels.append(_Level(*columns))
        self.uniform = 1 / (size - 1)

    def fit(self, hyper: Floats, base: Floats | None = None, steps: int = STEPS) -> Calibration:
        """Fits from `hyper`. `base` is the base model's probability of each traced token."""
        start = _unconstrained(hyper)
        below = None if base is None else np.where(self.novel, self.uniform, base[self.rows])
        each = np.eye(BY_DEPTH + 4)
        differences = each[4:BY_DEPTH] - each[: BY_DEPTH - 4]
        prior = PRIOR_PRECISION * np.eye(BY_DEPTH + 4)
        prior += NEIGHBOUR_PRECISION * differences.T @ differences

        def at(shifts: Floats) -> tuple[Floats, float, Floats]:
            by_depth = shifts[:BY_DEPTH].reshape(-1, 4)[np.minimum(np.arange(len(start)), TIED)]
            joining = shifts[BY_DEPTH:] + BASE_START
            weight = 0.0 if below is None else MOST_BASE_WEIGHT * float(_logistic(joining[0]))
            return _constrained(start + by_depth), weight, joining[1:]

        def measure(shifts: Floats) -> tuple[float, Floats, Array]:
            logs, slopes = self._likelihood(*at(shifts), below)
            return logs.sum() - shifts @ prior @ shifts / 2, logs, slopes

        shifts = np.zeros(BY_DEPTH + 4)
        value, logs, slopes = measure(shifts)
        for _ in range(steps):
            gradient = slopes.sum(axis=1, dtype=float) - prior @ shifts
            step = np.linalg.solve(_information(slopes) + prior, gradient)
            step /= max(1, np.abs(step).max() / 2)
            while (trial := measure(shifts + step))[0] < value and np.abs(step).max() > 1e-3:
                step /= 2
            gain, shifts, (value, logs, slopes) = trial[0] - value, shifts + step, trial
            if gain < TOLERANCE * len(logs):
                break
        return Calibration(*at(shifts), logs)

    def _likelihood(
        self, hyper: Floats, weight: float, gate: Floats, base: Floats | None
    ) -> tuple[Floats, Array]:
        """Each token's log probability, and its slope along each of the shifts."""
        slopes = np.zeros((BY_DEPTH + 4, len(self.rows)), np.float32)
        _, unigram, by_discount, by_strength = _restaurant(
            self.levels[0], hyper[0], self.uniform, 1
        )
        unigram[self.novel], by_discount[self.novel], by_strength[self.novel] = self.uniform, 0, 0
        if base is None:
            p, pull = self._climb(hyper, unigram, 1, 1.0, slopes)
        else:
            # `mass` is the weight of p_0: the prediction if p_0 were one and no record counted.
            first, ones = unigram + weight * (base - unigram), np.ones(len(base))
            tree, mass = self._climb(hyper, first, 1, None, slopes)
            inputs = np.array([ones, mass, np.log(mass + 1e-6)])
            share = _logistic((gate[:, None] * inputs).sum(axis=0))
            p, by_logit = tree + share * (base - tree), share * (1 - share) * (base - tree)
            _, pull = self._climb(hyper, first, 1, 1 - share, slopes)
            self._climb(hyper, ones, 0, by_logit * (gate[1] + gate[2] / (mass + 1e-6)), slopes)
            slopes[BY_DEPTH] = pull * (base - unigram) * weight * (1 - weight / MOST_BASE_WEIGHT)
            slopes[BY_DEPTH + 1 :] = by_logit * inputs
        slopes[0], slopes[1] = pull * (1 - weight) * by_discount, pull * (1 - weight) * by_strength
        slopes /= p.astype(np.float32)
        return np.log(p), slopes

    def _climb(
        self,
        hyper: Floats,
        first: Floats,
        records: int,
        factor: Floats | float | None,
        slopes: Array,
    ) -> tuple[Floats, Floats]:
        """The prediction from p_0 = `first`, and `factor` times its slope along that.

        Adds `factor` times its slopes along the shifts, unless that is None.
        """
        passed, lower = [], first
        for level, counts in enumerate(self.levels):
            _, _, alpha, beta = hyper[level]
            lower = lower[: len(counts.own)]
            backoff, here, *by = (
                _restaurant(counts, hyper[level], lower, records) if level else (0, first)
            )
            visits = counts.stops + counts.passes + alpha + beta
            passed.append((here, backoff, (counts.stops + alpha) / visits, visits, by))
            lower = here
        reaches = [np.ones(len(first)) * (1 if factor is None else factor)]
        for (_, _, stop, *_), following in pairwise(passed):
            reaches.append((reaches[-1] * (1 - stop))[: len(following[0])])

        # Back up the path: `onward` is the prediction given that a token gets to this depth, and
        # `pull` is the slope of the whole prediction along this depth's own.
        onward = handed = np.zeros(0)
        for level in reversed(range(len(passed))):
            here, backoff, stop, visits, by = passed[level]
            _, _, alpha, beta = hyper[level]
            deeper, reach, row = len(onward), reaches[level], 4 * min(level, TIED)
            stop, pull = stop[:deeper], reach.copy()
            pull[:deeper] = reach[:deeper] * stop + handed
            if factor is not None:
                by_stop = reach[:deeper] * (here[:deeper] - onward) / visits[:deeper]
                for offset, slope in enumerate(by):
                    slopes[row + offset, : len(here)] += pull * slope
                slopes[row + 2, :deeper] += by_stop * (1 - stop) * alpha
                slopes[row + 3, :deeper] -= by_stop * stop * beta
            onward = np.concatenate([onward + stop * (here[:deeper] - onward), here[deeper:]])
            handed = pull * backoff
        return onward, pull


def _restaurant(
    counts: _Level, hyper: Floats, lower: Floats | float, records: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """The back-off, p_k, and its slopes along the discount's log odds and the log strength."""
    discount, strength = hyper[:2]
    total = strength + np.maximum(counts.customers, 1)
    backoff = 1 - (counts.customers - discount * counts.tables) / total
    here = records * (counts.own - discount * counts.own_tables) / total + backoff * lower
    by_discount = (counts.tables * lower - records * counts.own_tables) / total
    return backoff, here, by_discount * discount * (1 - discount), (lower - here) / total * strength


def _information(slopes: Array) -> Floats:
    """The sum of the tokens' outer products, from a sample of them. Its diagonal is exact."""
    sample = np.ascontiguousarray(slopes[:, :: slopes.shape[1] // CURVATURE_TOKENS + 1])
    # einsum, unlike BLAS, sums in the same order on any number of threads.
    products = np.einsum("in,jn->ij", sample, sample).astype(float)
    scale = np.sqrt(np.einsum("in,in->i", slopes, slopes) / (products.diagonal() + 1e-20))
    information: Floats = products * scale * scale[:, None]
    return information


def _logistic(value: Floats) -> Floats:
    return 1 / (1 + np.exp(-value))


def _unconstrained(hyper: Floats) -> Floats:
    # A strength near zero has no slope on a log scale, so start it where it can move.
    free = np.log(np.maximum(hyper, [0.02, 0.1, 0, 0]))
    free[:, 0] -= np.log1p(-np.minimum(hyper[:, 0], 0.98))
    return free


def _constrained(free: Floats) -> Floats:
    return np.column_stack([_logistic(free[:, 0]), np.exp(free[:, 1:])])
