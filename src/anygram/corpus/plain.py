"""The units that need no rules of a language: words, characters, bytes and integers."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import Scanner
from anygram._core.text.spelling import Speller
from anygram.corpus.books import paragraphs, unwrapped, without_licence
from anygram.corpus.normalising import ccnet, normalise, normalise_lines, respells
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.units import CHARACTERS, CODES, LMPLZ, VERSION, WORDS, Unit, strings_of
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError
from anygram.symbols import Array, Ids, Offsets

ARPA_SPACE = "<space>"
LONGEST_PHRASE = 32  # words; a longer token is found only where it is given as one


class Words(Unit):
    """Split at white space. `verbatim` is KenLM's rule: ASCII white space, no normalisation."""

    name = "word"
    flags = ("lowercase", "normalize", "verbatim", "separator")
    spaced = True

    def __init__(self, version: int = VERSION, **options: Any) -> None:
        super().__init__(version, **options)
        self.verbatim = "verbatim" in self.options
        self.separator = str(self.options.get("separator", " "))
        if re.search("[\r\n]", self.separator):
            raise OptionError("a separator stands inside a line; choose one with no line break")

    def scanner(
        self, vocabulary: Vocabulary | None = None, speller: Speller | None = None
    ) -> Scanner:
        if vocabulary is not None:
            if self.verbatim and "separator" in self.options:
                vocabulary = _with_spaces(vocabulary)
            return self._scanner(vocabulary.lexicon, speller, self._phrases(vocabulary)[1])
        if self.verbatim and "separator" not in self.options:
            return Scanner(Lexicon(), LMPLZ, None, None, self.markers)
        return self._scanner(Lexicon(), None, 1)

    def spelling_scanner(self, vocabulary: Vocabulary) -> Scanner:
        lexicon = Lexicon()
        phrases, longest = self._phrases(vocabulary)
        lexicon.translate(vocabulary.lexicon, phrases)
        return self._scanner(lexicon, None, longest)

    def _scanner(self, lexicon: Lexicon, speller: Speller | None, phrase: int) -> Scanner:
        gap = self.clean(self.separator).encode() if "separator" in self.options else b""
        return Scanner(lexicon, WORDS, None, speller, self.markers, gap, phrase)

    def _phrases(self, vocabulary: Vocabulary) -> tuple[Array, int]:
        """The ids of the symbols that hold spaces, and the most words in one."""
        if self.version == 1 or self.verbatim:
            return np.empty(0, np.int64), 1
        owners = vocabulary.offsets.searchsorted(np.flatnonzero(vocabulary.data == 32), "right") - 1
        phrases, spaces = np.unique(owners, return_counts=True)
        return phrases, min(int(spaces.max(initial=0)) + 1, LONGEST_PHRASE)

    def clean(self, text: str) -> str:
        if self.verbatim:
            return text.lower() if self.lowercase else text
        return normalise(text, self.lowercase)

    def clean_lines(self, data: bytes) -> bytes:
        if self.verbatim:
            return data.decode().lower().encode() if self.lowercase else data
        return super().clean_lines(data)

    def spell(self, token: Any) -> str:
        symbol = super().spell(token)
        if not isinstance(token, str):
            return symbol
        return self.clean(ccnet(token) if self.ccnet else token) or symbol

    def _normalised(self, part: Part) -> Part:
        if self.ccnet and isinstance(part, Tokens):
            return Tokens(list(map(self.spell, part.tokens)), part.ends)
        return super()._normalised(part)

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if self.verbatim and isinstance(part, Tokens) and not scanner.lexicon.growing:
            part = self._as_in_arpa(part, scanner.lexicon)
        return super()._scan(part, scanner, keep_blank, trim)

    def _as_in_arpa(self, part: Tokens, lexicon: Lexicon) -> Tokens:
        """An exported model knows a token that holds spaces only by the spelling that it got."""
        try:
            spaced = [t for t in set(part.tokens) if isinstance(t, str) and " " in t]
        except TypeError:  # the scanner says which is no token
            return part
        own = {token: self.spell(token) for token in spaced}
        new = {t: s.replace(" ", ARPA_SPACE) for t, s in own.items() if lexicon.id_of(s) < 0}
        return Tokens(list(map(new.get, part.tokens, part.tokens)), part.ends) if new else part

    def respells(self, part: Part) -> bool:
        if self.verbatim or isinstance(part, Integers):
            return False
        if isinstance(part, Lines):
            return normalise_lines(part.data, False) != part.data
        texts = strings_of(part) if isinstance(part, Texts) else map(str, part.tokens)
        return respells("\n".join(texts))


def _with_spaces(vocabulary: Vocabulary) -> Vocabulary:
    """An exported model's symbols as they were before, with the same ids."""
    if ARPA_SPACE.encode() not in vocabulary.data.tobytes():
        return vocabulary
    spaced = Vocabulary([s if s == ARPA_SPACE else s.replace(ARPA_SPACE, " ") for s in vocabulary])
    return spaced if len(spaced) == len(vocabulary) else vocabulary


class IntegerIds(Unit):
    """Integers, whose symbols are their decimal forms; in text, separated by white space."""

    name = "id"
    flags = ()
    plain = False

    def clean(self, text: str) -> str:
        return self.clean_lines(text.encode()).decode()

    def clean_lines(self, data: bytes) -> bytes:
        if data.translate(None, b"0123456789- \t\r\n"):
            text = normalise(data.decode(), False)
            if stray := re.search(r"(?<!\S)(?!(?:-?[0-9]+|</?s>|<unk>)(?!\S))\S+", text):
                raise InputError(
                    f"{stray[0]!r:.40} is not an integer; put white space between ids,"
                    " or choose another unit"
                )
            return text.encode()
        return data


class Characters(Unit):
    """Code points, or with `letters27` Shannon's alphabet of a to z and the space."""

    name = "char"
    mode = CHARACTERS
    flags = ("lowercase", "normalize", "letters27", "join_lines")
    separator = ""
    cuts_words = True

    def __init__(self, version: int = VERSION, **options: Any) -> None:
        super().__init__(version, **options)
        self.letters27 = "letters27" in self.options
        self.wraps = "join_lines" in self.options
        self.plain = not (self.letters27 or self.wraps)

    def read_file(self, path: Path, options: SourceOptions) -> Iterator[bytes]:
        chunks = super().read_file(path, options)
        if self.version > 1:
            chunks = without_licence(chunks)
        return paragraphs(chunks, always=True) if self.wraps else chunks

    def clean(self, text: str) -> str:
        if self.wraps and ("\n" in text or "\r" in text):
            lines = text.replace("\r\n", "\n").replace("\r", "\n")
            text = unwrapped(lines.encode()).decode().rstrip("\n") + " " * text.endswith(" ")
        return self._clean(text)

    def _rows(self, part: Lines | Texts, keep_blank: bool) -> tuple[bytes, Offsets]:
        return super()._rows(Texts(strings_of(part)) if self.wraps else part, keep_blank)

    def _clean(self, text: str) -> str:
        if not self.letters27:
            return normalise(text, self.lowercase)
        text = re.sub("[^a-z\r\n]+", " ", _bare_letters(text))
        return text.replace("\n ", "\n").replace("\r ", "\r").lstrip(" ")

    def fold(self, character: str) -> str:
        if self.letters27:
            return re.sub("[^a-z]", " ", _bare_letters(character))
        return super().fold(character)


def _bare_letters(text: str) -> str:
    return re.sub("['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())


class Bytes(Unit):
    """The bytes of each line. Those outside printable ASCII are spelled like <0xE9>."""

    name = "byte"
    mode = CODES
    flags = ("lowercase",)
    separator = ""
    cuts_words = True

    @cached_property
    def alphabet(self) -> tuple[Vocabulary, Ids]:
        symbols = Vocabulary(_byte_values())
        return symbols, symbols.ids(_byte_values())

    def clean(self, text: str) -> str:
        return text.encode().lower().decode() if self.lowercase else text

    def clean_lines(self, data: bytes) -> bytes:
        return data.lower() if self.lowercase else data

    def pack(self, texts: list[Any]) -> tuple[bytes, Offsets]:
        if isinstance(texts[0], str):
            return super().pack(texts)
        ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
        return self.clean_lines(b"".join(texts)), ends

    def spell(self, token: Any) -> str:
        return token if token in self.alphabet[0] and token[1:] else super().spell(token)

    def join(self, symbols: Sequence[str]) -> str:
        values = _byte_values()
        data = b"".join(values.get(symbol) or symbol.encode() for symbol in symbols)
        return data.decode(errors="replace")

    def fold(self, character: str) -> str:
        return character.encode().lower().decode("latin-1")

    def key(self, symbol: str) -> str | int:
        return _byte_values().get(symbol, b"").lower().decode("latin-1")


@cache
def _byte_values() -> dict[str, bytes]:
    return {chr(b) if 32 <= b < 127 else f"<0x{b:02X}>": bytes([b]) for b in range(256)}
