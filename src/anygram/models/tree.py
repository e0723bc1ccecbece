"""The models that are one frozen context tree, however they were estimated."""

import operator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from anygram._core.predict.tree import Tree
from anygram.errors import OptionError
from anygram.formats.tree import Frozen, Shape, finished
from anygram.models.base import Model
from anygram.models.settings import TreeSettings
from anygram.symbols import MAX_CONTEXT, Array

if TYPE_CHECKING:
    from pathlib import Path

    from anygram._core.predict.rewriting import Rounding
    from anygram.inference.training_text import TrainingText
    from anygram.ngrams.tables import Tables

LONG_CONTEXT = 4  # from here on, the longest contexts that were seen once tell next to nothing
TEXT = ("text", "targets")  # the arrays that hold a training text


class TreeModel(Model):
    """A context tree, and as its one part, if any, the model that its first level backs off to.

    docs/format.md lists its arrays and settings.
    """

    predictor: Tree
    settings: TreeSettings

    @property
    def order(self) -> int | None:
        """The length of the longest n-gram, or None if there is no fixed order."""
        return self.settings["order"]

    @property
    def ngrams(self) -> tuple[int, ...]:
        """The number of n-grams that it holds at each order, if its file said."""
        return tuple(self.settings.get("ngrams", ()))

    @property
    def shape(self) -> Shape:
        return Shape(**self.settings["tree"])

    @cached_property
    def training_text(self) -> "TrainingText | None":
        from anygram.inference.training_text import TrainingText

        held = "text" in self.arrays and "targets" not in self.arrays
        return TrainingText(self.arrays["text"]) if held else None

    def tables(
        self, order: int | None = None, threads: int | None = None, scratch: "Path | None" = None
    ) -> "Tables | None":
        """Its n-grams up to an order, or None if no back-off model predicts as it does."""
        from anygram.ngrams.listing import exact_tables

        if self.order is None or self.parts or self.predictor.stops_early:
            return None
        order = min(order or self.order, self.order)
        return exact_tables(self.predictor, order, threads, scratch, self.arrays.values())

    def stored(self, keep_text: bool | None = None) -> tuple[dict[str, Any], dict[str, Array]]:
        settings, arrays = super().stored()
        shape = self.shape
        if keep_text or (keep_text is None and shape.pointing):
            return settings, arrays
        if shape.pointing:
            # Leaves that went on for ever would still spell the text out.
            depth = shape.leaf_depth if self.order is not None else 0
            shape = shape._replace(pointing=False, leaf_depth=depth, leaf_tail=depth)
            settings, arrays = self._rewritten(shape) or (settings, arrays)
        return settings, {name: array for name, array in arrays.items() if name not in TEXT}

    def quantized(self, bits: int) -> Self:
        """Rounds weights to a byte, and keeps less of the contexts that were seen once."""
        from anygram._core.predict.rewriting import Rounding

        if bits != 8:
            raise OptionError(f"a tree's weights are rounded to 8 bits, not {bits}; use quantize=8")
        shape = self.shape._replace(pointing=False, leaf_tail=0)
        if shape.replaces:  # its leaves need not be the contexts that were seen once
            shape = shape._replace(closed_depth=0)
        if shape.leaf_depth >= LONG_CONTEXT:
            shape = shape._replace(leaf_depth=shape.leaf_depth - 1)
        frozen = self._rewritten(shape._replace(replaces=False), Rounding.ADDED)
        frozen = frozen or self._rewritten(shape, Rounding.REPLACING)
        assert frozen is not None
        frozen.arrays.pop("targets", None)
        if self.training_text is None:
            frozen.arrays.pop("text", None)
        return type(self)(self.tokenizer, *frozen, [part.quantized(bits) for part in self.parts])

    def _rewritten(self, shape: Shape, rounding: "Rounding | None" = None) -> Frozen | None:
        from anygram._core.predict.rewriting import Rounding, geometric_codebook, rewrite

        arrays = {name: array for name, array in self.arrays.items() if name != "codebook"}
        if rounding == Rounding.REPLACING:
            arrays["codebook"] = geometric_codebook(self.predictor.max_depth + 1)
        writer = shape.writer(arrays.get("codebook"))
        records = rewrite(self.predictor, writer, rounding or Rounding.KEPT)
        if records is None:
            return None
        shape, arrays["cells"] = finished(shape, writer)
        longest = self.order or int(records.nonzero()[0].max(initial=0)) + 1
        ngrams = [len(self.vocabulary), *records[1:longest].tolist()]
        return Frozen({**self.settings, "ngrams": ngrams, "tree": shape._asdict()}, arrays)

    def _compile(self) -> Tree:
        shape = self.shape
        return Tree(
            self.arrays["cells"],
            shape.root,
            self.arrays["unigram"],
            MAX_CONTEXT if self.order is None else operator.index(self.order) - 1,
            shape._asdict(),
            codebook=self.arrays.get("codebook"),
            hyper=self.arrays.get("hyperparameters"),
            tail_pass=shape.tail_pass,
            history=self.arrays.get("text"),
            targets=self.arrays.get("targets"),
            stops_early=shape.stops_early,
            closed_depth=shape.closed_depth,
            base=self.parts[0].predictor if self.parts else None,
            base_weight=self.settings.get("base_weight", 0.0),
            gate=self.settings.get("gate"),
            start_log10=shape.start_log10,
        )
