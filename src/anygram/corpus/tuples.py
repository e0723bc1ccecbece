"""Symbols that have several parts, such as a word and its tag."""

import ast
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

from anygram._core.text.scanner import Scanner
from anygram._core.text.spans import WILD
from anygram.corpus.normalising import normalise
from anygram.corpus.parts import Integers, Part, Tokens
from anygram.corpus.units import Unit
from anygram.errors import InputError
from anygram.symbols import RESERVED, Ids, Offsets

# A tuple as Python writes it, or anything else up to a space.
_ITEM = re.compile(r"""(\((?:[^()'"\n]|'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")*+\)|\S+)""")
_HOW = "one sequence is a tuple of tuples, or text such as (60,0.5) (62,1); a list is a batch"


class Tuples(Unit):
    """Tuples of strings, numbers and None, spelled as in Python but with no spaces: (60,0.5)."""

    name = "tuple"
    flags = ()
    plain = False

    def clean(self, text: str) -> str:
        pieces = _ITEM.split(normalise(text, False))
        pieces[1::2] = map(_respelled, pieces[1::2])
        return " ".join(pieces)

    def spell(self, token: Any) -> str:
        if isinstance(token, str):
            return _respelled(token)
        if not isinstance(token, (tuple, list)):
            raise InputError(f"{token!r:.60} is not a tuple; {_HOW}")
        return _spelled(token)

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if isinstance(part, Tokens):
            part = spelled_once(part, self)
            return scanner.tokens(part.tokens, part.ends, keep_blank, str, False)
        if isinstance(part, Integers) and len(part.values):
            self.spell(int(part.values[0]))
        return super()._scan(part, scanner, keep_blank, trim)

    def tokens(self, symbols: Sequence[str]) -> list[Any]:
        return list(map(_parsed, symbols))

    def blanked(self, text: str) -> str:
        pieces = _ITEM.split(super().blanked(text))
        pieces[1::2] = map(_solid, pieces[1::2])
        return "".join(pieces)

    def key(self, symbol: str) -> str | int:
        return WILD


def spelled_once(part: Tokens, unit: Unit) -> Tokens:
    """Tokens as symbols, with Python asked once for each that is distinct."""
    tokens = part.tokens
    try:
        if tokens and isinstance(tokens[0], list):  # as JSON has them
            tokens = list(map(tuple, tokens))
        symbols = {token: unit.spell(token) for token in set(tokens)}
    except TypeError:
        return Tokens(list(map(unit.spell, part.tokens)), part.ends)
    return Tokens(list(map(symbols.__getitem__, tokens)), part.ends)


def _spelled(parts: Sequence[Any]) -> str:
    return f"({','.join(map(_part, parts))}{',' * (len(parts) == 1)})"


def _part(value: Any) -> str:
    if isinstance(value, str):
        return repr(normalise(str(value), False)).replace(" ", "\\x20")
    if isinstance(value, Real) and math.isfinite(value):  # equal numbers are one symbol
        number: Any = value
        return str(int(number) if number == int(number) else float(number))
    if value is None:
        return "None"
    raise InputError(f"a tuple may hold strings, finite numbers and None, not {value!r:.60}")


@lru_cache(1 << 16)
def _parsed(symbol: str) -> Any:
    if symbol in RESERVED:
        return symbol
    try:
        value = ast.literal_eval(symbol)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = None
    if not isinstance(value, tuple):
        raise InputError(f"{symbol!r:.60} is not a tuple; {_HOW}")
    return value


@lru_cache(1 << 16)
def _respelled(item: str) -> str:
    return item if item in RESERVED else _spelled(_parsed(item))


@lru_cache(1 << 16)
def _solid(item: str) -> str:
    return item.replace(" ", "_")
