"""Refits a sampled tree's hyperparameters, and its base's weight, to predict held-out tokens.

The counts stay as sampled. The likelihood is that of tree.pyx, and is raised by Fisher scoring,
which needs about ten passes. A weak prior holds each parameter near where the sampler left it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from anygram.symbols import Array, Floats

LEVELS = 24  # depths that are traced
TIED = 13  # depths from here on move together
PRIOR_PRECISION = 0.5
STEPS = 20
TOLERANCE = 2e-5  # nats a token


class Calibration(NamedTuple):
    """Fitted parameters, and the log probability that they give to each held-out token."""

    hyper: Floats
    base_weight: float
    logs: Floats


class HeldOut:
    """Held-out tokens, with the mean counts along their paths, as `Sampler.trace` gives them."""

    def __init__(self, counts: Array, size: int) -> None:
        # A symbol seen only in the held-out text says nothing about the known ones.
        known = np.flatnonzero(counts[:, 0, 0] > 0)
        used = counts[:, :, 2] > 0
        depths = used.shape[1] - used[:, ::-1].argmax(axis=1)
        # Deepest first, so that the tokens which reach a level are a prefix.
        self.rows = known[np.argsort(-depths[known], kind="stable")]
        reaching = np.cumsum(np.bincount(depths[known])[::-1])[::-1][1:]
        self.levels = [
            np.ascontiguousarray(counts[self.rows[:count], level].T, float)
            for level, count in enumerate(reaching)
        ]
        self.uniform = 1 / (size - 1)

    def fit(self, hyper: Floats, base: Floats | None = None, steps: int = STEPS) -> Calibration:
        """Fits from `hyper`. `base` is the base model's probability of each traced token."""
        start = _unconstrained(hyper)
        below = None if base is None else base[self.rows]
        shifts = np.zeros(4 * (TIED + 1) + 1)  # by depth and parameter; then the base's weight

        def at(shifts: Floats) -> tuple[Floats, float]:
            by_depth = shifts[:-1].reshape(-1, 4)[np.minimum(np.arange(len(start)), TIED)]
            return _constrained(start + by_depth), 0.0 if below is None else float(
                _logistic(shifts[-1] + 2)
            )

        def measure(shifts: Floats) -> tuple[float, Floats, Array]:
            logs, slopes = self._likelihood(*at(shifts), below)
            return logs.sum() - PRIOR_PRECISION * shifts @ shifts / 2, logs, slopes

        value, logs, slopes = measure(shifts)
        for _ in range(steps):
            # einsum, unlike BLAS, sums in the same order on any number of threads.
            information = np.einsum("in,jn->ij", slopes, slopes, dtype=np.float32).astype(float)
            information += PRIOR_PRECISION * np.eye(len(shifts))
            gradient = slopes.sum(axis=1, dtype=float) - PRIOR_PRECISION * shifts
            step = np.linalg.solve(information, gradient)
            step /= max(1, np.abs(step).max() / 2)
            while (trial := measure(shifts + step))[0] < value and np.abs(step).max() > 1e-3:
                step /= 2
            gain, shifts, (value, logs, slopes) = trial[0] - value, shifts + step, trial
            if gain < TOLERANCE * len(logs):
                break
        return Calibration(*at(shifts), logs)

    def _likelihood(
        self, hyper: Floats, weight: float, base: Floats | None
    ) -> tuple[Floats, Array]:
        """Each token's log probability, and its slope along each of the shifts."""
        count = len(self.rows)
        lower = np.full(count, self.uniform)
        passes = []
        for level, (own, own_tables, customers, tables, stops, passed) in enumerate(self.levels):
            discount, strength, alpha, beta = hyper[level]
            total, lower = strength + np.maximum(customers, 1), lower[: len(own)]
            backoff = 1 - (customers - discount * tables) / total
            here = (own - discount * own_tables) / total + backoff * lower
            by_discount = (tables * lower - own_tables) / total * discount * (1 - discount)
            by_strength = (lower - here) / total * strength
            if level == 0 and base is not None:
                by_weight = (base - here) * weight * (1 - weight)
                here = here + weight * (base - here)
                by_discount, by_strength = by_discount * (1 - weight), by_strength * (1 - weight)
            visits = stops + passed + alpha + beta
            passes.append(
                (here, backoff, (stops + alpha) / visits, visits, by_discount, by_strength)
            )
            lower = here

        reaches = [np.ones(count)]
        for (_, _, stop, *_), following in pairwise(passes):
            reaches.append((reaches[-1] * (1 - stop))[: len(following[0])])

        # Back up the path: `onward` is the prediction given that a token gets to this depth, and
        # `pull` is the slope of the whole prediction along this depth's own.
        slopes = np.zeros((4 * (TIED + 1) + 1, count), np.float32)
        onward = handed = np.zeros(0)
        for level in reversed(range(len(passes))):
            here, backoff, stop, visits, by_discount, by_strength = passes[level]
            _, _, alpha, beta = hyper[level]
            deeper, reach, row = len(onward), reaches[level], 4 * min(level, TIED)
            stop = stop[:deeper]
            by_stop = reach[:deeper] * (here[:deeper] - onward) / visits[:deeper]
            pull = reach.copy()
            pull[:deeper] = reach[:deeper] * stop + handed
            slopes[row, : len(here)] += pull * by_discount
            slopes[row + 1, : len(here)] += pull * by_strength
            slopes[row + 2, :deeper] += by_stop * (1 - stop) * alpha
            slopes[row + 3, :deeper] -= by_stop * stop * beta
            onward = np.concatenate([onward + stop * (here[:deeper] - onward), here[deeper:]])
            handed = pull * backoff
        if base is not None:
            slopes[-1] = pull * by_weight
        slopes /= onward.astype(np.float32)
        return np.log(onward), slopes


def _logistic(value: Floats) -> Floats:
    return 1 / (1 + np.exp(-value))


def _unconstrained(hyper: Floats) -> Floats:
    # A strength near zero has no slope on a log scale, so start it where it can move.
    free = np.log(np.maximum(hyper, [0.02, 0.1, 0, 0]))
    free[:, 0] -= np.log1p(-np.minimum(hyper[:, 0], 0.98))
    return free


def _constrained(free: Floats) -> Floats:
    return np.column_stack([_logistic(free[:, 0]), np.exp(free[:, 1:])])
