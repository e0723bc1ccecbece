"""Saul and Pereira's aggregate Markov model: a bigram model through soft word classes."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np

from anygram._core import simd
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Tokenizer
from anygram.corpus.matrices import Words
from anygram.corpus.options import source_part
from anygram.errors import OptionError, check_callback, check_integer, check_number, check_seed
from anygram.models.pairs import PairModel, held_out_pairs, pairs_job
from anygram.models.settings import AggregateSettings
from anygram.symbols import END, MAX_CONTEXT, START, UNKNOWN, Array, Floats
from anygram.training.classes.em import (
    MAX_CLASSES,
    SMOOTHING,
    UNSEEN,
    Factors,
    em_settings,
    fit_factors,
    given_factors,
)
from anygram.training.run.job import TrainOptions

CLASSES = 32
SPAN = 32  # symbols that share a running total for sampling
STEP = 0.07  # nats between a rounded factor's values, so that a byte spans a ratio of 6e7
_EXACT = "memberships", "emissions", "cumulative"

kernel = simd.load("predict.aggregate")


class Aggregate(PairModel):
    """p(w | u) = the sum over classes c of p(c | u) * p(w | c), where u is the previous symbol."""

    kind = "aggregate"
    settings: AggregateSettings

    @classmethod
    def train(
        cls,
        corpus: Any,
        classes: int | None = None,
        iterations: int = 30,
        *,
        words: Words | None = None,
        smoothing: float = SMOOTHING,
        power: float | None = None,
        init: "str | Aggregate | tuple[Array, Array] | None" = None,
        restarts: int = 1,
        valid: Any = None,
        patience: int | None = 5,
        lag: int = 1,
        seed: int = 0,
        callback: Callable[[int, float], object] | None = None,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Trains by EM on a corpus, or on a matrix of bigram counts whose rows `words` names.

        `smoothing=0` is the textbook algorithm. Otherwise it is each symbol's pseudo-count, and a
        `power` below 1 tempers the E-step. `init` is `frequent`, `uniform` or `peaked`; or a
        model, or a pair (memberships, emissions), to start from. `classes` is theirs, or else 32.
        Of `restarts` runs the best is kept, by `valid` if it is given. A run stops once `patience`
        iterations have not improved on `valid`, and goes back to its best; None runs to the end.
        `lag` predicts from the symbol so far back. `callback` gets each iteration's number and its
        training perplexity.
        """
        start = None
        if init is not None and not isinstance(init, str):
            start = init.factors if isinstance(init, Aggregate) else given_factors(init)
            if restarts != 1:
                raise OptionError("restarts from the same factors end alike; leave restarts out")
        if classes is None:
            classes = CLASSES if start is None else len(start.marginal)
        scheme = init if isinstance(init, str) else None
        settings = em_settings(classes, iterations, smoothing, power, scheme)
        restarts, seed = check_integer("restarts", restarts, 1, 10_000), check_seed(seed)
        lag = check_integer("lag", lag, 1, MAX_CONTEXT)
        if patience is not None:
            check_integer("patience", patience, 1)
        check_callback(callback)
        threads = options.get("threads")
        with pairs_job(corpus, words, options, lag) as ((tokenizer, counts), blocks):
            if isinstance(init, Aggregate) and init.vocabulary != tokenizer.vocabulary:
                raise OptionError("init has another vocabulary; pass vocabulary=init.vocabulary")
            if valid is not None:
                valid = held_out_pairs(valid, tokenizer, lag, threads, **source_part(options))
            runs = (
                fit_factors(
                    counts,
                    **settings,
                    start=start,
                    seed=(seed + restart) % 2**63,
                    valid=valid,
                    patience=patience,
                    history=True,
                    threads=threads,
                    progress=options.get("progress"),
                    callback=callback,
                    blocks=blocks,
                )
                for restart in range(restarts)
            )
            judge = "train" if valid is None else "valid"
            best = min(runs, key=lambda run: run.history[judge][run.iterations])
        settings |= {"restarts": restarts, "seed": seed, "tokens": round(counts.total)}
        if start is not None:
            settings["init"] = "given"
        return cls.from_factors(tokenizer, best, lag, settings)

    @classmethod
    def from_factors(
        cls,
        tokenizer: Tokenizer,
        factors: Factors,
        lag: int = 1,
        recorded: Mapping[str, Any] | None = None,
    ) -> Self:
        """Wraps the result of `fit_factors`. `recorded` joins its settings."""
        emissions = factors.emissions
        arrays = {
            "memberships": factors.memberships,
            "emissions": emissions,
            "marginal": factors.marginal,
            "cumulative": _running_totals(emissions),
            **factors.history,
        }
        shape = {"classes": emissions.shape[1], "iterations": factors.iterations, "lag": lag}
        return cls(tokenizer, {**(recorded or {}), **shape}, arrays)

    def quantized(self, bits: int) -> Self:
        """Keeps each weight as a byte: how far its logarithm is below the highest of its row."""
        if bits != 8:
            raise OptionError(f"classes' weights are rounded to 8 bits, not {bits}; use quantize=8")
        arrays = {name: array for name, array in self.arrays.items() if name not in _EXACT}
        arrays["membership_codes"] = _codes(self.memberships)
        arrays["emission_codes"] = _codes(self.emissions)
        arrays["emission_peaks"] = self.emissions.max(axis=1)
        return type(self)(self.tokenizer, self.settings, arrays)

    @cached_property
    def _exact(self) -> Mapping[str, Array]:
        """The arrays that it predicts with, which a rounded model unpacks."""
        if "emission_codes" not in self.arrays:
            return self.arrays
        values = np.exp(-STEP * np.arange(256)).astype(np.float32)
        memberships, emissions = (
            values[self.arrays[name].view(np.uint8)]
            for name in ("membership_codes", "emission_codes")
        )
        emissions *= self.arrays["emission_peaks"][:, None]
        memberships /= memberships.sum(axis=1, keepdims=True)
        emissions /= emissions.sum(axis=0, dtype=float).astype(np.float32)
        return dict(zip(_EXACT, (memberships, emissions, _running_totals(emissions)), strict=True))

    def _compile(self) -> Predictor:
        check_number("tokens", self.settings.get("tokens", 0), 0)
        arrays = self.memberships, self.emissions, self.marginal, self._exact["cumulative"]
        predictor: Predictor = kernel.Factored(*arrays, SPAN, self.settings["lag"])
        return predictor

    def _reads_one_symbol(self) -> bool:
        return bool(self.settings["lag"] == 1)

    @property
    def classes(self) -> int:
        return len(self.marginal)

    @property
    def memberships(self) -> Array:
        """p(class | previous symbol): a row for each symbol of `vocabulary`, summing to one."""
        return self._exact["memberships"]

    @property
    def emissions(self) -> Array:
        """p(symbol | class): a row for each symbol of `vocabulary`; the columns sum to one."""
        return self._exact["emissions"]

    @property
    def marginal(self) -> Array:
        """p(class): each class's share of the training text."""
        return self.arrays["marginal"]

    @property
    def factors(self) -> Factors:
        """What `fit_factors` can start from."""
        return Factors(self.memberships, self.emissions, self.marginal)

    @property
    def history(self) -> dict[str, Floats]:
        """The perplexity after 0, 1, 2... iterations, on `train`, and on `valid` if given."""
        return {name: self.arrays[name] for name in ("train", "valid") if name in self.arrays}

    def top_words(self, top: int = 10) -> list[list[tuple[str, float]]]:
        """For each class, the symbols it most likely emits, with p(symbol | class)."""
        return [self._ranked(column, top) for column in self.emissions.T]

    def members(self, top: int = 10) -> list[list[tuple[str, float]]]:
        """For each class, the words that most belong to it, with p(class | word emitted).

        They are ranked by p(word | class) * log(p(word | class) / p(word)), so that neither a word
        that every class emits nor one that is hardly seen comes first.
        """
        overall = np.maximum(self.emissions @ self.marginal, 1e-30)
        found = []
        for emitted, share in zip(self.emissions.T, self.marginal, strict=True):
            lift = np.maximum(emitted / overall, 1)
            scores = emitted * np.log(lift)
            scores[[UNKNOWN, START]] = 0
            words = [word for word, _ in self._ranked(scores, top)]
            found.append([(w, float(share * lift[self.vocabulary.index(w)])) for w in words])
        return found

    def similar(self, word: str, top: int = 10) -> list[tuple[str, float]]:
        """The words whose classes, before and after, are most like a word's, scored from 0 to 1."""
        from anygram.training.classes.hard_classes import profiles

        spelled = self.tokenizer.rules.spell(word) if isinstance(word, str) else word
        place = self.vocabulary.index(spelled)
        points = profiles(self.factors)
        scores = np.minimum(points @ points[place], 1)
        scores[[place, *self._not_words()]] = 0
        return self._ranked(scores, top)

    def hard_classes(
        self, corpus: Any = None, *, classes: int | None = None, threads: int | None = None
    ) -> dict[str, int]:
        """One class for each word, found by clustering the words' soft classes.

        Given the training corpus or its counts, improves them as mkcls does. There are as many
        as the model has, each numbered as the soft class most like it, unless `classes` is set.
        """
        from anygram.training.classes.hard_classes import class_labels

        classes = self.classes if classes is None else classes
        classes = check_integer("classes", classes, 1, MAX_CLASSES)
        counts = None if corpus is None else held_out_pairs(corpus, self.tokenizer, 1, threads)
        labels = class_labels(self.factors, classes, counts)
        words = np.delete(np.arange(len(labels)), self._not_words())
        return dict(zip(self.vocabulary.symbols(words), labels[words].tolist(), strict=True))

    def _not_words(self) -> list[int]:
        """The start and the end, and the unknown symbol unless training saw it."""
        count = self.emissions[UNKNOWN] @ self.marginal * self.settings.get("tokens", 0)
        return [START, END] if count > 1.01 * UNSEEN else [UNKNOWN, START, END]


def _running_totals(emissions: Array) -> Array:
    """For each class, its mass up to the end of each span of symbols."""
    whole = len(emissions) // SPAN * SPAN
    spans = [emissions[:whole].reshape(-1, SPAN, emissions.shape[1]).sum(axis=1)]
    if whole < len(emissions):
        spans.append(emissions[whole:].sum(axis=0, keepdims=True))
    cumulative = np.cumsum(np.concatenate(spans), axis=0, dtype=float).T
    return np.ascontiguousarray(cumulative, np.float32)


def _codes(factor: Array) -> Array:
    logs = np.log(np.maximum(factor, np.finfo(np.float32).tiny))
    steps = np.rint((logs.max(axis=1, keepdims=True) - logs) / STEP)
    codes: Array = np.minimum(steps, 255).astype(np.uint8)
    return codes
