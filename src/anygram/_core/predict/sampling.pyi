from typing import final

from anygram._core.predict.head import Head
from anygram._core.predict.predictor import Predictor
from anygram._core.predict.recall import Runs

@final
class Rules:
    def __init__(
        self,
        predictor: Predictor,
        temperature: float,
        top_k: int,
        top_p: float,
        unknown: bool,
        runs: Runs | None,
        sums_to_one: bool,
    ) -> None: ...
    @property
    def reshaped(self) -> bool: ...

@final
class Sampler(Head):
    def __init__(self, rules: Rules) -> None: ...
