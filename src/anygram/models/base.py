"""The calls that every model answers."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, Tokenizer, Vocabulary, is_batch
from anygram.errors import OptionError, check_integer, check_path
from anygram.inference import scoring
from anygram.symbols import Array, Floats

if TYPE_CHECKING:
    from anygram.inference.orders import Orders
    from anygram.inference.phrases import Phrase
    from anygram.inference.training_text import TrainingText

SHORT_TEXT = 4096  # characters scored without the machinery of a batch


class Model:
    """A trained, immutable model. Make one with a `train` call or `anygram.load`.

    A model is its tokeniser, its `settings` (what JSON can hold), its `arrays` and the models that
    are its `parts`. Saving and pickling keep just those, so a subclass only says, in `_compile`,
    how they predict.
    """

    kind: ClassVar[str]  # its name in a model file

    def __init__(
        self,
        tokenizer: Tokenizer,
        settings: Mapping[str, Any],
        arrays: Mapping[str, Array],
        parts: Sequence["Model"] = (),
    ) -> None:
        for array in arrays.values():
            array.flags.writeable = False
        self.tokenizer = tokenizer
        self.settings = MappingProxyType(dict(settings))
        self.arrays = MappingProxyType(dict(arrays))
        self.parts = tuple(parts)
        self.predictor = self._compile()
        if self.predictor.size != len(tokenizer.vocabulary):
            raise ValueError("the arrays and the vocabulary differ in size")

    def _compile(self) -> Predictor:
        """Builds the kernel. Raises ValueError if the arrays do not fit together."""
        raise NotImplementedError

    @property
    def vocabulary(self) -> Vocabulary:
        """The symbols, in the order that `distribution` uses."""
        return self.tokenizer.vocabulary

    @cached_property
    def training_text(self) -> "TrainingText | None":
        """The text that the model learned, if it has it."""
        if self.parts and self.parts[0].vocabulary == self.vocabulary:
            return self.parts[0].training_text
        return None

    def score(self, text: Any, *, adapt: str | None = None, threads: int | None = None) -> Any:
        """The natural-log probability of a text, end included, or an array of them for a batch."""
        if adapt is None and type(text) is str and len(text) < SHORT_TEXT:
            return self.predictor.log_probability(self.tokenizer.ids_of(text))
        totals = self.score_rows(self.tokenizer.texts(text, threads=threads), adapt, threads)
        return totals if is_batch(text) else float(totals[0])

    def score_rows(
        self, corpus: Corpus, adapt: str | None = None, threads: int | None = None
    ) -> Floats:
        """The log probability of each row of a corpus that this model's tokeniser has read."""
        if adapt is None or len(corpus.ids) == 0:
            return scoring.log_sums(self.predictor, corpus.ids, corpus.rows, threads)
        logs = scoring.logarithm(self.probabilities(corpus, adapt, threads))
        return np.add.reduceat(logs, corpus.rows[:-1])

    def probabilities(
        self, corpus: Corpus, adapt: str | None = None, threads: int | None = None
    ) -> Floats:
        """The probability of each id of such a corpus, and 1 at a start or a break."""
        from anygram.inference.adaptation import probabilities

        return probabilities(self.predictor, corpus, adapt, threads)

    def evaluate(
        self,
        corpus: Any,
        *,
        adapt: str | None = None,
        threads: int | None = None,
        encoding: str | None = None,
    ) -> scoring.Evaluation:
        """Perplexity, bits a symbol, and the counts behind them."""
        pieces = (
            [self.tokenizer.corpus(corpus, threads=threads, encoding=encoding)]
            if adapt == "document"
            else self.tokenizer.batches(corpus, threads=threads, encoding=encoding)
        )
        return scoring.summarise(
            (piece, self.probabilities(piece, adapt, threads)) for piece in pieces
        )

    def perplexity(self, corpus: Any, **options: Any) -> float:
        """The perplexity of a corpus. Takes the options of `evaluate`."""
        return self.evaluate(corpus, **options).perplexity

    def distribution(self, context: Any = "", *, start: bool = True) -> Floats:
        """The probability of each symbol of `vocabulary` coming next."""
        return self.predictor.distribution(self.tokenizer.context(context, start))

    def predict(
        self, context: Any = "", top: int = 10, *, start: bool = True
    ) -> list[tuple[str, float]]:
        """The likeliest next symbols, with their probabilities."""
        return self._ranked(self.distribution(context, start=start), top)

    def surprisal(self, texts: Any, **options: Any) -> dict[str, Array]:
        """A row for each symbol, as columns. See `anygram.inference.surprisal.surprisal`."""
        from anygram.inference.surprisal import surprisal

        return surprisal(self.predictor, self.tokenizer, texts, **options)

    def orders(self, texts: Any, **options: Any) -> "Orders":
        """The posterior over each symbol's context length."""
        from anygram.inference.orders import orders

        return orders(self.predictor, self.tokenizer, self.training_text, texts, **options)

    def phrases(self, top: int = 20, **options: Any) -> list["Phrase"]:
        """The most cohesive n-grams. See `anygram.inference.phrases.phrases`."""
        from anygram.inference.phrases import phrases

        return phrases(self.predictor, self.tokenizer, self.training_text, top, **options)

    def generate(self, prompt: Any = "", **options: Any) -> Any:
        """A sampled sequence, as text. See `anygram.inference.generation.generate`."""
        from anygram.inference.generation import generate

        return generate(self.predictor, self.tokenizer, self.training_text, prompt, **options)

    def save(self, path: str | os.PathLike[str], **options: Any) -> Any:
        """Writes a model file, or ARPA if the name says so; the options are for ARPA alone."""
        from anygram.models.loading import is_arpa_name, save_native

        if is_arpa_name(check_path("path", path)):
            from anygram.models.export import export

            return export(self, path, **options)
        if options:
            raise OptionError(f"{', '.join(options)} applies only to a file named *.arpa")
        return save_native(self, path)

    def info(self) -> dict[str, Any]:
        """What the model is and how it was trained."""
        info = {"model": self.kind, "unit": self.tokenizer.unit, "vocabulary": len(self.vocabulary)}
        parts = {"parts": [part.info() for part in self.parts]} if self.parts else {}
        return {**info, **self.settings, **parts}

    def _ranked(self, scores: Array, top: int) -> list[tuple[str, float]]:
        top = min(check_integer("top", top, 1), len(scores))
        best = np.argpartition(-scores, top - 1)[:top]
        best = best[np.lexsort((best, -scores[best]))]
        return [(self.vocabulary[i], float(scores[i])) for i in best.tolist() if scores[i] > 0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokenizer, dict(self.settings), dict(self.arrays), self.parts)

    def __repr__(self) -> str:
        shown = ("unit", "vocabulary", "order", "classes", "tokens")
        fields = ", ".join(f"{key}={value!r}" for key, value in self.info().items() if key in shown)
        return f"{type(self).__name__}({fields})"
