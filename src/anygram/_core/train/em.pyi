from typing import final

from anygram.symbols import Array, Floats, Ids, Offsets

def scratch_rows() -> int: ...

@final
class Block:
    def __new__(
        cls, starts: Offsets, columns: Ids, counts: Floats, first: int, last: int
    ) -> Block: ...
    @property
    def first(self) -> int: ...
    @property
    def last(self) -> int: ...
    def run(
        self,
        own: Array,
        other: Array,
        scale: Array,
        scratch: Array,
        measure: bool,
        out: Array | None = None,
        mass: Array | None = None,
        prior: Array | None = None,
        totals: Floats | None = None,
        smoothing: float = 0.0,
        powers: Array | None = None,
        temper_scale: bool = False,
    ) -> float: ...
