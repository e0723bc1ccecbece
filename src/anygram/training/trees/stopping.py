"""Learns, for each context, how likely it is that nothing longer matters.

That probability, its `ending`, centres the Beta prior of its chance of stopping. It comes from the
evidence of the context's whole subtree (evidence.pyx), under a prior that each depth learns from
all its contexts. So the prior is hierarchical, as Mochihashi and Sumita's slides ask.
"""

import numpy as np

from anygram._core.train import evidence
from anygram.symbols import MAX_CONTEXT, Array, Floats
from anygram.training.trees.forest import Forest
from anygram.training.trees.shard import Shard

POOLING = 25  # a depth vouches for all its contexts once under one in so many of them splits
MARGIN = 0.005  # no context is surer than this, so that the sampler can still move tokens
DEPTHS = 24  # with a prior of their own
FACTORS = np.linspace(-8, 8, 65)  # log Bayes factors are tallied at these
ROUNDS = 200  # of EM for the priors


def learn_endings(forest: Forest) -> None:
    """Sets every shard's `endings` from the tokens that are not held out."""
    ancestors = forest.ancestors
    totals = np.zeros((0, 2), np.int64)
    if ancestors is not None:
        dishes, sizes = evidence.seated(ancestors.view())
        symbols = ancestors.contexts["end_dish"] - ancestors.contexts["first_dish"]
        totals = np.column_stack([sizes, symbols])
        shared = evidence.split_factors(ancestors.view(), dishes, sizes, 0).astype(float)
    tally = np.zeros((DEPTHS, len(FACTORS)))
    for counts, home, factors in forest.store.update(_split_factors, totals):
        tally += counts
        if ancestors is not None:
            shared[home] += factors
    if ancestors is not None:
        tally += _keep_factors(ancestors, shared)

    odds, subtrees = _prior_odds(tally), np.zeros(max(len(totals), 1))
    for home, factor in forest.store.update(_weigh, odds):
        subtrees[home] += factor
    if ancestors is not None:
        _weigh(ancestors, odds, subtrees)


def _home(shard: Shard) -> tuple[int, int]:
    """Its last borrowed context: the index among the ancestors, and in the shard."""
    return (int(shard.lineage[-1]), len(shard.lineage) - 1) if len(shard.lineage) else (0, 0)


def _split_factors(shard: Shard, totals: Array) -> tuple[Array, int, Array]:
    view, (home, copy), symbols = shard.view(), _home(shard), 0
    dishes, sizes = evidence.seated(view)
    if len(totals):
        sizes[copy], symbols = totals[home]
    factors = evidence.split_factors(view, dishes, sizes, symbols)
    return _keep_factors(shard, factors), home, factors[copy].copy()


def _keep_factors(shard: Shard, factors: Array) -> Array:
    """Leaves their mean over the concentrations in `endings`, and tallies those by depth."""
    telling = np.flatnonzero(factors[:, 0])
    telling = telling[telling >= len(shard.lineage)]
    factors = np.ascontiguousarray(factors[telling].T)
    largest = factors.max(axis=0)
    means = largest + np.log(np.exp(np.maximum(factors - largest, -30)).mean(axis=0))
    shard.endings = np.zeros(len(shard.contexts), np.float32)
    shard.endings[telling] = means
    bins = np.rint((means.clip(FACTORS[0], FACTORS[-1]) - FACTORS[0]) / (FACTORS[1] - FACTORS[0]))
    cells = np.minimum(shard.contexts["depth"][telling], DEPTHS - 1) * len(FACTORS) + bins
    return np.bincount(cells.astype(int), minlength=DEPTHS * len(FACTORS)).reshape(DEPTHS, -1)


def _prior_odds(tally: Array) -> Floats:
    """Each depth's odds of a split, by EM. They never favour one: that takes evidence."""
    share = np.full((DEPTHS, 1), 0.5)
    for _ in range(ROUNDS):
        split = share * np.exp(FACTORS)
        splits = (tally * split / (split + 1 - share)).sum(axis=1, keepdims=True)
        share = (splits + 0.5) / (tally.sum(axis=1, keepdims=True) + 1)
    return np.pad(np.minimum(share / (1 - share), 1)[:, 0], (0, MAX_CONTEXT + 1 - DEPTHS), "edge")


def _weigh(shard: Shard, odds: Floats, subtrees: Floats | None = None) -> tuple[int, float]:
    view, (home, copy) = shard.view(), _home(shard)
    subtrees = np.zeros(len(shard.contexts)) if subtrees is None else subtrees
    evidence.weigh(
        view, shard.endings, *evidence.seated(view), odds, (1 + odds) ** -POOLING, subtrees
    )
    np.clip(shard.endings, MARGIN, 1 - MARGIN, out=shard.endings)
    return home, float(subtrees[copy])
