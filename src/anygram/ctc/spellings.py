"""The text that each of a model's symbols stands for, whatever tool spelled its vocabulary."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np

from anygram.corpus.subwords import byte_letters
from anygram.ctc.alphabet import BPE_TOKEN, SPECIAL
from anygram.inference.scoring import logarithm
from anygram.models.base import Model
from anygram.symbols import BREAK, RESERVED, UNKNOWN

SPACES = (" ", "<space>", BPE_TOKEN, "|", "<sp>", "_")  # in a character model, by preference
MARKED = 0.05  # a mark on this share of a vocabulary is a convention, and on less an accident
CASED = 0.01  # likewise a case: a lower-case model may yet hold UNK and NUM
FEW_WORDS = 20  # more symbols of one letter than this are an alphabet, not a toy vocabulary
LEAST_LOG = -228.0  # ARPA's -99

_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Spellings:
    """A model's symbols as UTF-8 keys, in a form that hides differences of case and of accents'
    encoding. A piece that begins a word begins with a space.

    `written` holds the labels or words that are to be matched with the symbols.
    """

    def __init__(self, model: Model, written: Collection[str]) -> None:
        symbols = model.vocabulary[len(RESERVED) :]
        self.chances = model.predictor.distribution(np.array([BREAK], np.uint32))
        self.logs = np.maximum(logarithm(self.chances), LEAST_LOG)
        self.words = self.characters = self.leading = False
        self.texts = self._read(symbols, model.tokenizer.unit)  # of the symbols from id 3 on
        # A key that is part of a character can only match the form that its model learned.
        self.bytewise = bool(re.search("[\udc80-\udcff]", "".join(self.texts)))
        self.form: Literal["NFC", "NFD"] = "NFC" if self.bytewise else "NFD"
        both, (upper, lower) = min(_cases(written)) > CASED, _cases(self.texts)
        self.folds = not (both and min(upper, lower) > CASED)
        keys = list(map(self.key, self.texts))
        if self.words and upper <= CASED and not both:  # capitals are placeholders, not words
            keys = [b"" if s.isupper() and s[1:] else k for s, k in zip(symbols, keys, strict=True)]
        rising = np.argsort(self.chances[len(RESERVED) :], kind="stable").tolist()
        # Of "The" and "the", the likelier has the key.
        self.ids = {keys[place]: place + len(RESERVED) for place in rising if keys[place]}
        self.spaces = not self.words and any(key.startswith(b" ") for key in self.ids)

    def fold(self, text: str) -> str:
        text = text.casefold() if self.folds else text
        return text if text.isascii() else unicodedata.normalize(self.form, text)

    def key(self, text: str) -> bytes:
        return self.fold(text).encode(errors="surrogateescape")

    def symbol(self, word: str) -> int:
        """The id of a word or a label, in whatever case."""
        return self.ids.get(self.key(word), UNKNOWN)

    def _read(self, symbols: list[str], unit: str) -> list[str]:
        plain = [symbol for symbol in symbols if not SPECIAL.match(symbol)]

        def marked(mark: str, share: float = MARKED) -> bool:
            count = sum(symbol.startswith(mark) and symbol != mark for symbol in plain)
            return count > share * len(plain)

        # A model read from ARPA says that its unit is the word, whatever its symbols are.
        space = next((space for space in SPACES if space in symbols), None)
        if all(len(s) == 1 for s in plain) and (unit != "word" or space or len(plain) > FEW_WORDS):
            self.characters, self.leading = True, unit == "sentencepiece"
            return [" " if symbol == space else _unescaped(symbol) for symbol in symbols]
        if marked("Ġ"):
            return [_from_byte_level(symbol) for symbol in symbols]
        # Few pieces of Chinese or Japanese begin a word, but no real word has this mark.
        if marked(BPE_TOKEN, MARKED / 10) or unit == "sentencepiece":
            self.leading = True
            return [_unescaped(symbol).replace(BPE_TOKEN, " ") for symbol in symbols]
        if marked("##"):
            self.leading = True
            return [symbol[2:] if symbol.startswith("##") else " " + symbol for symbol in symbols]
        self.words = unit != "huggingface"
        return symbols


def _cases(texts: Iterable[str]) -> tuple[float, float]:
    """The shares of the texts with a case that hold a capital, and that hold a small letter."""
    cased = [text for text in texts if text.lower() != text.upper() and not SPECIAL.match(text)]
    upper = sum(text != text.lower() for text in cased)
    lower = sum(text != text.upper() for text in cased)
    return upper / max(len(cased), 1), lower / max(len(cased), 1)


def _unescaped(symbol: str) -> str:
    byte = _BYTE.fullmatch(symbol)
    return bytes.fromhex(byte[1]).decode(errors="surrogateescape") if byte else symbol


def _from_byte_level(symbol: str) -> str:
    data = symbol.translate(byte_letters()).encode("latin-1", "replace")
    return data.decode(errors="surrogateescape")
