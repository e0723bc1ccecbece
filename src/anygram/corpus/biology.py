"""DNA and protein, from FASTA, FASTQ or a sequence a line."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from anygram._core.text.records import RecordParser
from anygram._core.text.scanner import Scanner
from anygram.corpus.kinds import file_kind
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Lines, Part, Texts, Tokens
from anygram.corpus.units import CODES, DROPPED, VERSION, Unit
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError
from anygram.formats.files import FileName, display_name, extension, text_chunks
from anygram.formats.notices import warn
from anygram.symbols import BREAK, Ids, Offsets

_GAPS = b"-.~ \t\v\f\r\n"
_PROTEIN_ONLY = b"EFIJLOPQZefijlopqz"
_COMPLEMENT = bytes.maketrans(b"ACGTUacgtu", b"TGCAATGCAA")


class Records(NamedTuple):
    """A line for each record. FASTA has no qualities, and bare sequences have no names either."""

    names: bytes
    sequences: bytes
    qualities: bytes


class Residues(Unit):
    """Letters in either case. Gaps are dropped, and an ambiguous letter is a break."""

    mode = CODES
    flags: ClassVar[tuple[str, ...]] = ()
    separator = ""
    plain = False
    letters: str
    synonyms: ClassVar[dict[str, str]] = {}  # letters that are read as each other
    ambiguous: ClassVar[str]

    @cached_property
    def alphabet(self) -> tuple[Vocabulary, Ids]:
        return self._alphabet(self.letters)

    def _alphabet(self, letters: str) -> tuple[Vocabulary, Ids]:
        symbols = Vocabulary(letters)
        ids = {letter: symbols.index(letter) for letter in letters}
        ids |= {letter: ids[same] for letter, same in self.synonyms.items() if letter not in ids}
        table = np.full(256, DROPPED, np.uint32)
        for letter, symbol in (ids | dict.fromkeys(self.ambiguous, BREAK)).items():
            table[[ord(letter), ord(letter.lower())]] = symbol
        return symbols, table

    def spelling_scanner(self, vocabulary: Vocabulary) -> Scanner:
        symbols, table = self._alphabet(self.letters + "".join(self.synonyms))
        return Scanner(symbols.lexicon, CODES, table)

    def read_file(self, path: Path, options: SourceOptions) -> Iterator[bytes]:
        if file_kind(path, options) == "midi":
            raise InputError(f"{path} is a MIDI file, which needs the unit midi, not {self.name}")
        for batch in records(path, options):
            self._check(batch.sequences, display_name(path))
            yield batch.sequences

    def fold(self, character: str) -> str:
        letter = character.upper()
        return letter if letter in self.letters or letter in self.synonyms else "\0"

    def clean(self, text: str) -> str:
        return text

    def clean_lines(self, data: bytes) -> bytes:
        self._check(data, "a text")
        # A closing * only marks the end of a protein.
        return re.sub(rb"\*(?=[-. \t]*[\r\n])", b" ", data) if b"*" in data else data

    def pack(self, texts: list[Any]) -> tuple[bytes, Offsets]:
        data, ends = super().pack(texts)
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
    """A, C, G and T. With `both_strands`, training also sees each reverse complement.

    With `rna`, which the training data implies, the last is spelled U.
    """

    name = "dna"
    flags = ("both_strands", "rna")
    synonyms: ClassVar[dict[str, str]] = {"U": "T", "T": "U"}
    ambiguous = "NRYSWKMBDHVX?"

    def __init__(self, version: int = VERSION, **options: Any) -> None:
        super().__init__(version, **options)
        self.letters = "ACGU" if "rna" in self.options else "ACGT"

    def fitted(self, opening: list[Part]) -> Unit:
        data = b"".join(self._rows(self._as_text(part), False)[0] for part in opening).upper()
        return self.but(rna=b"U" in data and b"T" not in data)

    def for_training(self, part: Part) -> Part:
        if "both_strands" not in self.options:
            return part
        part = self._as_text(part)
        if isinstance(part, Lines):
            return part._replace(data=_both_strands(part.data))
        data, ends = self.pack(part.texts)
        spans = zip([0, *ends], ends, strict=False)
        return Texts([_both_strands(data[start:stop]) for start, stop in spans])


class Protein(Residues):
    """The twenty amino acids, with selenocysteine and pyrrolysine."""

    name = "protein"
    letters = "ACDEFGHIKLMNPQRSTVWYUO"
    ambiguous = "XBZJ*?"


def unit_of(path: Path, options: SourceOptions) -> str:
    """Whether a FASTA or FASTQ file is of DNA or protein, by its extension or else its letters."""
    if extension(path) in (".faa", ".pep", ".mpfa"):
        return "protein"
    if extension(path) in (".fna", ".ffn", ".frn") or file_kind(path, options) == "fastq":
        return "dna"
    if not path.is_file():
        raise OptionError(
            f"{display_name(path)} can be read only once; name its unit, dna or protein"
        )
    start = next(records(path, options), Records(b"", b"", b"")).sequences[:65536]
    # One stray letter among bases is a damaged file, which the unit dna will report.
    others = len(start) - len(start.translate(None, _PROTEIN_ONLY))
    return "protein" if 20 * others > len(start.translate(None, _GAPS)) else "dna"


def _both_strands(lines: bytes) -> bytes:
    forward = lines.splitlines()
    backward = reversed(b"\n".join(forward).translate(_COMPLEMENT)[::-1].split(b"\n"))
    return b"\n".join([*chain.from_iterable(zip(forward, backward, strict=False)), b""])


def records(path: FileName, options: SourceOptions) -> Iterator[Records]:
    """The records of FASTA or FASTQ, or of a file with a sequence on each line, in batches."""
    chunks = text_chunks(path, options.get("encoding"), strict=False)
    first = next(chunks, b"")
    opening = re.match(rb"\s*+(?:[;#].*\n\s*+)*+([>@])", first)
    if opening is None:
        yield from (
            Records(b"", chunk.replace(b"\r", b" "), b"") for chunk in chain([first], chunks)
        )
        return
    parser = RecordParser(opening[1] == b"@", bool(options.get("skip_malformed")))
    for chunk, after in pairwise(chain([first], chunks, [b""])):
        try:
            batch = Records(*parser.feed(chunk.replace(b"\r", b" "), not after))
        except ValueError as error:
            raise InputError(
                f"{display_name(path)} is damaged at {error}; mend it, or go on with"
                " --skip-malformed"
            ) from None
        if batch.sequences:
            yield batch
    if parser.skipped:
        message = f"{display_name(path)}: damaged records left out: {parser.skipped:,}"
        warn(message)
