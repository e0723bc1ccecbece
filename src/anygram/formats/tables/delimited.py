"""Reading CSV and TSV. Every cell stays the text that it was."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from anygram._core.text.rows import open_quote
from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.layout import SAMPLE_BYTES, Layout, layout_of, quotes_enclose
from anygram.formats.tables.options import TableOptions
from anygram.formats.tables.rows import Parse, Rows

LONGEST_CELL = 1 << 26  # bytes; past this, a quote has surely been left open


def read_delimited(
    chunks: Iterator[bytes], source: str, delimiter: str, options: TableOptions
) -> Iterator[Parse]:
    """Batches of a file that comes in chunks of whole lines."""
    first = next(chunks, b"")
    layout = layout_of(first, delimiter, options)
    if not any(layout.names):
        raise InputError(f"{source} is empty; a table needs a row that names its columns")
    line, held = layout.lines + 1, b""
    undecided = layout.delimiter == "\t" and b'"' not in first[:SAMPLE_BYTES]
    for chunk in chain([first.split(b"\n", layout.lines)[-1]], chunks):
        chunk, held = held + chunk, b""
        if undecided and (quote := chunk.find(b'"')) >= 0:
            sample = chunk[chunk.rfind(b"\n", 0, quote) + 1 :][:SAMPLE_BYTES].decode(
                errors="replace"
            )
            header = "\t".join(layout.names) + "\n"
            layout, undecided = layout._replace(quoted=quotes_enclose(header + sample)), False
        if layout.quoted:
            stop, stray = open_quote(chunk, ord(layout.delimiter))
            if stray >= 0 and layout.delimiter == "\t":  # its first quotes show that they are text
                layout, stop = layout._replace(quoted=False), len(chunk)
            elif stray >= 0:
                raise _bad_quote(source, line + chunk.count(b"\n", 0, stray), "goes on after")
            chunk, held = chunk[:stop], chunk[stop:]
        if chunk or not held:
            yield partial(_parse, chunk, layout, source, line)
        line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))
        if len(held) > LONGEST_CELL:
            break
    if held and layout.delimiter == "\t" and len(held) <= LONGEST_CELL:
        yield partial(_parse, held, layout._replace(quoted=False), source, line)
    elif held:
        raise _bad_quote(source, line, "lacks")


def _bad_quote(source: str, line: int, fault: str) -> InputError:
    return InputError(
        f"{source}, line {line}: a quoted cell {fault} its closing quote;"
        " quote the whole cell, and double the quotes inside it"
    )


def _parse(chunk: bytes, layout: Layout, source: str, line: int) -> Rows:
    mark = {arrays.UNTYPED: b"," if layout.delimiter == ";" else b"."}
    schema = pa.schema([pa.field(name, pa.string(), metadata=mark) for name in layout.names])
    faults: list[str] = []
    data, lines, searched, number = b"\n" + chunk, line - 1, 0, 0

    def ragged(row: Any) -> str:
        nonlocal searched, number
        if row.text.strip(layout.delimiter + " \t"):
            found = max(data.find(b"\n" + row.text.encode() + b"\n", searched), searched) + 1
            number, searched = number + data.count(b"\n", searched, found), found
            faults.append(
                f"{source}, line {lines + number}: the row has {row.actual_columns} cells"
                f" where the header has {row.expected_columns}"
            )
        return "skip"

    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=layout.names),
        pa.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char='"' if layout.quoted else False,
            newlines_in_values=layout.quoted,
            invalid_row_handler=ragged,
        ),
        pa.csv.ConvertOptions(
            check_utf8=False,
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=len(schema) > 1,
        ),
    )
    table = pa.Table.from_arrays(table.columns, schema=schema)
    if all(column.null_count for column in table.columns):
        filled = ~np.logical_and.reduce([arrays.nulls(column) for column in table.columns])
        table = pc.filter(table, arrays.from_numpy(filled))
    return Rows(table, source, partial(_place, chunk, layout, line), faults)


def _place(chunk: bytes, layout: Layout, line: int, row: int) -> str:
    """Finds a row's line by bisection, since cells span lines and empty rows are dropped."""
    ends = np.flatnonzero(np.frombuffer(chunk, np.uint8) == 10) + 1
    low, high = 0, len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        head = chunk[: ends[middle]]
        head = head[: open_quote(head, ord(layout.delimiter))[0]] if layout.quoted else head
        if len(_parse(head, layout, "", 0)) > row:
            high = middle
        else:
            low = middle + 1
    return f"line {line + low}"
