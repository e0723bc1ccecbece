from typing import Any, final

import numpy as np

from anygram.symbols import Array, Ids

STATE: np.dtype[Any]

@final
class Links:
    def __init__(self, context: Ids, suffix: Ids, probability: Array, lower: Array) -> None: ...
    @property
    def probability(self) -> Array: ...
    def step(self, own: Array | None, last: bool, parts: int, part: int) -> None: ...
    def losses(self, lower_p: Array, trace: float) -> Array: ...
