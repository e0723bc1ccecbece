"""The evidence for where contexts end."""

import numpy as np
import pytest
from internals import ONE_SHARD, context_names, random_corpus, sampler_of, shards, with_ancestors
from reference.evidence import log_split_factor, successors

from anygram._core.train import evidence
from anygram.training.trees.stopping import learn_endings


def test_split_factors_match_the_reference():
    corpus = random_corpus(0, 150, 5, breaks=0.02)
    (shard,) = shards(sampler_of(corpus, 4, (1, 1)).forest)
    found = evidence.split_factors(shard.view(), *evidence.seated(shard.view()), 0)
    counts = successors(corpus.ids, 4)
    expected = [
        [log_split_factor(counts, context, spread) for spread in evidence.SPREAD_VALUES]
        for context in context_names(shard)
    ]
    assert np.abs(expected).max() > 5
    np.testing.assert_allclose(found, expected, atol=1e-3)


def endings(corpus, shard_size):
    forest = sampler_of(corpus, None, (1, 1), shard_size).forest
    learn_endings(forest)
    return {
        name: ending
        for shard in with_ancestors(forest)
        for name, ending in list(zip(context_names(shard), shard.endings, strict=True))[
            len(shard.lineage) :
        ]
    }


def test_shards_do_not_change_the_endings():
    corpus = random_corpus(1, 400, 5)
    whole, sharded = endings(corpus, ONE_SHARD), endings(corpus, 200)
    assert min(whole.values()) < 0.1 < 0.9 < max(whole.values())
    assert sharded == pytest.approx(whole, abs=0.02)
