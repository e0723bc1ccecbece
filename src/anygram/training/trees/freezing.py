"""From a forest's counts to a frozen tree."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anygram._core.train import freezing
from anygram.formats.mapped import FileArray, drop_pages, opened
from anygram.formats.tree import PADDING, Frozen, Shape
from anygram.symbols import (
    BREAK,
    MAX_CONTEXT,
    START,
    SURE_LEVELS,
    Array,
    Floats,
    Ids,
    fits_a_chain,
)
from anygram.training.trees.chain_order import order_evidence
from anygram.training.trees.forest import ROUTED_AT_ONCE, Forest
from anygram.training.trees.shard import Shard


class Estimate(NamedTuple):
    """How counts become probabilities."""

    hyper: Floats  # by depth: discount, strength, alpha, beta
    samples: int = 1
    tail_pass: float = 1.0
    variable: bool = False  # whether contexts may end early
    reported: tuple[float, float] | None = None  # the stop prior for lengths, if `hyper` is tuned
    prune: Sequence[int] = (0,)  # by depth, the last holding from there on
    prepare: Callable[[Shard], None] | None = None  # fills a shard's sums, if sampling has not
    codebook: Array | None = None  # for whole counts: by depth, each count less its discount


class Selection(NamedTuple):
    """What is stored of a forest. By default, all of it."""

    leaf_depth: int = MAX_CONTEXT  # a context that was seen once is kept up to this length,
    leaf_tail: int = MAX_CONTEXT  # and for so many symbols past the one that made it unique
    rare: int = 0  # what was seen once does not lead on to a symbol seen fewer times than this
    worth: float = 0.0  # the nats over the whole text that a record must save
    rounded: bool = True  # whether sampled weights are rounded to a byte


class _Order(NamedTuple):
    """All that a shard needs in order to freeze itself."""

    estimate: Estimate
    selection: Selection
    shape: Shape
    history: Ids | FileArray
    size: int
    max_depth: int


class _Part(NamedTuple):
    cells: Array
    grafts: Array  # its topmost nodes and leaves, as `freezing.freeze` takes them
    home: int  # the ancestor of those
    ngrams: Array  # by depth
    unigram: Floats  # if it has the root


def freeze(forest: Forest, estimate: Estimate, selection: Selection = Selection()) -> Frozen:  # noqa: B008
    """The tree, which uses up the shards."""
    order, job = _order(forest, estimate, selection), forest.job
    ngrams = np.zeros(MAX_CONTEXT + 1, np.int64)
    last: list[_Part] = []
    evidence = {"order_evidence": order_evidence(forest)} if fits_a_chain(forest.text.size) else {}

    def pieces() -> Iterator[Array]:
        homes, grafts, origin = [], [], 0
        for part in job.track(forest.store.drain(_freeze_shard, order), "freezing"):
            part.grafts[part.grafts[:, 2] == BREAK, 1] += origin
            homes.append(np.full(len(part.grafts), part.home))
            grafts.append(part.grafts)
            origin += len(part.cells)
            ngrams[:] += part.ngrams
            yield part.cells
        if forest.ancestors is not None:
            firsts = np.concatenate(homes).searchsorted(
                np.arange(len(forest.ancestors.contexts) + 1)
            )
            part = _freeze_shard(forest.ancestors, order, np.concatenate(grafts), firsts, origin)
            ngrams[:] += part.ngrams
            yield part.cells
        last.append(part)
        yield PADDING

    cells = job.collect(pieces(), np.uint8)
    drop_pages(forest.text.history)
    ngrams[0] = forest.text.size
    settings = {
        "order": forest.order,
        "tokens": forest.tokens,
        "ngrams": ngrams[: forest.order or len(np.trim_zeros(ngrams, "b"))].tolist(),
        "tree": order.shape._replace(root=int(last[0].grafts[0, 1]))._asdict(),
        **evidence,
    }
    hyper = estimate.hyper[: forest.max_depth + 1].copy()
    arrays = {"cells": cells, "unigram": last[0].unigram, "hyperparameters": hyper}
    if estimate.codebook is not None:
        arrays["codebook"] = estimate.codebook
    if forest.text.symbols is forest.job.corpus.ids is forest.text.history:
        arrays["text"] = _narrow(forest)
    return Frozen(settings, arrays)


def frozen_bytes(forest: Forest, estimate: Estimate, selection: Selection, every: int = 1) -> int:
    """The size that the tree's nodes would have, a little over. The shards stay as they are.

    It is an estimate if only one shard in `every` is measured.
    """
    order = _order(forest, estimate, selection)
    size, tokens = np.sum(list(forest.store.read(_measured, order, every)), axis=0).tolist()
    size = size * forest.tokens // max(tokens, 1)
    return size if forest.ancestors is None else size + _shard_bytes(forest.ancestors, order)


def _order(forest: Forest, estimate: Estimate, selection: Selection) -> _Order:
    unpruned = int(np.count_nonzero(_thresholds(estimate.prune) == 0)) - 1
    leaf_depth = max(0, min(forest.max_depth, unpruned, selection.leaf_depth)) * forest.has_leaves
    closed_depth = MAX_CONTEXT if forest.order else SURE_LEVELS
    shape = Shape.for_vocabulary(forest.text.size)._replace(
        leaf_depth=leaf_depth,
        leaf_tail=min(leaf_depth, selection.leaf_tail),
        weighted=estimate.variable,
        nested=not selection.worth,
        retuned=estimate.reported is not None,
        tallied=True,
        stops_early=estimate.variable,
        closed_depth=0 if selection.worth or selection.rare else closed_depth,
        tail_pass=estimate.tail_pass,
    )
    selection = selection._replace(leaf_depth=leaf_depth)
    return _Order(estimate, selection, shape, forest.shared[0], forest.text.size, forest.max_depth)


def _thresholds(prune: Sequence[int]) -> Ids:
    return np.pad(np.array(prune, np.uint32), (0, MAX_CONTEXT + 2 - len(prune)), "edge")


def _freeze_shard(
    shard: Shard, order: _Order, grafts: Array | None = None, firsts: Array | None = None,
    origin: int = 0,
) -> _Part:  # fmt: skip
    estimate = order.estimate
    if estimate.prepare is not None:
        estimate.prepare(shard)
    if grafts is None or firsts is None:
        grafts, firsts = np.zeros((0, 4), np.uint64), np.zeros(0, np.int64)
    unigram = np.zeros(0 if len(shard.lineage) else order.size)
    writer = order.shape.writer(estimate.codebook, origin)
    leaves, ngrams, backoff = freezing.freeze(
        shard.view(), writer, opened(order.history), shard.sums, shard.visits, shard.survivals,
        estimate.samples, estimate.hyper, _thresholds(estimate.prune), order.selection._asdict(),
        order.max_depth, estimate.reported or (1, 1), grafts, firsts, unigram,
    )  # fmt: skip
    cells, nodes = writer.finish()
    nodes = np.pad(nodes, ((0, 0), (0, 2)), constant_values=BREAK)
    if len(unigram):
        unigram += backoff / (order.size - 1)
        unigram[START] = 0
    home = int(shard.lineage[-1]) if len(shard.lineage) else 0
    return _Part(cells, np.concatenate([nodes, leaves]), home, ngrams, unigram)


def _measured(shard: Shard, order: _Order, every: int) -> tuple[int, int]:
    if shard.number // 2 % every:  # in pairs, or the threads would mostly wait on one
        return 0, 0
    return _shard_bytes(shard, order), len(shard.tokens)


def _shard_bytes(shard: Shard, order: _Order) -> int:
    part = _freeze_shard(shard, order)
    graft = order.shape.key_bytes * (2 + order.shape.leaf_tail) + 5
    return len(part.cells) + graft * len(part.grafts)


def _narrow(forest: Forest) -> Array:
    """The ids in the narrowest type whose largest value is free to stand for BREAK."""
    ids, dtype = forest.text.history, np.min_scalar_type(forest.text.size)
    starts = range(0, len(ids), ROUTED_AT_ONCE)
    narrow = forest.job.collect((ids[i : i + ROUTED_AT_ONCE].astype(dtype) for i in starts), dtype)
    drop_pages(ids)
    return narrow
