from typing import final

from anygram._core.decode.fusion import Fusion
from anygram.symbols import Array

@final
class Search:
    def __new__(
        cls,
        fusion: Fusion,
        width: int,
        margin: float,
        floor: float,
        recombine: bool,
        context: list[int],
        continues: bool,
    ) -> Search: ...
    @property
    def frames(self) -> int: ...
    @property
    def score(self) -> float: ...
    def feed32(self, logits: Array) -> int: ...
    def feed64(self, logits: Array) -> int: ...
    def dictate(self, words: list[bytes], ended: bool) -> None: ...
    def results(
        self, scores_end: bool, most: int
    ) -> list[tuple[list[str], list[tuple[int, int]], list[float], list[int], float, float]]: ...
