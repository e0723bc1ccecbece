"""The model that `anygram.train` gives: a variable-order tree over a recurrent base."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self, Unpack

import numpy as np

from anygram.corpus.options import source_part
from anygram.errors import InputError, OptionError, check_choice, check_integer, check_seed
from anygram.models.base import Model
from anygram.models.pitman_yor import STOP_PRIOR, Callback, PitmanYor, frozen
from anygram.models.recurrent import Recurrent
from anygram.parallel import beside
from anygram.symbols import MAX_ORDER, UNKNOWN, Array, Floats, Ids
from anygram.training.copies import without_copies
from anygram.training.recurrent.lesson import prepare, symbol_counts
from anygram.training.recurrent.member import Fitted, fit_member
from anygram.training.recurrent.recipe import choose_recipe
from anygram.training.run.job import Job, TrainOptions, training_job
from anygram.training.run.limits import return_freed_memory
from anygram.training.trees.budget import file_bytes, within
from anygram.training.trees.calibration import LEVELS, Calibration, HeldOut
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.freezing import Selection
from anygram.training.trees.holdout import BLOCKS, FEWEST, Split
from anygram.training.trees.sampler import Sampler
from anygram.training.trees.stopping import learn_endings


class Effort(NamedTuple):
    """How much work goes into a large corpus's tree. The gains are nats a held-out token."""

    burn_in: int  # sweeps before tuning, of which the later half give the counts for it
    settles: bool  # whether a whole sweep seats the held-out tokens
    samples: int  # sweeps that are averaged
    worth: float  # see `Selection`
    leaves_gain: float  # that once-seen contexts must bring


# For bases, letters and words. Only letters gain much from more sweeps.
EFFORTS = {
    "default": (
        Effort(2, False, 1, 0.03, 0.008),
        Effort(2, True, 2, 0.1, 0.008),
        Effort(2, False, 2, 0.1, 0.06),
    ),
    "accurate": (Effort(6, True, 12, 0.001, 0.002),) * 3,
}
SAMPLED_PRIOR = (0.25, 2.0)  # a start, which tuning moves
QUICK_TOKENS, MOST_PATIENCE = 2_000_000, 8  # a smaller corpus gets more sweeps, up to this factor
WORTHWHILE = 0.002  # nats a token that any part must gain in order to be kept
ALPHABET = 300  # symbols; a larger vocabulary is taken for one of words
SMALL_CORPUS = 200_000  # tokens, below which the size of the file is no concern
# With under so many symbols, chance repeats fill the tree: it gets a budget, at next to no cost.
BASES, BYTES_A_BASE = 10, 1.9
BASE_BLOCKS = 400  # held out of bases, so as to meet their rare long repeats at the true rate
BASE_SHARE, TREE_BYTES = 0.4, 5  # of a `max_size`, or more if the tree has so many bytes a token
HEADER_BYTES = 20_000  # of a file, with the hyperparameters


class Recommended(PitmanYor):
    """A variable-order Pitman-Yor tree that backs off to a recurrent model, where that helps."""

    kind = "recommended"

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int | None = None,
        *,
        preset: Literal["default", "accurate"] = "default",
        valid: Any = None,
        max_size: str | int | None = None,
        seed: int = 0,
        callback: Callback = None,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Trains the recommended model. It needs no options.

        It tunes itself on `valid`, or else on a part of the corpus, which it then learns too.
        `order` caps the context. `preset="accurate"` takes up to ten times as long. `max_size`,
        such as "25M", is the most that its file may take. `callback` is given each `Sweep`.
        """
        order = None if order is None else check_integer("order", order, 1, MAX_ORDER)
        check_choice("preset", preset, EFFORTS)
        seed, budget = check_seed(seed), None if max_size is None else file_bytes(max_size)
        recipe = cls.kind, order, preset, budget, seed, callback is None
        with training_job(corpus, options, recipe) as job:
            copied = 0
            if not options.get("weight"):  # repeats that the user states are no copies
                job.corpus, copied = without_copies(job.corpus, job.threads, job.scratch.parent)
            split = _split(job, valid, options)
            training = _Training(job, order, preset, _spare_bytes(job, budget), seed, callback)
            settings, arrays, parts = training.run(split)
            return cls(job.corpus.tokenizer, {**settings, "copied": copied}, arrays, parts)


def _split(job: Job, valid: Any, options: TrainOptions) -> Split | None:
    if valid is None:
        blocks = BASE_BLOCKS if len(job.corpus.vocabulary) < BASES else BLOCKS
        return Split.within(job.corpus.ids, blocks)
    held = job.corpus.tokenizer.corpus(valid, threads=job.threads, **source_part(options))
    if held.symbols < FEWEST:
        raise InputError(
            f"valid has {held.symbols} symbols, and tuning needs {FEWEST};"
            " give more, or leave it out"
        )
    job.depends_on(held)
    return Split.given(job.corpus, held, job.threads)


def _spare_bytes(job: Job, budget: int | None) -> int | None:
    """What a file of that size leaves for the tree's nodes and the base."""
    if budget is None:
        return None
    tokenizer = job.corpus.tokenizer
    least = sum(array.nbytes for array in tokenizer.state()[1].values())
    least += 8 * len(tokenizer.vocabulary) + HEADER_BYTES
    if budget < least + 1000:
        raise OptionError(
            f"the vocabulary alone needs a max_size of {least // 1000 + 2}K;"
            " allow that, or set max_vocabulary"
        )
    return budget - least


class _Tuning(NamedTuple):
    calibration: Calibration
    selection: Selection
    base: Model | None


@dataclass
class _Training:
    job: Job
    order: int | None
    preset: str
    spare_bytes: int | None
    seed: int
    callback: Callback

    @property
    def effort(self) -> Effort:
        size = len(self.job.corpus.vocabulary)
        return EFFORTS[self.preset][(size >= BASES) + (size > ALPHABET)]

    def run(self, split: Split | None) -> tuple[dict[str, Any], dict[str, Array], list[Model]]:
        ids, effort = self.job.corpus.ids, self.effort
        patience = min(max(QUICK_TOKENS // len(ids), 1), MOST_PATIENCE)
        burn_in, samples, tuning = effort.burn_in * patience, effort.samples * patience, None
        # Holding out a part of the text itself costs nothing: its tokens just join the chain late.
        joins = split is not None and split.ids is ids
        if split is not None:
            sampler, tuning = self._tuned(split, joins, burn_in)
        if joins:
            sampler.release()
        else:
            if split is not None:
                del sampler
            sampler = self._sampler(ids, self.callback)
        return_freed_memory()
        if joins:
            sampler.sweep(moves=effort.settles)
        sampler.run(0 if joins else burn_in, samples)
        learn_endings(sampler.forest)  # for reports alone: tuned stops predict better

        estimate, selection, parts = (
            sampler.estimate()._replace(reported=STOP_PRIOR),
            self._selection(),
            [],
        )
        if tuning is not None:
            estimate, selection = (
                estimate._replace(hyper=tuning.calibration.hyper),
                tuning.selection,
            )
            parts = [] if tuning.base is None else [tuning.base]
        budget, rough = self.spare_bytes, False
        if budget is None and self.preset == "default" and len(self.job.corpus.vocabulary) < BASES:
            budget, rough = int(BYTES_A_BASE * max(len(ids), QUICK_TOKENS)), True
        if budget is not None:
            taken = sum(array.nbytes for part in parts for array in part.arrays.values())
            selection = within(sampler.forest, estimate, selection, budget - taken, rough)
        settings, arrays = frozen(sampler, estimate, selection)
        if tuning is not None and parts:
            settings["base_weight"] = tuning.calibration.base_weight
            settings["gate"] = tuning.calibration.gate.tolist()
            arrays["unigram"] = _with_unknown(arrays["unigram"], settings)
        return settings, arrays, parts

    def _sampler(self, ids: Ids, callback: Callback) -> Sampler:
        text = Text(ids, ids, len(self.job.corpus.vocabulary))
        return Sampler(Forest(self.job, text, self.order), SAMPLED_PRIOR, self.seed, callback)

    def _selection(self) -> Selection:
        """With the contexts that were seen once, but never more of words than a 5-gram has."""
        corpus = self.job.corpus
        depth, tail = (4, 1) if len(corpus.vocabulary) > ALPHABET else (LEVELS, 8)
        rare = min(max(len(corpus.ids) // 100_000, 3), 12)
        return Selection(
            depth,
            tail,
            rare,
            self.effort.worth * min(len(corpus.ids) / QUICK_TOKENS, 1) ** 2,
        )

    def _tuned(self, split: Split, joins: bool, burn_in: int) -> tuple[Sampler, _Tuning | None]:
        """Burns in without the held-out tokens, and finds what predicts them best.

        The base has seen every token that the sampler would ask it about, so it takes no part in
        sampling, which would trust it too much.
        """
        job, tokenizer = self.job, self.job.corpus.tokenizer
        size = len(tokenizer.vocabulary)
        budget = self.spare_bytes
        if budget is not None:
            budget = int(max(BASE_SHARE * budget, budget - TREE_BYTES * len(split.ids)))
        recipe = None
        if self.order != 1:
            recipe = choose_recipe(symbol_counts(split.ids, size), self.preset, self.order, budget)
        if recipe is not None:
            lesson = prepare(job, split.ids, size, recipe, split.edges)

        def members() -> list[Fitted]:
            if recipe is None:
                return []
            fit = partial(fit_member, lesson, recipe, self.seed, catch_up=joins)
            return list(job.map(fit, range(recipe.members)))

        with beside(members, job.threads) as wait:
            sampler = self._sampler(split.ids, self.callback if joins else None)
            return_freed_memory()
            positions, traced = self._traced(sampler, split, burn_in)
            return_freed_memory()
            selection, held, alone = self._stored(traced, sampler.hyper)
            del traced
            fitted = wait()
        if alone is None:
            return sampler, None
        if recipe is not None:
            pilots = [member.pilot for member in fitted]
            base = Recurrent.from_members(tokenizer, pilots, lesson.pilot_frequencies, recipe)
            joined = held.fit(sampler.hyper, split.probabilities(base.predictor, positions))
            if (joined.logs - alone.logs).mean() > WORTHWHILE:
                if joins:
                    finals = [member.final for member in fitted]
                    base = Recurrent.from_members(tokenizer, finals, lesson.frequencies, recipe)
                return sampler, _Tuning(joined, selection, base)
        return sampler, _Tuning(alone, selection, None)

    def _traced(self, sampler: Sampler, split: Split, burn_in: int) -> tuple[Array, Array]:
        """The held-out positions, and the mean counts along their paths."""
        sampler.hold_out(split.edges)
        traced: Array = np.zeros((), np.float32)
        turns = range(burn_in - 1, burn_in // 2 - 1, -max(burn_in // 6, 1))
        for number in self.job.track(range(burn_in), "burning in"):
            sampler.sweep()
            if number in turns:
                positions, counts = sampler.trace(min(LEVELS, self.order or LEVELS))
                counts += traced
                traced = counts
        traced /= len(turns)
        return positions, traced

    def _stored(
        self, traced: Array, hyper: Floats
    ) -> tuple[Selection, HeldOut, Calibration | None]:
        """Keeps the contexts that were seen once only if they earn their place."""
        corpus, leafy = self.job.corpus, self._selection()
        size, bare = len(corpus.vocabulary), leafy._replace(leaf_depth=0)
        with_leaves, without = (HeldOut(traced, size, s, self.job.threads) for s in (leafy, bare))
        if len(traced) == 0:
            return leafy, with_leaves, None
        best, plain = with_leaves.fit(hyper), without.fit(hyper)
        needed = self.effort.leaves_gain if len(corpus.ids) > SMALL_CORPUS else WORTHWHILE
        if best.logs.mean() - plain.logs.mean() > needed:
            return leafy, with_leaves, best
        return bare, without, plain


def _with_unknown(unigram: Floats, settings: dict[str, Any]) -> Floats:
    """The unigram, with enough for <unk> that the base does not starve it.

    Tuning sees only known symbols. Kneser-Ney gives an unknown one about what the tree's own
    unigram does; here the base's weight, and as much again for the gate, would dilute that.
    """
    raised = unigram.copy()
    raised[UNKNOWN] += min(2 * unigram[unigram > 0].min() / (1 - settings["base_weight"]), 0.1)
    return raised / raised.sum()


train = Recommended.train
