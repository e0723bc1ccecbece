"""Writing a stream of tables to a file, in the format that its name says."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from anygram.errors import InputError, OptionError, check_choice, check_path, require
from anygram.formats.files import FileName, extension
from anygram.formats.output import for_terminal, open_output
from anygram.formats.tables import arrays, lines
from anygram.formats.tables.options import EXTENSIONS, TABLE_FORMATS
from anygram.formats.tables.settling import conformed, is_unsettled, settled

_DELIMITERS = {"csv": b",", "tsv": b"\t"}


class Piece(NamedTuple):
    """A batch on its way out: a table, its lines if those could be made already, or both."""

    table: Any = None
    lines: Any = None


def output_format(output: FileName, format: str | None, default: str) -> str:
    """The format that was asked for, or else that of the file's name, or else a default."""
    suffix = extension(check_path("output", output))
    named = EXTENSIONS.get(suffix)
    if named == "xlsx" and suffix != ".xlsx":
        raise OptionError(f"{suffix} is read but not written; end the name in .xlsx")
    if format is not None and named not in (None, check_choice("to", format, TABLE_FORMATS)):
        raise OptionError(f"{output} would hold {format}; name it for what it holds")
    kind = format or named or default
    if kind == "xlsx":
        if Path(output).suffix.lower() != suffix:
            raise OptionError("a workbook is compressed already; end the name in .xlsx")
        require("xlsxwriter", "xlsx")
    if kind in ("parquet", "xlsx") and os.fspath(output) == "-" and sys.stdout.isatty():
        raise OptionError(f"{kind} is not for a terminal; name a file with -o")
    return kind


def render(table: Any, format: str) -> Piece:
    """Does as much of the writing as any thread can."""
    if format in ("parquet", "xlsx") or is_unsettled(table.schema, format == "jsonl"):
        return Piece(table)
    return Piece(table, _lines(table, format))


def write_pieces(pieces: Iterable[Piece], output: FileName, format: str) -> None:
    """Writes the pieces in order. A file appears only when it is whole."""
    rest = iter(pieces)
    with open_output(output) as stream:
        first = next(rest, Piece(lines=b""))  # so that unreadable input prints nothing
        rest = chain([first], rest)
        if first.table is not None:
            typed = format not in _DELIMITERS
            if is_unsettled(first.table.schema, typed):
                rest = map(Piece, settled((piece.table for piece in rest), typed))
                first = next(rest)
                rest = chain([first], rest)
            rest = _alike(rest, first.table.schema, typed)
        if format in ("parquet", "xlsx"):
            from anygram.formats.tables import parquet, xlsx

            tables = (piece.table for piece in rest)
            write = parquet.write_parquet if format == "parquet" else xlsx.write_xlsx
            write(stream, next(tables), tables)
            return
        terminal = stream.isatty()

        def put(block: Any) -> None:
            stream.write(for_terminal(bytes(block)) if terminal else memoryview(block))

        if format in _DELIMITERS and first.table is not None:
            put(lines.delimited_header(first.table.column_names, _DELIMITERS[format]))
        for table, made in rest:
            put(_lines(table, format) if made is None else made)


def write_columns(
    columns: Mapping[str, Any],
    output: FileName = "-",
    format: str | None = None,
    exact: tuple[str, ...] = (),
) -> None:
    """Writes NumPy or Arrow columns, as CSV unless the format or the file's name says otherwise.

    Text formats give floats to six places, but for the columns in `exact`.
    """
    format, table = output_format(output, format, "csv"), arrays.table_of(columns, exact=exact)
    batches = (table[start : start + (1 << 15)] for start in range(0, len(table) or 1, 1 << 15))
    write_pieces(map(Piece, batches), output, format)


def _lines(table: Any, format: str) -> Any:
    if format == "jsonl":
        return lines.json_lines(table)
    return lines.delimited_lines(table, _DELIMITERS[format])


def _alike(pieces: Iterable[Piece], schema: Any, typed: bool) -> Iterator[Piece]:
    """Gives the rows of later files the columns of the first."""
    for piece in pieces:
        table = piece.table
        if (
            table is None
            or table.schema.equals(schema)
            or (not typed and table.schema.names == schema.names)
        ):
            yield piece
            continue
        try:
            if strange := [name for name in table.column_names if name not in schema.names]:
                raise ValueError(f"only a later one has {strange[0]!r}")
            yield Piece(conformed(table, schema))
        except (ValueError, pa.ArrowException) as error:
            raise InputError(f"the files have unlike columns ({error}); give each alone") from None
