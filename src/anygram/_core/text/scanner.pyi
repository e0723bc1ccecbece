from collections.abc import Callable
from typing import Any, final

from anygram._core.text.lexicon import Lexicon
from anygram.symbols import Array, Ids, Offsets

@final
class Scanner:
    @property
    def lexicon(self) -> Lexicon: ...
    def __new__(cls, lexicon: Lexicon, mode: int, table: Ids | None = None) -> Scanner: ...
    def lines(
        self, data: bytes, ends: Offsets, keep_blank: bool, trim: bool = True
    ) -> tuple[Ids, Offsets]: ...
    def text(self, string: str) -> Ids: ...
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
def finish(ids: Ids, mapping: Ids | None, out: Ids) -> tuple[Offsets, Offsets]: ...
