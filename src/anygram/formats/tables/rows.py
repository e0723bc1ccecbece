"""A batch of a table's rows, and the choice of the columns that matter in it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram._core.text.rows import Style, compose
from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.cells import Cells, TextCells, TokenCells
from anygram.formats.tables.options import TableOptions, listed, missing_column
from anygram.symbols import Array

SAMPLE = 1000  # rows that decide whether a column holds text
_LIST = r"""^\[(["'\d-].*)?\]$"""
_NOT_TEXT = r"(?i)^([\d\s.,:/+%ZTe-]*|na|n/a|nan|null|true|false)$"


class Rows:
    """Some rows of a table. `faults` describes the malformed ones that were left out.

    `place` names a row, by its index here, as its owner would look for it.
    """

    def __init__(
        self, table: Any, source: str, place: Callable[[int], str], faults: Sequence[str] = ()
    ) -> None:
        self._table, self.source, self.place, self.faults = table, source, place, faults

    @property
    def table(self) -> Any:
        return self._table

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str, option: str = "field") -> Any:
        """A column, by its name or with dots for nested ones. Case matters only if it must."""
        table = self.table
        while name not in table.column_names and any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        names = table.column_names
        if (found := _match(name, names)) not in names:
            raise InputError(f"{self.source}: {missing_column(name, names, option)}")
        return arrays.plain(table.column(names.index(found)))

    def name_of(self, name: str) -> str:
        """A column's name as the table spells it."""
        return _match(name, self.table.column_names)

    def names(self, given: str | None) -> list[str]:
        """The columns in an option that may name several."""
        if given is None:
            return []
        return [given] if given in self.table.column_names else given.split(",")

    def text_field(self, options: TableOptions) -> str:
        """The column called text, or else the only one that could be meant."""
        used = [*self.names(options.group), *self.names(options.sort), options.weight]
        own = [f.name for f in self.table.schema if arrays.marked(f, arrays.SHOWN) is None]
        names = [name for name in own if name not in used]
        if (named := _match("text", names)) in names:
            return named
        texts = [name for name in names if _holds_text(self.column(name)[:SAMPLE])]
        if len(texts) == 1 or len(names) == 1:
            return str((texts or names)[0])
        raise InputError(
            f"{self.source}: which column holds the text? (--field chooses among {listed(names)})"
        )

    def cells(self, field: str) -> Cells:
        """The texts, or the lists of tokens, of a column."""
        column = _unspelled(self.column(field))
        absent = arrays.nulls(column) if column.null_count else None
        if arrays.is_list(column.type):
            lengths = arrays.to_numpy(pc.list_value_length(column)) * ~arrays.nulls(column)
            ends, values = lengths.cumsum(dtype=np.int64), arrays.plain(column.flatten())
            tokens, filled = self.tokens(values, field)
            return TokenCells(tokens, np.append(0, filled.cumsum())[ends], absent)
        texts = arrays.spans(self._strings(column, field))
        lines, _ = compose(len(column), [(Style.LINE, *texts)], [b"", b"\n"], ord("\t"))
        return TextCells(lines.tobytes(), absent)

    def tokens(self, column: Any, field: str) -> tuple[Any, Array]:
        """The values of a column as tokens, and which rows had one."""
        if pa.types.is_integer(column.type):
            filled = ~arrays.nulls(column)
            return arrays.to_numpy(column)[filled].astype(np.int64), filled
        if arrays.is_list(column.type):
            raise InputError(f"{self.source}: {field!r} holds lists where single tokens belong")
        coded = self._strings(column, field).dictionary_encode()
        # A cell of spaces may be a character model's space; around anything else they are padding.
        symbols = np.array([s.strip() or s for s in coded.dictionary.to_pylist()] + [""], object)
        codes = np.where(arrays.nulls(coded), -1, arrays.to_numpy(coded.indices))
        filled = (symbols != "")[codes]
        return symbols[codes[filled]].tolist(), filled

    def weights(self, name: str) -> Array:
        """A column of counts."""
        column = self.column(name, "weight")
        text = self._strings(column, name)
        whole = arrays.to_numpy(pc.match_substring_regex(text, r"^\s*\+?\d{1,15}([.,]00?)?\s*$"))
        self.check(whole & ~arrays.nulls(text), column, name, "a whole number, 0 or more")
        return arrays.to_numpy(arrays.as_numbers(text)).astype(np.int64)

    def check(self, good: Array, column: Any, name: str, expected: str) -> None:
        """Names the first cell that is not good."""
        if not good.all():
            row = int(good.argmin())
            value = column[row].as_py()
            found = "nothing" if value in (None, "") else f"{value!r:.60}"
            raise InputError(
                f"{self.source}, {self.place(row)}: the column {name!r} has {found};"
                f" it needs {expected}"
            )

    def _strings(self, column: Any, field: str) -> Any:
        try:
            text = arrays.as_text(column)
            text.validate(full=True)
        except pa.ArrowNotImplementedError:
            raise InputError(
                f"{self.source}: the column {field!r} holds {column.type};"
                " choose one of text with --field"
            ) from None
        except pa.ArrowInvalid:
            raise InputError(f"{self.source}: the column {field!r} is not UTF-8; mend it") from None
        return text


Parse = Callable[[], Rows]  # a batch that has been read, for any thread to parse


def _match(name: str, names: list[str]) -> str:
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else name


def _unspelled(column: Any) -> Any:
    """Lists of tokens that a sheet holds as text, in JSON or as Python prints them."""
    if not arrays.is_text(column.type):
        return column
    for sample in column.drop_null()[:1], column:
        if not pc.all(pc.match_substring_regex(sample, _LIST)).as_py():
            return column
    plain = pc.match_substring_regex(column, r"""^[^"\\]*$""")
    spelled = arrays.spans(pc.if_else(plain, pc.replace_substring(column, "'", '"'), column))
    lines, _ = compose(len(column), [(Style.VERBATIM, *spelled)], [b'{"list": ', b"}\n"], 0)
    try:
        return arrays.plain(arrays.from_json(lines).column(0))
    except pa.ArrowInvalid:
        return column


def _holds_text(column: Any) -> bool:
    if not arrays.is_text(column.type):
        return arrays.is_list(column.type)
    other = pc.match_substring_regex(column.drop_null(), _NOT_TEXT)
    return not arrays.to_numpy(other).all()


def counted(word: str, first: int) -> Callable[[int], str]:
    """Names rows that follow one another from a number."""
    return lambda row: f"{word} {first + row:,}"
