"""One schema for batches that came with none.

A column's type is known only at the end of a CSV or JSON Lines file, and Parquet needs it at the
start. So the batches wait on disk while the evidence is gathered.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.lines import spelled
from anygram.symbols import Array

_CODE = r"^(0\d+|\d{16,})$"  # digits that would not survive as a number


def numeric_cells(column: Any, mark: bytes) -> Array:
    """Which strings are plain numbers with a decimal mark."""
    point = r"\." if mark == b"." else "[.,]"
    number = rf"^[+-]?(0|[1-9]\d{{0,14}})({point}\d+)?([eE][+-]\d\d?)?$"
    return arrays.to_numpy(pc.match_substring_regex(column, number)) & ~arrays.nulls(column)


def is_unsettled(schema: Any, typed: bool) -> bool:
    """Whether a format, `typed` or not, must see every batch before it writes one."""
    untyped = typed and any(arrays.marked(field, arrays.UNTYPED) for field in schema)
    return untyped or arrays.marked(schema, arrays.LOOSE) is not None


def settled(tables: Iterable[Any], typed: bool) -> Iterator[Any]:
    """The tables with every column that any has. If `typed`, text that is numbers becomes them."""
    fields: dict[str, Any] = {}
    evidence: dict[str, Counter[str]] = {}
    sizes = []
    with tempfile.TemporaryFile() as spool:
        for table in tables:
            for field, column in zip(table.schema, table.columns, strict=True):
                fields[field.name] = _common(fields.get(field.name, field), field)
                if typed and (mark := arrays.marked(field, arrays.UNTYPED)):
                    _weigh(arrays.plain(column), mark, evidence.setdefault(field.name, Counter()))
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            sizes.append(spool.write(sink.getvalue()))
        for name, counts in evidence.items():
            fields[name] = _decided(fields[name], counts)
        spool.seek(0)
        for size in sizes:
            yield conformed(
                pa.ipc.open_stream(spool.read(size)).read_all(), pa.schema(fields.values())
            )


def conformed(table: Any, schema: Any) -> Any:
    """A table with the columns and types of a schema, null where it lacked them."""
    columns = []
    for field in schema:
        if field.name not in table.column_names:
            columns.append(pa.nulls(len(table), field.type))
        elif (column := table[field.name]).type == field.type:
            columns.append(column)
        elif arrays.is_text(field.type):
            columns.append(spelled(column).cast(field.type))
        elif arrays.is_text(column.type):
            columns.append(arrays.as_numbers(column).cast(field.type))
        else:
            try:
                columns.append(column.cast(field.type))
            except pa.ArrowException as error:
                raise InputError(
                    f"the column {field.name!r} changes its type ({error}); give it one type"
                ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _common(one: Any, other: Any) -> Any:
    try:
        schemas = [pa.schema([one]), pa.schema([other])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(one.name, arrays.TEXT)


def _weigh(column: Any, mark: bytes, counts: Counter[str]) -> None:
    if counts["text"] > counts["numbers"] + 1000 or counts["codes"]:  # the matter is settled
        return
    numbers = int(np.count_nonzero(numeric_cells(column, mark)))
    others = len(column) - column.null_count - numbers
    counts.update(numbers=numbers, text=others)
    if others:
        counts["codes"] += bool(pc.any(pc.match_substring_regex(column, _CODE)).as_py())
    elif not counts["fractions"]:
        counts["fractions"] += arrays.as_numbers(column).type != pa.int64()


def _decided(field: Any, counts: Counter[str]) -> Any:
    if counts["numbers"] and not counts["text"]:
        return pa.field(field.name, pa.float64() if counts["fractions"] else pa.int64())
    mostly_numbers = counts["numbers"] >= counts["text"] and not counts["codes"]
    return field if mostly_numbers else field.remove_metadata()
