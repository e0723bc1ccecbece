"""How a classifier is stored."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from anygram._core.predict.mixture import MAX_PARTS, Mixture
from anygram._core.predict.predictor import Predictor
from anygram.errors import OptionError
from anygram.models.base import Model
from anygram.models.settings import ClassifierSettings
from anygram.symbols import Floats


class Labelled(Model):
    """A part for each of the `labels`, with their `priors`. As a model, it mixes them by those."""

    kind = "classifier"
    settings: ClassifierSettings
    exportable = False

    def _compile(self) -> Predictor:
        labels, priors = self.settings["labels"], np.array(self.settings["priors"], np.float64)
        if not len(set(labels)) == len(labels) == len(priors) == len(self.parts) > 1:
            raise ValueError("the labels, priors and models differ in number")
        switches = self.settings["fragments"], self.settings.get("one_strand", True)
        if not priors.min() > 0 or not all(isinstance(switch, bool) for switch in switches):
            raise ValueError("the classifier's settings are out of range")
        return _mixed([part.predictor for part in self.parts], priors)

    def predict(self, context: Any = "", top: int = 10, *, start: bool = True) -> NoReturn:
        raise OptionError("this is a classifier; to predict labels, open it with Classifier.load")


def _mixed(parts: Sequence[Predictor], weights: Floats) -> Predictor:
    if len(parts) <= MAX_PARTS:
        return Mixture(parts, weights / weights.sum())
    starts = range(0, len(parts), MAX_PARTS)
    groups = [_mixed(parts[i : i + MAX_PARTS], weights[i : i + MAX_PARTS]) for i in starts]
    return _mixed(groups, np.add.reduceat(weights, starts))
