"""Tables as lines of CSV, TSV or JSON."""

import base64
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram._core.text.rows import Style, compose
from anygram.formats.output import printable
from anygram.formats.tables import arrays
from anygram.symbols import Array

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f]")


def delimited_header(names: Sequence[str], delimiter: bytes) -> Array:
    encoded = [np.frombuffer(name.encode(), np.uint8) for name in names]
    cells = [(Style.CELL, name, np.array([0]), np.array([len(name)])) for name in encoded]
    return _delimited(1, cells, delimiter)


def delimited_lines(table: Any, delimiter: bytes) -> Array:
    """Rows in which an apostrophe stands before each text that a spreadsheet would run."""
    return _delimited(len(table), list(map(_cell_column, table.columns, table.schema)), delimiter)


def _delimited(rows: int, columns: list[Any], delimiter: bytes) -> Array:
    labels = [b"", *[delimiter] * (len(columns) - 1), b"\n"] if columns else [b"\n"]
    return compose(rows, columns, labels, delimiter[0])[0]


def json_lines(table: Any) -> Array:
    return _objects(len(table), table.columns, table.schema, b"}\n")[0]


def json_labels(names: Sequence[str], opening: bytes) -> list[bytes]:
    keys = [json.dumps(name, ensure_ascii=False).encode() for name in names]
    return [(b", " if index else opening) + key + b": " for index, key in enumerate(keys)]


def json_column(column: Any, field: Any) -> tuple[Any, ...]:
    """A column as `compose` takes it, for JSON."""
    column = arrays.plain(column)
    if numbers := _numbers(column, field):
        return numbers
    kind = column.type
    if pa.types.is_floating(kind):
        values = arrays.to_numpy(column.cast(pa.float64()))
        data, starts, stops = arrays.spans(_floats(column))
        return Style.VERBATIM, data, np.where(np.isfinite(values), starts, -1), stops
    bare = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
    style = Style.VERBATIM if bare or pa.types.is_nested(kind) else Style.STRING
    return style, *arrays.spans(spelled(column))


def spelled(column: Any) -> Any:
    """Any column as strings: nested values in JSON, and bytes that are not text in Base64."""
    column = arrays.plain(column)
    if pa.types.is_map(column.type):
        column = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    if pa.types.is_struct(column.type):
        text = arrays.from_ends(*_objects(len(column), column.flatten(), list(column.type), b"}"))
    elif arrays.is_list(column.type):
        column = column.cast(pa.large_list(column.type.value_field))
        items = [json_column(column.values, column.type.value_field)]
        values = arrays.from_ends(*compose(len(column.values), items, [b"", b""], 0))
        lists = pa.LargeListArray.from_arrays(column.offsets, values)
        inner = arrays.spans(pc.binary_join(lists, pa.scalar(", ", arrays.TEXT)))
        text = arrays.from_ends(*compose(len(column), [(Style.VERBATIM, *inner)], [b"[", b"]"], 0))
    elif pa.types.is_floating(column.type):
        return _floats(column)
    else:
        try:
            return arrays.as_text(column)
        except pa.ArrowInvalid:
            return pa.array([v and base64.b64encode(v) for v in column.to_pylist()], arrays.TEXT)
    return pc.if_else(column.is_valid(), text, pa.nulls(len(text), text.type))


def _floats(column: Any) -> Any:
    """Exactly, and with a point, so that they are read back as floats."""
    return pc.replace_substring_regex(column.cast(arrays.TEXT), r"^-?\d+$", r"\0.0")


def _objects(rows: int, columns: Any, fields: Any, closing: bytes) -> tuple[Array, Array]:
    labels = json_labels([field.name for field in fields], b"{")
    closing = closing if labels else b"{" + closing
    return compose(rows, list(map(json_column, columns, fields)), [*labels, closing], 0)


def _cell_column(column: Any, field: Any) -> tuple[Any, ...]:
    column = arrays.plain(column)
    if arrays.is_text(column.type) and arrays.marked(field, arrays.SHOWN) is not None:
        column = _without_controls(column)
    style = Style.VERBATIM if pa.types.is_floating(column.type) else Style.CELL
    return _numbers(column, field) or (style, *arrays.spans(spelled(column)))


def _without_controls(column: Any) -> Any:
    data = arrays.spans(column)[0]
    if not ((data < 32) | (data == 127) | (data == 0xC2)).any():  # C2 opens the other controls
        return column
    coded = column.dictionary_encode()
    texts = [_CONTROL.sub(lambda c: printable(c[0]), text) for text in coded.dictionary.to_pylist()]
    return pa.array(texts, column.type).take(coded.indices)


def _numbers(column: Any, field: Any) -> tuple[Any, ...]:
    """The columns that the kernel formats itself, or nothing."""
    if pa.types.is_floating(column.type) and arrays.marked(field, arrays.SHOWN) is not None:
        values = arrays.to_numpy(column).astype(np.float64, copy=False)
        return Style.ROUNDED, np.where(arrays.nulls(column), np.nan, values)
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        return Style.WHOLE, arrays.to_numpy(column).astype(np.int64, copy=False)
    return ()
