"""Units: the rules that cut text into symbols and join symbols into text."""

import importlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import Scanner
from anygram._core.text.utf8 import doubtful_spans, pack
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError, check_choice
from anygram.formats.files import display_name, extension, text_chunks
from anygram.symbols import Array, Ids, Offsets

# As in scanner.pyx.
WORDS, CHARACTERS, CODES = 0, 1, 2
MISSING, DROPPED = 0x40000000, 0x20000000

_HOMES = {
    "word": "units.Words",
    "prose": "prose.Prose",
    "char": "units.Characters",
    "byte": "units.Bytes",
    "id": "units.IntegerIds",
    "dna": "biology.Dna",
    "protein": "biology.Protein",
    "midi": "midi.Midi",
    "huggingface": "subwords.HuggingFace",
    "sentencepiece": "subwords.SentencePiece",
}
UNITS = tuple(name for name, home in _HOMES.items() if not home.startswith("subwords"))
FORMATS = (
    dict.fromkeys([".fa", ".fasta", ".fas", ".fna", ".ffn", ".faa", ".mfa", ".afa"], "FASTA")
    | dict.fromkeys([".fq", ".fastq"], "FASTQ")
    | dict.fromkeys([".mid", ".midi"], "MIDI")
)
_SPACES = "[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_FASTA = rb"[>@].*\n(?:[A-Z]{50,}|[ACGTNacgtn]{50,})\n"
_ARPA = rb"(?m)^[ \t]*\\data\\\s*\n\s*ngram\s+1\s*="


class Unit:
    """The common steps: read a file as lines, clean the text, scan it."""

    name: ClassVar[str]
    mode: ClassVar[int] = WORDS
    flags: ClassVar[tuple[str, ...]] = ("lowercase",)
    separator: ClassVar[str] = " "
    # Whether ASCII text needs no cleaning but lower-casing, so that it can skip Python.
    plain = True
    wraps = False  # whether a sequence may run over several lines

    def __init__(self, **options: bool) -> None:
        for option, value in options.items():
            if not isinstance(value, (bool, np.bool_)):
                raise OptionError(f"{option} must be True or False, not {value!r}")
            if value and option not in self.flags:
                raise OptionError(f"{option} does not apply to the unit {self.name}; leave it out")
        self.options = {flag: True for flag in self.flags if options.get(flag)}
        self.lowercase = "lowercase" in self.options

    @property
    def alphabet(self) -> tuple[Vocabulary, Ids] | None:
        """For a unit with a fixed set of symbols: those, and the id of each byte or integer."""
        return None

    def arrays(self) -> dict[str, Array]:
        """What a model file must hold besides the name and the options."""
        return {}

    def without(self, option: str) -> "Unit":
        return make_unit(self.name, self.options | {option: False}, self.arrays())

    def splits_like(self, other: "Unit") -> bool:
        """Whether two units are the same but for their options."""
        return self.name == other.name and all(
            np.array_equal(array, other.arrays()[key]) for key, array in self.arrays().items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unit) and self.options == other.options and self.splits_like(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return make_unit, (self.name, self.options, self.arrays())

    def scanner(self, vocabulary: Vocabulary | None = None) -> Scanner:
        """A scanner for a vocabulary, or with a lexicon of its own that takes in every symbol."""
        if self.alphabet is None:
            return Scanner(Lexicon() if vocabulary is None else vocabulary.lexicon, self.mode)
        symbols, table = self.alphabet
        if vocabulary is None:
            return Scanner(symbols.lexicon, self.mode, table)
        table = table.copy()
        named = table < len(symbols)
        table[named] = id_mapping(symbols.lexicon, vocabulary)[table[named]]
        return Scanner(vocabulary.lexicon, self.mode, table)

    def read_file(self, path: Path, encoding: str | None) -> Iterator[bytes]:
        """Yields a file in chunks of lines, a line for each row."""
        return self.read_text(path, encoding)

    def read_text(self, path: Path, encoding: str | None, strict: bool = True) -> Iterator[bytes]:
        if kind := FORMATS.get(extension(path)):
            needed = "midi" if kind == "MIDI" else "dna or protein"
            raise InputError(
                f"{path} is a {kind} file, which needs the unit {needed}, not {self.name}"
            )
        for number, chunk in enumerate(text_chunks(path, encoding, strict=strict)):
            if number == 0 and b"\\data\\" in chunk[:65536] and re.search(_ARPA, chunk[:65536]):
                raise InputError(
                    f"{display_name(path)} is an ARPA model, not text;"
                    " open it with load, or name a text file"
                )
            if number == 0 and re.match(_FASTA, chunk):
                raise InputError(
                    f"{display_name(path)} holds FASTA or FASTQ; name its unit, dna or protein"
                )
            yield chunk

    def clean(self, text: str) -> str:
        """Text in the form that the scanner splits."""
        return normalise(text, self.lowercase)

    def clean_lines(self, data: bytes) -> bytes:
        if not self.plain:
            return self.clean(data.decode()).encode()
        if bounds := doubtful_spans(data, self.lowercase):
            spans = [data[start:stop] for start, stop in pairwise([0, *bounds, len(data)])]
            spans[1::2] = [self.clean(span.decode()).encode() for span in spans[1::2]]
            data = b"".join(spans)
        return data.lower() if self.lowercase else data

    def spell(self, token: Any) -> str:
        """The symbol for a token that the user has already split off."""
        if isinstance(token, str) and token:
            return normalise(token, self.lowercase) or token
        if isinstance(token, (int, np.integer)) and not isinstance(token, bool):
            return str(token)
        raise InputError(f"a token must be a non-empty string or an integer, not {token!r:.60}")

    def join(self, symbols: Sequence[str]) -> str:
        return self.separator.join(symbols)

    def for_training(self, part: Part) -> Part:
        """A part with whatever the unit adds to training data."""
        return part

    def scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool = True
    ) -> tuple[Ids, Offsets]:
        """The unfinished ids of a part, and the starts of its rows.

        With `keep_blank` every line or text is a row; without, a file is one, and blanks vanish.
        Without `trim`, spaces that end a line are kept, as a context needs.
        """
        try:
            ids, rows = self._scan(part, scanner, keep_blank, trim)
        except UnicodeError as error:
            raise InputError(
                f"a text is not valid Unicode ({error}); decode it with its own encoding"
            ) from error
        if keep_blank:
            return ids, rows
        if isinstance(part, Lines):
            return ids, np.zeros(int(part.opens_file), np.int64)
        return ids, rows[np.diff(rows, append=len(ids)) > 0]

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if isinstance(part, Integers):
            return scanner.integers(part.values, part.ends, keep_blank)
        if isinstance(part, Tokens):
            return scanner.tokens(part.tokens, part.ends, keep_blank, self.spell, self.lowercase)
        if isinstance(part, Texts):
            data, ends = self.pack(part.texts)
        else:
            data = self.clean_lines(part.data)
            if keep_blank:
                ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 10) + 1
            else:
                ends = np.array([len(data)], np.int64)
        return scanner.lines(data, ends, keep_blank, trim)

    def pack(self, texts: list[Any]) -> tuple[bytes, Offsets]:
        """Cleaned texts end to end, and where each stops."""
        data, ends = pack(as_strings(texts), self.clean, self.lowercase, not self.plain)
        return data.lower() if self.lowercase else data, ends


class Words(Unit):
    """Split at white space. `verbatim` is KenLM's rule: ASCII white space, no normalisation."""

    name = "word"
    flags = ("lowercase", "verbatim")

    def clean(self, text: str) -> str:
        return text if "verbatim" in self.options else normalise(text, self.lowercase)

    def spell(self, token: Any) -> str:
        symbol = super().spell(token)
        return token if "verbatim" in self.options and isinstance(token, str) else symbol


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
    flags = ("lowercase", "letters27")
    separator = ""

    def __init__(self, **options: bool) -> None:
        super().__init__(**options)
        self.plain = "letters27" not in self.options

    def clean(self, text: str) -> str:
        if self.plain:
            return normalise(text, self.lowercase)
        text = unicodedata.normalize("NFKD", text).casefold()
        text = re.sub("[^a-z\r\n]+", " ", re.sub("['’\u0300-\u036f]", "", text))
        return text.replace("\n ", "\n").replace("\r ", "\r").lstrip(" ")


class Bytes(Unit):
    """The bytes of each line. Those outside printable ASCII are spelled like <0xE9>."""

    name = "byte"
    mode = CODES

    @cached_property
    def alphabet(self) -> tuple[Vocabulary, Ids]:
        symbols = Vocabulary(_byte_values())
        return symbols, symbols.ids(_byte_values())

    def read_file(self, path: Path, encoding: str | None) -> Iterator[bytes]:
        return self.read_text(path, encoding, strict=False)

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


@cache
def _byte_values() -> dict[str, bytes]:
    return {chr(b) if 32 <= b < 127 else f"<0x{b:02X}>": bytes([b]) for b in range(256)}


def normalise(text: str, lowercase: bool) -> str:
    """NFC, with plain spaces for Unicode's and no byte-order marks."""
    if lowercase:
        text = text.lower()
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub(_SPACES, " ", text.replace("\ufeff", "")))


def as_strings(texts: list[Any]) -> list[str]:
    return texts if isinstance(texts[0], str) else list(map(bytes.decode, texts))


def id_mapping(lexicon: Lexicon, vocabulary: Vocabulary) -> Ids:
    """The vocabulary's id for each symbol of a lexicon, or MISSING."""
    found = vocabulary.lexicon.translate(lexicon)
    return np.where(found < 0, MISSING, found).astype(np.uint32)


def make_unit(name: str, options: dict[str, Any], arrays: dict[str, Array] | None = None) -> Unit:
    module, _, kind = _HOMES[check_choice("unit", name, _HOMES)].partition(".")
    unit = getattr(importlib.import_module(f"anygram.corpus.{module}"), kind)
    return unit(**(arrays or {}), **options)
