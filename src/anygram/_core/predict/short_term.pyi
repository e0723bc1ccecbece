from typing import Any, Self, final

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.student import Gauge
from anygram.symbols import Floats, Ids, Offsets

SCALES: dict[str, float]

@final
class ShortTerm:
    def __new__(
        cls, frozen: Predictor, constants: dict[str, Any], habits: dict[str, float]
    ) -> Self: ...
    def read(
        self,
        ids: Ids,
        start: int,
        restarts: Offsets,
        static: Floats,
        out: Floats,
        ends: Floats | None = None,
        rows: Floats | None = None,
        gauge: Gauge | None = None,
    ) -> None: ...

def end_probabilities(predictor: Predictor, ids: Ids, start: int, out: Floats) -> None: ...
