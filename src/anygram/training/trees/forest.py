"""A corpus indexed as shards under their ancestors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anygram.errors import InputError
from anygram.formats.mapped import FileArray, drop_pages, opened, stretch
from anygram.symbols import MAX_CONTEXT, Ids, Offsets
from anygram.training.run.job import Job
from anygram.training.trees.plan import Plan, make_plan
from anygram.training.trees.shard import AncestorBuilder, Shard, build_shard

ROUTED_AT_ONCE = 1 << 20  # positions, unless that would make more stretches than this:
MOST_STRETCHES = 256


class Text(NamedTuple):
    """What a tree learns: to predict symbols[i] from the history before i. Ids are below `size`."""

    history: Ids
    symbols: Ids
    size: int

    @classmethod
    def of(cls, job: Job) -> "Text":
        """The usual case: a corpus predicts itself."""
        return cls(job.corpus.ids, job.corpus.ids, len(job.corpus.vocabulary))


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
        text = self.shared = shared, shared if symbols is history else self.job.share(symbols)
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
