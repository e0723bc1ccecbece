from enum import IntEnum

from anygram.symbols import Array, Offsets

class Row(IntEnum):
    TEXT = 0
    NULL_TEXT = 1
    BLANK = 2
    INVALID = 3
    NO_FIELD = 4
    NOT_TEXT = 5

def extract(
    data: bytes, field: bytes, reserved: list[bytes]
) -> tuple[Array, bytes, Offsets, Offsets, int]: ...
