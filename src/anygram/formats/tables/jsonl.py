"""Reading JSON Lines. Scores are spliced into a row, whose other bytes stay as they were."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram._core.text.jsonl import Row, extract
from anygram._core.text.rows import Style, compose
from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.cells import Cells, TextCells
from anygram.formats.tables.lines import json_column, json_labels
from anygram.formats.tables.options import TableOptions, missing_column, taken_name
from anygram.formats.tables.rows import Parse, Rows
from anygram.symbols import Array

LARGEST_DOCUMENT = 1 << 28  # bytes of JSON that is not in lines, and so is parsed whole
SAMPLE_LINES, SAMPLE_BYTES = 100, 1 << 16
USUAL_NAMES = 500  # Arrow would give each a column, as long as the batch
MOST_CELLS = 1 << 24


class JsonRows(Rows):
    """Lines whose text is taken out at once. They become a table only if that is asked for."""

    def __init__(
        self, chunk: bytes, source: str, line: int, field: str, simple: bool, options: TableOptions
    ) -> None:
        """`simple` says that the field holds strings, so that anything else is malformed."""
        kinds, self._texts, starts, heads = _scan(chunk, source, field, options.reserved)
        self._chunk, self._reserved = chunk, options.reserved
        good = (kinds <= Row.NULL_TEXT) | ((kinds == Row.NOT_TEXT) & (not simple))
        stops = np.append(starts[1:], len(chunk))
        faults = [
            f"{source}, line {line + row}: "
            + _explain(chunk[starts[row] : stops[row]], kinds[row], field)
            for row in np.flatnonzero(~good & (kinds != Row.BLANK)).tolist()
        ]
        self._lines = np.flatnonzero(good)
        super().__init__(None, source, lambda row: f"line {line + self._lines[row]}", faults)
        self._field, self._simple = field, simple
        self._absent = kinds[good] == Row.NULL_TEXT
        self._blanks = np.flatnonzero(kinds == Row.BLANK)
        self._heads = np.frombuffer(chunk, np.uint8), starts[good], heads[good]

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def table(self) -> Any:
        if self._table is None:
            data, _ = compose(len(self), [(Style.VERBATIM, *self._heads)], [b"", b"}\n"], 0)
            self._table = _table(data).replace_schema_metadata({arrays.LOOSE: b""})
        return self._table

    def column(self, name: str, option: str = "field") -> Any:
        return super().column(name, option) if len(self) else pa.nulls(0)

    def name_of(self, name: str) -> str:
        return name

    def text_field(self, options: TableOptions) -> str:
        return self._field

    def cells(self, field: str) -> Cells:
        if field != self._field or not self._simple:
            return super().cells(field)
        return TextCells(self._texts, self._absent if self._absent.any() else None)

    def spliced(self, added: Mapping[str, Any], rows: Array | None, exact: tuple[str, ...]) -> Any:
        """The lines at some indices with more members; by default all, the blank ones too."""
        if not set(added) <= set(self._reserved):
            _scan(self._chunk, self.source, self._field, list(added))
        data, starts, heads = self._heads
        if rows is not None:
            starts, heads = starts[rows], heads[rows]
        table = arrays.table_of(added, exact=exact)
        columns = [(Style.VERBATIM, data, starts, heads)]
        columns += map(json_column, table.columns, table.schema)
        labels = [b"", *json_labels(table.column_names, b", "), b"}\n"]
        lines, ends = compose(len(starts), columns, labels, 0)
        if rows is None and len(self._blanks):
            return np.insert(lines, np.append(0, ends)[self._lines.searchsorted(self._blanks)], 10)
        return lines


def _scan(chunk: bytes, source: str, field: str, reserved: Sequence[str]) -> list[Any]:
    *found, clash = extract(chunk, field.encode(), [name.encode() for name in reserved])
    if clash >= 0:
        raise taken_name(source, reserved[clash])
    return found


def read_jsonl(chunks: Iterator[bytes], source: str, options: TableOptions) -> Iterator[Parse]:
    """Batches of a file that comes in chunks of whole lines."""
    chunks = _objects_in_lines(chunks, source)
    first = next(chunks)
    field, simple = _choose(first, source, options)
    line = 1
    for chunk in chain([first], chunks):
        yield partial(JsonRows, chunk, source, line, field, simple, options)
        line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))


def _objects_in_lines(chunks: Iterator[bytes], source: str) -> Iterator[bytes]:
    """Also takes an array of tokens on each line, and a file that is one array of rows."""
    first = next(chunks, b"\n")
    opening = first.lstrip().partition(b"\n")[0].strip()
    if not opening.startswith(b"[") and opening != b"{":
        yield from chain([first], chunks)
    elif opening.endswith(b"]") and not re.match(rb"\[\s*[\[{]", opening):
        for chunk in chain([first], chunks):
            yield re.sub(rb"(?m)^[ \t]*\S.*", rb'{"tokens": \g<0>}', chunk)
    else:
        data = bytearray(first)
        for chunk in chunks:
            data += chunk
            if len(data) > LARGEST_DOCUMENT:
                raise InputError(f"{source} is one large JSON value; save it as JSON Lines")
        try:
            rows = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{source} is neither JSON nor JSON Lines ({error}); mend it"
            ) from None
        if isinstance(rows, dict):
            lists = [v for v in rows.values() if v and type(v) is list and type(v[0]) is dict]
            rows = lists[0] if len(lists) == 1 else [rows]
        keys: dict[type, str] = {list: "tokens", str: "text"}
        objects = ({keys[type(row)]: row} if type(row) in keys else row for row in rows)
        lines = "\n".join(map(partial(json.dumps, ensure_ascii=False), objects))
        yield lines.encode(errors="backslashreplace") + b"\n"


def _choose(chunk: bytes, source: str, options: TableOptions) -> tuple[str, bool]:
    """The field that every row must have, and whether it holds strings."""
    field = options.field or "text"
    kinds, _, starts, heads, _ = extract(chunk, field.encode(), [])
    found = (kinds <= Row.NULL_TEXT) | (kinds == Row.NOT_TEXT)
    if options.field is None and (kinds == Row.NO_FIELD).any() and not found.any():
        objects = np.flatnonzero(kinds >= Row.NO_FIELD)[:SAMPLE_LINES]
        sample = b"".join(
            chunk[starts[i] : heads[i]] + b"}\n" for i in objects if heads[i] > starts[i]
        )
        field = Rows(_table(sample), source, str).text_field(options)
        kinds = extract(chunk, field.encode(), [])[0]
    others, strings = np.count_nonzero(kinds == Row.NOT_TEXT), np.count_nonzero(kinds == Row.TEXT)
    return field, bool(strings >= others) and options.group is None


def _table(lines: Any) -> Any:
    """Arrow parses the lines, unless its columns would not hold their values as they are."""
    if not len(lines):
        return pa.table({})
    sample = bytes(lines[:SAMPLE_BYTES])
    crowded = len(set(re.findall(rb'"([^"]*)"\s*:', sample))) > USUAL_NAMES  # keys that are data
    with suppress(pa.ArrowInvalid):
        if not crowded and not any(map(_is_rounded, (table := arrays.from_json(lines)).columns)):
            return table
    rows = list(map(json.loads, bytes(lines).split(b"\n")[:-1]))
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) * len(rows) > MOST_CELLS:
        raise InputError(f"the rows have {len(names):,} different members, too many for a table")
    return pa.table(
        {_valid(n): any_values([row.get(n) for row in rows], not crowded) for n in names}
    )


def _is_rounded(column: Any) -> bool:
    """Whether a column may have had integers, such as hashes, that a float cannot hold."""
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) > 2**53


def any_values(values: list[Any], nested: bool = True) -> Any:
    """Python's values as a column: of their type if they share one, and otherwise as text."""
    if nested or dict not in map(type, values):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values, from_pandas=True)
    dump = partial(json.dumps, ensure_ascii=False, default=str)
    texts = [v if v is None else _valid(v if isinstance(v, str) else dump(v)) for v in values]
    return pa.array(texts, pa.string())


def _valid(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _explain(line: bytes, kind: int, field: str) -> str:
    if kind == Row.NOT_TEXT:
        return f"the field {field!r} is not a string or null"
    try:
        row = json.loads(line.rstrip(b"\n").decode(), parse_int=float)
    except UnicodeDecodeError:
        return "the text is not UTF-8 (--encoding names another)"
    except json.JSONDecodeError as error:
        hint = "; if this is UTF-16, name it with --encoding" if b"\0" in line[:4] else ""
        reason = error.msg.removesuffix(" at")
        return f"this is not one whole JSON object ({reason} at column {error.colno}{hint})"
    except RecursionError:
        row = {}
    if not isinstance(row, dict):
        return "this is not a JSON object; JSON Lines has one object on each line"
    if kind == Row.INVALID:
        return "the row is nested more than 200 deep"
    return missing_column(field, list(_names(row)))


def _names(row: dict[str, object]) -> Iterator[str]:
    for name, value in row.items():
        if isinstance(value, dict) and value:
            yield from (f"{name}.{inner}" for inner in _names(value))
        else:
            yield name
