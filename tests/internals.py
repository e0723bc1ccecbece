"""The tests' one way into training: it reads a forest's arrays out as the reference's tables."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import partialmethod
from unittest import mock

import numpy as np
from reference.kneser_ney import context_at
from reference.pitman_yor import Counts

import anygram as ag
from anygram.symbols import BREAK, END, MAX_CONTEXT, START
from anygram.training.run.job import Job
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.freezing import Estimate
from anygram.training.trees.sampler import Sampler
from anygram.training.trees.shard import HELD_OUT

ONE_SHARD = 1 << 30


def random_corpus(seed, lines=40, alphabet=6, breaks=0.0):
    """Lines of skewed symbols, many of which begin as an earlier line ends."""
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(1, alphabet + 1)
    rows = []
    for _ in range(lines):
        row = rng.choice(alphabet, rng.integers(1, 14), p=weights / weights.sum()).tolist()
        rows.append(
            rows[rng.integers(len(rows))][-7:] + row if rows and rng.random() < 0.4 else row
        )
    corpus = ag.read([[f"w{n}" for n in row] for row in rows], vocabulary=_words(alphabet))
    return broken(corpus, np.flatnonzero(rng.random(len(corpus.ids)) < breaks))


def _words(count):
    return [f"w{n}" for n in range(count)]


def broken(corpus, positions):
    """The corpus with breaks in place of the symbols at some positions."""
    ids = np.array(corpus.ids)
    ids[[i for i in positions if ids[i] not in (START, END)]] = BREAK
    return ag.Corpus(corpus.tokenizer, ids, corpus.offsets)


@contextmanager
def shards_of(size):
    """Makes every trainer use shards of about this many tokens."""
    with mock.patch.object(Forest, "__init__", partialmethod(Forest.__init__, shard_size=size)):
        yield


def forest_of(corpus, order, shard_size=ONE_SHARD):
    job = Job(corpus, 1)
    return Forest(job, Text.of(job), order, shard_size=shard_size)


def sampler_of(corpus, order, stop_prior, shard_size=ONE_SHARD, seed=0):
    return Sampler(forest_of(corpus, order, shard_size), stop_prior, seed)


def shards(forest):
    """The shards that hold tokens."""
    return list(forest.store.update(lambda shard: shard))


def with_ancestors(forest):
    return shards(forest) + ([] if forest.ancestors is None else [forest.ancestors])


def index_size(forest):
    """Contexts, dishes, tokens and levels that belong to one token alone, all told."""
    return sum(
        len(shard.contexts) + len(shard.dishes) + len(shard.tokens)
        + int((shard.tokens["context_depth"] - shard.tokens["dish_depth"]).sum(dtype=int))
        for shard in with_ancestors(forest)
    )  # fmt: skip


def hyper_table(rows):
    """Rows of discount, strength, alpha and beta for every depth, the last one repeated."""
    return np.pad(np.array(rows, float), ((0, MAX_CONTEXT + 1 - len(rows)), (0, 0)), "edge")


def context_names(shard):
    """Each context's symbols, oldest first."""
    names = [()]
    for parent, symbol in shard.contexts[["parent", "symbol"]][1:].tolist():
        names.append((symbol, *names[parent]))
    return names


def own_dishes(shard):
    """Yields the index, the context and the symbol of each dish that is not a borrowed copy."""
    spans, symbols = shard.contexts[["first_dish", "end_dish"]].tolist(), shard.dishes["symbol"]
    for name, span in list(zip(context_names(shard), spans, strict=True))[len(shard.lineage) :]:
        for index in range(*span):
            yield index, name, int(symbols[index])


def table_sizes(dishes, bins, index):
    """The sizes of a dish's tables, rising."""
    first, used = int(dishes["first_bin"][index]), int(dishes["bins"][index])
    pairs = [(1, int(dishes["singles"][index])), *bins[first : first + used].tolist()]
    return tuple(sorted(size for size, tables in pairs for _ in range(tables)))


def token_depths(forest):
    """The depth of each seated token, by position. Past its shared contexts means any deeper."""
    return {
        position: depth
        for shard in shards(forest)
        for position, depth in zip(
            shard.tokens["position"].tolist(), shard.depths.tolist(), strict=True
        )
        if depth < HELD_OUT
    }


def mean_counts(forest, samples, tail_pass, leaf=lambda customers: customers):
    """The sums over samples as means, with all that shards leave implicit written out.

    `leaf` is applied to a token's mean customers in the first context that it has to itself.
    """
    ids, counts = forest.text.symbols.tolist(), Counts(defaultdict(dict), Counter(), Counter())
    for shard in with_ancestors(forest):
        for index, context, symbol in own_dishes(shard):
            counts.dishes[context][symbol] = tuple(shard.sums[index] / samples)
        visits = list(zip(context_names(shard), shard.visits / samples, strict=False))
        for context, (stops, passes) in visits[len(shard.lineage) :]:
            counts.stops[context], counts.passes[context] = float(stops), float(passes)
        survivals = iter((shard.survivals / samples).tolist())
        for token in shard.tokens:
            position, shared = int(token["position"]), int(token["context_depth"])
            whole = context_at(ids, position, forest.order)
            for depth in range(int(token["dish_depth"]) + 1, len(whole) + 1):
                context = whole[len(whole) - depth :]
                if depth <= shared + 1:
                    customers = next(survivals, 1.0)
                if depth > shared:
                    customers = leaf(customers) if depth == shared + 1 else customers * tail_pass
                    counts.stops[context] = customers * (1 - tail_pass)
                    counts.passes[context] = customers * tail_pass
                counts.dishes[context][ids[position]] = customers, customers
    return counts


def last_sample(sampler, hyper):
    """An estimate that freezes the present seating and depths as they are."""

    def prepare(shard):
        shard.sums = np.column_stack([shard.dishes["customers"], shard.dishes["tables"]]) * 1.0
        visits = shard.restaurants["stops"], shard.restaurants["passes"]
        shard.visits = np.column_stack(visits).astype(np.float32)
        reached = [
            level <= depth < HELD_OUT
            for (dish_depth, shared, span), depth in zip(
                shard.tokens[["dish_depth", "context_depth", "span"]].tolist(),
                shard.depths.tolist(),
                strict=True,
            )
            for level in range(dish_depth + 1, min(shared + 1, span) + 1)
        ]
        shard.survivals = np.array([*reached, 0], np.float32)
        shard.tokens["leaf"][shard.depths == HELD_OUT] = BREAK  # even an empty leaf has weight

    return Estimate(hyper, 1, sampler.tail_pass, sampler.variable, prepare=prepare)
