"""Columns and pictures as the inspecting commands write them."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
import numpy as np

from anygram._core.text.rows import compose
from anygram.cli.common import FILE, check_output
from anygram.errors import OptionError, require
from anygram.formats.atomic import replacing
from anygram.formats.output import open_output, printable
from anygram.symbols import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("csv", "jsonl")
ROWS = 1 << 15  # written at a time
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)

text_option = click.option("--text", "literal", help="The text itself, in place of a file.")
output_option = click.option("-o", "--output", type=FILE, default="-", help="A file for the rows.")


def chosen_text(path: Path | None, literal: str | None) -> Any:
    if (path is None) == (literal is None):
        raise OptionError("give either a file of text (- for standard input) or --text")
    return literal if path is None else path


def check_outputs(inputs: Sequence[Path | None], output: Path, *pictures: Path | None) -> None:
    """Refuses, before the work, what could not or should not be written."""
    for path in filter(None, (output, *pictures)):
        check_output(path, tuple(filter(None, inputs)))
    for path in filter(None, pictures):
        require("matplotlib", "plot")
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise OptionError(f"cannot draw {path}; end its name in .png, .svg or .pdf")


def save_figure(figure: "Figure", path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


@contextmanager
def opened(output: Path) -> Iterator[TextIO]:
    with open_output(output) as stream:
        file = io.TextIOWrapper(stream, "utf-8", newline="")
        yield file
        file.detach()  # flushes, and leaves the stream open for its owner


def write_columns(columns: Mapping[str, Array], output: Path, kind: str | None) -> None:
    """As CSV, or as JSON Lines if `kind` or the file's name says so."""
    named = {".jsonl", ".json", ".ndjson"} & {suffix.lower() for suffix in output.suffixes}
    as_json = kind == "jsonl" or (kind is None and bool(named))
    if as_json:
        keys = (f'{", " * bool(i)}"{name}": '.encode() for i, name in enumerate(columns))
        lead, labels = b"{", [*keys, b"}"]
    else:
        lead, labels = b"", [b"", *[b","] * (len(columns) - 1), b""]
    with open_output(output) as file:
        if not as_json:
            file.write(",".join(columns).encode() + b"\n")
        for start in range(0, len(next(iter(columns.values()))), ROWS):
            words = [b"false", b"true"]
            cells = [_cells(c[start : start + ROWS], words, as_json) for c in columns.values()]
            rows = len(cells[0])
            ends, kept = np.arange(1, rows + 1) * len(lead), np.ones(rows, np.uint8)
            file.write(compose(lead * rows, ends, kept, cells, labels, as_json, words))


def _cells(column: Array, words: list[bytes], as_json: bool) -> Array:
    """A column as `compose` takes it: numbers, or indices into `words`, which it extends."""
    if column.dtype == bool:
        return column.view(np.uint8)
    if column.dtype != object:
        return column.astype(np.int64) if column.dtype.kind == "u" else column
    places = {text: place for place, text in enumerate(set(column), len(words))}
    words += (_text(text, as_json).encode() for text in places)
    return np.fromiter(map(places.__getitem__, column), np.uint32, len(column))


def _text(text: str, as_json: bool) -> str:
    """In CSV, an apostrophe goes before what a spreadsheet would run."""
    if as_json:
        return json.dumps(text, ensure_ascii=not text.isprintable())
    text = "'" * bool(_FORMULA.match(text)) + printable(text)
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
