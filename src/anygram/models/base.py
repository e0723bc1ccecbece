"""The calls that every model answers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack, overload

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, SourceOptions, Tokenizer, Vocabulary, is_batch
from anygram.errors import OptionError, check_integer
from anygram.inference import prediction, scoring
from anygram.models.arguments import Adapt, By, Context, Ranking, Text, Texts
from anygram.models.generating import Generating
from anygram.models.settings import INTERNAL
from anygram.symbols import Array, Floats

if TYPE_CHECKING:
    from anygram.inference.contexts import Contexts
    from anygram.inference.orders import Orders
    from anygram.inference.phrases import Phrase
    from anygram.models.export import Export
    from anygram.models.saving import Rounding

SHORT_TEXT = 4096  # characters or tokens scored without the machinery of a batch
_QUICK = (str, tuple)


class Model(Generating):
    """A trained, immutable model. Make one with a `train` call or `anygram.load`.

    A model is its tokeniser, its `settings` (what JSON can hold), its `arrays` and the models that
    are its `parts`. Saving and pickling keep what `stored` gives of those, so a subclass only
    says, in `_compile`, how they predict.
    """

    kind: ClassVar[str]  # its name in a model file
    exportable: ClassVar[bool] = True  # whether ARPA can hold what it predicts
    settings: Mapping[str, Any]  # each kind declares its record, from `settings.py`
    parts: tuple["Model", ...]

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

    @overload
    def score(  # type: ignore[overload-overlap]
        self, text: Text, *, adapt: Adapt = None, threads: int | None = None
    ) -> float: ...
    @overload
    def score(self, text: Array, *, adapt: Adapt = None, threads: int | None = None) -> Any: ...
    @overload
    def score(
        self,
        text: Texts,
        *,
        adapt: Adapt = None,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> Floats: ...
    def score(
        self,
        text: Text | Texts,
        *,
        adapt: Adapt = None,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> float | Floats:
        """The natural-log probability of a text, end included, or an array of them for a batch.

        Under a model whose training text had <unk>, an unknown word also pays for its spelling.
        """
        if adapt is None and not source and isinstance(text, _QUICK) and len(text) < SHORT_TEXT:
            ids, spelling = self.tokenizer.ids_and_spelling(text)
            return self.predictor.log_probability(ids) - spelling
        corpus = self.tokenizer.texts(text, threads=threads, **source)
        totals = self.score_rows(corpus, adapt, threads)
        return totals if is_batch(text) else float(totals[0])

    def score_rows(
        self, corpus: Corpus, adapt: str | None = None, threads: int | None = None
    ) -> Floats:
        """The log probability of each row of a corpus that this model's tokeniser has read."""
        if adapt is None or len(corpus.ids) == 0:
            totals = scoring.log_sums(self.predictor, corpus.ids, corpus.rows, threads)
        else:
            logs = scoring.logarithm(self.probabilities(corpus, adapt, threads))
            totals = np.add.reduceat(logs, corpus.rows[:-1])
        if corpus.spelling.any():
            rows = corpus.rows.searchsorted(corpus.oov, "right") - 1
            totals -= np.bincount(rows, corpus.spelling, len(totals))
        return totals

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
        adapt: Adapt = None,
        top: int | Iterable[int] | None = None,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> scoring.Evaluation:
        """Perplexity, bits a symbol, the counts behind them, and for each k in `top`, accuracy."""
        if top is not None and adapt is not None:
            raise OptionError("top ranks the model's own predictions; give top or adapt, not both")
        hits = None if top is None else prediction.Hits(self.predictor, top)

        def scored(piece: Corpus) -> tuple[Corpus, Floats]:
            if hits:
                hits.add(piece, threads)
            return piece, self.probabilities(piece, adapt, threads)

        pieces = (
            [self.tokenizer.corpus(corpus, threads=threads, **source)]
            if adapt == "document"
            else self.tokenizer.batches(corpus, threads=threads, **source)
        )
        result = scoring.summarise(map(scored, pieces))
        if hits:
            result.accuracy = hits.shares(result.symbols)
        return result

    def perplexity(
        self,
        corpus: Any,
        *,
        adapt: Adapt = None,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> float:
        """The perplexity of a corpus."""
        return self.evaluate(corpus, adapt=adapt, threads=threads, **source).perplexity

    def distribution(self, context: Context = "", *, start: bool = True) -> Floats:
        """The probability of each symbol of `vocabulary` coming next."""
        return self.predictor.distribution(self.tokenizer.context(context, start))

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, context: Context = "", top: int = 10, *, start: bool = True
    ) -> Ranking: ...
    @overload
    def predict(self, context: Texts, top: int = 10, *, start: bool = True) -> list[Ranking]: ...
    def predict(
        self, context: Context | Texts = "", top: int = 10, *, start: bool = True
    ) -> Ranking | list[Ranking]:
        """The likeliest next symbols, with their probabilities; for a batch, a list of those.

        A list of tokens is one context. `predict_batch` reads any list as a batch.
        """
        if prediction.is_many(context, self.tokenizer):
            return self.predict_batch(context, top, start=start).pairs()
        ids = self.tokenizer.context(context, start)
        return prediction.after(self.predictor, self.vocabulary, ids, top)

    def predict_batch(
        self,
        contexts: Text | Texts,
        top: int = 10,
        *,
        start: bool = True,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> prediction.Predictions:
        """The likeliest symbols after each text or row, and their probabilities, as arrays."""
        corpus = self.tokenizer.texts(contexts, threads=threads, trim=False, **source)
        return prediction.after_rows(self.predictor, corpus, top, start, threads)

    # fmt: off
    @overload
    def surprisal(
        self, texts: Text | os.PathLike[str] | Corpus | list[Any], *, by: By = "symbol",
        adapt: Adapt = None, entropy: bool = True, prefix: str = "", threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> dict[str, Array]: ...
    @overload
    def surprisal(
        self, texts: Texts, *, by: By = "symbol",
        adapt: Adapt = None, entropy: bool = True, prefix: str = "", threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> Any: ...
    # fmt: on
    def surprisal(
        self,
        texts: Text | Texts,
        *,
        by: By = "symbol",
        adapt: Adapt = None,
        entropy: bool = True,
        prefix: str = "",
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> Any:
        """A row for each symbol or word, as columns; a table comes back as a table of its kind.

        See `anygram.inference.surprisal.surprisal` for the columns.
        """
        from anygram.inference.surprisal import surprisal

        return surprisal(
            self.predictor, self.tokenizer, texts, learned=self.training_text,
            by=by, adapt=adapt, entropy=entropy, prefix=prefix, threads=threads, **source,
        )  # fmt: skip

    def orders(
        self,
        texts: Text | Texts,
        *,
        leave_out: bool | None = None,
        corpus: str | Texts | None = None,
        longest: int = 24,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> "Orders":
        """The posterior over each symbol's context length, from 0 to `longest` and more.

        A symbol of the training text is judged with its own count left out. `leave_out` says
        whether the texts are such, and `corpus` is the training text, if the model lacks it.
        """
        from anygram.inference.orders import orders

        learned = self._learned(corpus, threads, "leave_out" if leave_out is True else None)
        return orders(
            self.predictor, self.tokenizer, learned, texts,
            leave_out=leave_out, longest=longest, threads=threads, **source,
        )  # fmt: skip

    def phrases(
        self,
        top: int = 20,
        *,
        min_length: int = 2,
        max_length: int = 12,
        min_count: int = 5,
        unknown: bool = False,
        boundaries: bool = False,
        overlapping: bool = False,
    ) -> list["Phrase"]:
        """The most cohesive n-grams. See `anygram.inference.phrases.phrases`."""
        from anygram.inference.phrases import phrases

        return phrases(
            self.predictor, self.tokenizer, self.training_text, top,
            min_length=min_length, max_length=max_length, min_count=min_count,
            unknown=unknown, boundaries=boundaries, overlapping=overlapping,
        )  # fmt: skip

    def contexts(
        self, top: int = 100, *, suffix: Context = "", successors: int = 3, min_count: int = 2
    ) -> "Contexts":
        """The contexts that matter, as a suffix tree. See `anygram.inference.contexts`."""
        from anygram.inference.contexts import contexts

        return contexts(
            self.predictor, self.tokenizer, top, evidence=self.settings.get("order_evidence", ()),
            suffix=suffix, successors=successors, min_count=min_count,
        )  # fmt: skip

    def save(
        self,
        path: str | os.PathLike[str],
        keep_text: bool | None = None,
        quantize: int | None = None,
        *,
        text: str | Texts | None = None,
        order: int | None = None,
        extra_bigrams: int | None = None,
        space: str | None = None,
        memory: str | int | None = None,
        scratch: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        **source: Unpack[SourceOptions],
    ) -> "Export | Rounding | None":
        """Writes a model file, or ARPA if the name says so.

        `keep_text` attaches the training text. `quantize` rounds the weights to so many bits. What
        that or an export cost is returned, as measured on `text`. The options from `order` to
        `scratch` are for ARPA: see `anygram.models.export.export`.
        """
        from anygram.models import saving

        if text is not None:
            text = self.tokenizer.corpus(text, threads=threads, **source)
        arpa = saving.ArpaOptions(order, extra_bigrams, space, memory, scratch)
        return saving.save(self, path, keep_text, quantize, text, arpa, threads, bool(source))

    def with_tokenizer(self, tokenizer: Any = None, *, normalize: str | None = None) -> Self:
        """The same model, reading raw text as the text that it learned was prepared.

        `tokenizer` is a SentencePiece or Hugging Face tokeniser, or its file. `normalize="ccnet"`
        first normalises the text as CCNet does.
        """
        twin = object.__new__(type(self))  # copy.copy would drop the training text, as pickles do
        vars(twin).update(vars(self))
        twin.tokenizer = self.tokenizer.attach(tokenizer, normalize=normalize)
        return twin

    def stored(self, keep_text: bool | None = None) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and arrays that a file or a pickle holds, besides those of the parts.

        The training text is among them only with `keep_text`, or, if that is None, where the model
        cannot predict without it.
        """
        return dict(self.settings), dict(self.arrays)

    def for_file(self, threads: int | None = None) -> "Model":
        """The model that `save` writes in place of this one."""
        return self

    def quantized(self, bits: int) -> Self:
        """A smaller model, whose weights, and those of its parts, are rounded to so many bits."""
        parts = [part.quantized(bits) for part in self.parts]
        return type(self)(self.tokenizer, self.settings, self.arrays, parts) if parts else self

    def info(self) -> dict[str, Any]:
        """What the model is and how it was trained."""
        info: dict[str, Any] = {"model": self.kind, "unit": self.tokenizer.unit}
        info |= self.tokenizer.options
        parts = [part.info() for part in self.parts]
        holds_text = self.training_text is not None or any(part["holds_text"] for part in parts)
        info |= {"vocabulary": len(self.vocabulary), "holds_text": holds_text}
        info |= {name: value for name, value in self.settings.items() if name not in INTERNAL}
        return {**info, "parts": parts} if parts else info

    def remarks(self) -> Iterable[str]:
        """What its trainer would tell a user: what it dropped, or fell back on."""
        return ()

    def _ranked(self, scores: Array, top: int) -> list[tuple[str, float]]:
        top = min(check_integer("top", top, 1), len(scores))
        best = np.argpartition(-scores, top - 1)[:top]
        best = best[np.lexsort((best, -scores[best]))]
        return [(self.vocabulary[i], float(scores[i])) for i in best.tolist() if scores[i] > 0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokenizer, *self.stored(), self.parts)

    def __repr__(self) -> str:
        shown = ("unit", "vocabulary", "order", "classes", "tokens")
        fields = ", ".join(f"{key}={value!r}" for key, value in self.info().items() if key in shown)
        return f"{type(self).__name__}({fields})"
