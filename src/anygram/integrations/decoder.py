"""Scoring a symbol at a time, for beam searches."""

import math
from typing import Any

from anygram._core.decode.stepping import State, Stepper
from anygram.models.base import Model

_LN10 = math.log(10)


class Decoder(Stepper):
    """Steps through a model. Hypotheses whose states are equal have the same future."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.order = model.predictor.reach + 1
        rules, lexicon = model.tokenizer.rules, model.vocabulary.lexicon

        def identify(symbol: str) -> int:
            if rules.name in ("dna", "protein") and len(symbol) == 1:
                return int(model.tokenizer.ids_of(symbol)[1])
            return lexicon.id_of(rules.spell(symbol)) if symbol else -1

        super().__init__(
            model.predictor, lexicon, None if "verbatim" in rules.options else identify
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
