from typing import final

from anygram._core.predict.predictor import Predictor
from anygram.symbols import Floats, Ids

@final
class View(Predictor):
    def __init__(
        self,
        part: Predictor,
        size: int,
        contexts: Ids | None = None,
        targets: Ids | None = None,
        shares: Floats | None = None,
        gap: int = 0,
    ) -> None: ...
    @property
    def part(self) -> Predictor: ...
    @property
    def gap(self) -> int: ...
