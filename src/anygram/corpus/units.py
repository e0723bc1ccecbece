"""Units: the rules that cut text into symbols and join symbols into text."""

import importlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import Scanner
from anygram._core.text.spelling import Speller
from anygram._core.text.utf8 import pack
from anygram.corpus.kinds import check_text, file_kind
from anygram.corpus.normalising import (
    NORMALISERS,
    ccnet,
    ccnet_characters,
    normalise,
    normalise_lines,
    without_surrogates,
)
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError, check_choice, check_integer
from anygram.formats.files import display_name, text_chunks
from anygram.symbols import END, START, Array, Ids, Offsets

# Of the rules. A model keeps the one that it was trained under, so that its scores never change.
# 2: every outer <s> and </s> is dropped; tokens with spaces are found in text; prose has a kernel;
# char drops Gutenberg's licence; subword tokenisers get each line as it is.
VERSION = 2

# As in scanner.pyx.
WORDS, CHARACTERS, CODES, LMPLZ = 0, 1, 2, 3
MISSING, DROPPED = 0x40000000, 0x20000000

_HOMES = {
    "word": "plain.Words",
    "prose": "prose.Prose",
    "char": "plain.Characters",
    "byte": "plain.Bytes",
    "id": "plain.IntegerIds",
    "tuple": "tuples.Tuples",
    "dna": "biology.Dna",
    "protein": "biology.Protein",
    "midi": "midi.Midi",
    "huggingface": "subwords.HuggingFace",
    "sentencepiece": "subwords.SentencePiece",
}
UNITS = tuple(name for name, home in _HOMES.items() if not home.startswith("subwords"))
_OUTER_MARKERS = r"(?m)^[ \t]*+(?:<s> ?)++|</s>(?: ?</s>){0,64}+(?=[ \t]*\r?$)"


class Unit:
    """The common steps: read a file as lines, clean the text, scan it."""

    name: ClassVar[str]
    mode: ClassVar[int] = WORDS
    flags: ClassVar[tuple[str, ...]] = ("lowercase", "normalize")
    separator = " "
    # Whether ASCII text needs no cleaning but lower-casing, so that it can skip Python.
    plain = True
    wraps = False  # whether a sequence may run over several lines
    cuts_words = False  # whether the symbols are parts of words
    spaced = False  # whether the symbols are words, which white space parts

    def __init__(self, version: int = VERSION, **options: Any) -> None:
        self.version = check_integer("the version of the rules", version, 1, VERSION)
        for option, value in options.items():
            if option == "normalize" and value:
                check_choice(option, value, NORMALISERS)
            elif not isinstance(value, str | bool if option == "separator" else bool | np.bool_):
                raise OptionError(f"{option} must be True or False, not {value!r}")
            if value and option not in self.flags:
                raise OptionError(f"{option} does not apply to the unit {self.name}; leave it out")
        chosen = ((flag, options[flag]) for flag in self.flags if options.get(flag))
        self.options = {flag: value if isinstance(value, str) else True for flag, value in chosen}
        self.lowercase = "lowercase" in self.options
        self.ccnet = "normalize" in self.options
        self.markers = 1 if version == 1 else 1 << 30  # the most to drop from an end of a line

    @property
    def alphabet(self) -> tuple[Vocabulary, Ids] | None:
        """For a unit with a fixed set of symbols: those, and the id of each byte or integer."""
        return None

    def arrays(self) -> dict[str, Array]:
        """What a model file must hold besides the name, the options and the version."""
        return {}

    def but(self, **options: Any) -> Self:
        """The same unit with some options changed."""
        return type(self)(**self.arrays(), version=self.version, **(self.options | options))

    def without(self, option: str) -> Self:
        return self.but(**{option: False})

    def splits_like(self, other: "Unit") -> bool:
        """Whether two units are the same but for their options and versions."""
        return self.name == other.name and all(
            np.array_equal(array, other.arrays()[key]) for key, array in self.arrays().items()
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Unit)
            and (self.options, self.version) == (other.options, other.version)
            and self.splits_like(other)
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_unit, (self.name, self.options, self.arrays(), self.version)

    def scanner(
        self, vocabulary: Vocabulary | None = None, speller: Speller | None = None
    ) -> Scanner:
        """A scanner for a vocabulary, or for training, one that takes in every symbol."""
        if self.alphabet is None:
            lexicon = Lexicon() if vocabulary is None else vocabulary.lexicon
            return Scanner(lexicon, self.mode, None, speller, self.markers)
        symbols, table = self.alphabet
        if vocabulary is None:
            return Scanner(symbols.lexicon, self.mode, table, None, self.markers)
        table = table.copy()
        named = table < len(symbols)
        table[named] = id_mapping(symbols.lexicon, vocabulary, speller)[table[named]]
        return Scanner(vocabulary.lexicon, self.mode, table, speller, self.markers)

    def spelling_scanner(self, vocabulary: Vocabulary) -> Scanner:
        """A scanner that cuts text as the vocabulary's does, and keeps every symbol's spelling."""
        return self.scanner()

    def read_file(self, path: Path, options: SourceOptions) -> Iterator[bytes]:
        """Yields a file in chunks of lines, a line for each row."""
        if kind := file_kind(path, options):
            needed = "midi" if kind == "midi" else "dna or protein"
            raise InputError(
                f"{display_name(path)} is a {kind.upper()} file, which needs the unit {needed},"
                f" not {self.name}; or give --format text"
            )
        chunks = text_chunks(
            path,
            options.get("encoding"),
            strict=self.mode != CODES,
            skip_malformed=bool(options.get("skip_malformed")),
            anything=options.get("format") == "text",
        )
        for number, chunk in enumerate(chunks):
            if number == 0:
                check_text(path, chunk, options, self.spaced)
            yield chunk.replace(b"\r", b" ")  # in a row, the scanner takes CR for a line break

    def clean(self, text: str) -> str:
        """Text in the form that the scanner splits."""
        return normalise(text, self.lowercase)

    def clean_lines(self, data: bytes) -> bytes:
        if self.plain:
            return normalise_lines(data, self.lowercase)
        return self.clean(data.decode()).encode()

    def pack(self, texts: list[Any]) -> tuple[bytes, Offsets]:
        """Cleaned texts end to end, and where each stops."""
        data, ends = pack(as_strings(texts), self.clean, self.lowercase, not self.plain)
        return data.lower() if self.lowercase else data, ends

    def spell(self, token: Any) -> str:
        """The symbol for a token that the user has already split off."""
        if isinstance(token, str) and token:
            return normalise(token, self.lowercase) or token
        if isinstance(token, (int, np.integer)) and not isinstance(token, bool):
            return str(token)
        hint = "; tuples need the unit tuple" if isinstance(token, tuple) else ""
        raise InputError(
            f"a token must be a non-empty string or an integer, not {token!r:.60}{hint}"
        )

    def fitted(self, opening: list[Part]) -> "Unit":
        """The unit with any option that the start of the training data implies."""
        return self

    def for_training(self, part: Part) -> Part:
        """A part with whatever the unit adds to training data."""
        return part

    def respells(self, part: Part) -> bool:
        """Whether some word of a part is read in another spelling than KenLM would give it."""
        return False

    def scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool = True
    ) -> tuple[Ids, Offsets]:
        """The unfinished ids of a part, and the starts of its rows.

        With `keep_blank` every line or text is a row; without, a file is one, and blanks vanish.
        Without `trim`, spaces that end a line are kept, as a context needs.
        """
        try:
            try:
                ids, rows = self._scan(self._normalised(part), scanner, keep_blank, trim)
            except UnicodeEncodeError:
                ids, rows = self._scan(self._normalised(_mended(part)), scanner, keep_blank, trim)
        except UnicodeError as error:
            raise InputError(
                f"a text is not valid Unicode ({error}); decode it with its own encoding"
            ) from error
        if keep_blank:
            return ids, rows
        if isinstance(part, Lines) and not part.are_rows:
            return ids, np.zeros(int(part.opens_file), np.int64)
        return ids, rows[np.diff(rows, append=len(ids)) > 0]

    def _normalised(self, part: Part) -> Part:
        if self.ccnet and isinstance(part, (Lines, Texts)):
            return Texts(list(map(ccnet, strings_of(part))))
        return part

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if isinstance(part, Integers):
            return scanner.integers(part.values, part.ends, keep_blank)
        if isinstance(part, Tokens):
            return scanner.tokens(part.tokens, part.ends, keep_blank, self.spell, self.lowercase)
        return scanner.lines(*self._rows(part, keep_blank), keep_blank, trim)

    def _rows(self, part: Lines | Texts, keep_blank: bool) -> tuple[bytes, Offsets]:
        """Cleaned text, and where each row of it stops."""
        if isinstance(part, Texts):
            return self.pack(part.texts)
        data = self.clean_lines(part.data)
        return data, line_ends(data) if keep_blank or part.are_rows else np.array([len(data)])

    def join(self, symbols: Sequence[str]) -> str:
        return self.separator.join(symbols)

    def continued(self, prompt: Any, symbols: Sequence[str]) -> str:
        """A prompt, as the user wrote it, and the symbols that were generated after it."""
        if isinstance(prompt, str) and not prompt:
            return self.join(symbols)
        written, before = self.opening(prompt)
        tail = before[-2:]  # enough to settle the spacing
        return written + self.join([*tail, *symbols])[len(self.join(tail)) :]

    def opening(self, prompt: Any) -> tuple[str, list[str]]:
        """A prompt as text that symbols can follow, and the symbols of its last sequence."""
        if isinstance(prompt, bytes):
            prompt = prompt.decode(errors="replace")
        elif not isinstance(prompt, str):
            prompt = tuple(tuple(token) if isinstance(token, list) else token for token in prompt)
        return _opening(self, prompt)

    def tokens(self, symbols: Sequence[str]) -> list[Any]:
        """Symbols as the tokens that a user would pass."""
        return list(symbols)

    def label(self, symbol: str) -> str:
        """A symbol as a plot should name it."""
        return symbol

    # For spans.py, which finds symbols in the text as typed by comparing folded forms.

    def blanked(self, text: str) -> str:
        """The text, at the same length, with NUL for markers that are dropped."""
        if "s>" not in text or self.mode == CODES:
            return text
        return re.sub(_OUTER_MARKERS, lambda found: "\0" * len(found[0]), text)

    def fold(self, character: str) -> str:
        """A form of a character that cleaning does not change."""
        if self.ccnet:
            return "".join(map(self._fold, ccnet_characters(character.lower())))
        return self._fold(character)

    def _fold(self, character: str) -> str:
        if character.isspace():
            return "\n" if character in "\r\n" and not self.wraps else " "
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        return "".join("\u0300" if unicodedata.combining(c) else c for c in folded if c != " ")

    def key(self, symbol: str) -> str | int:
        """A symbol's folded form, or how else the kernel is to find it."""
        return "".join(map(self.fold, symbol))

    def runs_on(self, character: str) -> bool:
        """Whether a symbol that has no key takes in a run of such characters."""
        return not character.isspace()


@lru_cache(4)  # one prompt is continued many times
def _opening(unit: Unit, prompt: str | tuple[Any, ...]) -> tuple[str, list[str]]:
    if isinstance(prompt, str):
        part: Part = Texts([prompt if unit.wraps else re.split("[\r\n]", prompt)[-1]])
    elif unit.alphabet and prompt and isinstance(prompt[0], (int, np.integer)):
        part = Integers(np.array(prompt, np.int64), np.array([len(prompt)]))
    else:
        part = Tokens(list(prompt), np.array([len(prompt)]))
    scanner = unit.spelling_scanner(Vocabulary())
    ids = unit.scan(part, scanner, True, trim=False)[0]
    ids = ids[np.flatnonzero(ids == START)[-1] :]
    symbols = scanner.lexicon.spell(ids[(ids > END) & (ids < len(scanner.lexicon))].astype("i8"))
    if not isinstance(prompt, str):
        prompt = unit.join(symbols if isinstance(part, Integers) else list(map(unit.spell, prompt)))
    gap = unit.separator if unit.separator in unit.join(["1", "2"]) else ""
    if gap and symbols:
        return prompt.rstrip().removesuffix(gap), symbols
    return prompt + gap * bool(prompt[-1:].strip()), symbols


def _mended(part: Part) -> Part:
    if not isinstance(part, (Texts, Tokens)):
        return part
    mended = [without_surrogates(item) if isinstance(item, str) else item for item in part[0]]
    return Texts(mended) if isinstance(part, Texts) else Tokens(mended, part.ends)


def as_strings(texts: list[Any]) -> list[str]:
    return texts if not texts or isinstance(texts[0], str) else list(map(bytes.decode, texts))


def strings_of(part: Lines | Texts) -> list[str]:
    return (
        as_strings(part.texts) if isinstance(part, Texts) else part.data.decode().split("\n")[:-1]
    )


def line_ends(data: bytes) -> Offsets:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == 10) + 1


def id_mapping(lexicon: Lexicon, vocabulary: Vocabulary, speller: Speller | None = None) -> Ids:
    """The vocabulary's id for each symbol of a lexicon, or MISSING and the cost of spelling it."""
    found = vocabulary.lexicon.translate(lexicon)
    absent = MISSING if speller is None else MISSING | speller.units_of(lexicon)
    return np.where(found < 0, absent, found).astype(np.uint32)


def unit_class(name: str) -> type[Unit]:
    module, _, kind = _HOMES[check_choice("unit", name, _HOMES)].partition(".")
    return getattr(importlib.import_module(f"anygram.corpus.{module}"), kind)


def make_unit(
    name: str,
    options: dict[str, Any],
    arrays: dict[str, Array] | None = None,
    version: int = VERSION,
) -> Unit:
    return unit_class(name)(**(arrays or {}), version=version, **options)
