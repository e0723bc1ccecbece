"""A corpus indexed as shards under their ancestors, and its way into a frozen tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anygram._core import freezing
from anygram.errors import InputError
from anygram.parallel import thread_map
from anygram.symbols import BREAK, MAX_CONTEXT, START, Array, Floats, Ids
from anygram.training.job import Job
from anygram.training.plan import Plan, make_plan
from anygram.training.shard import AncestorBuilder, Shard, build_shard
from anygram.training.stores import Store

ROUTED_AT_ONCE = 1 << 20
NO_GRAFTS = np.zeros((0, 3), np.uint32)


class Text(NamedTuple):
    """What a tree learns: to predict symbols[i] from the history before i. Ids are below `size`."""

    history: Ids
    symbols: Ids
    size: int

    @classmethod
    def of(cls, job: Job) -> "Text":
        """The usual case: a corpus predicts itself."""
        return cls(job.corpus.ids, job.corpus.ids, len(job.corpus.vocabulary))


class Estimate(NamedTuple):
    """How counts become probabilities."""

    hyper: Floats  # by depth: discount, strength, alpha, beta
    samples: int = 1
    tail_pass: float = 1.0
    prune: Sequence[int] = (0,)  # by depth, the last holding from there on
    prepare: Callable[[Shard], None] | None = None  # fills a shard's sums, if sampling has not


class Forest:
    """The shards of a text, in a store, and their ancestors, which are None for one shard."""

    def __init__(
        self, job: Job, text: Text, order: int | None, least: int = 2, shard_size: int | None = None
    ) -> None:
        self.job, self.text, self.order = job, text, order
        self.max_depth = MAX_CONTEXT if order is None else order - 1
        self.has_leaves = least > 1
        plan = make_plan(text.history, text.symbols, self.max_depth, shard_size)
        self.store = Store(job.threads)
        self.store.fill(job.track(self._builders(plan, least), "indexing", len(plan.homes)))
        self.ancestors: Shard | None = None
        if len(plan.homes) > 1:
            builder = AncestorBuilder(plan, text.size)
            for borrowed in self.store.update(Shard.borrowed_dishes):
                builder.add(borrowed)
            self.ancestors = builder.finish()
            self.apply(Shard.link, self.ancestors)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Changes every shard."""
        for _ in self.store.update(function, *arguments):
            pass

    def _builders(self, plan: Plan, least: int) -> Iterator[Callable[[], Shard]]:
        history, symbols, size = self.text

        def route(start: int) -> tuple[Ids, Array]:
            return plan.route(history, symbols, start, min(start + ROUTED_AT_ONCE, len(symbols)))

        routed = list(thread_map(route, range(0, len(symbols), ROUTED_AT_ONCE), self.job.threads))
        self.tokens = sum(len(positions) for positions, _ in routed)
        if self.tokens == 0:
            raise InputError("there is no text to train on")
        for number in range(len(plan.homes)):
            positions = np.concatenate([part[at[number] : at[number + 1]] for part, at in routed])
            if len(positions):
                yield partial(
                    build_shard, number, history, symbols, positions, plan.lineage(number), size,
                    self.order, least,
                )  # fmt: skip

    def freeze(self, estimate: Estimate) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and arrays of a TreeModel. This uses up the shards."""
        parts, grafts, origin = [], [], 0
        frozen = self.store.drain(_freeze_shard, estimate, self.text.size)
        for cells, children, home, unigram in self.job.track(frozen, "freezing"):  # noqa: B007
            children[children[:, 0] < BREAK, 1] += origin  # a leaf's key is larger
            grafts.append(np.column_stack([np.full(len(children), home, np.uint32), children]))
            parts.append(cells)
            origin += len(cells) // 2
        if self.ancestors is not None:
            cells, children, _, unigram = _freeze_shard(
                self.ancestors, estimate, self.text.size, np.concatenate(grafts), origin
            )
            parts.append(cells)

        unpruned = int(np.count_nonzero(_thresholds(estimate.prune) == 0)) - 1
        leaf_depth = max(0, min(self.max_depth, unpruned)) if self.has_leaves else 0
        settings = {"order": self.order, "tokens": self.tokens, "root": int(children[0, 1])}
        arrays = {"cells": _join(parts), "unigram": unigram}
        if leaf_depth:
            settings |= {"leaf_depth": leaf_depth, "tail_pass": estimate.tail_pass}  # type: ignore[dict-item]
            arrays["hyperparameters"] = estimate.hyper[: leaf_depth + 1].copy()
            arrays["text"] = _narrow(self.text.history, self.text.size)
            if self.text.symbols is not self.text.history:
                arrays["targets"] = _narrow(self.text.symbols, self.text.size)
        return settings, arrays


def _thresholds(prune: Sequence[int]) -> Ids:
    return np.pad(np.array(prune, np.uint32), (0, MAX_CONTEXT + 2 - len(prune)), "edge")


def _freeze_shard(
    shard: Shard, estimate: Estimate, size: int, grafts: Array = NO_GRAFTS, origin: int = 0
) -> tuple[Array, Array, int, Floats]:
    """Returns cells, their topmost children, the ancestor of those, and any root's distribution."""
    if estimate.prepare is not None:
        estimate.prepare(shard)
    unigram = np.zeros(0 if len(shard.lineage) else size)
    cells, children, backoff = freezing.freeze(
        shard.view(), shard.sums, shard.visits, shard.survivals, estimate.samples, estimate.hyper,
        _thresholds(estimate.prune), grafts, origin, unigram,
    )  # fmt: skip
    if len(shard.lineage):
        return cells, children, int(shard.lineage[-1]), unigram
    unigram += backoff / (size - 1)
    unigram[START] = 0
    return cells, children, 0, unigram


def _join(parts: list[Array]) -> Array:
    """Concatenates, letting each part go as soon as it is copied."""
    whole, end = np.empty(sum(map(len, parts)), np.uint64), 0
    while parts:
        part = parts.pop(0)
        whole[end : (end := end + len(part))] = part
    return whole


def _narrow(ids: Ids, size: int) -> Array:
    """Ids in the narrowest type whose largest value is free to stand for BREAK."""
    return ids.astype(np.uint8 if size < 1 << 8 else np.uint16 if size < 1 << 16 else np.uint32)
