from typing import final

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.recall import Runs
from anygram.symbols import Ids, Offsets

@final
class Rules:
    def __init__(
        self,
        predictor: Predictor,
        context: Ids,
        seed: int,
        min_length: int,
        max_length: int,
        temperature: float,
        top_k: int,
        top_p: float,
        unknown: bool,
        runs: Runs | None,
    ) -> None: ...
    @property
    def reshaped(self) -> bool: ...

@final
class Batch:
    def __init__(self, rules: Rules, first: int, count: int) -> None: ...
    def advance(self, draws: int) -> bool: ...
    def result(self) -> tuple[Ids, Offsets]: ...
