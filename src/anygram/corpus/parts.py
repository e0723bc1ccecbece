"""The forms in which input reaches a unit, each small enough for one call on one thread."""

from typing import Any, NamedTuple

from anygram.symbols import Array, Offsets


class Lines(NamedTuple):
    """Whole lines of a file, as UTF-8. A CR inside one breaks it into sequences."""

    data: bytes
    opens_file: bool
    are_rows: bool = False  # whether each is a text of its own, as the cells of a table are


class Texts(NamedTuple):
    """Strings, or bytes, a row each."""

    texts: list[Any]


class Tokens(NamedTuple):
    """Rows of tokens end to end, and where each stops."""

    tokens: list[Any]
    ends: Offsets

    def joined(self) -> Texts:
        """Each row with spaces between its tokens, which must be strings."""
        ends = self.ends.tolist()
        rows = map(self.tokens.__getitem__, map(slice, [0, *ends], ends))
        return Texts(list(map(" ".join, rows)))


class Integers(NamedTuple):
    """Rows of int64 end to end, and where each stops."""

    values: Array
    ends: Offsets


Part = Lines | Texts | Tokens | Integers
