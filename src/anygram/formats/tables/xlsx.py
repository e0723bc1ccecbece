"""Workbooks. Their libraries go a cell at a time."""

import datetime
import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from anygram.errors import InputError, require
from anygram.formats.tables import arrays
from anygram.formats.tables.extent import check_extents
from anygram.formats.tables.layout import SAMPLE_ROWS, column_names, header_row
from anygram.formats.tables.lines import spelled
from anygram.formats.tables.options import TableOptions, listed
from anygram.formats.tables.rows import Parse, Rows
from anygram.formats.tables.settling import numeric_cells

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1 << 20, 1 << 14, (1 << 15) - 1
EXACT = 10**15  # a spreadsheet keeps fifteen digits
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def read_xlsx(stream: BinaryIO, source: str, options: TableOptions) -> Iterator[Parse]:
    """The sheet that is meant; or all that have its columns, with their names in one more."""
    calamine = require("python_calamine", "xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        shown = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"{source} has no sheet {options.sheet!r}; it has {listed(names)}")
        wanted = names if options.sheet is None else [options.sheet]
        check_extents(stream, source, wanted)
        grids = {name: _grid(calamine, book, name) for name in wanted}
    except calamine.CalamineError as error:
        raise InputError(f"{source} is not a readable workbook ({error}); save it again") from error
    sheets = {name: sheet for name, grid in grids.items() if (sheet := _sheet(grid, options))}
    if not sheets:
        raise InputError(f"{source} is empty; a table needs a row that names its columns")
    field = (options.field or "").casefold()
    tables = {n: s for n, s in sheets.items() if field in map(str.casefold, s[0].column_names)}
    if not field or not tables:  # a sheet of notes has one column
        tables = {name: sheet for name, sheet in sheets.items() if sheet[0].num_columns > 1}
    sheets = tables or sheets
    if len({frozenset(table.column_names) for table, _ in sheets.values()}) > 1:
        raise InputError(f"{source} has unlike sheets (--sheet chooses among {listed([*sheets])})")
    for name, (table, numbers) in sheets.items():
        if len(sheets) > 1:
            label = column_names([*table.column_names, "sheet"])[-1]
            table = arrays.table_of({label: pa.repeat(name, len(table))}, table)
        table = table.replace_schema_metadata({arrays.LOOSE: b""})
        yield partial(Rows, table, source, partial(_place, name, numbers))


def _grid(calamine: Any, book: Any, name: str) -> list[list[Any]]:
    """The cells, with the value of one that is merged downwards in each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merges:
        for row in grid[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _place(sheet: str, numbers: list[int], row: int) -> str:
    return f"row {numbers[row]} of {sheet}"


def _sheet(grid: list[list[Any]], options: TableOptions) -> tuple[Any, list[int]] | None:
    """A grid as a table, and the numbers of its rows."""
    used = [i for i, cells in enumerate(zip(*grid, strict=True)) if cells.count("") < len(cells)]
    if not used:
        return None
    grid = [[_value(row[index]) for index in used] for row in grid]
    sample = [["" if cell is None else str(cell) for cell in row] for row in grid[:SAMPLE_ROWS]]
    header = header_row(sample, options)
    numbers = [n for n in range(header + 1, len(grid)) if grid[n].count(None) < len(used)]
    fields, columns = [], []
    for index, name in enumerate(column_names(sample[header])):
        values = [grid[number][index] for number in numbers]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {datetime.date, datetime.datetime}:  # midnight comes as a date
            values = [value and datetime.datetime.fromisoformat(str(value)) for value in values]
        mixed = len(kinds) > 1 and kinds not in ({int, float}, {datetime.date, datetime.datetime})
        columns.append(pa.array([v if v is None or not mixed else str(v) for v in values]))
        fields.append(
            pa.field(name, columns[-1].type, metadata={arrays.UNTYPED: b"."} if mixed else None)
        )
    return pa.Table.from_arrays(columns, schema=pa.schema(fields)), [n + 1 for n in numbers]


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT:
        return int(cell)
    return None if cell == "" else cell


def write_xlsx(stream: BinaryIO, first: Any, rest: Iterable[Any]) -> None:
    """Text is stored as text, which a spreadsheet never runs, so it needs no apostrophe."""
    if first.num_columns > MAX_COLUMNS:
        raise InputError(f"a sheet holds {MAX_COLUMNS:,} columns; write CSV or Parquet")
    settings = {"constant_memory": True, "use_zip64": True}
    with require("xlsxwriter", "xlsx").Workbook(stream, settings) as book:
        sheet = book.add_worksheet()
        times = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for index, field in enumerate(first.schema):
            narrow = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
            sheet.set_column(index, index, max(len(field.name) + 2, 10 if narrow else 20))
            _write_text(sheet, 0, index, field.name, bold)
        number = 0
        for table in chain([first], rest):
            if number + len(table) >= MAX_ROWS:
                raise InputError(f"a sheet holds {MAX_ROWS:,} rows; write CSV or Parquet")
            for row in zip(*map(_cells, table.columns, table.schema), strict=True):
                number += 1
                for index, cell in enumerate(row):
                    if type(cell) in times:
                        sheet.write_datetime(number, index, cell, times[type(cell)])
                    elif isinstance(cell, bool):
                        sheet.write_boolean(number, index, cell)
                    elif isinstance(cell, str) or not _fits(cell):
                        _write_text(sheet, number, index, "" if cell is None else str(cell))
                    else:
                        sheet.write_number(number, index, cell)


def _fits(number: Any) -> bool:
    if isinstance(number, int):
        return abs(number) < EXACT
    return number is not None and math.isfinite(number)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"row {row:,} has a text longer than a sheet's {MAX_CHARACTERS:,} characters;"
            " write CSV or Parquet"
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    elif text:
        sheet.write_string(row, column, text, style)


def _cells(column: Any, field: Any) -> list[Any]:
    column, kind = arrays.plain(column), field.type
    if pa.types.is_timestamp(kind) and kind.tz is None:
        return list(column.cast(pa.timestamp("us"), safe=False).to_pylist())
    typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    if any(test(column.type) for test in (*typed, pa.types.is_date, pa.types.is_time)):
        return list(column.to_pylist())
    texts = spelled(column).to_pylist()
    if mark := arrays.marked(field, arrays.UNTYPED):  # mostly numbers, with notes among them
        for row in numeric_cells(column, mark).nonzero()[0]:
            texts[row] = float(texts[row].replace(",", "."))
    return list(texts)
