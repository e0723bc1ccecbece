from enum import IntEnum

from anygram._core.text.lexicon import Lexicon
from anygram.symbols import Array, Ids

class Fault(IntEnum):
    NONE = 0
    PROBABILITY = 1
    SHORT = 2
    STRANGER = 3
    BACKOFF = 4

def measure_section(text: bytes) -> tuple[int, int]: ...
def parse(
    text: bytes, order: int, room: int, lexicon: Lexicon
) -> tuple[Ids, Array, Array, Ids, int, int, Fault, int]: ...
def compose(columns: Ids, probability: Array, backoff: Array | None, lexicon: Lexicon) -> Array: ...
