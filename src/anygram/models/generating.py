"""`Model.generate`, whose result has a type for each way of asking, and the training text."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Tokenizer
from anygram.models.arguments import Context, Texts

if TYPE_CHECKING:
    from anygram.inference.generation import Sample, SamplingOptions
    from anygram.inference.training_text import TrainingText


class Generating:
    """A part of `Model`, which sets these attributes."""

    predictor: Predictor
    tokenizer: Tokenizer
    parts: tuple["Generating", ...]

    @cached_property
    def training_text(self) -> "TrainingText | None":
        """The text that the model learned, if it has it."""
        if self.parts and self.parts[0].tokenizer.vocabulary == self.tokenizer.vocabulary:
            return self.parts[0].training_text
        return None

    # fmt: off
    @overload
    def generate(
        self, prompt: Context = "", *, count: None = None, orders: Literal[False] = False,
        tokens: Literal[False] = False, **options: Unpack["SamplingOptions"],
    ) -> str: ...
    @overload
    def generate(
        self, prompt: Context = "", *, count: int, orders: Literal[False] = False,
        tokens: Literal[False] = False, **options: Unpack["SamplingOptions"],
    ) -> list[str]: ...
    @overload
    def generate(
        self, prompt: Context = "", *, count: None = None, tokens: Literal[True],
        **options: Unpack["SamplingOptions"],
    ) -> list[str]: ...
    @overload
    def generate(
        self, prompt: Context = "", *, count: int, tokens: Literal[True],
        **options: Unpack["SamplingOptions"],
    ) -> list[list[str]]: ...
    @overload
    def generate(
        self, prompt: Context = "", *, count: None = None, orders: Literal[True],
        **options: Unpack["SamplingOptions"],
    ) -> "Sample": ...
    @overload
    def generate(
        self, prompt: Context = "", *, count: int, orders: Literal[True],
        **options: Unpack["SamplingOptions"],
    ) -> list["Sample"]: ...
    # fmt: on
    def generate(
        self,
        prompt: Context = "",
        *,
        count: int | None = None,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        min_length: int | None = None,
        max_length: int | None = None,
        whole: bool = False,
        max_copy: int | None = None,
        corpus: str | Texts | None = None,
        unknown: bool = False,
        orders: bool = False,
        tokens: bool = False,
        start: bool = True,
        threads: int | None = None,
    ) -> Any:
        """The prompt and a sampled continuation, as text; with `count`, a list of so many.

        Without a `seed` each call gives new text. `top_k`, `temperature` and `top_p` apply in that
        order. The lengths count the symbols drawn; with `whole`, a sequence that would be cut off
        is drawn again. No sequence, nor run of more than `max_copy` symbols, is one that the
        training text has, which is `corpus` if the model lacks it. `unknown` allows <unk>.
        With `tokens` each result is a list of symbols, and with `orders` a `Sample`.
        """
        from anygram.inference.generation import generate

        learned = None
        if max_copy is not None:
            own = self._all_text if corpus is None else None
            learned = own or self._learned(corpus, threads, "max_copy")
        return generate(
            self.predictor, self.tokenizer, learned, prompt,
            count=count, seed=seed, temperature=temperature, top_k=top_k, top_p=top_p,
            min_length=min_length, max_length=max_length, whole=whole, max_copy=max_copy,
            unknown=unknown, orders=orders, tokens=tokens, start=start, threads=threads,
        )  # fmt: skip

    @property
    def _all_text(self) -> "TrainingText | None":
        """What `max_copy` compares with: the texts of all its parts, where they differ."""
        return self.training_text

    def _learned(
        self, corpus: str | Texts | None, threads: int | None, needed_by: str | None
    ) -> "TrainingText | None":
        """The training text: the one given, or else the model's own."""
        from anygram.inference import training_text

        if corpus is not None:
            return training_text.given(self.tokenizer, corpus, threads)
        if needed_by and self.training_text is None:
            raise training_text.missing(needed_by)
        return self.training_text
