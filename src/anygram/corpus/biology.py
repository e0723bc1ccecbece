"""DNA and protein, from FASTA, FASTQ or a sequence a line."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from anygram._core.text.scanner import Scanner
from anygram.corpus.parts import Lines, Part, Texts, Tokens
from anygram.corpus.units import CODES, DROPPED, FORMATS, Unit
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError, require
from anygram.formats.files import CHUNK_BYTES, display_name, extension, text_chunks
from anygram.symbols import BREAK, Ids, Offsets

_GAPS = b"-.~ \t\v\f\r\n"
_PROTEIN_ONLY = b"EFIJLOPQZefijlopqz"
_COMPLEMENT = bytes.maketrans(b"ACGTUacgtu", b"TGCAATGCAA")
_TO_ASCII = bytes(range(128)) + b"!" * 128  # dnaio refuses other bytes, even in a name


class Residues(Unit):
    """Letters in either case. Gaps are dropped, and an ambiguous letter is a break."""

    mode = CODES
    flags: ClassVar[tuple[str, ...]] = ()
    separator = ""
    plain = False
    letters: ClassVar[str]
    synonyms: ClassVar[dict[str, str]] = {}
    ambiguous: ClassVar[str]

    @cached_property
    def alphabet(self) -> tuple[Vocabulary, Ids]:
        symbols = Vocabulary(self.letters)
        ids = {letter: symbols.index(letter) for letter in self.letters}
        ids |= {letter: ids[same] for letter, same in self.synonyms.items()}
        table = np.full(256, DROPPED, np.uint32)
        for letter, symbol in (ids | dict.fromkeys(self.ambiguous, BREAK)).items():
            table[[ord(letter), ord(letter.lower())]] = symbol
        return symbols, table

    def read_file(self, path: Path, encoding: str | None) -> Iterator[bytes]:
        if FORMATS.get(extension(path)) == "MIDI":
            raise InputError(f"{path} is a MIDI file, which needs the unit midi, not {self.name}")
        for chunk in _sequence_lines(path, encoding):
            self._check(chunk, display_name(path))
            yield chunk

    def clean(self, text: str) -> str:
        return text

    def clean_lines(self, data: bytes) -> bytes:
        # A closing * only marks the end of a protein.
        return re.sub(rb"\*(?=[-. \t]*[\r\n])", b" ", data) if b"*" in data else data

    def pack(self, texts: list[Any]) -> tuple[bytes, Offsets]:
        data, ends = super().pack(texts)
        self._check(data, "a text")
        return self.clean_lines(data), ends

    def spell(self, token: Any) -> str:
        symbol = super().spell(token)
        return symbol.upper() if len(symbol) == 1 else symbol

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        return super()._scan(self._as_text(part), scanner, keep_blank, trim)

    def _as_text(self, part: Part) -> Lines | Texts:
        if isinstance(part, (Lines, Texts)):
            return part
        tokens = part.tokens if isinstance(part, Tokens) else part.values.tolist()
        spans = zip([0, *part.ends], part.ends, strict=False)
        try:
            return Texts(["".join(tokens[start:stop]) for start, stop in spans])
        except TypeError:
            raise InputError(f"the unit {self.name} reads letters; pass strings") from None

    def _check(self, data: bytes, where: str) -> None:
        known = self.letters + "".join(self.synonyms) + self.ambiguous
        if stray := data.translate(None, (known + known.lower()).encode() + _GAPS):
            remedy = "remove it, or choose another unit"
            if stray[0] in _PROTEIN_ONLY:
                remedy = "if this is protein, use the unit protein"
            elif stray[0] in b">@":
                remedy = "pass FASTA or FASTQ as a file, whose first line is a header"
            shown = repr(chr(stray[0])) if stray[0] != 33 and stray[0] < 128 else "a character"
            raise InputError(f"{where} holds {shown}, which is no letter of {self.name}; {remedy}")


class Dna(Residues):
    """A, C, G and T. With `both_strands`, training also sees each reverse complement."""

    name = "dna"
    flags = ("both_strands",)
    letters = "ACGT"
    synonyms: ClassVar[dict[str, str]] = {"U": "T"}
    ambiguous = "NRYSWKMBDHVX?"

    def for_training(self, part: Part) -> Part:
        if "both_strands" not in self.options:
            return part
        part = self._as_text(part)
        if isinstance(part, Lines):
            return Lines(_both_strands(part.data), part.opens_file)
        data, ends = self.pack(part.texts)
        spans = zip([0, *ends], ends, strict=False)
        return Texts([_both_strands(data[start:stop]) for start, stop in spans])


class Protein(Residues):
    """The twenty amino acids, with selenocysteine and pyrrolysine."""

    name = "protein"
    letters = "ACDEFGHIKLMNPQRSTVWYUO"
    ambiguous = "XBZJ*?"


def unit_of(path: Path, encoding: str | None) -> str:
    """Whether a FASTA or FASTQ file is of DNA or protein, by its extension or else its letters."""
    if extension(path) == ".faa":
        return "protein"
    if extension(path) in (".fna", ".ffn", ".fq", ".fastq"):
        return "dna"
    if not path.is_file():
        raise OptionError(f"{path} can be read only once; name its unit, dna or protein")
    start = re.sub(rb"(?m)^[>;#].*", b"", next(text_chunks(path, encoding), b"")[:65536])
    # One stray letter among bases is a damaged file, which the unit dna will report.
    others = len(start) - len(start.translate(None, _PROTEIN_ONLY))
    return "protein" if 20 * others > len(start.translate(None, _GAPS)) else "dna"


def _both_strands(lines: bytes) -> bytes:
    forward = lines.splitlines()
    backward = reversed(b"\n".join(forward).translate(_COMPLEMENT)[::-1].split(b"\n"))
    return b"\n".join([*chain.from_iterable(zip(forward, backward, strict=False)), b""])


def _sequence_lines(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Chunks that have a sequence on each line."""
    chunks = text_chunks(path, encoding, strict=False)
    first = next(chunks, b"")
    opening = re.match(rb"\s*(?:[;#].*\n\s*)*(?=([>@]))", first)
    if opening is None:
        yield from chain([first], chunks)
        return
    dnaio = require("dnaio", "bio")
    reader = dnaio.FastaReader if opening[1] == b">" else dnaio.FastqReader
    stream = _Stream(_without_last_blanks(first[opening.end() :], chunks))
    lines, size = [], 0
    try:
        with reader(io.BufferedReader(stream, CHUNK_BYTES)) as records:
            for record in records:
                lines.append(record.sequence)
                size += len(lines[-1]) + 1
                if size >= CHUNK_BYTES:
                    yield "\n".join([*lines, ""]).encode()
                    lines, size = [], 0
    except dnaio.FileFormatError as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{display_name(path)} is damaged: {reason}") from error
    yield "\n".join([*lines, ""]).encode()


def _without_last_blanks(held: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in rest:
        yield held
        held = chunk
    held = held.rstrip()
    yield held + (b"\n\n" if held.endswith(b"\n\n+") else b"\n")  # an empty read keeps its line


class _Stream(io.RawIOBase):
    """Chunks as a file of ASCII, with no spaces at the ends of lines."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.rest:
            chunk = next(self.chunks, b"")
            if b" \n" in chunk or b"\t" in chunk:
                chunk = b"\n".join(map(bytes.rstrip, chunk.split(b"\n")))
            self.rest = memoryview(chunk if chunk.isascii() else chunk.translate(_TO_ASCII))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
