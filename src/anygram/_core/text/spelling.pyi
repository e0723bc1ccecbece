from typing import final

from anygram._core.text.lexicon import Lexicon
from anygram.symbols import Ids

NATS: float

@final
class Speller:
    def __init__(self, lexicon: Lexicon) -> None: ...
    def units_of(self, lexicon: Lexicon) -> Ids: ...
    def units_of_words(self, words: list[str]) -> Ids: ...
