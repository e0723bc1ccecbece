"""Kneser-Ney and additive smoothing against the reference, however the tree is sharded."""

import numpy as np
import pytest
from internals import ONE_SHARD, forest_of, random_corpus, shards, shards_of
from reference.additive import Additive
from reference.kneser_ney import KneserNey, events

import anygram as ag
from anygram.symbols import BREAK, START

ORDERS = [*range(1, 9), 20]
SHARD_SIZES = (ONE_SHARD, 40, 5)


def assert_agree(train, reference, corpus, order, alphabet, breaks):
    """Compares scores and whole distributions, on the training text and on other text."""
    ids = np.concatenate([corpus.ids, random_corpus(99, 15, alphabet, breaks).ids])
    positions, contexts, symbols = zip(*events(ids, order), strict=True)
    expected = np.array([reference.distribution(context) for context in contexts])
    for size in SHARD_SIZES:
        with shards_of(size):
            predictor = train().predictor
        scores = np.empty(len(ids))
        predictor.probabilities(ids, 0, scores)
        wanted = expected[np.arange(len(symbols)), symbols]
        np.testing.assert_allclose(scores[list(positions)], wanted, rtol=1e-5, atol=1e-12)
        rows = [predictor.distribution(ids[:position]) for position in positions]
        np.testing.assert_allclose(rows, expected, rtol=1e-5, atol=1e-12)


def test_small_shards_are_many_and_have_deep_ancestors():
    forest = forest_of(random_corpus(0), 8, SHARD_SIZES[-1])
    assert len(shards(forest)) > 40
    assert forest.ancestors.contexts["depth"].max() >= 3


@pytest.mark.parametrize("breaks", [0, 0.08])
@pytest.mark.parametrize("order", ORDERS)
def test_kneser_ney_matches_the_reference(order, breaks):
    alphabet = (3, 8, 60)[order % 3]
    corpus = random_corpus(order, 50, alphabet, breaks)
    reference = KneserNey(corpus.ids, len(corpus.vocabulary), order)
    model = ag.KneserNey.train(corpus, order)
    np.testing.assert_allclose(model.info()["discounts"], reference.discounts)
    assert_agree(
        lambda: ag.KneserNey.train(corpus, order), reference, corpus, order, alphabet, breaks
    )


@pytest.mark.parametrize("breaks", [0, 0.08])
@pytest.mark.parametrize("prune", [(0, 1), (0, 0, 1), (0, 0, 0, 0, 1), (0, 1, 2, 4), (3,), (9999,)])
def test_pruning_by_count_matches_the_reference(prune, breaks):
    corpus = random_corpus(1, 60, 20, breaks)
    reference = KneserNey(corpus.ids, len(corpus.vocabulary), 5, prune)
    assert_agree(
        lambda: ag.KneserNey.train(corpus, 5, prune=prune), reference, corpus, 5, 20, breaks
    )


@pytest.mark.parametrize("breaks", [0, 0.08])
@pytest.mark.parametrize("order", ORDERS)
def test_additive_matches_the_reference(order, breaks):
    k, alphabet = (1, 0.01, 0, 2.5)[order % 4], (3, 8, 30)[order % 3]
    corpus = random_corpus(order, 40, alphabet, breaks)
    reference = Additive(corpus.ids, len(corpus.vocabulary), order, k)
    assert_agree(
        lambda: ag.Additive.train(corpus, order, k), reference, corpus, order, alphabet, breaks
    )


@pytest.mark.parametrize("size", [255, 256, 257, 65_535, 65_536, 65_537])
def test_the_largest_id_survives_each_width_of_stored_text(size):
    rng = np.random.default_rng(size)
    corpus = ag.read(list(rng.integers(size - 7, size - 3, (6, 9))), vocabulary=size - 3)
    assert corpus.ids.max() == size - 1 == len(corpus.vocabulary) - 1
    reference = KneserNey(corpus.ids, size, 6)
    expected = [reference.distribution(u)[symbol] for _, u, symbol in events(corpus.ids, 6)]
    found = ag.KneserNey.train(corpus, 6).probabilities(corpus)[corpus.ids != START]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_reference_cuts_contexts_at_starts_and_breaks():
    assert events([START, 5, 6, 7, BREAK, 8, 2, START, 9], 3) == [
        (1, (START,), 5), (2, (START, 5), 6), (3, (5, 6), 7), (5, (), 8), (6, (8,), 2),
        (8, (START,), 9),
    ]  # fmt: skip


def test_maximum_likelihood_by_hand():
    model = ag.Additive.train(["a b", "a c", "a b"], k=0)
    assert model.score("a b") == pytest.approx(np.log(2 / 3))
    assert model.score("b a") == -np.inf
    assert model.perplexity(["b a"]) == np.inf
