"""What users may pass as a corpus or as text, cut into parts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygram.corpus.kinds import file_kind
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.sequences import check_length, ranges
from anygram.corpus.units import Unit, line_ends
from anygram.errors import FileError, InputError
from anygram.formats.notices import warn
from anygram.formats.tables.cells import Cells, TextCells
from anygram.formats.tables.options import TableOptions, is_table, table_format
from anygram.symbols import Array

PART_SIZE = 1 << 19  # characters or tokens, roughly
# Scripts that are written without spaces: Thai, Lao, Burmese, Khmer, kana and ideographs.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_LONGEST_USUAL = 6  # characters; segmented Japanese and Chinese average under 2, and Thai about 4
_CLUTTER = r"(?i)\.|~\$|thumbs\.db$|desktop\.ini$"


class Table(NamedTuple):
    """A pandas, Polars or Arrow table."""

    rows: Any


# What a source comes to before its unit is known: files, and what was in memory.
Item = Path | Table | Part


def is_batch(text: object) -> bool:
    """Whether this is several texts: all but a str, bytes, a tuple and a 1-D integer array."""
    if isinstance(text, (str, bytes, tuple)):
        return False
    return not (isinstance(text, np.ndarray) and text.ndim == 1 and text.dtype.kind in "iu")


def corpus_items(source: Any) -> Iterator[Item]:
    """The items of a corpus, where a str names a file."""
    if isinstance(source, str):
        return iter(_files(source))
    if (
        isinstance(source, (list, tuple))
        and source
        and all(isinstance(name, str) and os.path.isfile(name) for name in source)
    ):
        raise InputError(
            "these strings all name files, but strings in a list are read as text;"
            " pass [pathlib.Path(name) for name in names]"
        )
    return _items([source] if isinstance(source, bytes) else source)


def corpus_files(source: Any) -> list[Path]:
    """The files of a corpus that is nothing but files, and otherwise none."""
    listed = isinstance(source, (list, tuple)) and all(isinstance(s, os.PathLike) for s in source)
    if not (listed or isinstance(source, (str, os.PathLike))):
        return []
    return [item for item in corpus_items(source) if isinstance(item, Path)]


def text_items(texts: Any) -> Iterator[Item]:
    """The items of one text or a batch, where a str is the text itself."""
    return _items(texts if is_batch(texts) else [texts])


def parts(items: Iterable[Item], unit: Unit, options: SourceOptions) -> Iterator[Part]:
    """Reads the files and the tables among the items."""
    for item in with_tables_read(items, options):
        read = _file_parts(item, unit, options) if isinstance(item, Path) else [item]
        yield from (shaped(part, unit, options) for part in read)


def with_tables_read(items: Iterable[Item], options: SourceOptions) -> Iterator[Path | Part]:
    """The items, with parts for tables. Neighbours are read together, as a group may span files."""
    run: Any
    for tabular, run in groupby(items, lambda item: is_tabular(item, options)):
        if not tabular:
            yield from run
            continue
        from anygram.formats.tables.sequences import read_cells

        sources = [item.rows if isinstance(item, Table) else item for item in run]
        for cells in read_cells(sources, TableOptions.of(options)):
            part = part_of(cells)
            yield from [part] if cells.weights is None else _repeated(part, cells.weights)


def is_tabular(item: Item, options: SourceOptions) -> bool:
    """Whether an item is read by its columns. With only a separator, CSV is lines of tokens."""
    if not isinstance(item, Path) or file_kind(item, options):
        return isinstance(item, Table)
    table = TableOptions.of(options)
    kind = table_format(item, table)
    as_lines = options.get("separator") and not (table.names_columns or table.format)
    return kind is not None and not (as_lines and kind in ("csv", "tsv"))


def part_of(cells: Cells) -> Lines | Tokens | Integers:
    if isinstance(cells, TextCells):
        return Lines(cells.lines, False, True)
    if isinstance(cells.tokens, list):
        return Tokens(cells.tokens, cells.ends)
    return Integers(cells.tokens, cells.ends)


def shaped(part: Part, unit: Unit, options: SourceOptions) -> Part:
    """A part as the unit should see it, given that it had a token a row or a separator."""
    if (
        isinstance(part, Tokens)
        and unit.cuts_words
        and (options.get("group") or options.get("sort"))
    ):
        return part.joined() if max(map(len, part.tokens), default=0) > 1 else part
    separator = options.get("separator")
    if not separator or "separator" in unit.flags:  # its scanner splits at the separator
        return part
    if isinstance(part, Lines):
        return part._replace(data=part.data.replace(separator.encode(), unit.separator.encode()))
    if not isinstance(part, Texts):
        return part
    kind = type(part.texts[0])
    old, new = (s.encode() if kind is bytes else s for s in (separator, unit.separator))
    return Texts(list(map(kind.replace, part.texts, repeat(old), repeat(new))))


def _file_parts(path: Path, unit: Unit, options: SourceOptions) -> Iterator[Part]:
    chunks = unit.read_file(path, options)
    yield Lines(next(chunks, b""), True)
    yield from (Lines(chunk, False) for chunk in chunks)


def _repeated(part: Lines | Tokens | Integers, weights: Array) -> Iterator[Part]:
    """Each row as often as its weight says."""
    if isinstance(part, Lines):
        items, ends = np.frombuffer(part.data, np.uint8), line_ends(part.data)
    else:
        items = np.fromiter(part.tokens, object) if isinstance(part, Tokens) else part.values
        ends = part.ends
    starts = np.append(0, ends[:-1])
    weights = np.where(ends > starts + isinstance(part, Lines), weights, 0)
    check_length(3 * weights.sum(dtype=float))  # a symbol and its two markers, at the least
    copies, sizes = np.cumsum(weights), np.cumsum(weights * (ends - starts))
    first = 0
    while len(copies) and first < copies[-1]:
        row = copies.searchsorted(first, "right")
        done = sizes[row] - (copies[row] - first) * (ends[row] - starts[row])
        last = min(sizes.searchsorted(done + PART_SIZE), len(sizes) - 1)
        spare = max(sizes[last] - done - PART_SIZE, 0) // max(ends[last] - starts[last], 1)
        rows = copies.searchsorted(np.arange(first, copies[last] - spare), "right")
        chosen, bounds = ranges(starts[rows], ends[rows])
        if isinstance(part, Lines):
            yield part._replace(data=items[chosen].tobytes())
        elif isinstance(part, Tokens):
            yield Tokens(items[chosen].tolist(), bounds[1:])
        else:
            yield Integers(items[chosen], bounds[1:])
        first += len(rows)


def warn_if_split(texts: Any, unit: Unit) -> None:
    """A list of words is a batch of sentences of one word, which is seldom what was meant."""
    if not (unit.spaced and type(texts) is list and len(texts) > 1):
        return
    if all(
        type(text) is str and len(text.split(None, 1)) == 1 and unit.separator not in text
        for text in texts
    ):
        warn(
            f"each of these {len(texts):,} words is read as a text of its own; to read them as one"
            " text, pass tuple(words)"
        )


def watching_for_unspaced(found: Iterator[Part], unit: Unit) -> Iterator[Part]:
    """Says so if the first part is in a script whose words a unit of words cannot tell apart."""
    for part in islice(found, int(unit.spaced and "separator" not in unit.options)):
        sample = ""
        if isinstance(part, Lines):
            sample = part.data[: 1 << 14].decode(errors="ignore")
        elif isinstance(part, Texts) and isinstance(part.texts[0], str):
            sample = " ".join(text[:1000] for text in part.texts[:100])
        letters = 0 if sample.isascii() else len(re.findall(_UNSPACED, sample))
        if letters > max(_LONGEST_USUAL * len(sample.split()), len(sample) // 2):
            warn(
                "this text has no spaces between its words, so each phrase is read as one word;"
                " segment it first, or train with --unit char"
            )
        yield part
    yield from found


def _in_folder(name: str) -> list[Path]:
    """The files in a folder and below it, in order, but for hidden ones."""

    def refuse(error: OSError) -> None:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from error

    files = []
    for folder, below, names in os.walk(name, onerror=refuse):
        below[:] = [inner for inner in below if not inner.startswith((".", "__MACOSX"))]
        files += [Path(folder, file) for file in names if not re.match(_CLUTTER, file)]
    if not files:
        raise FileError(f"the folder {name} has no files; name the text to read")
    return sorted(filter(Path.is_file, files))


def _files(name: str) -> list[Path]:
    if name != "-" and os.path.isdir(name):
        return _in_folder(name)
    if name == "-" or os.path.exists(name):
        return [Path(name)]
    if "\n" not in name and "\0" not in name and len(name) < 4096:
        import glob

        matches = glob.glob(os.path.expanduser(name), recursive=True)
        if files := [Path(match) for match in sorted(matches) if not os.path.isdir(match)]:
            return files
    shown = name if len(name) < 200 else name[:60] + "..."
    hint = "to pass text itself, put it in a list" if len(name.split()) != 1 else "check the name"
    raise FileError(f"no such file: {shown!r}; {hint}")


def _items(source: Any) -> Iterator[Item]:
    if isinstance(source, os.PathLike):
        yield from _files(os.fsdecode(source))
        return
    if is_table(source):
        yield Table(source)
        return
    if isinstance(source, Mapping):
        raise InputError("a mapping is not a corpus; pass the column that holds the text")
    if hasattr(source, "__array__"):
        source = np.asarray(source)
        if source.dtype.kind in "iu" and source.ndim in (1, 2):
            yield from _matrix(np.atleast_2d(source))
            return
        source = source.tolist()
    if not isinstance(source, Iterable):
        raise InputError(f"expected text, a file or a list of texts, not {type(source).__name__}")
    for kind, group in groupby(source, type):
        if issubclass(kind, os.PathLike):
            for path in group:
                yield from _files(os.fsdecode(path))
        elif issubclass(kind, (str, bytes)):
            yield from map(Texts, _blocks(group))
        elif issubclass(kind, (int, np.integer)):
            raise InputError(
                "expected sequences but found a bare integer;"
                " put the ids of one sequence in a NumPy array, or in a list of their own"
            )
        elif hasattr(kind, "__len__") and not issubclass(kind, (Mapping, set, frozenset)):
            yield from map(_sequences, _blocks(group))
        else:
            raise InputError(
                f"expected a string, a list of tokens or an integer array, not {next(group)!r:.60};"
                " drop or fill missing values"
            )


def _blocks(rows: Iterator[Any]) -> Iterator[list[Any]]:
    """Lists of about PART_SIZE, judged from a sample so that most rows are never touched."""
    for first in rows:
        block, size = [first], len(first)
        while size < PART_SIZE:
            more = list(islice(rows, min(8 * len(block), PART_SIZE * len(block) // (size + 1))))
            if not more:
                break
            sample = more[:: 1 + len(more) // 32]
            size += len(more) * (2 + sum(map(len, sample)) // len(sample))
            block += more
        yield block


def _matrix(rows: Array) -> Iterator[Integers]:
    step = 1 + PART_SIZE // (rows.shape[1] + 2)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        ends = np.arange(1, len(block) + 1, dtype=np.int64) * rows.shape[1]
        yield Integers(_int64(block).ravel(), ends)


def _int64(values: Array) -> Array:
    if values.dtype == np.uint64 and values.size and values.max() >= 2**63:
        raise InputError("integer ids must be below 2**63")
    return np.ascontiguousarray(values, np.int64)


def _sequences(rows: list[Any]) -> Integers | Tokens:
    ends = np.fromiter(map(len, rows), np.int64, len(rows)).cumsum()
    if hasattr(rows[0], "__array__"):
        try:
            values = np.concatenate(list(filter(len, rows)) or [np.empty(0, np.int64)])
        except (TypeError, ValueError) as error:
            raise InputError("each array must be one sequence, of one dimension") from error
        if values.dtype.kind in "iu" and values.ndim == 1:
            return Integers(_int64(values), ends)
    tokens = list(chain.from_iterable(rows))
    if tokens and type(tokens[0]) is int and set(map(type, tokens)) == {int}:
        try:
            return Integers(np.array(tokens, np.int64), ends)
        except OverflowError as error:
            raise InputError("integer ids must be below 2**63") from error
    return Tokens(tokens, ends)
