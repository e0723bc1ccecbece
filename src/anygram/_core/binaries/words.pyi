from anygram._core.text.lexicon import Lexicon
from anygram.symbols import Array, Offsets

def read_words(strings: Array, count: int, lexicon: Lexicon) -> tuple[Offsets, Array]: ...
