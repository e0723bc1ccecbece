"""Where the header is in a sheet as people save it, and what divides the cells of a text file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from anygram.formats.tables.options import TableOptions

SAMPLE_ROWS = 200
TITLE_ROWS = 50
SAMPLE_BYTES = 1 << 17  # the csv module refuses a longer cell
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")


class Layout(NamedTuple):
    delimiter: str
    quoted: bool  # whether quotation marks enclose cells, or are text
    names: list[str]
    lines: int  # up to the end of the header


def header_row(rows: Sequence[Sequence[str]], options: TableOptions) -> int:
    """The index of the row that names the columns, below any title and notes."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    if not used:
        return 0
    # Most rows of a table are about as full as its header, and a title is not.
    usual = sorted(filled[index] for index in used)[len(used) * 3 // 4]
    wanted = {name.casefold() for name in (options.field, options.group, options.sort) if name}
    for index in used:
        named = wanted <= {cell.strip().casefold() for cell in rows[index]}
        if wanted and named and (filled[index] > 1 or usual <= 2):
            return index
    for index, following in pairwise(used[:TITLE_ROWS]):
        row, below, gap = rows[index], rows[following], following > index + 1
        if len(row) > 1 and not row[0].strip() and filled[index] == len(row) - 1:
            if filled[index] > 1 or len(row) == 2:  # pandas leaves its index unnamed
                return index
        elif len(row) == len(below) == 2 and any(map(_NUMBER.fullmatch, below)):
            return index  # the next row is data, so this is a header that lacks a name
        sparse = 2 * filled[index] <= usual or (filled[index] < usual and gap)
        above_one_column = usual == 1 and gap and used[1:] == list(range(following, used[-1] + 1))
        comment = row[0].startswith("#") and len(row) < len(below)
        if not (sparse or above_one_column or comment):
            return index
    return used[0]


def column_names(cells: Sequence[str]) -> list[str]:
    """A header's cells, with a number after each name that is repeated."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for cell in map(str.strip, cells):
        name = cell
        while name in names:
            repeats[cell] += 1
            name = f"{cell}.{repeats[cell]}"
        names[name] = None
    return list(names)


def layout_of(head: bytes, delimiter: str, options: TableOptions) -> Layout:
    """The layout under which the first lines are most like a table. Ties go to `delimiter`."""
    text = head[:SAMPLE_BYTES].decode(errors="replace").replace("\0", " ")
    declared = re.match(r'"?sep=([^\n"])"?\r?\n', text)  # as Excel reads it
    candidates = [declared[1]] if declared else list(dict.fromkeys(delimiter + "\t;,|"))
    if declared:
        text = "\n" + text[declared.end() :]
    found = [_tried(text, candidate, options, len(head) > SAMPLE_BYTES) for candidate in candidates]
    return max(found, key=lambda pair: pair[0])[1]


def _tried(
    text: str, delimiter: str, options: TableOptions, cut: bool
) -> tuple[tuple[float, ...], Layout]:
    quoted = delimiter != "\t" or quotes_enclose(text)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = (line.replace("\r", " ") for line in io.StringIO(text.replace("\r\n", "\n")))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting)
    sample = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)] or [([], 0)]
    if cut and 1 < len(sample) < SAMPLE_ROWS:
        sample.pop()
    rows = [row for row, _ in sample]
    header = header_row(rows, options)
    names = column_names(rows[header])
    body = [row for row in rows[header:] if any(map(str.strip, row))]
    even = sum(len(row) == len(names) for row in body) / max(len(body), 1)
    # Under the wrong delimiter a header is one name that holds the right one, or a row of data.
    whole = not any(mark in name for name in names for mark in ("\t;," if len(names) < 2 else "\t"))
    named = options.field is not None and options.field.casefold() in map(str.casefold, names)
    split = len(names) > 1 and even > 0.5 and 2 * len(body) > sum(map(any, rows)) - 3
    merit = (named, split, whole, even * split, -header)
    return merit, Layout(delimiter, quoted, names, sample[header][1])


def quotes_enclose(text: str) -> bool:
    """TSV has two customs: spreadsheets quote cells as CSV does, and most programs never quote."""
    lines = [line.split("\t") for line in text.split("\n")[:-1] or [text] if line.strip()]
    marked = [cell for line in lines for cell in line if '"' in cell]
    if not marked:
        return True
    if all(map(_QUOTED.fullmatch, marked)):
        return any('""' in cell for cell in marked) or any('"' in cell for cell in lines[0])
    rest = re.sub(rf'(?<![^\t\n]){_QUOTED.pattern}(?=[\t\r\n]|$)|(?<![^\t\n])"[^"]*\Z', "", text)
    return '"' not in rest and len(set(map(len, lines))) > 1
