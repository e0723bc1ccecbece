from typing import final

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.sampling import Rules
from anygram.symbols import Array, Ids, Offsets

@final
class Batch:
    def __init__(
        self,
        rules: Rules,
        context: Ids,
        numbers: Offsets,
        seed: int,
        attempt: int,
        min_length: int,
        max_length: int,
        whole: bool,
    ) -> None: ...
    def advance(self, draws: int) -> bool: ...
    def result(self) -> tuple[Ids, Offsets, Array]: ...

def lists_empty_sequence(tree: Predictor) -> bool: ...
