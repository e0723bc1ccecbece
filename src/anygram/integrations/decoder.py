"""Scoring a symbol at a time, for beam searches."""

import math
from typing import Any

from anygram._core.stepping import State, Stepper
from anygram._core.tree import Tree
from anygram.models.base import Model
from anygram.models.tree import TreeModel
from anygram.symbols import MAX_CONTEXT

_LN10 = math.log(10)


class Decoder(Stepper):
    """Steps through a model. Hypotheses whose states are equal have the same future."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.order = _reach(model) + 1
        rules, lexicon = model.tokenizer.rules, model.vocabulary.lexicon

        def identify(symbol: str) -> int:
            if rules.name in ("dna", "protein") and len(symbol) == 1:
                return int(model.tokenizer.ids_of(symbol)[1])
            return lexicon.id_of(rules.spell(symbol)) if symbol else -1

        super().__init__(
            model.predictor,
            lexicon,
            None if "verbatim" in rules.options else identify,
            *_guide(model),
            self.order - 1,
            model.settings.get("start_log10", -99.0),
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


def _guide(model: Model) -> tuple[Tree | None, int]:
    """A tree that says how much context matters, and how much the model's other parts read."""
    if isinstance(model, TreeModel) and model.kind != "additive":
        return model.predictor, max(map(_reach, model.parts), default=0)
    if model.kind != "mixture" or model.parts[0].vocabulary != model.vocabulary:
        return None, 0
    tree, least = _guide(model.parts[0])
    return tree, max(least, 2 * ("rarity" in model.arrays), *map(_reach, model.parts[1:]))


def _reach(model: Model) -> int:
    """The most symbols of context that a model can read."""
    inner = max(map(_reach, model.parts), default=0)
    if model.kind == "mixture":
        return max(inner, 2 if "rarity" in model.arrays else 0)
    if model.kind == "view":
        return min(max(inner, 1) + int(model.settings["gap"]), MAX_CONTEXT)
    if model.kind == "aggregate":
        return int(model.settings["lag"])
    order = model.settings.get("order")
    return MAX_CONTEXT if order is None else max(inner, int(order) - 1)
