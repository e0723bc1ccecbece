"""The samplers draw from the exact posterior, on corpora small enough to enumerate."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from internals import (
    broken,
    context_names,
    forest_of,
    hyper_table,
    mean_counts,
    own_dishes,
    random_corpus,
    sampler_of,
    shards,
    table_sizes,
)
from reference import pitman_yor as reference
from reference.kneser_ney import events, suffixes
from scipy import stats

import anygram as ag
from anygram._core.train import by_dish, census, gibbs, hyperparameters

# Discount, strength, alpha and beta by depth. Like the trainers', the stop prior is one for all.
HYPER = hyper_table([[0.3, 0.7, 0.8, 1.3], [0.6, 0.2, 0.8, 1.3], [0.45, 1.5, 0.8, 1.3]])
TAIL_PASS = 1.3 / (0.8 + 1.3)
DRAWS, THINNING = 10_000, 4

# Lines, the order, and whether it is variable. "_" is a break.
CASES = {
    "unigram": (["a a a b a a b a"], 1, False),
    "hpylm 2": (["a a a a b", "a a b"], 2, False),
    "hpylm 3": (["a a a a a", "a a"], 3, False),
    "hpylm 4 with a break": (["a a _ a a b", "a a b"], 4, False),
    "vpylm 2": (["a a a", "a"], 2, True),
    "vpylm 3": (["a a a a"], 3, True),
    "vpylm 3 with a break": (["a a _ a a"], 3, True),
    "unbounded": (["a a a a"], None, True),
    "unbounded, long tails": (["a b a b"], None, True),
}


class Chain:
    """Runs the kernel on one case, and names its states as the reference does."""

    def __init__(self, lines, order, variable):
        corpus = ag.read(lines)
        gaps = [i for i, symbol in enumerate(corpus.ids) if corpus.vocabulary[symbol] == "_"]
        corpus = broken(corpus, gaps)
        self.variable, self.base = variable, 1 / (len(corpus.vocabulary) - 1)
        self.tokens = [(context, symbol) for _, context, symbol in events(corpus.ids, order)]
        self.ngrams = Counter((u, w) for context, w in self.tokens for u in suffixes(context))
        # The sampler sums over the depths past the first context that a token has to itself.
        seen = Counter(u for context, _ in self.tokens for u in suffixes(context))
        self.limits = [sum(seen[u] > 1 for u in suffixes(context)) for context, _ in self.tokens]
        self.forest = forest_of(corpus, order)
        (self.shard,) = shards(self.forest)
        self.states, self.depths, self.nodes = self.sample()
        self.joint = self.enumerate(HYPER)

    def sample(self):
        shard, raw, depths, nodes = self.shard, Counter(), 0, 0
        shard.open_restaurants()
        shard.open_sums(self.variable)
        view, sums = shard.view(), (shard.visits, shard.survivals) if self.variable else ()
        gibbs.sweep(view, HYPER, self.base, self.variable, 0, 0)

        def sweep(seed, stream, *sums):
            if self.variable:
                gibbs.sweep(view, HYPER, self.base, True, seed, stream, *sums)
            else:
                by_dish.sweep(view, HYPER, self.base, seed, stream, False)

        for stream in range(50):
            sweep(1, stream)
        for stream in range(DRAWS * THINNING):
            sweep(2, stream, *sums)
            census.add_counts(view, shard.sums)
            if stream % THINNING == 0:
                raw[shard.depths.tobytes(), shard.dishes.tobytes(), shard.bins.tobytes()] += 1
                used = census.usage(view, TAIL_PASS if self.variable else 1, 3, stream)
                depths, nodes = depths + used[0], nodes + used[1]
        states, named = Counter(), list(own_dishes(shard))
        order = np.argsort(shard.tokens["position"]).tolist()
        for (levels, dishes, bins), count in raw.items():
            arrays = (
                np.frombuffer(dishes, shard.dishes.dtype),
                np.frombuffer(bins, shard.bins.dtype),
            )
            seating = [(u, w, table_sizes(*arrays, index)) for index, u, w in named]
            states[self.state([levels[i] for i in order], seating)] += count
        return states, depths / DRAWS, nodes / DRAWS

    def state(self, depths, seating):
        """An n-gram that occurs once is left out: its table follows from its token's depth."""
        shared = frozenset(dish for dish in seating if dish[2] and self.ngrams[dish[:2]] > 1)
        return tuple(map(min, depths, self.limits)) if self.variable else (), shared

    def enumerate(self, hyper):
        rows = list(reference.joint(self.tokens, hyper[:9].tolist(), self.base, self.variable))
        total = sum(weight for *_, weight in rows)
        return [(depths, seating, weight / total) for depths, seating, weight in rows]

    def fit(self, joint):
        """The p-value of the states drawn, if they came from this distribution."""
        posterior = Counter()
        for depths, seating, weight in joint:
            posterior[self.state(depths, seating)] += weight
        assert self.states.keys() <= posterior.keys()
        drawn = np.array([self.states[state] for state in posterior])
        return p_value(drawn, np.array(list(posterior.values())))


def p_value(drawn, probabilities):
    """Pearson's test, with the rarest cells pooled."""
    order = np.argsort(probabilities)
    drawn, expected = drawn[order], probabilities[order] / probabilities.sum() * drawn.sum()
    cells = np.unique(np.cumsum(expected) // 25, return_inverse=True)[1]
    cells = np.maximum(cells, 1) - 1
    return stats.chisquare(np.bincount(cells, drawn), np.bincount(cells, expected)).pvalue


@cache
def chain_of(name):
    return Chain(*CASES[name])


@pytest.mark.parametrize("variable", [False, True])
def test_the_reference_joint_sums_to_one_over_all_texts(variable):
    total = 0
    for text in np.ndindex(2, 2, 2, 2):
        tokens = [(text[max(0, i - 2) : i], symbol) for i, symbol in enumerate(text)]
        total += sum(weight for *_, weight in reference.joint(tokens, HYPER, 0.5, variable))
    assert total == pytest.approx(1)


@pytest.mark.parametrize("name", CASES)
def test_seatings_and_depths_follow_the_exact_posterior(name):
    chain = chain_of(name)
    assert len(chain.states) >= 20
    assert chain.fit(chain.joint) > 1e-4


@pytest.mark.parametrize(
    ("name", "column", "factor"),
    [
        ("hpylm 3", 0, 1.1), ("hpylm 3", 1, 1.4), ("vpylm 3", 0, 1.3), ("vpylm 3", 1, 2),
        ("vpylm 3", 2, 1.2), ("unbounded", 0, 1.3), ("unbounded", 3, 1.2),
    ],
)  # fmt: skip
def test_the_posterior_at_other_hyperparameters_is_rejected(name, column, factor):
    chain, other = chain_of(name), HYPER.copy()
    other[:, column] *= factor
    assert chain.fit(chain.enumerate(other)) < 1e-9


@pytest.mark.parametrize("name", CASES)
def test_mean_counts_are_the_posterior_means_tails_included(name):
    chain = chain_of(name)
    means = mean_counts(chain.forest, DRAWS * THINNING, TAIL_PASS if chain.variable else 1)
    exact, by_depths = {ngram: [0, 0] for ngram in chain.ngrams}, Counter()
    for depths, seating, weight in chain.joint:
        by_depths[depths] += weight
        for context, symbol, sizes in seating:
            exact[context, symbol][0] += weight * sum(sizes)
            exact[context, symbol][1] += weight * len(sizes)
    found = [means.dishes[context][symbol] for context, symbol in exact]
    np.testing.assert_allclose(found, list(exact.values()), atol=0.03)
    if chain.variable:
        forks = list({u for context, _ in chain.tokens for u in suffixes(context)[:-1]})
        expected = 0
        for depths, weight in by_depths.items():
            stops, passes = reference.visits(chain.tokens, depths)
            expected += weight * np.array([(stops[u], passes[u]) for u in forks])
        found = [(means.stops[u], means.passes[u]) for u in forks]
        np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize("name", CASES)
def test_reported_depths_and_nodes_have_the_posterior_means(name):
    chain, depths, nodes = chain_of(name), Counter(), 0
    for drawn, seating, weight in chain.joint:
        nodes += weight * len({context for context, *_ in seating})
        for depth in drawn:
            depths[depth] += weight
    np.testing.assert_allclose(chain.depths[:9], [depths[k] for k in range(9)], atol=0.06)
    assert chain.nodes == pytest.approx(nodes, abs=0.08)


def grid_posterior(restaurants, discounts, log_strengths):
    """On a uniform prior for the discount and a normal one for the strength's logarithm."""
    d, s = discounts[:, None], np.exp(log_strengths)
    logs = np.zeros((len(d), len(s))) + stats.norm.logpdf(log_strengths, scale=2.5)
    for sizes in restaurants:
        logs += sum(np.log(s + i * d) for i in range(1, len(sizes)))
        logs -= sum(np.log(s + i) for i in range(1, sum(sizes)))
        logs += sum(np.log(j - d) for size in sizes for j in range(1, size))
    return np.exp(logs - logs.max())


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_hyperparameters_follow_a_grid_posterior(depth):
    sampler = sampler_of(random_corpus(0, 40, 25), 3, None)
    sampler.run(5, 0)
    (shard,) = shards(sampler.forest)
    tables = {name: [] for name in context_names(shard)}
    for index, context, _ in own_dishes(shard):
        tables[context] += table_sizes(shard.dishes, shard.bins, index)
    restaurants = [
        sizes + [1] * (int(customers) - sum(sizes))  # the dishes that occur once
        for (context, sizes), customers in zip(
            tables.items(), shard.restaurants["customers"], strict=True
        )
        if len(context) == depth
    ]
    histogram, point, points = census.histograms(shard.view(), 3)[depth], (0.8, 1.0), []
    for stream in range(12_000):
        point = hyperparameters.draw(histogram, *point, 0, stream)
        points.append((point[0], np.log(point[1])))
    points = np.array(points[40::6])

    edges = np.linspace(0.001, 0.999, 201), np.linspace(-7, 14, 301)
    middles = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    posterior = grid_posterior(restaurants, *middles)
    drawn = np.histogram2d(*points.T, edges)[0]

    def fit(density):
        coarse = [a.reshape(50, 4, 75, 4).sum(axis=(1, 3)).ravel() for a in (drawn, density)]
        return p_value(*coarse)

    assert fit(posterior) > 1e-4
    assert fit(posterior**1.5) < 1e-9
