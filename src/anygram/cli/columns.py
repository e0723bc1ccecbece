"""Columns and pictures as the inspecting commands write them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
import numpy as np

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
    template = "{" + ", ".join(f'"{name}": %s' for name in columns) + "}\n"
    with opened(output) as file:
        writer = csv.writer(file, lineterminator="\n")
        if not as_json:
            writer.writerow(columns)
        for start in range(0, len(next(iter(columns.values()))), ROWS):
            cells = (_cells(column[start : start + ROWS], as_json) for column in columns.values())
            if as_json:
                file.writelines(map(template.__mod__, zip(*cells, strict=True)))
            else:
                writer.writerows(zip(*cells, strict=True))


def _cells(column: Array, as_json: bool) -> list[Any]:
    if column.dtype == object:
        names = {text: _text(text, as_json) for text in set(column)}
        return list(map(names.__getitem__, column))
    if column.dtype == bool:
        column = np.where(column, "true", "false")
    elif column.dtype.kind == "f":
        values, column = column, column.astype(float).round(6).astype(object)
        column[~np.isfinite(values) if as_json else np.isnan(values)] = "null" if as_json else ""
    return list(column.tolist())


def _text(text: str, as_json: bool) -> str:
    """In CSV, an apostrophe goes before what a spreadsheet would run."""
    if as_json:
        return json.dumps(text, ensure_ascii=not text.isprintable())
    return "'" * bool(_FORMULA.match(text)) + printable(text)
