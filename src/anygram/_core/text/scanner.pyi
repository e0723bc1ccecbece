from collections.abc import Callable
from typing import Any, final

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.spelling import Speller
from anygram.symbols import Array, Ids, Offsets

@final
class Scanner:
    @property
    def lexicon(self) -> Lexicon: ...
    def __new__(
        cls,
        lexicon: Lexicon,
        mode: int,
        table: Ids | None = None,
        speller: Speller | None = None,
        markers: int = 1,
        separator: bytes = b"",
        phrase: int = 1,
    ) -> Scanner: ...
    def lines(
        self, data: bytes, ends: Offsets, keep_blank: bool, trim: bool = True
    ) -> tuple[Ids, Offsets]: ...
    def text(
        self, given: str | tuple[Any, ...], clean: bool = False
    ) -> tuple[Ids, float] | None: ...
    def ids(self, symbols: list[str]) -> Ids: ...
    def tokens(
        self,
        tokens: list[Any],
        ends: Offsets,
        keep_blank: bool,
        spell: Callable[[Any], str],
        always: bool,
    ) -> tuple[Ids, Offsets]: ...
    def integers(self, values: Array, ends: Offsets, keep_blank: bool) -> tuple[Ids, Offsets]: ...

def count(ids: Ids, size: int) -> Array: ...
