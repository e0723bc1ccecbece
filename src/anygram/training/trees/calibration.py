"""Refits a sampled tree's hyperparameters, and its base's weights, to predict held-out tokens.

The counts stay as sampled. The likelihood is that of tree.pyx, and is raised by Fisher scoring,
which needs about ten passes. A prior holds each parameter near where the sampler left it, and
makes neighbouring depths move alike, so that a few hundred tokens are enough to tune on.
"""

from typing import NamedTuple

import numpy as np

from anygram._core.train import calibration as kernel
from anygram.parallel import thread_map
from anygram.symbols import Array, Floats
from anygram.training.trees.freezing import Selection

LEVELS = 24  # depths that are traced
TIED = 20  # depths from here on move together
BY_DEPTH = 4 * (TIED + 1)  # shifts of discount, strength, alpha and beta; then the base's four
BASE_START = np.array([1.0, -1.5, 0.5, 0.0])  # the log odds of its weight in p_0, and the gate
PRIOR_PRECISION, NEIGHBOUR_PRECISION = 0.5, 0.25
MOST_BASE_WEIGHT = 0.98  # the unigram keeps enough to carry unknown symbols
CURVATURE_TOKENS = 16_000  # that are enough to estimate the information from
PIECE = 4096  # tokens for one thread
STEPS = 20
TOLERANCE = 3e-5  # nats a token


class Calibration(NamedTuple):
    """Fitted parameters, and the log probability that they give to each held-out token."""

    hyper: Floats
    base_weight: float
    gate: Floats
    logs: Floats


class HeldOut:
    """Held-out tokens, with the mean counts along their paths through what will be stored."""

    def __init__(
        self, counts: Array, size: int, selection: Selection, threads: int | None = None
    ) -> None:
        seen, context_seen = counts[:, :, 6].round(), counts[:, :, 7].round()
        depth = np.arange(counts.shape[1])
        nodes = np.count_nonzero(context_seen > 1, axis=1, keepdims=True)
        in_leaf = (depth <= selection.leaf_depth) & (depth <= nodes + selection.leaf_tail)
        depths = np.count_nonzero((depth < nodes) | (in_leaf & (context_seen > 0)), axis=1)
        after_rare = context_seen[:, min(1, len(depth) - 1), None] < selection.rare
        hidden = (seen[:, :1] < selection.rare) & (seen == 1) & (after_rare | (context_seen == 1))
        self.counts, self.uniform, self.threads = counts, 1 / (size - 1), threads
        self.depths, self.stored = depths.clip(1).astype(np.uint8), (~hidden).view(np.uint8)

    def fit(self, hyper: Floats, base: Floats | None = None, steps: int = STEPS) -> Calibration:
        """Fits from `hyper`. `base` is the base model's probability of each traced token."""
        start, count = _unconstrained(hyper), len(self.counts)
        each = np.eye(BY_DEPTH + 4)
        differences = each[4:BY_DEPTH] - each[: BY_DEPTH - 4]
        prior = PRIOR_PRECISION * np.eye(BY_DEPTH + 4)
        # A matrix product would wake BLAS's threads, which then spin beside ours.
        prior += NEIGHBOUR_PRECISION * np.einsum("ki,kj->ij", differences, differences)

        def at(shifts: Floats) -> tuple[Floats, float, Floats]:
            by_depth = shifts[:BY_DEPTH].reshape(-1, 4)[np.minimum(np.arange(len(start)), TIED)]
            joining = shifts[BY_DEPTH:] + BASE_START
            weight = 0.0 if base is None else MOST_BASE_WEIGHT * float(_logistic(joining[0]))
            return _constrained(start + by_depth), weight, joining[1:]

        def measure(shifts: Floats) -> tuple[float, Floats, Floats]:
            parameters = at(shifts)

            def work(first: int) -> tuple[Floats, Array]:
                logs, slopes = self.slopes(slice(first, first + PIECE), *parameters, base)
                return logs, kernel.moments(slopes, count // CURVATURE_TOKENS + 1)

            parts = list(thread_map(work, range(0, count, PIECE), self.threads))
            logs = np.concatenate([logs for logs, _ in parts])
            moments = np.sum([moments for _, moments in parts], axis=0, dtype=float)
            return logs.sum() - shifts @ prior @ shifts / 2, logs, moments

        shifts = np.zeros(BY_DEPTH + 4)
        value, logs, moments = measure(shifts)
        for _ in range(steps):
            step = np.linalg.solve(_information(moments) + prior, moments[0] - prior @ shifts)
            step /= max(1, np.abs(step).max() / 2)
            while (trial := measure(shifts + step))[0] < value and np.abs(step).max() > 1e-3:
                step /= 2
            gain, shifts, (value, logs, moments) = trial[0] - value, shifts + step, trial
            if gain < TOLERANCE * len(logs):
                break
        return Calibration(*at(shifts), logs)

    def slopes(
        self, rows: slice, hyper: Floats, weight: float, gate: Floats, base: Floats | None
    ) -> tuple[Floats, Array]:
        """Some tokens' log probabilities, and their slopes along each of the shifts."""
        paths = self.counts[rows], self.depths[rows], self.stored[rows]
        below = None if base is None else base[rows]
        logs, slopes = kernel.slopes(*paths, hyper, TIED, self.uniform, below, weight, gate)
        slopes[:, BY_DEPTH] *= weight * (1 - weight / MOST_BASE_WEIGHT)
        return logs, slopes


def _information(moments: Floats) -> Floats:
    """The sum of the tokens' outer products, from a sample of them. Its diagonal is exact."""
    squares, products = moments[1], moments[2:]
    scale = np.sqrt(squares / (products.diagonal() + 1e-20))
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
