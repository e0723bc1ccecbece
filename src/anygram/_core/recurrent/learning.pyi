from typing import Any, final

from anygram.symbols import Array, Ids, Offsets

LONGEST_RUN: int
MASK_STARTS: int
KEPT_VECTORS: int

@final
class Learner:
    def __init__(
        self,
        network: Any,
        scratch: Array,
        masks: Array,
        lead: int,
        stride: int,
        row_dropout: float,
        row_decay: float,
        node_decay: float,
        ceiling: float,
        seed: int,
    ) -> None: ...
    def learn(
        self,
        ids: Ids,
        weights: Array,
        pieces: Offsets,
        row_rate: float,
        class_rate: float,
        node_rate: float,
    ) -> None: ...
