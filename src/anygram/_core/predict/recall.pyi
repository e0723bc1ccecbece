from typing import final

from anygram.symbols import Array, Ids, Offsets

def occurrences(stored: Array, ids: Ids, lasts: Offsets, lengths: Offsets) -> Array: ...

@final
class Runs:
    def __init__(self, stored: Array, length: int) -> None: ...
    @property
    def length(self) -> int: ...
