"""What a file holds, by its name or its first lines, so that none is read as words in error."""

import re

from anygram.corpus.options import SourceOptions
from anygram.errors import InputError
from anygram.formats.files import FileName, display_name, extension

KINDS = (
    dict.fromkeys([".fa", ".fasta", ".fas", ".fsa", ".fna", ".ffn", ".frn", ".faa"], "fasta")
    | dict.fromkeys([".mfa", ".afa", ".mpfa", ".pep"], "fasta")
    | dict.fromkeys([".fq", ".fastq"], "fastq")
    | dict.fromkeys([".mid", ".midi", ".rmi", ".kar", ".smf"], "midi")
)
_HEAD = 1 << 16  # bytes that are looked at
_ARPA = rb"(?m)^[ \t]*\\data\\\s*\n\s*ngram\s+1\s*="
# A pattern for the start of a file, what such a file holds, and the remedy.
_STRUCTURED = (
    (
        rb"\s*(?:[;#].*\n)*[>@].*\n(?:[A-Z]{50,}|(?i:[ACGTU]{4,}|[ACGTUNRYSWKMBDHV-]{20,}))\s*\n",
        "FASTA or FASTQ",
        "name its unit, dna or protein",
    ),
    (
        rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\["[^\n]*"\]\n',
        "JSON",
        "read it with --format jsonl",
    ),
    (
        rb"(?:(?=[^\t\n]*[^\t\n 0-9-])[^\t\n]+\t[0-9]+ *\n){3,}+(?:[^\n]*\Z)",
        "counts",
        "give it a header, and name its columns with --format tsv --field and --weight",
    ),
    (
        rb"(?:!.*\n)*\*\*kern|(?:%.*\n|\n)*X: *[0-9]+ *\n[A-Z]:|(?s:<\?xml.{0,300}<\S* ?score-)",
        "musical notation",
        "convert it to MIDI",
    ),
    (
        rb"LOCUS {2}|# STOCKHOLM |CLUSTAL[ W]|@(?:HD|SQ)\t[A-Z]{2}:|##fileformat=VCF|##gff-v",
        "annotated or aligned sequences",
        "convert it to FASTA",
    ),
    (rb"(?:#.*\n)*1(?:-2)?(?:\t[^\t\n]+){9}\n[12]\t", "CoNLL-U", "extract its text"),
)
# Models of characters or subwords are often trained on source code, so only words mind these.
_MARKUP = (rb"(?i)\s*(?:<\?xml |<!doctype html|<html[ >]|\{\\rtf)", "markup", "extract its text")


def file_kind(path: FileName, options: SourceOptions) -> str | None:
    """fasta, fastq or midi; None for text and tables."""
    named = options.get("format")
    if named is None:
        return KINDS.get(extension(path))
    return named if named in KINDS.values() else None


def check_text(path: FileName, first: bytes, options: SourceOptions, words: bool) -> None:
    """Refuses a file whose first chunk shows that it is not plain text."""
    if options.get("format") == "text":
        return
    name, head = display_name(path), first[:_HEAD]
    if b"\\data\\" in head and re.search(_ARPA, head):
        raise InputError(
            f"{name} is an ARPA model, not text; open it with load, or name a text file"
        )
    if options.get("separator"):
        return
    for pattern, content, remedy in (*_STRUCTURED, *[_MARKUP] * words):
        if re.match(pattern, head):
            raise InputError(f"{name} holds {content}; {remedy}, or give --format text")
