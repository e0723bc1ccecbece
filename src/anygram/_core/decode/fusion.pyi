from typing import final

from anygram._core.decode.prefixes import Trie
from anygram._core.predict.predictor import Predictor

@final
class Fit:
    @property
    def size(self) -> int: ...
    def __new__(
        cls,
        labels: list[tuple[bytes, bytes, int, bool, bool]],
        blank: int,
        predictor: Predictor | None,
        trie: Trie,
        mode: int = ...,
        spaces: bool = False,
        leading: bool = False,
        wordless: bool = False,
        horizon: int = 0,
        unknown: float = 0,
    ) -> Fit: ...

@final
class Fusion:
    def __new__(
        cls,
        fit: Fit,
        alpha: float,
        beta: float,
        unknown_offset: float,
        hot: Trie | None,
        hot_weight: float,
    ) -> Fusion: ...
