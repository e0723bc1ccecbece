"""The models that are one frozen context tree, however they were estimated."""

from anygram._core.tree import Tree
from anygram.models.base import Model
from anygram.symbols import MAX_CONTEXT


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

    def _compile(self) -> Tree:
        return Tree(
            self.arrays["cells"],
            self.settings["root"],
            self.arrays["unigram"],
            MAX_CONTEXT if self.order is None else self.order - 1,
            logarithmic=self.settings.get("logarithmic", False),
            history=self.arrays.get("text"),
            symbols=self.arrays.get("targets"),
            leaf_depth=self.settings.get("leaf_depth", 0),
            hyper=self.arrays.get("hyperparameters"),
            tail_pass=self.settings.get("tail_pass", 1.0),
            base=self.parts[0].predictor if self.parts else None,
            base_weight=self.settings.get("base_weight", 0.0),
        )
