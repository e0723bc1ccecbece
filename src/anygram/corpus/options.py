"""The options of reading, as typed records, and the one place that checks and sorts them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, cast

from anygram.errors import OptionError, check_choice, check_integer
from anygram.formats.files import check_encoding

FILE_FORMATS = ("text", "jsonl", "csv", "tsv", "parquet", "xlsx", "fasta", "fastq", "midi")


class SourceOptions(TypedDict, total=False):
    """How to get text out of a file or a table. None, and False, mean the default."""

    encoding: str | None
    format: str | None  # one of FILE_FORMATS, where the name and the content do not tell
    field: str | None  # the column or JSON field that holds the text
    group: str | list[str] | None  # a token a row: the column that says which sequence
    sort: str | list[str] | None  # and the column that orders it
    sheet: str | None  # of a workbook
    weight: str | None  # the column that says how often a row counts
    separator: str | None  # what stands between tokens, which may then hold spaces
    skip_malformed: bool  # leave out damaged lines and rows
    track: int | str | None  # midi: the track with the tune, by name or from 1


class UnitOptions(TypedDict, total=False):
    """How text becomes symbols. A model stores these."""

    lowercase: bool
    verbatim: bool  # word: tokens as KenLM reads them
    normalize: str | None  # "ccnet"
    letters27: bool  # char
    join_lines: bool  # char
    both_strands: bool  # dna
    intervals: bool  # midi
    durations: bool  # midi


class ReadOptions(SourceOptions, UnitOptions, total=False):
    """How to read a corpus and learn its vocabulary."""

    unit: Any  # one of UNITS, or a Hugging Face or SentencePiece tokeniser or its file
    min_count: int | None  # rarer symbols become <unk>
    max_vocabulary: int | None  # the most symbols to keep, besides the three reserved ones
    vocabulary: Iterable[str] | str | os.PathLike[str] | int | None  # symbols, a file, or 0..n-1


def option_names(record: Any) -> tuple[str, ...]:
    """The options of a TypedDict."""
    return tuple(record.__annotations__)


def check_names(options: Iterable[str], record: Any) -> None:
    """Refuses an option that the record lacks, and names the nearest that it has."""
    known = option_names(record)
    for name in options:
        if name not in known:
            from difflib import get_close_matches

            near = get_close_matches(name, known, 1)
            remedy = f"did you mean {near[0]}?" if near else f"the options are {', '.join(known)}"
            raise OptionError(f"unknown option {name}; {remedy}")


def source_part(options: Mapping[str, Any]) -> SourceOptions:
    """Those of any options that apply to further files, such as held-out text."""
    return cast(SourceOptions, _among(options, SourceOptions))


def unit_part(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of any options that belong to the unit, if they are set."""
    return {name: on for name, on in _among(options, UnitOptions).items() if on is not None}


def split_reading(options: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """The options of `read`, and the others."""
    reading = _among(options, ReadOptions)
    others = {name: value for name, value in options.items() if name not in reading}
    return cast(ReadOptions, reading), others


def check_source(options: SourceOptions) -> SourceOptions:
    """Refuses source options that are unknown, of the wrong type or at odds."""
    check_names(options, SourceOptions)
    check_encoding(options.get("encoding"))
    if options.get("format") is not None:
        check_choice("format", options["format"], FILE_FORMATS)
    for name in ("field", "weight", "sheet", "separator"):
        value = options.get(name)
        if value is not None and not (isinstance(value, str) and value):
            raise OptionError(f"{name} must be a string that is not empty, not {value!r:.60}")
    if not isinstance(options.get("track"), str | None):
        check_integer("track", options["track"], 1)
    return options


def check_options(options: ReadOptions) -> None:
    """Refuses options of `read` that are unknown, out of range or at odds."""
    check_names(options, ReadOptions)
    check_source(source_part(options))
    for name in ("min_count", "max_vocabulary"):
        if options.get(name) is not None:
            check_integer(name, options.get(name), 1, 2**62)
    trims = (options.get("min_count") or 1) > 1 or options.get("max_vocabulary") is not None
    if trims and options.get("vocabulary") is not None:
        raise OptionError("a declared vocabulary takes no min_count or max_vocabulary; give one")


def _among(options: Mapping[str, Any], record: Any) -> dict[str, Any]:
    return {name: options[name] for name in option_names(record) if name in options}
