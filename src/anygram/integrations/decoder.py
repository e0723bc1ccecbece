"""Scoring a symbol at a time, for beam searches."""

import math
from typing import Any

from anygram._core.decode.stepping import State, Stepper, base_score
from anygram.corpus import Tokenizer
from anygram.models.base import Model
from anygram.symbols import BREAK, START

_LN10 = math.log(10)
SUBWORD_UNITS = "huggingface", "sentencepiece"

Split = tuple[list[int], float]  # ids, and the nats that the unknown ones pay for their spellings


class Splitter:
    """Gives a model of characters or subwords whole words, as well as its own symbols."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.space = tokenizer.vocabulary.lexicon.id_of(" ")
        self.subwords = tokenizer.unit in SUBWORD_UNITS
        # With such a mark, text that is already in pieces can be told for certain.
        common = tokenizer.vocabulary[:2000] if self.subwords else []
        self.marks = [mark for mark in "▁Ġ" if any(piece.startswith(mark) for piece in common)]

    def word(self, word: str, state: State, whole: bool = False) -> Split | None:
        """A word that is no symbol, or is `whole`, after its space. None if it is one piece."""
        if not whole and self._is_marked(word):
            return None
        ids, spelling = self._split(word)
        if state.symbols()[-1:] in ([], [START], [BREAK], [self.space]):
            return ids, spelling
        if self.subwords:
            return self._split(f"a {word}")[0][len(self._split("a")[0]) :], spelling
        return [self.space] * (self.space >= 0 and (whole or len(word) > 1)) + ids, spelling

    def sentence(self, text: str) -> Split | None:
        """Running text; or None for symbols with spaces between them."""
        if self.marks:
            in_symbols = self._is_marked(text)
        else:
            known = self.tokenizer.vocabulary
            in_symbols = all(len(token) == 1 or token in known for token in text.split())
        return None if in_symbols else self._split(text.replace("\n", " ").replace("\r", " "))

    def _is_marked(self, text: str) -> bool:
        return any(mark in text for mark in self.marks)

    def _split(self, text: str) -> Split:
        ids, spelling = self.tokenizer.ids_and_spelling(text)
        return ids[1:-1].tolist(), spelling


class Decoder(Stepper):
    """Steps through a model. Hypotheses whose states are equal have the same future."""

    BaseScore = base_score
    _charges_spelling = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.order = model.predictor.reach + 1
        tokenizer, rules = model.tokenizer, model.tokenizer.rules
        splits = rules.cuts_words or tokenizer.unit in ("dna", "protein")
        self._splitter = Splitter(tokenizer) if splits else None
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
