"""A model seen through maps of its symbols: class n-grams and skip n-grams."""

from typing import Self

import numpy as np

from anygram._core.predict import view
from anygram._core.predict.view import history
from anygram.corpus import Tokenizer
from anygram.models.base import Model
from anygram.symbols import Array, Floats

__all__ = ["View", "history", "shares_within"]


class View(Model):
    """p(w | h) = shares[w] * p_part(targets[w] | contexts[h], less its latest `gap` symbols).

    Train the part to predict history(ids, targets) from history(ids, contexts, gap). For the
    view to sum to one, each of the part's symbols must be a target, whose shares sum to one. The
    part should look back no further than MAX_CONTEXT - gap symbols.
    """

    kind = "view"

    @classmethod
    def of(
        cls,
        part: Model,
        tokenizer: Tokenizer | None = None,
        *,
        contexts: Array | None = None,
        targets: Array | None = None,
        shares: Array | None = None,
        gap: int = 0,
    ) -> Self:
        """A view in a tokeniser's vocabulary, by default the part's. Maps keep <s> to itself."""
        given = {"contexts": contexts, "targets": targets, "shares": shares}
        arrays = {
            name: np.ascontiguousarray(array, np.float64 if name == "shares" else np.uint32)
            for name, array in given.items()
            if array is not None
        }
        return cls(tokenizer or part.tokenizer, {"gap": gap}, arrays, [part])

    def _compile(self) -> view.View:
        (part,) = self.parts
        contexts, targets, shares = map(self.arrays.get, ("contexts", "targets", "shares"))
        size, gap = len(self.vocabulary), self.settings["gap"]
        return view.View(part.predictor, size, contexts, targets, shares, gap)


def shares_within(targets: Array, masses: Array) -> Floats:
    """Each symbol's share of the mass of all that have its target, such as p(word | class)."""
    totals = np.bincount(targets, masses)[targets]
    shares: Floats = np.divide(masses, totals, out=np.zeros(len(masses)), where=totals > 0)
    return shares
