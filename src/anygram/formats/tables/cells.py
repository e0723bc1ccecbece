"""The text of a batch of rows, in the forms that a tokeniser takes."""

from typing import Any, NamedTuple

from anygram.symbols import Array, Offsets


class TextCells(NamedTuple):
    """A cell on each line of UTF-8. CR stands for a line break inside a cell."""

    lines: bytes
    absent: Array | None = None  # marks the cells that are null
    weights: Array | None = None

    def texts(self) -> list[str]:
        texts = self.lines.decode().split("\n")[:-1]
        return [text.replace("\r", "\n") for text in texts] if b"\r" in self.lines else texts


class TokenCells(NamedTuple):
    """Sequences end to end, as a list of strings or an array of int64, and where each stops."""

    tokens: Any
    ends: Offsets
    absent: Array | None = None
    weights: Array | None = None


Cells = TextCells | TokenCells
