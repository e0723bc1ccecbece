"""The model that `anygram.train` gives: both papers' models as one, tuned on held-out text."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from anygram.corpus.options import source_part
from anygram.corpus.pairs import BigramCounts, bigram_counts
from anygram.errors import InputError, check_choice, check_integer, check_seed
from anygram.models.aggregate import Aggregate
from anygram.models.base import Model
from anygram.models.pitman_yor import STOP_PRIOR, Callback, PitmanYor, frozen
from anygram.symbols import MAX_ORDER, Array, Floats, Ids
from anygram.training.classes import ensemble
from anygram.training.classes.em import Factors
from anygram.training.run.job import Job, TrainOptions, training_job
from anygram.training.trees.calibration import LEVELS, HeldOut
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.holdout import FEWEST, Split
from anygram.training.trees.sampler import Sampler

PRESETS = ("default", "accurate")
QUICK_TOKENS, MOST_PATIENCE = 1_500_000, 3  # a smaller corpus gets more sweeps, up to this factor
WORTHWHILE = 0.002  # nats a token that a base must gain in order to be kept


class Effort(NamedTuple):
    """How much work goes into a tree."""

    burn_in: int = 5  # sweeps before tuning, of which the later half give the counts for it
    samples: int = 8  # sweeps that are averaged
    members: int = 2  # aggregate models in the base


class _Tuning(NamedTuple):
    hyper: Floats
    base_weight: float
    members: list[Factors]  # none if a base does not help
    counts: BigramCounts  # of all the ids, held-out ones included


class Recommended(PitmanYor):
    """A variable-order Pitman-Yor tree that backs off to an aggregate model, where that helps."""

    kind = "recommended"

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int | None = None,
        *,
        preset: str = "default",
        valid: Any = None,
        seed: int = 0,
        callback: Callback = None,
        **options: Unpack[TrainOptions],
    ) -> Model:
        """Trains the recommended model. It needs no options.

        It tunes itself on `valid`, or else on a part of the corpus, which it then learns too.
        `order` caps the n-grams. `preset="accurate"` takes several times as long, and gives a
        `Mixture` of this model and others. `callback` is given each `Sweep` of the sampler.
        """
        order = None if order is None else check_integer("order", order, 1, MAX_ORDER)
        preset, seed = check_choice("preset", preset, PRESETS), check_seed(seed)
        with training_job(
            corpus, options, (cls.kind, order, preset, seed, callback is None)
        ) as job:
            split = Split.within(job.corpus.ids)
            if valid is not None:
                held = job.corpus.tokenizer.corpus(
                    valid, threads=job.threads, **source_part(options)
                )
                if held.symbols < FEWEST:
                    raise InputError(
                        f"valid has {held.symbols} symbols, and tuning needs {FEWEST};"
                        " give more, or leave it out"
                    )
                split = Split.beside(job.corpus.ids, held.ids)
                job.depends_on(held)
            if preset == "accurate" and split is not None:
                from anygram.models.accurate import train_accurate

                return train_accurate(job, split, order, seed, callback)
            return cls.fit(job, Text.of(job), split, order, seed, callback)

    @classmethod
    def fit(
        cls, job: Job, text: Text, split: Split | None, order: int | None, seed: int,
        callback: Callback = None, effort: Effort = Effort(),  # noqa: B008
    ) -> "Recommended":  # fmt: skip
        """Learns a text, tuned on a split of it or of it and more."""

        def start(ids: Ids, callback: Callback) -> Sampler:
            return Sampler(
                Forest(job, Text(ids, ids, text.size), order), STOP_PRIOR, seed, callback
            )

        if split is not None:
            patience = min(max(QUICK_TOKENS // len(text.symbols), 1), MOST_PATIENCE)
            effort = Effort(effort.burn_in * patience, effort.samples * patience, effort.members)
        # Holding out a part of the text itself costs nothing: its tokens just join the chain late.
        within = split is not None and split.ids is text.symbols
        pilot = split is not None and not within
        sampler = start(text.symbols if split is None else split.ids, None if pilot else callback)
        tuning = None if split is None else _tune(job, sampler, split, order, effort)
        if within:
            sampler.release()
        elif pilot:
            del sampler
            sampler = start(text.symbols, callback)
        sampler.run(1 if within else effort.burn_in, effort.samples)

        estimate = sampler.estimate()
        if tuning is None:
            return cls(job.corpus.tokenizer, *frozen(sampler, estimate))
        settings, arrays = frozen(sampler, estimate._replace(hyper=tuning.hyper))
        if not tuning.members:
            return cls(job.corpus.tokenizer, settings, arrays)
        members = (
            ensemble.catch_up(job, tuning.counts, tuning.members) if within else tuning.members
        )
        base = Aggregate.from_factors(job.corpus.tokenizer, ensemble.averaged(members))
        settings["base_weight"] = tuning.base_weight
        return cls(job.corpus.tokenizer, settings, arrays, [base])


def _tune(
    job: Job, sampler: Sampler, split: Split, order: int | None, effort: Effort
) -> _Tuning | None:
    """Burns in without the held-out tokens, and finds what predicts them best.

    The base has seen every token that the sampler would ask it about, so it takes no part in
    sampling, which would trust it too much.
    """
    sampler.hold_out(split.edges)
    levels = min(LEVELS, order or LEVELS)
    traced: Array = np.zeros((), np.float32)
    for number in job.track(range(effort.burn_in), "burning in"):
        sampler.sweep()
        if number >= effort.burn_in // 2:
            positions, counts = sampler.trace(levels)
            traced = traced + counts / (effort.burn_in - effort.burn_in // 2)
    size = sampler.forest.text.size
    held = HeldOut(traced, size)
    if len(held.rows) == 0:
        return None
    alone = held.fit(sampler.hyper)

    pairs = bigram_counts(split.ids, size, job=job)
    rest = pairs - bigram_counts(split.held_out(lead=1), size, threads=1)
    if order != 1 and len(rest.counts):
        members = ensemble.fit_members(job, rest, effort.members, sampler.seed)
        base = Aggregate.from_factors(job.corpus.tokenizer, ensemble.averaged(members))
        both = held.fit(sampler.hyper, split.probabilities(base.predictor, positions))
        if (both.logs - alone.logs).mean() > WORTHWHILE:
            return _Tuning(both.hyper, both.base_weight, members, pairs)
    return _Tuning(alone.hyper, 0, [], pairs)


train = Recommended.train
