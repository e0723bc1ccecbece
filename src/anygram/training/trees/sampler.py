"""Gibbs sampling of a Pitman-Yor tree over a forest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anygram._core.train import by_dish, census, evidence, gibbs, hyperparameters, merging
from anygram.errors import check_callback
from anygram.symbols import MAX_CONTEXT, Array, Floats, Ids, Offsets
from anygram.training.trees.forest import Forest
from anygram.training.trees.freezing import Estimate
from anygram.training.trees.shard import HELD_OUT, UNSEATED, Shard

GROUPS = 24  # depths with a discount and strength of their own; deeper ones share the last
# On a small corpus the ancestors' seating matters more, and stirring it several times costs little.
STIRRED_TOKENS, MOST_STIRS = 1 << 19, 8
STRETCH_BITS = 9  # a table of such stretches spares most positions the search for held-out blocks
STREAMS = 1 << 32  # random streams for each sweep: one for each shard, counted up, then these two
HYPER_STREAM, USAGE_STREAM = STREAMS // 2, STREAMS // 4


class Sweep(NamedTuple):
    """What a callback sees after each sweep."""

    number: int  # from 1
    log_likelihood: float  # the sum over tokens, each predicted with itself left out
    perplexity: float  # of the same
    discounts: Floats  # by depth
    strengths: Floats  # by depth
    depths: Array  # how many tokens have each context length
    nodes: int  # contexts that hold a customer


class _Round(NamedTuple):
    """What every shard needs for one sweep."""

    hyper: Floats
    base: float
    variable: bool
    seed: int
    stream: int
    groups: int
    averaging: bool
    measure: bool
    moves: bool
    ancestors: Shard | None


# A shard's log likelihood, histograms, `report`, and changes to its ancestors' stops and passes.
_Swept = tuple[float, Array, tuple[Ids, Array] | None, tuple[Ids, Array]]


class Sampler:
    """A Markov chain over seatings, depths and hyperparameters, and its sums over samples.

    `stop_prior` is None for a fixed order.
    """

    def __init__(
        self,
        forest: Forest,
        stop_prior: tuple[float, float] | None,
        seed: int,
        callback: Callable[[Sweep], object] | None = None,
    ) -> None:
        check_callback(callback)
        self.forest, self.seed, self.callback = forest, seed, callback
        self.variable = stop_prior is not None
        alpha, beta = stop_prior or (0.0, 1.0)
        self.tail_pass = beta / (alpha + beta)
        self.groups = min(GROUPS, forest.max_depth + 1)
        self.hyper = np.tile([0.8, 1.0, alpha, beta], (MAX_CONTEXT + 1, 1))
        self.hyper_sum = np.zeros_like(self.hyper)
        self.passes = self.sweeps = self.samples = 0
        self.seated = forest.tokens
        forest.apply(Shard.open_restaurants)
        if forest.ancestors is not None:
            forest.ancestors.open_restaurants()
        self.direct = np.zeros(len(forest.ancestors.dishes) if forest.ancestors else 0, np.int64)

    def run(self, burn_in: int, samples: int) -> None:
        """Sweeps, and then sweeps on, adding up the samples. Burn in at least once, to seat all."""
        for number in self.forest.job.track(range(burn_in + samples), "sampling"):
            self.sweep(averaging=number >= burn_in)

    def sweep(self, averaging: bool = False, moves: bool = True) -> None:
        """Resamples every token, merges the ancestors, and draws new hyperparameters.

        Unless it `moves` tokens, it only seats those that are new, and does not count as a sweep.
        """
        ancestors, stream = self.forest.ancestors, self.passes * STREAMS
        base = 1 / (self.forest.text.size - 1)
        round_ = _Round(
            self.hyper,
            base,
            self.variable,
            self.seed,
            stream,
            self.groups,
            averaging,
            self.callback is not None,
            moves,
            ancestors,
        )
        log_likelihood, histograms, changes = 0.0, np.zeros((), np.int64), []
        for part, histogram, report, moved in self.forest.store.update(_sweep_shard, round_):
            log_likelihood, histograms = log_likelihood + part, histograms + histogram
            if report is not None:
                merging.add_changes(self.direct, *report)
                changes.append(moved)
        if ancestors is not None:
            histograms += self._merge(ancestors, changes, round_)
        self.passes += 1
        if not moves:
            return
        if averaging:
            self.hyper_sum += self.hyper
            self.samples += 1
        self.hyper = self._drawn(histograms, stream + HYPER_STREAM)
        self.sweeps += 1
        if self.callback is not None:
            self.callback(self._describe(log_likelihood, stream + USAGE_STREAM))

    def estimate(self) -> Estimate:
        """The posterior mean, for `freeze`."""
        return Estimate(self.hyper_sum / self.samples, self.samples, self.tail_pass, self.variable)

    def hold_out(self, edges: Offsets) -> None:
        """Leaves unseated the positions from each even edge to the next; call before any sweep."""
        self.seated -= sum(self.forest.store.update(_hold_out, edges))

    def trace(self, levels: int) -> tuple[Offsets, Array]:
        """The held-out positions, and the counts that now predict them. See `gibbs.trace`."""
        parts = list(self.forest.store.read(_trace, self.forest.ancestors, levels))
        positions, counts = map(np.concatenate, zip(*parts, strict=True))
        return positions, counts

    def release(self) -> None:
        """Lets the next sweep seat the held-out tokens."""
        self.forest.apply(_release)
        self.seated = self.forest.tokens

    def _merge(self, ancestors: Shard, changes: list[tuple[Ids, Array]], round_: _Round) -> Array:
        visits = _visits(ancestors)
        for lineage, change in changes:
            visits[lineage] += change  # modulo 2 ** 32, so a fall is added too
        view, stream = ancestors.view(), round_.stream + ancestors.number
        for turn in range(min(max(STIRRED_TOKENS // self.forest.tokens, 1), MOST_STIRS)):
            merging.reseat(view, self.direct, self.hyper, round_.base, self.seed, stream + turn)
        if round_.averaging:
            _add_sample(ancestors, self.variable)
            if self.variable:
                ancestors.visits += visits
        return census.histograms(view, self.groups)

    def _drawn(self, histograms: Array, stream: int) -> Floats:
        hyper = self.hyper.copy()
        for depth, histogram in enumerate(histograms):
            # Where no restaurant has two customers the data say nothing: follow the depth above.
            if histogram[0, 2:].any():
                discount, strength = self.hyper[depth, :2]
                hyper[depth:, :2] = hyperparameters.draw(
                    histogram, discount, strength, self.seed, stream + depth
                )
        return hyper

    def _describe(self, log_likelihood: float, stream: int) -> Sweep:
        usage = list(self.forest.store.read(_usage, self.tail_pass, self.seed, stream))
        if self.forest.ancestors is not None:
            usage.append(_usage(self.forest.ancestors, self.tail_pass, self.seed, stream))
        depths, nodes = (np.sum(column, axis=0) for column in zip(*usage, strict=True))
        discounts, strengths = self.hyper[: self.groups, :2].T.copy()
        perplexity = float(np.exp(-log_likelihood / self.seated))
        depths = np.trim_zeros(depths, "b")
        return Sweep(
            self.sweeps, log_likelihood, perplexity, discounts, strengths, depths, int(nodes)
        )


def _visits(shard: Shard) -> Array:
    """A view of each restaurant's stops and passes."""
    return shard.restaurants.view(np.uint32).reshape(-1, 4)[:, 2:]


def _add_sample(shard: Shard, variable: bool) -> None:
    if len(shard.sums) == 0:
        shard.open_sums(variable)
    census.add_counts(shard.view(), shard.sums)


def _sweep_shard(shard: Shard, round_: _Round) -> _Swept:
    with shard.borrowing(round_.ancestors):
        return _sweep_borrowed(shard, round_)


def _sweep_borrowed(shard: Shard, round_: _Round) -> _Swept:
    hyper, base, variable, seed, stream, groups, averaging, measure, moves, ancestors = round_
    if averaging and len(shard.sums) == 0:
        shard.open_sums(variable)
    view, visits = shard.view(), _visits(shard)[: len(shard.lineage)]
    before = visits.copy()
    sums: tuple[Array | None, Array | None] = None, None
    if averaging and variable:
        sums = shard.visits, shard.survivals
    stream += shard.number
    if variable or shard.depths.max() >= HELD_OUT:
        log_likelihood = gibbs.sweep(
            view, hyper, base, variable, seed, stream, *sums, measure, moves
        )
    else:
        log_likelihood = by_dish.sweep(view, hyper, base, seed, stream, measure)
    if averaging:
        _add_sample(shard, variable)
    report = None if ancestors is None else shard.report(ancestors)
    return log_likelihood, census.histograms(view, groups), report, (shard.lineage, visits - before)


def _usage(shard: Shard, tail_pass: float, seed: int, stream: int) -> tuple[Array, int]:
    return census.usage(shard.view(), tail_pass, seed, stream + shard.number)


def _hold_out(shard: Shard, edges: Offsets) -> int:
    positions = shard.tokens["position"]
    touched = np.zeros((int(max(positions.max(), edges[-1])) >> STRETCH_BITS) + 1, bool)
    for start, stop in (edges >> STRETCH_BITS).reshape(-1, 2).tolist():
        touched[start : stop + 1] = True
    near = np.flatnonzero(touched[positions >> STRETCH_BITS])
    held = near[np.searchsorted(edges, positions[near], "right") % 2 == 1]
    shard.depths[held] = HELD_OUT
    return len(held)


def _trace(shard: Shard, ancestors: Shard | None, levels: int) -> tuple[Offsets, Array]:
    with shard.borrowing(ancestors):
        return gibbs.trace(shard.view(), levels, *evidence.seated(shard.view()))


def _release(shard: Shard) -> None:
    shard.depths[shard.depths == HELD_OUT] = UNSEATED
