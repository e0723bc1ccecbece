"""Scoring a symbol at a time, for beam searches."""

import math
from typing import Any

from anygram._core.decode.stepping import State, Stepper, base_score
from anygram.corpus import Tokenizer
from anygram.models.base import Model
from anygram.symbols import BREAK, START, UNKNOWN

_LN10 = math.log(10)


class Splitter:
    """Gives a model of characters or subwords whole words, as well as its own symbols."""

    SPACED = "char", "byte"  # the space is a symbol
    SUBWORDS = "huggingface", "sentencepiece"
    UNITS = (*SPACED, *SUBWORDS, "dna", "protein")

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.space = tokenizer.vocabulary.lexicon.id_of(" ")
        # With such a mark, text that is already in pieces can be told for certain.
        self.marks = tokenizer.unit in self.SUBWORDS and [
            mark for mark in "▁Ġ" if any(s.startswith(mark) for s in tokenizer.vocabulary[:2000])
        ]

    def word(self, word: str, state: State, whole: bool = False) -> list[int]:
        """The ids of a word that is not a symbol, or is `whole`, with the space before it."""
        if not whole and self._is_marked(word):
            return [UNKNOWN]
        ids = self._ids(word)
        if state.symbols()[-1:] in ([], [START], [BREAK], [self.space]):
            return ids
        if self.tokenizer.unit in self.SUBWORDS:
            return self._ids(f"a {word}")[len(self._ids("a")) :]
        spaced = self.tokenizer.unit in self.SPACED and self.space >= 0
        return [self.space, *ids] if spaced and (whole or len(word) > 1) else ids

    def sentence(self, text: str) -> list[int] | None:
        """The ids of running text, or None for symbols with spaces between them."""
        tokens = text.split()
        if self.marks:
            in_symbols = self._is_marked(text)
        elif self.tokenizer.unit in self.SUBWORDS:
            in_symbols = all(map(self.tokenizer.vocabulary.__contains__, tokens))
        else:
            vocabulary = self.tokenizer.vocabulary
            in_symbols = all(len(token) == 1 or token in vocabulary for token in tokens)
        return None if in_symbols else self._ids(text.replace("\n", " ").replace("\r", " "))

    def _is_marked(self, text: str) -> bool:
        return any(mark in text for mark in self.marks or ())

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.ids_of(text)[1:-1].tolist()
        return ids


class Decoder(Stepper):
    """Steps through a model. Hypotheses whose states are equal have the same future."""

    BaseScore = base_score
    _charges_spelling = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.order = model.predictor.reach + 1
        tokenizer, rules = model.tokenizer, model.tokenizer.rules
        self._splitter = Splitter(tokenizer) if tokenizer.unit in Splitter.UNITS else None
        super().__init__(
            model.predictor,
            model.vocabulary.lexicon,
            None if "verbatim" in rules.options else rules.spell,
            rules.lowercase or not rules.plain,
            self._splitter,
            tokenizer.speller if self._charges_spelling else None,
        )

    def start(self, begin: bool = True) -> State:
        """The state at the start of a sequence, or with no context."""
        state = State()
        if begin:
            self.BeginSentenceWrite(state)
        return state

    def step(self, state: State, symbol: str | int) -> tuple[float, State]:
        """The natural-log probability of a symbol, and the state after it."""
        after = State()
        return _LN10 * self.BaseScore(state, str(symbol), after), after

    def end(self, state: State) -> float:
        """The natural-log probability that the sequence ends here."""
        return self.step(state, "</s>")[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)
