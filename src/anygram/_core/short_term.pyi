from typing import Any

from anygram._core.predictor import Predictor
from anygram.symbols import Floats, Ids, Offsets

class ShortTerm:
    def __init__(self, frozen: Predictor, constants: dict[str, Any]) -> None: ...
    def read(
        self,
        ids: Ids,
        start: int,
        restarts: Offsets,
        static: Floats,
        out: Floats,
        ends: Floats | None = None,
        rows: Floats | None = None,
    ) -> None: ...

def end_probabilities(predictor: Predictor, ids: Ids, start: int, out: Floats) -> None: ...
