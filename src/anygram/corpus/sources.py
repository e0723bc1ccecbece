"""What users may pass as a corpus or as text, cut into parts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.units import Unit
from anygram.errors import FileError, InputError
from anygram.symbols import Array

PART_SIZE = 1 << 19  # characters or tokens, roughly

# What a source comes to before its unit is known: files, and parts that were in memory.
Item = Path | Part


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
    """Reads the files among the items."""
    for item in items:
        if isinstance(item, Path):
            chunks = unit.read_file(item, options.get("encoding"))
            yield Lines(next(chunks, b""), True)
            yield from (Lines(chunk, False) for chunk in chunks)
        else:
            yield item


def _files(name: str) -> list[Path]:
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
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        raise InputError("a table is not a corpus; pass the one column that holds the text")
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
