"""Fits the aggregate model's two factors to counts of pairs, by EM."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from anygram.corpus.pairs import BigramCounts
from anygram.errors import (
    InputError,
    OptionError,
    check_choice,
    check_integer,
    check_number,
    check_seed,
)
from anygram.parallel import thread_count
from anygram.progress import track
from anygram.symbols import START, Array, Floats
from anygram.training.classes.em_pass import Blocks, Runner, Update, block_runner, padded_zeros
from anygram.training.classes.em_start import STARTS, Start

MAX_CLASSES = 4096
MAX_CELLS = 1 << 31  # symbols times classes, for 8 GiB in each factor
SMOOTHING = 3.0
POWER = 0.6
UNSEEN = 0.5  # the count of a symbol that never came, when there are few such


class Factors(NamedTuple):
    """p(w | u) = memberships[u] @ emissions[w]. Both have a row of float32 for each symbol."""

    memberships: Array  # p(class | context)
    emissions: Array  # p(symbol | class)
    marginal: Array  # p(class)
    iterations: int = 0
    history: Mapping[str, Floats] = MappingProxyType({})  # `train` and `valid` perplexities


def em_settings(
    classes: int, iterations: int, smoothing: float, power: float | None, init: str | None
) -> dict[str, Any]:
    """The checked settings. With no smoothing, those left unset are the textbook's."""
    smoothing = check_number("smoothing", smoothing, 0, 1e6)
    power = (POWER if smoothing else 1) if power is None else power
    init = ("frequent" if smoothing else "uniform") if init is None else init
    return {
        "classes": check_integer("classes", classes, 1, MAX_CLASSES),
        "iterations": check_integer("iterations", iterations, 0, 1_000_000),
        "smoothing": smoothing,
        "power": check_number("power", power, 0.1, 1),
        "init": check_choice("init", init, STARTS),
    }


def given_factors(pair: Any) -> Factors:
    """A user's (memberships, emissions), checked and scaled to sum to one."""
    try:
        memberships, emissions = (np.array(factor, float) for factor in pair)
    except (TypeError, ValueError):
        memberships = emissions = np.empty(0)
    if memberships.ndim != 2 or memberships.shape != emissions.shape or min(emissions.shape) == 0:
        raise OptionError(
            "init must be a name, a model, or two arrays (memberships, emissions), each with a row"
            " for each symbol and a column for each class"
        )
    emissions[START : START + 1] = 0
    if not all(np.isfinite(f).all() and f.min() >= 0 for f in (memberships, emissions)):
        raise OptionError("the starting factors must be finite and not negative")
    if not emissions.any(axis=0).all():
        raise OptionError("a starting class emits nothing; give each some weight")
    memberships[~memberships.any(axis=1)] = 1
    memberships /= memberships.sum(axis=1, keepdims=True)
    marginal = np.full(emissions.shape[1], 1 / emissions.shape[1])
    return Factors(memberships, emissions / emissions.sum(axis=0), marginal)


def fit_factors(
    counts: BigramCounts,
    classes: int = 32,
    iterations: int = 30,
    *,
    smoothing: float = SMOOTHING,
    power: float | None = None,
    init: str | None = None,
    start: Factors | None = None,
    seed: int = 0,
    valid: BigramCounts | None = None,
    patience: int | None = None,
    history: bool = False,
    threads: int | None = None,
    progress: bool | None = False,
    callback: Callable[[int, float], object] | None = None,
    blocks: Callable[[BigramCounts, Runner], Blocks] | None = None,
) -> Factors:
    """Runs EM on counts that need not be whole, from a scheme `init` or from the factors `start`.

    `smoothing` is each symbol's pseudo-count, and `power` tempers the E-step: see `_powers`.
    `history` records the training perplexity, at some cost if the power is below 1. That of `valid`
    is recorded too, over the symbols that training saw. With `patience`, EM stops after so many
    iterations that did not lower it, and returns the best factors. `blocks` runs the passes
    somewhere other than on threads.
    """
    settings = em_settings(classes, iterations, smoothing, power, init)
    classes, iterations, seed = settings["classes"], settings["iterations"], check_seed(seed)
    if len(counts.counts) == 0:
        raise InputError("there are no pairs to train on; give some text, or counts above zero")
    if counts.size * classes > MAX_CELLS:
        raise OptionError(
            f"{counts.size:,} symbols in {classes:,} classes is past the limit of {MAX_CELLS:,}"
            " for their product; use fewer classes, or set max_vocabulary"
        )
    curves: dict[str, list[float]] = {"train": [], "valid": []}

    def record(perplexity: float) -> None:
        curves["train"].append(perplexity)
        if callback is not None:
            callback(len(curves["train"]) - 1, perplexity)

    measure = history or callback is not None
    with block_runner(thread_count(threads), classes) as run:
        em = _EM(counts, classes, settings["smoothing"], settings["power"], run, blocks or Blocks)
        em.begin(counts, settings["init"], seed, start)
        held = None if valid is None else em.held_out(valid)
        best, kept = 0, None
        for done in track(range(iterations + 1), "EM", progress):
            if held is not None:
                curves["valid"].append(em.perplexity(held))
            if held is not None and patience is not None:
                if done == 0 or curves["valid"][done] < curves["valid"][best]:
                    best, kept = done, em.copy_state(kept)
                elif done - best >= patience:
                    break
            if done == iterations:
                break
            before = em.step(measure)
            if measure:
                record(before)
        if measure:
            record(em.perplexity(em.forward))
    recorded = {name: np.array(curve) for name, curve in curves.items() if curve}
    return Factors(*_finished(kept or em.state, classes), best if kept else done, recorded)


class _State(NamedTuple):
    """Padded to the kernel's width. Dividing `joint` by `marginal` is left to the next pass."""

    memberships: Array  # p(class | context)
    joint: Array  # p(symbol, class)
    marginal: Array  # p(class)


class _EM:
    """An iteration updates the contexts' factor, and then the symbols' from the transposed counts.

    The textbook computes both from the old factors. Otherwise the second half uses the result of
    the first, which costs no more and about halves the iterations needed.
    """

    def __init__(
        self,
        counts: BigramCounts,
        classes: int,
        smoothing: float,
        power: float,
        run: Runner,
        blocks: Callable[[BigramCounts, Runner], Blocks],
    ) -> None:
        size, self.classes, self.smoothing, self.run = counts.size, classes, smoothing, run
        transposed = counts.transposed()
        self.forward, self.backward = blocks(counts, run), blocks(transposed, run)
        self.powers = _powers(counts, power), _powers(transposed, power)
        totals = transposed.row_totals()
        self.seen = totals > 0
        self.unigram = unigram(totals, smoothing > 0)
        self.ones = np.ones(size, np.float32)
        memberships, joint = padded_zeros(size, classes), padded_zeros(size, classes)
        self.state = _State(memberships, joint, padded_zeros(1, classes)[0])
        self.scale = padded_zeros(1, classes)[0]
        textbook = smoothing == 0 and power == 1
        self.spare = padded_zeros(size, classes) if textbook else memberships

    def begin(self, counts: BigramCounts, init: str, seed: int, start: Factors | None) -> None:
        memberships, joint = (factor[:, : self.classes] for factor in self.state[:2])
        if start is None:
            random = np.random.default_rng(seed)
            STARTS[init](Start(memberships, joint, self.unigram, counts, random))
        elif start.memberships.shape == start.emissions.shape == joint.shape:
            # The floors let in the symbols and classes that the earlier counts ruled out.
            np.maximum(start.memberships, 1e-12, out=memberships)
            np.multiply(start.emissions, start.marginal, out=joint)
            joint += 1e-12 * self.unigram[:, None]
        else:
            raise OptionError(
                f"the starting factors have shape {start.emissions.shape}; give {joint.shape},"
                " a row for each symbol of the vocabulary and a column for each class"
            )
        memberships /= memberships.sum(axis=1, keepdims=True)
        joint[START] = 0
        self._set_marginal(joint.sum(axis=0, dtype=float))

    def held_out(self, valid: BigramCounts) -> Blocks:
        if valid.size != len(self.seen):
            raise InputError("the held-out counts have another vocabulary than the training counts")
        valid = valid.select(self.seen[valid.columns])
        if len(valid.counts) == 0:
            raise InputError("the held-out text has no symbol seen in training; give other text")
        return Blocks(valid, self.run)

    def perplexity(self, blocks: Blocks) -> float:
        likelihood, _ = blocks.sweep(self.state.memberships, self.state.joint, self.scale, True)
        return math.exp(-likelihood / blocks.total)

    def step(self, measure: bool) -> float:
        """One iteration. If asked to measure, returns the training perplexity before it."""
        memberships, joint, marginal = self.state
        contexts = Update(self.spare, self.ones, marginal, self.smoothing, self.powers[0], False)
        symbols = Update(joint, self.unigram, marginal, self.smoothing, self.powers[1], True)
        likelihood, _ = self.forward.sweep(memberships, joint, self.scale, measure, contexts)
        _, totals = self.backward.sweep(joint, memberships, self.scale, False, symbols)
        self.state, self.spare = _State(self.spare, joint, marginal), memberships
        self._set_marginal(totals[: self.classes])
        return math.exp(-likelihood / self.forward.total)

    def copy_state(self, into: _State | None) -> _State:
        if into is None:
            factors = (padded_zeros(*factor.shape) for factor in self.state[:2])
            into = _State(next(factors), next(factors), self.state.marginal.copy())
        for copy, array in zip(into, self.state, strict=True):
            copy[:] = array
        return into

    def _set_marginal(self, totals: Floats) -> None:
        self.state.marginal[: self.classes] = totals
        self.scale[: self.classes] = 1 / totals


def _powers(counts: BigramCounts, power: float) -> Array | None:
    """The power to which the E-step raises each symbol's factor when it updates that factor.

    It is `power` for a symbol whose pairs were each seen once, and nears 1 as they repeat. One
    power for all would flatten a weak dependence however much data bore it out, as in DNA.
    """
    if power == 1:
        return None
    novelty = np.diff(counts.starts) / np.maximum(counts.row_totals(), 1)
    return (1 - (1 - power) * np.sqrt(np.minimum(novelty, 1))).astype(np.float32)


def unigram(totals: Floats, smooth: bool = True) -> Array:
    """Each symbol's probability, which EM only divides among the classes."""
    unseen = totals == 0
    unseen[START] = False
    if smooth and unseen.any():
        seen = totals[totals > 0]
        totals = totals + unseen * UNSEEN * min(1, seen.min()) * min(1, len(seen) / unseen.sum())
    return (totals / totals.sum()).astype(np.float32)


def _finished(state: _State, classes: int) -> tuple[Array, Array, Array]:
    memberships, emissions = (np.ascontiguousarray(factor[:, :classes]) for factor in state[:2])
    totals = state.marginal[:classes]
    emissions /= totals
    return memberships, emissions, totals / totals.sum()
