"""The models that are one frozen context tree, however they were estimated."""

import operator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram._core.predict.tree import Tree
from anygram.errors import check_integer
from anygram.models.base import Model
from anygram.symbols import MAX_CONTEXT

if TYPE_CHECKING:
    from anygram._core.predict.ranking import Ranker
    from anygram.inference.training_text import TrainingText

MOST_RANKED = 256  # for a longer list, `predict` sorts the whole distribution


class TreeModel(Model):
    """A context tree, and as its one part, if any, the model that its first level backs off to.

    Arrays: `cells` and `unigram`; for a tree with leaves, also `text` and `hyperparameters`, and
    `targets` if the symbols predicted are not those of `text`.
    Settings: `order` and `root`; optionally `logarithmic`, `leaf_depth`, `tail_pass` and
    `base_weight`.
    """

    predictor: Tree

    @property
    def order(self) -> int | None:
        """The length of the longest n-gram, or None if there is no fixed order."""
        order: int | None = self.settings["order"]
        return order

    @property
    def stores_text(self) -> bool:
        """Whether the model holds the text that it learned to predict."""
        return bool(self.settings.get("leaf_depth")) and "targets" not in self.arrays

    @cached_property
    def training_text(self) -> "TrainingText | None":
        from anygram.inference.training_text import TrainingText

        return TrainingText(self.arrays["text"]) if self.stores_text else None

    def predict(
        self, context: Any = "", top: int = 10, *, start: bool = True
    ) -> list[tuple[str, float]]:
        """The likeliest next symbols, with their probabilities."""
        top = min(check_integer("top", top, 1), self.predictor.size)
        if top > MOST_RANKED or self._ranker is None:
            return super().predict(context, top, start=start)
        ids, masses = self._ranker.best(self.tokenizer.context(context, start), top)
        return list(zip(self.vocabulary.symbols(ids), masses, strict=True))

    @cached_property
    def _ranker(self) -> "Ranker | None":
        """The symbols in falling order of the most that p_0 can give them, if that is known."""
        from anygram._core.predict.ranking import Ranker

        ceilings = self.arrays["unigram"]
        if self.parts:
            if not is_class_bigram(self.parts[0]):
                return None
            most = self.parts[0].arrays["emissions"].max(axis=1)
            ceilings = ceilings + self.predictor.base_weight * (most - ceilings)
        falling = np.argsort(-ceilings, kind="stable")
        return Ranker(self.predictor, falling.astype(np.uint32), ceilings[falling])

    def _compile(self) -> Tree:
        if not isinstance(self.settings.get("start_log10", 0), int | float):
            raise ValueError("the log probability of <s> is not a number")
        return Tree(
            self.arrays["cells"],
            self.settings["root"],
            self.arrays["unigram"],
            MAX_CONTEXT if self.order is None else operator.index(self.order) - 1,
            logarithmic=self.settings.get("logarithmic", False),
            history=self.arrays.get("text"),
            symbols=self.arrays.get("targets"),
            leaf_depth=self.settings.get("leaf_depth", 0),
            hyper=self.arrays.get("hyperparameters"),
            tail_pass=self.settings.get("tail_pass", 1.0),
            base=self.parts[0].predictor if self.parts else None,
            base_weight=self.settings.get("base_weight", 0.0),
            start_log10=self.settings.get("start_log10", -99),
        )


def is_class_bigram(model: Model) -> bool:
    """Whether a model is an aggregate model of the previous symbol."""
    return "emissions" in model.arrays and model.settings["lag"] == 1
