"""Opening any table as batches of rows."""

import dataclasses
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from anygram.errors import InputError
from anygram.formats.files import FileName, display_name, open_binary, text_chunks
from anygram.formats.tables import arrays
from anygram.formats.tables.delimited import read_delimited
from anygram.formats.tables.jsonl import JsonRows, any_values, read_jsonl
from anygram.formats.tables.options import TableOptions, is_table, table_format
from anygram.formats.tables.rows import Parse, Rows, counted

BATCH_BYTES = 1 << 22
_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}


def read_rows(source: Any, options: TableOptions) -> Iterator[Parse]:
    """The batches of a file or of a table in memory: at least one, though it may have no rows."""
    return _in_memory(source) if is_table(source) else _in_file(source, options)


def with_field(
    batches: Iterator[Parse], options: TableOptions
) -> tuple[Iterator[Parse], TableOptions]:
    """Chooses the column of text by the first batch, if the options do not name it."""
    if options.field is not None:
        return batches, options
    first = next(batches)()
    if len(first.faults) >= max(len(first), 1) and not isinstance(first, JsonRows):
        raise InputError(
            f"{first.faults[0]}; if each line is a sequence of tokens,"
            " read it with --format text --separator ,"
        )
    field = first.text_field(options)
    if not isinstance(first, JsonRows) and _is_data(field, first.table.schema):
        raise InputError(
            f"{first.source} seems to have no header; add one, read whole lines with"
            f" --format text, or name the column {field!r:.60} with --field"
        )
    return chain([lambda: first], batches), dataclasses.replace(options, field=field)


def _is_data(field: str, schema: Any) -> bool:
    """Whether a sheet's first row holds a sentence, or a number beside the text, and not names."""
    if not any(
        arrays.marked(each, mark) is not None
        for each in (schema, *schema)
        for mark in (arrays.UNTYPED, arrays.LOOSE)
    ):
        return False
    numbers = [name for name in schema.names if re.fullmatch(r"-?[\d.]+", name)]
    return len(field.split()) > 3 or (bool(numbers) and field not in [*numbers, "text"])


def _in_file(path: FileName, options: TableOptions) -> Iterator[Parse]:
    source, kind = display_name(path), table_format(path, options)
    if options.format is None and rereadable(path):
        with open_binary(path) as stream:
            kind = _MAGIC.get(stream.read(4), kind)
    elif options.format is None and os.fspath(path) == "-" and hasattr(sys.stdin.buffer, "peek"):
        kind = _MAGIC.get(sys.stdin.buffer.peek(4)[:4], kind)
    if kind in ("parquet", "xlsx"):
        from anygram.formats.tables import parquet, xlsx

        with _seekable(path) as stream:
            if kind == "parquet":
                yield from parquet.read_parquet(stream, source)
            else:
                yield from xlsx.read_xlsx(stream, source, options)
        return
    # The JSON scanner checks the UTF-8 itself, so that a bad byte costs one row and not the file.
    chunks = text_chunks(
        path,
        options.encoding,
        strict=kind != "jsonl",
        skip_malformed=options.on_malformed is not None,
    )
    first = next(chunks, b"\n")
    chunks = chain([first], chunks)
    if kind == "jsonl" or (kind == "auto" and first.lstrip()[:1] in (b"{", b"[")):
        yield from read_jsonl(chunks, source, options)
    else:
        yield from read_delimited(chunks, source, "\t" if kind == "tsv" else ",", options)


def rereadable(path: FileName) -> bool:
    return os.fspath(path) != "-" and os.path.isfile(path)


@contextmanager
def _seekable(path: FileName) -> Iterator[BinaryIO]:
    """Parquet and workbooks have their index at the end, so a pipe is copied first."""
    with open_binary(path) as stream:
        if stream.seekable():
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


def _in_memory(source: Any) -> Iterator[Parse]:
    row = 0
    for table in _tables(source):
        step = 1 + BATCH_BYTES * len(table) // (table.nbytes + 1)
        for start in range(0, len(table) or 1, step):
            batch = table[start : start + step]
            yield partial(Rows, batch, "the table", counted("row", row))
            row += len(batch)


def _tables(source: Any) -> Iterator[Any]:
    if hasattr(source, "read_next_batch"):
        tables = (pa.Table.from_batches([batch]) for batch in source)
        yield next(tables, source.schema.empty_table())
        yield from tables
    elif hasattr(source, "iloc") and hasattr(source, "to_numpy"):
        columns = [_from_pandas(source.iloc[:, index]) for index in range(source.shape[1])]
        yield pa.table(columns, names=list(map(str, source.columns)))
    else:
        try:
            yield pa.table(source)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"cannot read a {type(source).__name__}; pass a pandas or Arrow table"
            ) from error


def _from_pandas(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return any_values(column.to_numpy(object, na_value=None).tolist())
