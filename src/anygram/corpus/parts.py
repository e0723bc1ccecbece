"""The forms in which input reaches a unit, each small enough for one call on one thread."""

from typing import Any, NamedTuple

from anygram.symbols import Array, Offsets


class Lines(NamedTuple):
    """Whole lines of a file, as UTF-8."""

    data: bytes
    opens_file: bool


class Texts(NamedTuple):
    """Strings, or bytes, a row each."""

    texts: list[Any]


class Tokens(NamedTuple):
    """Rows of tokens end to end, and where each stops."""

    tokens: list[Any]
    ends: Offsets


class Integers(NamedTuple):
    """Rows of int64 end to end, and where each stops."""

    values: Array
    ends: Offsets


Part = Lines | Texts | Tokens | Integers
