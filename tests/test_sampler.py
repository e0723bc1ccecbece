"""The sampler's counts stay consistent, and the frozen tree and calibration follow from them."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from internals import (
    ONE_SHARD,
    context_names,
    forest_of,
    hyper_table,
    index_size,
    last_sample,
    mean_counts,
    own_dishes,
    random_corpus,
    sampler_of,
    table_sizes,
    token_depths,
    with_ancestors,
)
from reference import pitman_yor as reference
from reference.kneser_ney import events, suffixes

import anygram as ag
from anygram.models.tree import TreeModel
from anygram.symbols import BREAK, START
from anygram.training.trees import calibration
from anygram.training.trees.freezing import Selection, freeze
from anygram.training.trees.holdout import Split

PRIOR = (0.7, 1.5)
MODELS = [(1, None), (2, None), (4, None), (20, None), (1, PRIOR), (4, PRIOR), (None, PRIOR)]
sharding = pytest.mark.parametrize("shard_size", [ONE_SHARD, 60, 6])


def assert_consistent(sampler):
    """Rebuilds every count from the text, the depths and the table sizes alone."""
    forest, depths = sampler.forest, token_depths(sampler.forest)
    tokens = [token for token in events(forest.text.symbols, forest.order) if token[0] in depths]
    assert len(tokens) == len(depths) == sampler.seated
    reached = [depths[i] if sampler.variable else len(context) for i, context, _ in tokens]
    stops, passes = reference.visits([token[1:] for token in tokens], reached)
    stored, restaurants = {}, {}
    for shard in with_ancestors(forest):
        laid_out = np.roll(shard.dishes, -len(shard.links))  # the borrowed dishes' bins come last
        room = np.diff(laid_out["first_bin"], append=len(shard.bins) + shard.borrowed_bins)
        assert (laid_out["bins"] <= room).all()
        for index, context, symbol in own_dishes(shard):
            sizes, dish = table_sizes(shard.dishes, shard.bins, index), shard.dishes[index]
            assert (context, symbol) not in stored and 0 not in sizes
            assert (dish["customers"], dish["tables"]) == (sum(sizes), len(sizes))
            assert dish["bins"] == len(set(sizes) - {1})
            stored[context, symbol] = sizes
        rows = list(zip(context_names(shard), shard.restaurants.tolist(), strict=True))
        restaurants.update(rows[len(shard.lineage) :])

    customers, totals = Counter(), defaultdict(lambda: [0, 0])
    for (_, context, symbol), depth in zip(tokens, reached, strict=True):
        customers[suffixes(context)[depth], symbol] += 1
    ngrams = {(u, symbol) for _, context, symbol in tokens for u in suffixes(context)}
    for context, symbol in sorted(ngrams | stored.keys(), key=lambda ngram: -len(ngram[0])):
        sizes = stored.get((context, symbol), (1,) * customers[context, symbol])
        assert sum(sizes) == customers[context, symbol]
        totals[context][0] += sum(sizes)
        totals[context][1] += len(sizes)
        if context:
            customers[context[1:], symbol] += len(sizes)
    for context, row in restaurants.items():
        visits = (stops[context], passes[context]) if sampler.variable else (0, 0)
        assert row == (*totals[context], *visits)


@sharding
@pytest.mark.parametrize(("order", "prior"), MODELS)
def test_counts_are_consistent_after_every_sweep(order, prior, shard_size):
    sampler = sampler_of(random_corpus(3, 30, 4, breaks=0.04), order, prior, shard_size)
    for number in range(6):
        sampler.sweep(averaging=number > 2)
        assert_consistent(sampler)


@sharding
def test_counts_are_consistent_where_long_repeats_are_cut_off(shard_size):
    line = " ".join(map(str, range(25)))
    sampler = sampler_of(
        ag.read([line, "a " * 130, line, line + " 3 4"]), None, (0.1, 9), shard_size
    )
    for _ in range(3):
        sampler.sweep()
        assert_consistent(sampler)


@sharding
@pytest.mark.parametrize("moves", [False, True])
def test_held_out_tokens_leave_no_counts_until_they_are_released(shard_size, moves):
    corpus = random_corpus(4, 30, 12)
    sampler = sampler_of(corpus, None, PRIOR, shard_size)
    sampler.hold_out(np.array([20, 70, 150, 160]))
    sampler.run(2, 0)
    assert_consistent(sampler)
    missing = {i for i, *_ in events(corpus.ids, 1)} - token_depths(sampler.forest).keys()
    assert missing == {i for i in [*range(20, 70), *range(150, 160)] if corpus.ids[i] != START}
    before = token_depths(sampler.forest)
    sampler.release()
    sampler.sweep(moves=moves)
    assert_consistent(sampler)
    assert (before.items() <= token_depths(sampler.forest).items()) != moves
    assert sampler.seated == corpus.symbols


def leaf_rounding(customers):
    """A leaf keeps the square root of its customers in 48ths."""
    return (int(np.sqrt(customers) * 48 + 0.5) / 48) ** 2


@sharding
@pytest.mark.parametrize(("order", "prior"), MODELS)
def test_the_frozen_tree_predicts_from_the_mean_counts(order, prior, shard_size):
    corpus = random_corpus(5, 30, 12, breaks=0.04)
    sampler = sampler_of(corpus, order, prior and (0.3, 3), shard_size)
    sampler.run(2, 5)
    estimate, size = sampler.estimate(), len(corpus.vocabulary)
    counts = mean_counts(sampler.forest, 5, sampler.tail_pass, leaf_rounding)
    model = TreeModel(corpus.tokenizer, *freeze(sampler.forest, estimate, Selection(rounded=False)))

    ids = np.concatenate([corpus.ids, random_corpus(6, 10, 12, breaks=0.04).ids])
    positions, contexts, symbols = map(list, zip(*events(ids, order), strict=True))
    expected = np.array(
        [reference.distribution(counts, estimate.hyper, size, u, bool(prior)) for u in contexts]
    )
    rows = [model.predictor.distribution(ids[:position]) for position in positions]
    np.testing.assert_allclose(rows, expected, rtol=2e-5)
    scores = np.empty(len(ids))
    model.predictor.probabilities(ids, 0, scores)
    np.testing.assert_allclose(scores[positions], expected[range(len(symbols)), symbols], rtol=2e-5)


class Traced:
    """A sample with some text held out, both as calibration sees it and as a frozen tree."""

    def __init__(self, order, shard_size):
        self.corpus = random_corpus(7, 120, 10, breaks=0.02)
        self.split = Split(self.corpus.ids, np.array([100, 250, 600, 700]))
        self.sampler = sampler_of(self.corpus, order, PRIOR, shard_size)
        self.sampler.hold_out(self.split.edges)
        self.sampler.run(4, 0)
        self.positions, counts = self.sampler.trace(order or calibration.LEVELS)
        self.held = calibration.HeldOut(counts, len(self.corpus.vocabulary), Selection())
        self.base = ag.KneserNey.train(random_corpus(8, 20, 10), 2)
        self.below = self.split.probabilities(self.base.predictor, self.positions)


@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.parametrize("shard_size", [ONE_SHARD, 30])
@pytest.mark.parametrize("order", [1, 3, None])
def test_calibration_has_the_likelihood_of_the_frozen_tree(order, shard_size, with_base):
    traced = Traced(order, shard_size)
    sampler, below = traced.sampler, traced.below if with_base else None
    start, fitted = (traced.held.fit(sampler.hyper, below, steps) for steps in (0, 10))
    assert fitted.logs.sum() > start.logs.sum()
    settings, arrays = freeze(
        sampler.forest, last_sample(sampler, fitted.hyper), Selection(rounded=False)
    )
    settings |= {"base_weight": fitted.base_weight, "gate": fitted.gate.tolist()}
    model = TreeModel(traced.corpus.tokenizer, settings, arrays, [traced.base] * with_base)
    expected = traced.split.probabilities(model.predictor, traced.positions)
    assert len(expected) > 200
    np.testing.assert_allclose(fitted.logs, np.log(expected), atol=1e-5)


@pytest.mark.parametrize("with_base", [False, True])
def test_calibration_slopes_match_finite_differences(with_base):
    traced, tied = Traced(None, ONE_SHARD), calibration.TIED
    below = traced.below if with_base else None
    start = hyper_table(np.random.default_rng(0).normal(size=(tied + 1, 4)))

    def at(shifts):
        """Discounts and the weight move on the logit scale, and the others on the log scale."""
        hyper = np.exp(start + hyper_table(shifts[:-4].reshape(-1, 4)))
        hyper[:, 0] /= 1 + hyper[:, 0]
        weight = calibration.MOST_BASE_WEIGHT / (1 + np.exp(-shifts[-4])) * with_base
        return traced.held.slopes(slice(None), hyper, weight, shifts[-3:] + 0.3, below)

    steps = 1e-5 * np.eye(4 * (tied + 1) + 4)
    differences = np.array([(at(step)[0] - at(-step)[0]) / 2e-5 for step in steps])
    assert np.abs(differences[4:16]).max(axis=1).min() > 1e-3
    np.testing.assert_allclose(at(0 * steps[0])[1].T, differences, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("length", [2_900, 50_000, 2_000_000])
def test_a_split_divides_the_text_without_loss(length):
    ids = np.arange(3, length + 3, dtype=np.uint32)
    split = Split.within(ids)
    held, rest = (part[part != BREAK] for part in (split.held_out(), split.rest()))
    assert 0 < len(held) <= length / 10
    np.testing.assert_array_equal(np.sort(np.concatenate([held, rest])), ids)


REPEATS = {
    "one short line": lambda size: ["the cat sat on the mat by the door"] * (size // 10),
    "one long line": lambda size: [" ".join(map(str, range(size // 4)))] * 4,
    "one symbol": lambda size: ["a " * size],
    "two symbols": lambda size: ["a b " * (size // 2)],
}


@pytest.mark.parametrize("shard_size", [ONE_SHARD, 1000])
@pytest.mark.parametrize("name", REPEATS)
def test_repeats_give_an_index_of_linear_size(name, shard_size):
    for size in 10_000, 40_000:
        assert index_size(forest_of(ag.read(REPEATS[name](size)), None, shard_size)) < 8 * size


def test_calibrations_moments_are_sums_of_products():
    rows = np.random.default_rng(0).normal(size=(50, 9)).astype(np.float32)
    rows[rows < -0.5] = 0
    expected = [rows.sum(axis=0), (rows**2).sum(axis=0), *(rows[::3].T @ rows[::3])]
    np.testing.assert_allclose(calibration.kernel.moments(rows, 3), expected, atol=1e-4)
