"""A corpus indexed as shards under their ancestors, and its way into a frozen tree."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anygram._core.train import freezing
from anygram.errors import InputError
from anygram.formats.mapped import FileArray, drop_pages, opened, stretch
from anygram.symbols import BREAK, MAX_CONTEXT, START, Array, Floats, Ids, Offsets
from anygram.training.run.job import Job
from anygram.training.trees.plan import Plan, make_plan
from anygram.training.trees.shard import AncestorBuilder, Shard, build_shard

ROUTED_AT_ONCE = 1 << 20  # positions, unless that would make more stretches than this:
MOST_STRETCHES = 256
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
        self.store = job.store()
        self.store.fill(job.track(self._builders(plan, least), "indexing"))
        for ids in text[:2]:
            drop_pages(ids)
        self.ancestors: Shard | None = None
        if len(plan.homes) > 1:
            builder = AncestorBuilder(plan, text.size)
            for borrowed in self.store.read(Shard.borrowed_dishes):
                builder.add(borrowed)
            self.ancestors = builder.finish()
            self.apply(Shard.link, self.ancestors)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Changes every shard."""
        for _ in self.store.update(function, *arguments):
            pass

    def _builders(self, plan: Plan, least: int) -> list[Callable[[], Shard]]:
        """The shuffle: each stretch of the text is grouped by shard, and a shard takes from all."""
        history, symbols, size = self.text
        shared = self.job.share(history)
        text = shared, shared if symbols is history else self.job.share(symbols)
        step = max(ROUTED_AT_ONCE, len(symbols) // MOST_STRETCHES)
        route = partial(_route, plan, text, self.job.keeper(), step)
        routed, bounds = zip(*self.job.map(route, range(0, len(symbols), step)), strict=True)
        starts = np.array(bounds)
        self.tokens = int(starts[:, -1].sum())
        if self.tokens == 0:
            raise InputError("there is no text to train on")
        build = partial(_build, text, routed, size, self.order, least)
        return [
            partial(build, number, starts[:, number : number + 2], plan.lineage(number))
            for number in np.flatnonzero(np.diff(starts).any(axis=0)).tolist()
        ]

    def freeze(self, estimate: Estimate) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and arrays of a TreeModel. This uses up the shards."""
        settings: dict[str, Any] = {"order": self.order, "tokens": self.tokens}
        arrays: dict[str, Array] = {}

        def parts() -> Iterator[Array]:
            grafts, origin = [], 0
            frozen = self.store.drain(_freeze_shard, estimate, self.text.size)
            for cells, children, home, arrays["unigram"] in self.job.track(frozen, "freezing"):
                homed = np.column_stack([np.full(len(children), home, np.uint32), children])
                homed[children[:, 0] < BREAK, 2] += origin  # a leaf's key is larger
                grafts.append(homed)
                origin += len(cells) // 2
                yield cells
            if self.ancestors is not None:
                cells, children, _, arrays["unigram"] = _freeze_shard(
                    self.ancestors, estimate, self.text.size, np.concatenate(grafts), origin
                )
                yield cells
            settings["root"] = int(children[0, 1])

        arrays["cells"] = self.job.collect(parts(), np.uint64)
        unpruned = int(np.count_nonzero(_thresholds(estimate.prune) == 0)) - 1
        leaf_depth = max(0, min(self.max_depth, unpruned)) if self.has_leaves else 0
        if leaf_depth:
            settings |= {"leaf_depth": leaf_depth, "tail_pass": estimate.tail_pass}
            arrays["hyperparameters"] = estimate.hyper[: leaf_depth + 1].copy()
            arrays["text"] = self._narrow(self.text.history)
            if self.text.symbols is not self.text.history:
                arrays["targets"] = self._narrow(self.text.symbols)
        return settings, arrays

    def _narrow(self, ids: Ids) -> Array:
        """Ids in the narrowest type whose largest value is free to stand for BREAK."""
        dtype = np.min_scalar_type(self.text.size)
        starts = range(0, len(ids), ROUTED_AT_ONCE)
        narrow = self.job.collect(
            (ids[i : i + ROUTED_AT_ONCE].astype(dtype) for i in starts), dtype
        )
        drop_pages(ids)
        return narrow


Shared = tuple[Ids | FileArray, Ids | FileArray]  # a text's history and symbols


def _route(
    plan: Plan, text: Shared, keep: Callable[[Ids], Ids | FileArray], step: int, start: int
) -> tuple[Ids | FileArray, Offsets]:
    history, symbols = map(opened, text)
    positions, starts = plan.route(history, symbols, start, min(start + step, len(symbols)))
    return keep(positions), starts


def _build(
    text: Shared,
    routed: Sequence[Ids | FileArray],
    size: int,
    order: int | None,
    least: int,
    number: int,
    spans: Offsets,
    lineage: Ids,
) -> Shard:
    parts = [stretch(part, *span) for part, span in zip(routed, spans.tolist(), strict=True)]
    history, symbols = map(opened, text)
    return build_shard(number, history, symbols, np.concatenate(parts), lineage, size, order, least)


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
