from collections.abc import Mapping, Sequence
from typing import Any, final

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
        layout: Mapping[str, Any],
        *,
        codebook: Array | None = None,
        hyper: Floats | None = None,
        tail_pass: float = 1,
        history: Array | None = None,
        targets: Array | None = None,
        stops_early: bool = False,
        closed_depth: int = ...,
        base: Predictor | None = None,
        base_weight: float = 0,
        gate: Sequence[float] | None = None,
        start_log10: float = -99,
    ) -> None: ...
    @property
    def max_depth(self) -> int: ...
    @property
    def layout(self) -> dict[str, int]: ...
    @property
    def unigram(self) -> Floats: ...
    @property
    def base(self) -> Predictor | None: ...
    @property
    def base_weight(self) -> float: ...
    @property
    def gated(self) -> bool: ...
    @property
    def stops_early(self) -> bool: ...
    @property
    def start_log10(self) -> float: ...
    def check_room(self, entries: int) -> None: ...
    def share_of_base(self, previous: int) -> float: ...
