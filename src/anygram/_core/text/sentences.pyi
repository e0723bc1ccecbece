from typing import final

from anygram.symbols import Array, Offsets

SPACE: int
MARK: int
LOWER: int
UPPER: int
DIGIT: int
STOP: int
END: int
CLOSER: int

@final
class Splitter:
    def __init__(
        self, classes: Array, titles: list[str], numbering: list[str], trailing: list[str]
    ) -> None: ...
    def split(self, data: bytes, ends: Offsets) -> tuple[bytes, Offsets]: ...
