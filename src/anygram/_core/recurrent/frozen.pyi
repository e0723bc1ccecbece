from collections.abc import Mapping, Sequence
from typing import Any, final

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.student import Student
from anygram.symbols import Array

@final
class Ensemble(Predictor):
    def __init__(
        self, frequencies: Array, members: Sequence[Any], echo: Any, reach: int
    ) -> None: ...
    def student(self, habits: Mapping[str, float]) -> Student: ...
