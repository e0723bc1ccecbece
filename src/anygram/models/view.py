"""The class n-grams and skip n-grams that the accurate models of format 1 files have as parts."""

from anygram._core.predict import view
from anygram.models.base import Model
from anygram.models.settings import ViewSettings


class View(Model):
    """p(w | h) = shares[w] * p_part(targets[w] | contexts[h], less its latest `gap` symbols)."""

    kind = "view"
    settings: ViewSettings

    def _compile(self) -> view.View:
        (part,) = self.parts
        contexts, targets, shares = map(self.arrays.get, ("contexts", "targets", "shares"))
        size, gap = len(self.vocabulary), self.settings["gap"]
        return view.View(part.predictor, size, contexts, targets, shares, gap)
