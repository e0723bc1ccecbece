from collections.abc import Iterable
from typing import final

from anygram._core.predict.predictor import Predictor
from anygram.symbols import Array, Floats, Ids

MAX_PARTS: int

@final
class Mixture(Predictor):
    def __init__(
        self,
        parts: Iterable[Predictor],
        weights: Floats,
        rarity: Array | None = None,
        hidden: Array | None = None,
        output: Array | None = None,
    ) -> None: ...
    @property
    def parts(self) -> tuple[Predictor, ...]: ...
    @property
    def feature_count(self) -> int: ...
    def features(self, ids: Ids) -> Array: ...
