from typing import final

from anygram._core.predict.predictor import Predictor
from anygram.symbols import Array, Floats

@final
class Tree(Predictor):
    def __init__(
        self,
        cells: Array,
        root: int,
        unigram: Floats,
        max_depth: int,
        *,
        logarithmic: bool = False,
        history: Array | None = None,
        symbols: Array | None = None,
        leaf_depth: int = 0,
        hyper: Floats | None = None,
        tail_pass: float = 1,
        base: Predictor | None = None,
        base_weight: float = 0,
        start_log10: float = -99,
        closed: bool = True,
    ) -> None: ...
    @property
    def max_depth(self) -> int: ...
    @property
    def logarithmic(self) -> bool: ...
    @property
    def base(self) -> Predictor | None: ...
    @property
    def base_weight(self) -> float: ...
    def share_of_base(self, previous: int) -> float: ...
    @property
    def unigram_probabilities(self) -> Floats: ...
