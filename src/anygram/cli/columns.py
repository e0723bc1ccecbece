"""Columns and pictures as the inspecting commands write them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from anygram.cli.common import FILE, check_output
from anygram.errors import OptionError, require
from anygram.formats.atomic import replacing
from anygram.formats.output import open_output
from anygram.formats.tables.options import TABLE_FORMATS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = TABLE_FORMATS

text_option = click.option("--text", "literal", help="The text itself, in place of a file.")
output_option = click.option("-o", "--output", type=FILE, default="-", help="A file for the rows.")
to_option = click.option(
    "--to", type=click.Choice(TABLE_FORMATS), help="The output's format.  [default: by its name]"
)
prefix_option = click.option("--prefix", default="", help="Put this before the new columns' names.")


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
