"""Linear interpolation of any models."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self, Unpack

import numpy as np

from anygram._core.predict import mixture
from anygram._core.predict.predictor import Predictor
from anygram._core.predict.view import View
from anygram.corpus import SourceOptions, Vocabulary
from anygram.errors import InputError, OptionError, check_number
from anygram.inference import scoring, training_text
from anygram.models.arguments import Texts
from anygram.models.base import Model
from anygram.models.settings import MixtureSettings
from anygram.models.union import union
from anygram.symbols import BREAK, START, Array, Floats

GATE = ("rarity", "hidden", "output")


class Mixture(Model):
    """A weighted sum of models, its `parts`, over the union of their vocabularies."""

    kind = "mixture"
    settings: MixtureSettings
    predictor: mixture.Mixture

    @classmethod
    def of(cls, models: Iterable[Model], weights: Iterable[float] | None = None) -> Self:
        """Mixes models in the given proportions, or equally."""
        parts = _checked(models)
        given = [1.0] * len(parts) if weights is None else weights
        listed = list(given) if isinstance(given, Iterable) else []
        values = np.array([check_number("a weight", weight, 0, 1e300) for weight in listed])
        if len(values) != len(parts) or not values.any():
            raise OptionError(f"give a weight for each of the {len(parts)} models, not all zero")
        tokenizer, arrays = union(parts)
        return cls(
            tokenizer, MixtureSettings(weights=(values / values.sum()).tolist()), arrays, parts
        )

    @classmethod
    def fit(
        cls,
        models: Iterable[Model],
        valid: str | Texts,
        *,
        by_context: bool = False,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> Self:
        """Mixes models with the weights that best predict `valid`, a corpus that none has seen.

        `by_context` lets the weights follow the context, if that predicts a part of `valid` that
        is set aside better than fixed weights do.
        """
        even = cls.of(models)
        ids = even.tokenizer.corpus(valid, threads=threads, **source).ids
        scored = (ids != START) & (ids != BREAK)
        if not scored.any():
            raise InputError("there is no text to fit the weights on; give held-out text")
        parts = even.predictor.parts
        table = np.array([scoring.probabilities(part, ids, threads)[scored] for part in parts]).T
        weights, arrays = fit_weights(table), dict(even.arrays)
        if by_context:
            from anygram.training.gate import fit_gate

            rarity = -np.log(even.distribution(start=False) + 1e-9).astype(np.float32)
            features = mixture.Mixture(parts, weights, rarity).features(ids)[scored]
            if gate := fit_gate(features, table, weights):
                arrays |= zip(GATE, (rarity, *gate), strict=True)
        return cls(even.tokenizer, MixtureSettings(weights=weights.tolist()), arrays, even.parts)

    @property
    def weights(self) -> Floats:
        """The weight of each part; if they follow the context, the best fixed ones."""
        return np.array(self.settings["weights"], np.float64)

    @property
    def by_context(self) -> bool:
        """Whether the weights follow the context."""
        return "hidden" in self.arrays

    @cached_property
    def _all_text(self) -> training_text.TrainingText | None:
        texts: list[tuple[Vocabulary, training_text.TrainingText]] = []
        for part in self.parts:
            text = part._all_text
            alike = [other for symbols, other in texts if symbols == part.vocabulary]
            if text is None and not alike:  # what it learned is none of the others' texts
                raise training_text.missing("max_copy")
            if text and not any(np.array_equal(text.ids, other.ids) for other in alike):
                texts.append((part.vocabulary, text))
        return training_text.joined(self.vocabulary, texts)

    def _compile(self) -> mixture.Mixture:
        size = len(self.vocabulary)
        parts = [_widened(part, k, size, self.arrays) for k, part in enumerate(self.parts)]
        return mixture.Mixture(parts, self.weights, *map(self.arrays.get, GATE))

    def __repr__(self) -> str:
        terms = zip(self.weights, self.parts, strict=True)
        return f"Mixture({' + '.join(f'{weight:.3f} * {part!r}' for weight, part in terms)})"


def fit_weights(probabilities: Array, tolerance: float = 1e-5, iterations: int = 2000) -> Floats:
    """The likeliest weights, by EM, given a row for each symbol and a column for each model.

    Stops once the mean log probability is sure to be within `tolerance` of its maximum.
    """
    highest = probabilities.max(axis=1)
    possible = highest > 0
    table = np.ascontiguousarray((probabilities[possible] / highest[possible, None]).T)
    weights = np.full(len(table), 1 / len(table))
    for _ in range(iterations if possible.any() else 0):
        gains = table @ (1 / (weights @ table)) / table.shape[1]
        weights *= gains
        if gains.max() < 1 + tolerance:
            break
    return weights / weights.sum()


def _checked(models: Iterable[Model]) -> Sequence[Model]:
    parts = list(models) if isinstance(models, Iterable) else []
    if not parts or not all(isinstance(part, Model) for part in parts):
        raise OptionError("a mixture takes a list of models; open saved ones with anygram.load")
    if len(parts) > mixture.MAX_PARTS:
        raise OptionError(f"a mixture takes up to {mixture.MAX_PARTS} models; mix them in groups")
    return parts


def _widened(part: Model, k: int, size: int, arrays: Mapping[str, Array]) -> Predictor:
    targets = arrays.get(f"targets.{k}")
    if targets is None:
        return part.predictor
    return View(part.predictor, size, targets, targets, arrays[f"shares.{k}"])
