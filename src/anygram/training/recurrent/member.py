"""Trains one member of a recurrent model, on one thread."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anygram._core import simd
from anygram.corpus.pairs import BigramCounts
from anygram.formats.mapped import opened
from anygram.parallel import heed_stop, pieces
from anygram.symbols import MAX_CONTEXT, START, Ids, Offsets
from anygram.training.classes.em_pass import padded_zeros
from anygram.training.recurrent.echo import Echo, fit_echo, silence
from anygram.training.recurrent.lesson import Lesson
from anygram.training.recurrent.network import Member, Network, disguise, freeze, new_network
from anygram.training.recurrent.recipe import CEILING, Recipe

if TYPE_CHECKING:
    from numpy.random import Generator

    from anygram._core.recurrent import frozen
    from anygram._core.recurrent import learning as kernel
else:
    frozen, kernel = simd.load("recurrent.frozen"), simd.load("recurrent.learning")

STRIDE = 96  # tokens of a long sequence that are learned together
SLICE = 2048  # pieces in one call of the kernel, at most
FEWEST_SLICES = 32  # so that the rates fall smoothly
REVIEWS = 2  # passes over the held-out blocks


class Fitted(NamedTuple):
    """A member before it saw the held-out blocks, and after. With none, they are the same."""

    pilot: Member
    final: Member


def fit_member(
    lesson: Lesson,
    recipe: Recipe,
    seed: int,
    number: int,
    *,
    catch_up: bool = True,
    check: Callable[[], object] = heed_stop,
) -> Fitted:
    """The result depends on the arguments alone. `check` is called often, and may raise to stop."""
    random = np.random.default_rng([seed, number])
    ids, weights = opened(lesson.ids), opened(lesson.weights)
    pairs = BigramCounts(*map(opened, lesson.pairs))
    network = new_network(pairs, lesson.counts, recipe, random)
    learner = new_learner(network, recipe, random)
    rates = np.array([recipe.row_rate, recipe.class_rate, recipe.node_rate])

    def learn(spans: Offsets, first_rate: float, last_rate: float) -> None:
        disguise(network, random)
        slices = pieces(spans, min(len(spans) // FEWEST_SLICES + 1, SLICE))
        for part, share in zip(
            slices, np.linspace(first_rate, last_rate, len(slices)), strict=True
        ):
            check()
            learner.learn(ids, weights, part, *(share * rates))

    spans = _spans(ids, 0, lesson.held_from)
    for epoch in range(int(np.ceil(recipe.epochs))):
        done = np.array([epoch, min(epoch + 1, recipe.epochs)])
        chosen = random.permutation(len(spans))[: int(np.ceil(len(spans) * (done[1] - epoch)))]
        learn(spans[chosen], *(1 - (1 - recipe.last_rate) * done / recipe.epochs))
    pilot = freeze(network, lesson.stand_ins)
    pilot = pilot._replace(echo=_echo(pilot, lesson, recipe.reach))
    if not catch_up or lesson.held_from == len(ids):
        return Fitted(pilot, pilot)

    # As much other text goes between the held-out pieces, or the member would lean toward them.
    held = np.tile(
        _spans(ids, lesson.held_from, len(ids)), (min(REVIEWS, int(recipe.epochs)) or 1, 1)
    )
    mixed = np.concatenate([held, spans[random.integers(len(spans), size=len(held))]])
    learn(mixed[random.permutation(len(mixed))], 3 * recipe.last_rate, recipe.last_rate)
    return Fitted(pilot, freeze(network, lesson.stand_ins)._replace(echo=pilot.echo))


def _echo(member: Member, lesson: Lesson, reach: int) -> Echo:
    held, silent = lesson.held, silence(len(lesson.frequencies))
    probabilities = np.empty(len(held))
    predictor = frozen.Ensemble(lesson.pilot_frequencies, [member], silent, reach)
    predictor.probabilities(held, 0, probabilities)
    return fit_echo(held, probabilities, lesson.traits, reach)


def new_learner(network: Network, recipe: Recipe, random: "Generator") -> "kernel.Learner":
    """The kernel that trains a network."""
    dropouts = np.array([[recipe.own_dropout], [recipe.hidden_dropout]])
    draws = random.random((2, kernel.MASK_STARTS + 4 * recipe.width))
    kept = draws >= dropouts
    masks = (kept / kept.mean(axis=1, keepdims=True)).astype(np.float32)
    # Under a cap, runs are short enough that no prediction sees past it.
    stride = STRIDE if recipe.reach == MAX_CONTEXT else max(recipe.reach // 3, 1)
    lead = max(min(recipe.reach, kernel.LONGEST_RUN) - stride, 0)
    return kernel.Learner(
        network,
        padded_zeros(kernel.LONGEST_RUN * kernel.KEPT_VECTORS + 1, recipe.width),
        masks,
        lead,
        stride,
        recipe.row_dropout,
        recipe.row_decay,
        recipe.node_decay,
        CEILING,
        int(random.integers(2**63)),
    )


def _spans(ids: Ids, first: int, last: int) -> Offsets:
    """The start and stop of each sequence, with long ones cut into pieces."""
    starts = np.append(first, first + 1 + np.flatnonzero(ids[first + 1 : last] == START))
    stops = np.append(starts[1:], last)
    counts = np.maximum(-(-(stops - starts - 1) // STRIDE), 1)
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    starts = np.repeat(starts + 1, counts) + STRIDE * within
    return np.column_stack([starts, np.minimum(starts + STRIDE, np.repeat(stops, counts))])
