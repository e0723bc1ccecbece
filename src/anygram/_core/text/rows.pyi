from enum import IntEnum
from typing import Any

from anygram.symbols import Array, Offsets

class Style(IntEnum):
    VERBATIM = 0
    CELL = 1
    STRING = 2
    LINE = 3
    ROUNDED = 4
    WHOLE = 5

def compose(
    rows: int, columns: list[Any], labels: list[bytes], delimiter: int
) -> tuple[Array, Offsets]: ...
def open_quote(data: bytes, delimiter: int) -> tuple[int, int]: ...
