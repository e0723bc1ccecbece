"""Arrow's arrays as the rest of the package needs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from anygram._core.text.rows import Style, compose
from anygram.symbols import Array, Offsets

Spans = tuple[Array, Offsets, Offsets]  # bytes, and each text's start (-1 if null) and stop

# Marks in the metadata of a field or a schema, which writers heed and then remove.
UNTYPED = b"anygram:untyped"  # text that may spell numbers; the value is the decimal mark
SHOWN = b"anygram:shown"  # computed: as text, floats get six places and controls are spelled out
LOOSE = b"anygram:loose"  # later batches may have other columns and types

TEXT = pa.large_string()
_NUMBER = r"^\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*$"


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())


def is_list(kind: Any) -> bool:
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType))


def plain(column: Any) -> Any:
    """A column in one piece, with no dictionary, views or extension."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if (kind := without_views(column.type)) != column.type:
        column = column.cast(kind)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def without_views(kind: Any) -> Any:
    """The like type that Arrow can take rows from."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        make = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return make(kind.value_field.with_type(without_views(kind.value_type)))
    if pa.types.is_map(kind):
        return pa.map_(without_views(kind.key_type), without_views(kind.item_type))
    return {"string_view": TEXT, "binary_view": pa.large_binary()}.get(str(kind), kind)


def take(table: Any, rows: Array) -> Any:
    """The rows at some indices, whatever the columns' types."""
    fields = [field.with_type(without_views(field.type)) for field in table.schema]
    schema = pa.schema(fields, table.schema.metadata)
    if schema.equals(table.schema):
        return table.take(from_numpy(rows))
    return table.cast(schema).take(from_numpy(rows)).cast(table.schema)


def from_numpy(values: Any) -> Any:
    """An array in which NaN, and what is masked, is null. `pa.array` would import pandas."""
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind not in "biuf":
        return pa.array(values, TEXT if values.dtype.kind in "OU" else None, from_pandas=True)
    data, missing = np.ascontiguousarray(np.ma.getdata(values)), np.ma.getmask(values)
    if data.dtype.kind == "f":
        missing = missing | np.isnan(data)
    kind = pa.from_numpy_dtype(data.dtype)
    data = np.packbits(data, bitorder="little") if data.dtype == bool else data
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(data)])


def to_numpy(column: Any) -> Array:
    """The values of a column of numbers or booleans, with anything where it is null."""
    column = plain(column)
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(bool)
    kind = np.dtype({"double": "f8", "float": "f4"}.get(str(column.type), str(column.type)))
    return np.frombuffer(column.buffers()[1] or b"", kind, column.offset + len(column))[
        column.offset :
    ]


def nulls(column: Any) -> Array:
    return to_numpy(column.is_null()) if column.null_count else np.zeros(len(column), bool)


def spans(column: Any) -> Spans:
    """Where the texts of a column of strings lie."""
    _, offsets, data = column.buffers()
    kind = np.int64 if column.type == TEXT else np.int32
    edges = np.frombuffer(offsets, kind)[column.offset :][: len(column) + 1].astype(np.int64)
    starts = np.where(nulls(column), -1, edges[:-1]) if column.null_count else edges[:-1]
    return np.frombuffer(data or b"", np.uint8), starts, edges[1:]


def from_ends(data: Array, ends: Offsets) -> Any:
    """The strings that lie end to end in some UTF-8."""
    buffers = [None, pa.py_buffer(np.append(0, ends)), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, len(ends), buffers)


def line_spans(lines: bytes, rows: Offsets | None = None) -> Spans:
    """Where some lines lie, by default all, without their line feeds."""
    data = np.frombuffer(lines, np.uint8)
    stops = np.flatnonzero(data == 10)
    starts = np.append(0, stops + 1)[:-1]
    return (data, starts, stops) if rows is None else (data, starts[rows], stops[rows])


def from_lines(lines: bytes, rows: Offsets | None = None) -> Any:
    found = line_spans(lines, rows)
    return from_ends(*compose(len(found[1]), [(Style.VERBATIM, *found)], [b"", b""], ord("\t")))


def from_json(lines: Any) -> Any:
    """Objects, a line each, as a table. Raises ArrowInvalid if a member changes its type."""
    data = pa.py_buffer(lines)
    whole = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    table = pa.json.read_json(pa.BufferReader(data), whole)
    schema = pa.schema(_without_times(pa.struct(table.schema)))
    if schema != table.schema:
        exact = pa.json.ParseOptions(explicit_schema=schema)
        table = pa.json.read_json(pa.BufferReader(data), whole, exact)
    table.validate(full=True)
    return table


def _without_times(kind: Any) -> Any:
    """Arrow takes some strings for times, which would come back respelled."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def as_text(column: Any) -> Any:
    """Simple values as strings, and times as people write them."""
    column = plain(column)
    if is_text(column.type):
        return column
    text = column.cast(TEXT)
    if pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return text


def spells_numbers(column: Any) -> Array:
    """Which of some strings are numbers, with a decimal point or comma."""
    return to_numpy(pc.match_substring_regex(column, _NUMBER)) & ~nulls(column)


def as_numbers(column: Any) -> Any:
    """Strings that spell numbers, as int64 if they can be and else as float64."""
    column = pc.utf8_ltrim(pc.utf8_trim_whitespace(column), "+")
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return pc.replace_substring(column, ",", ".").cast(pa.float64())


def table_of(columns: Mapping[str, Any], base: Any = None, exact: tuple[str, ...] = ()) -> Any:
    """Computed columns as a table, after those of `base`. All are SHOWN but the `exact`."""
    fields = [] if base is None else list(base.schema)
    arrays = [] if base is None else list(base.columns)
    for name, values in columns.items():
        arrays.append(from_numpy(values))
        mark = None if name in exact else {SHOWN: b""}
        fields.append(pa.field(name, arrays[-1].type, metadata=mark))
    metadata = None if base is None else base.schema.metadata
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, metadata))


def marked(holder: Any, mark: bytes) -> bytes | None:
    """The value of a mark on a field or a schema."""
    return (holder.metadata or {}).get(mark)


def unmarked(table: Any) -> Any:
    """A table without the marks, for others to read."""

    def own(holder: Any) -> dict[bytes, bytes] | None:
        pairs = (holder.metadata or {}).items()
        return {key: value for key, value in pairs if not key.startswith(b"anygram:")} or None

    fields = [
        pa.field(field.name, field.type, field.nullable, own(field)) for field in table.schema
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, own(table.schema)))
