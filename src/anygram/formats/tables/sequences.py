"""The texts or sequences of tables: a row each, or with `group` a token a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.cells import Cells, TokenCells
from anygram.formats.tables.options import TableOptions, is_table
from anygram.formats.tables.reading import read_rows, rereadable, with_field
from anygram.formats.tables.rows import Parse, Rows
from anygram.formats.tables.settling import settled
from anygram.formats.tables.times import sort_key
from anygram.symbols import Array, Offsets

HELD_FREELY = 1 << 25  # bytes of a table that are held without asking whether it could stream
GROWTH = 8  # the memory that sorting and scoring take, for each byte of the table


class Grouped(NamedTuple):
    """Rows as they came, and the sequences that they make."""

    rows: Rows
    cells: TokenCells
    order: Offsets  # the row of each token; a row with an empty cell has none
    field: str


def read_cells(sources: Sequence[Any], options: TableOptions) -> Iterator[Cells]:
    """The texts or sequences of some files or tables, a batch at a time."""
    if options.group is not None or options.sort is not None:

        def opened() -> Iterator[Parse]:
            return chain.from_iterable(read_rows(source, options) for source in sources)

        for grouped in read_groups(opened, can_reread(sources), options):
            yield grouped.cells
        return
    for source in sources:
        batches, chosen = with_field(read_rows(source, options), options)
        for parse in batches:
            rows = parse()
            options.report(rows.faults)
            cells = rows.cells(str(chosen.field))
            yield cells._replace(weights=rows.weights(options.weight)) if options.weight else cells


def can_reread(sources: Sequence[Any]) -> bool:
    return all(
        not hasattr(source, "read_next_batch") if is_table(source) else rereadable(source)
        for source in sources
    )


def read_groups(
    opened: Callable[[], Iterator[Parse]], again: bool, options: TableOptions, whole: bool = False
) -> Iterator[Grouped]:
    """Batches of whole sequences, from one table that `opened` reads, `again` if need be.

    A table is held in memory if it must be sorted, if its groups are interleaved, or if `whole`.
    """
    batches, options = with_field(opened(), options)
    checked = map(partial(_checked, options=options), batches)
    held, ended = _hold(checked, HELD_FREELY)
    if not ended and again and not whole and options.sort is None and _in_runs(opened(), options):
        yield from _streamed(chain(held, checked), options)
        return
    if not ended:
        room = _room()
        more, ended = _hold(checked, room - HELD_FREELY)
        if not ended:
            raise InputError(
                f"{held[0].source} is too large to sort in memory (over {room >> 20:,} MB); save it"
                " as a file that is ordered by group and then by time, and leave out --sort"
            )
        held += more
    yield _grouped(_joined(held), options)


def _room() -> int:
    import psutil

    return int(psutil.virtual_memory().available) // GROWTH


def _checked(parse: Parse, options: TableOptions) -> Rows:
    rows = parse()
    options.report(rows.faults)
    for option in ("field", "group", "sort"):
        for name in rows.names(getattr(options, option)) if option != "field" else [options.field]:
            rows.column(str(name), option)
    return rows


def _hold(batches: Iterator[Rows], size: int) -> tuple[list[Rows], bool]:
    """Batches up to a size, and whether they were all."""
    held = []
    for rows in batches:
        held.append(rows)
        size -= rows.table.nbytes
        if size < 0:
            return held, False
    return held, True


def _joined(batches: list[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    tables = [rows.table for rows in batches]
    if any(not table.schema.equals(tables[0].schema) for table in tables):
        tables = list(settled(tables, typed=False))
    starts = np.cumsum([0, *map(len, batches)])
    places = [(rows.source, rows.place) for rows in batches]
    several = len({source for source, _ in places}) > 1

    def place(row: int) -> str:
        index = int(starts.searchsorted(row, "right")) - 1
        source, within = places[index]
        return within(row - starts[index]) + f" of {source}" * several

    faults = [fault for rows in batches for fault in rows.faults]
    return Rows(pa.concat_tables(tables), "the files" if several else places[0][0], place, faults)


def _keys(rows: Rows, options: TableOptions) -> list[Any]:
    keys = []
    for name in rows.names(options.group):
        column = rows.column(name, "group")
        if pa.types.is_nested(column.type):
            raise InputError(f"{rows.source}: the column {name!r} holds {column.type}, not names")
        keys.append(pc.utf8_trim_whitespace(arrays.as_text(column)).cast(arrays.TEXT))
        filled = arrays.to_numpy(pc.binary_length(keys[-1])) > 0
        rows.check(filled & ~arrays.nulls(column), column, name, "the name of the row's sequence")
    return keys


def _key(rows: Rows, options: TableOptions) -> Any:
    return pc.binary_join_element_wise(*_keys(rows, options), pa.scalar("\x1f", arrays.TEXT))


def _run_starts(key: Any) -> Offsets:
    return np.flatnonzero(np.append(True, arrays.to_numpy(pc.not_equal(key[1:], key[:-1]))))


def _in_runs(batches: Iterable[Parse], options: TableOptions) -> bool:
    """Whether the rows of each group lie together. Only the groups' names are kept meanwhile."""
    heads = []
    for parse in batches:
        if len(rows := parse()):
            key = _key(rows, options)
            heads.append(key.take(arrays.from_numpy(_run_starts(key))))
            if len(heads[-1].unique()) < len(heads[-1]):
                return False
    names = pa.concat_arrays(heads)
    return len(names.unique()) == len(_run_starts(names))


def _streamed(batches: Iterable[Rows], options: TableOptions) -> Iterator[Grouped]:
    """Holds back the last group of each batch, which the next may continue."""
    held: list[Rows] = []
    for rows in filter(len, batches):
        last = int(_run_starts(_key(rows, options))[-1])
        if last:
            head = Rows(rows.table[:last], rows.source, rows.place, rows.faults)
            yield _grouped(_joined([*held, head]), options)
            held, rows = [], Rows(rows.table[last:], rows.source, partial(_later, rows.place, last))
        held.append(rows)
    yield _grouped(_joined(held), options)


def _later(place: Callable[[int], str], by: int, row: int) -> str:
    return place(row + by)


def _grouped(rows: Rows, options: TableOptions) -> Grouped:
    """Sorted sequences come in the order of their names, so that shuffling changes nothing."""
    groups = [_ranks(key, options.sort is not None) for key in _keys(rows, options)]
    times = [sort_key(rows, name) for name in rows.names(options.sort)]
    order = np.lexsort([*groups, *times][::-1])
    field = str(options.field)
    tokens, filled = rows.tokens(rows.column(field).take(arrays.from_numpy(order)), field)
    order = order[filled]
    opens = np.arange(len(order)) == 0
    for ranks in groups:
        opens[1:] |= np.diff(ranks[order]) != 0
    starts = np.flatnonzero(opens)
    weights = rows.weights(options.weight)[order[starts]] if options.weight else None
    ends = np.append(starts, len(order))[1:]
    return Grouped(rows, TokenCells(tokens, ends, None, weights), order, field)


def _ranks(key: Any, by_name: bool) -> Array:
    """A number for each row's group: in the order of the names, or else of their first rows."""
    coded = key.dictionary_encode()
    codes, names = arrays.to_numpy(coded.indices), coded.dictionary
    if not by_name:
        return codes
    # Shorter names first, so that numerals sort as numbers.
    table = pa.table({"length": pc.binary_length(names), "name": names})
    order = pc.sort_indices(table, [("length", "ascending"), ("name", "ascending")])
    return arrays.to_numpy(order).argsort()[codes]
