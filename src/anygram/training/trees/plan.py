"""Splits the context tree into shards, from the corpus alone.

A context with more tokens than a shard should hold is an ancestor. Its other children are packed
into shards by ranges of symbols, and the tokens that end in it are dealt out by position. So the
contexts that a shard shares with others are one line of ancestors, from the root down.
"""

from dataclasses import dataclass, field

import numpy as np

from anygram._core.train import routing
from anygram.symbols import BREAK, START, Array, Ids, Offsets

SMALLEST_SHARD, LARGEST_SHARD = 1 << 16, 1 << 18  # tokens; the larger still fits in cache
SHARDS_WANTED = 16
SAMPLES_PER_SHARD = 256
DEEPEST_ANCESTOR = 96
FORK = np.dtype([(name, "i4") for name in ("first_range", "ranges", "first_shard", "shards")])


@dataclass
class Plan:
    """The ancestors in depth-first order, and the way from them to the shards."""

    parents: list[int] = field(default_factory=list)  # by ancestor
    symbols: list[int] = field(default_factory=list)  # by ancestor: its oldest symbol
    depths: list[int] = field(default_factory=list)  # by ancestor
    forks: list[tuple[int, int, int, int]] = field(default_factory=list)  # by ancestor
    lows: list[int] = field(default_factory=list)  # by range: its first symbol
    routes: list[int] = field(default_factory=list)  # by range: a shard, or ~ancestor
    homes: list[int] = field(default_factory=list)  # by shard: its deepest ancestor

    def lineage(self, shard: int) -> Ids:
        """A shard's ancestors, from the root down; none if it is the only shard."""
        line = [self.homes[shard]] if len(self.homes) > 1 else []
        while line and line[-1]:
            line.append(self.parents[line[-1]])
        return np.array(line[::-1], np.uint32)

    def route(self, history: Ids, symbols: Ids, start: int, stop: int) -> tuple[Ids, Offsets]:
        """The predicted positions from start to stop, grouped by shard, and the groups' starts."""
        tables = np.array(self.forks, FORK), np.array(self.lows, "u4"), np.array(self.routes, "i4")
        return routing.route(history, symbols, start, stop, *tables, len(self.homes))


def make_plan(history: Ids, symbols: Ids, max_depth: int, shard_size: int | None = None) -> Plan:
    """Plans from a sample of positions, so that the cost does not grow with the depth."""
    size = shard_size or min(max(len(symbols) // SHARDS_WANTED, SMALLEST_SHARD), LARGEST_SHARD)
    count = min(len(symbols), len(symbols) * SAMPLES_PER_SHARD // size + 1)
    # Multiples of the golden ratio are evenly spread, yet in step with no period in the text.
    sample = np.sort(np.arange(count) * 0.6180339887498949 % 1 * len(symbols)).astype(np.int64)
    sample = sample[(symbols[sample] != START) & (symbols[sample] != BREAK)]
    plan = Plan()
    limit = max(1, -(-size * count // len(symbols)))
    _split(plan, history, sample, limit, min(max_depth, DEEPEST_ANCESTOR), 0, BREAK, 0)
    return plan


def _split(
    plan: Plan, history: Ids, sample: Array, limit: int, max_depth: int, parent: int, symbol: int,
    depth: int,
) -> None:  # fmt: skip
    """Adds an ancestor, whose tokens in the sample are given, and all below it."""
    index, shard = len(plan.parents), len(plan.homes)
    plan.parents.append(parent)
    plan.symbols.append(symbol)
    plan.depths.append(depth)
    last = depth == max_depth or symbol == START
    older = np.full(len(sample), BREAK) if last else history[sample - depth - 1]
    load = int(np.count_nonzero(older == BREAK))
    ending = max(1, -(-load // limit))
    plan.homes += [index] * ending
    first_range, heavy = len(plan.lows), []

    def add_range(low: int, route: int) -> None:
        if len(plan.lows) > first_range and plan.lows[-1] == low:
            plan.routes[-1] = route
        else:
            plan.lows.append(low)
            plan.routes.append(route)

    if not last:
        add_range(0, len(plan.homes) - 1)
        keys, counts = np.unique(older[older != BREAK], return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            if count > limit:
                add_range(key, 0)
                heavy.append((len(plan.routes) - 1, key))
                add_range(key + 1, len(plan.homes) - 1)
            elif (load := load + count) > limit:
                plan.homes.append(index)
                add_range(key, len(plan.homes) - 1)
                load = count
    plan.forks.append((first_range, len(plan.lows) - first_range, shard, ending))
    for slot, key in heavy:
        plan.routes[slot] = ~len(plan.parents)
        _split(plan, history, sample[older == key], limit, max_depth, index, key, depth + 1)
