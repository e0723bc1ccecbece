"""Aggregate models made to be a tree's base, which has to predict the pairs that are new."""

from collections.abc import Sequence

import numpy as np

from anygram.corpus.pairs import BigramCounts
from anygram.training.classes.em import Factors, fit_factors
from anygram.training.run.job import Job

# A base explains tables, not customers, and a pair seen c times has about c ** TABLES of them.
TABLES = 0.4
POWER, SMOOTHING = 0.7, 0.5
ITERATIONS, CATCH_UP = 30, 3
MOST_CLASSES = 64  # past that, more members gain more than larger ones
MOST_CELLS = 1 << 22  # symbols times classes in one member, unless that leaves under 16 classes


def class_count(counts: BigramCounts) -> int:
    """As many classes as the distinct pairs can support, in the kernel's steps of 16."""
    supported = np.sqrt(len(counts.counts)) / 11
    if supported < 12:
        return max(2, round(supported))
    return 16 * max(
        1, min(round(supported / 16), MOST_CLASSES // 16, MOST_CELLS // counts.size // 16)
    )


def fit_members(
    job: Job, counts: BigramCounts, members: int, seed: int, classes: int | None = None
) -> list[Factors]:
    """Fits several models from different random starts."""
    tables, classes = counts**TABLES, classes or class_count(counts)
    return [
        _fit(job, tables, classes, ITERATIONS, None, (seed + member) % 2**63)
        for member in job.track(range(members), "word classes")
    ]


def catch_up(job: Job, counts: BigramCounts, members: Sequence[Factors]) -> list[Factors]:
    """Moves fitted models on to counts that differ a little."""
    tables = counts**TABLES
    return [_fit(job, tables, len(member.marginal), CATCH_UP, member, 0) for member in members]


def averaged(members: Sequence[Factors]) -> Factors:
    """The mean of aggregate models is one with all their classes."""
    memberships, emissions, marginal = (
        np.concatenate([member[factor] for member in members], axis=-1) for factor in range(3)
    )
    memberships /= len(members)
    return Factors(memberships, emissions, marginal / len(members), ITERATIONS)


def _fit(
    job: Job, tables: BigramCounts, classes: int, iterations: int, start: Factors | None, seed: int
) -> Factors:
    return fit_factors(
        tables, classes, iterations, smoothing=SMOOTHING, power=POWER, init="uniform", start=start,
        seed=seed, threads=job.threads, blocks=job.blocks(),
    )  # fmt: skip
