"""Counting over a forest, for the models that need no sampling."""

from functools import partial

import numpy as np

from anygram._core.predict.nodes import CODEBOOK_SIZE
from anygram._core.train import counting, merging
from anygram.symbols import MAX_CONTEXT, Array, Floats, Ids
from anygram.training.trees.forest import Forest
from anygram.training.trees.freezing import Estimate
from anygram.training.trees.shard import Shard

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def count(forest: Forest, continuations: bool) -> Array:
    """Counts n-grams, and returns by depth how many have a count of 0 to 4, and of more."""
    ancestors, order = forest.ancestors, forest.max_depth + 1
    direct = np.zeros(0 if ancestors is None else len(ancestors.dishes), np.int64)
    totals = np.zeros((order, 6), np.int64)
    for spectrum, report in forest.store.update(_count_shard, ancestors, continuations, order):
        totals += spectrum
        if report is not None:
            merging.add_changes(direct, *report)
    if ancestors is not None:
        ancestors.dishes["customers"] = direct
        totals += _count_shard(ancestors, None, continuations, order)[0]
    return totals


def modified_discounts(spectrum: Array) -> Floats:
    """Chen and Goodman's discounts for counts of 1, 2, and 3 or more, at each depth.

    With n_c n-grams seen c times, D_c = c - (c + 1) Y n_(c+1) / n_c and Y = n_1 / (n_1 + 2 n_2).
    A depth where that fails, as on a small alphabet or a few lines, gets fixed discounts.
    """
    counts, seen = np.arange(1, 4), spectrum[:, 1:5].astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = seen[:, :1] / (seen[:, :1] + 2 * seen[:, 1:2])
        discounts = counts - (counts + 1) * ratio * seen[:, 1:] / seen[:, :3]
    discounts[~((discounts > 0) & (discounts <= counts)).all(axis=1)] = FALLBACK_DISCOUNTS
    return discounts


def count_estimate(discounts: Floats, strength: float = 0.0) -> Estimate:
    """Counts as a seating: a dish has the tables that take its discount at one each for D_1."""
    hyper = np.tile([1.0, strength, 0.0, 1.0], (MAX_CONTEXT + 1, 1))
    hyper[: len(discounts), 0] = discounts[:, 0]
    tables = np.zeros((len(discounts), 4))
    np.divide(discounts, discounts[:, :1], out=tables[:, 1:], where=discounts[:, :1] > 0)
    counts = np.arange(CODEBOOK_SIZE)
    codebook = counts - np.pad(discounts, ((0, 0), (1, 0)))[:, np.minimum(counts, 3)]
    prepare = partial(_fill_sums, tables=tables)
    return Estimate(hyper, prepare=prepare, codebook=codebook.astype(np.float32, "C"))


def _count_shard(
    shard: Shard, ancestors: Shard | None, continuations: bool, order: int
) -> tuple[Array, tuple[Ids, Array] | None]:
    counting.count(shard.view(), continuations, order - 1)
    report = None if ancestors is None else shard.report(ancestors)
    return counting.counts_of_counts(shard.view(), order), report


def _fill_sums(shard: Shard, tables: Floats) -> None:
    shard.sums = counting.discounted(shard.view(), tables)
