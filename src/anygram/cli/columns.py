"""What the commands that write rows share."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import click

from anygram.cli.common import FILE, OUTPUT, Command
from anygram.cli.reading import source_options_but_format
from anygram.corpus.options import FILE_FORMATS
from anygram.errors import InputError, OptionError, require
from anygram.formats.tables.options import TABLE_FORMATS

output_option = click.option(
    "-o", "--output", type=FILE, default="-", help="A file for the rows, in the format of its name."
)
to_option = click.option(
    "--to", type=click.Choice(TABLE_FORMATS), help="The output's format.  [default: by its name]"
)
prefix_option = click.option("--prefix", default="", help="Put this before the new columns' names.")


def row_options(*formats: str) -> Callable[[Command], Command]:
    """The texts, the output and the way to read. Pass their values through `chosen_text`.

    Here --format names the output, which may also be one of `formats`, but `text` is the input's.
    """
    options = [
        click.argument("texts", metavar="[TEXT]...", nargs=-1, type=FILE),
        click.option("--text", "literal", help="The text itself, in place of files."),
        output_option,
        click.option(
            "--to", "--format", type=click.Choice([*formats, *TABLE_FORMATS, "text"]),
            help="The output's format; text reads the input as plain lines.",
        ),
        prefix_option,
        click.option(
            "--from", "format", type=click.Choice(FILE_FORMATS), metavar="FORMAT",
            help="The input's format.  [default: by name and content]",
        ),
        source_options_but_format,
    ]  # fmt: skip

    def add(command: Command) -> Command:
        @functools.wraps(command)
        def advised(**values: Any) -> Any:
            try:
                return command(**values)
            except InputError as error:  # the readers' advice names the other commands' option
                raise InputError(re.sub(r"--format (?!text)", "--from ", str(error))) from error

        wrapped: Any = advised
        for option in reversed(options):
            wrapped = option(wrapped)
        return cast(Command, wrapped)

    return add


def chosen_text(options: dict[str, Any]) -> Sequence[Path] | str:
    """Takes the files, or the text itself, out of the options."""
    paths, literal = options.pop("texts"), options.pop("literal")
    if bool(paths) == (literal is not None):
        raise OptionError("give either files of text (- for standard input) or --text")
    if options["to"] == "text":
        options |= {"to": None, "format": "text"}
    return list(paths) or literal


def picture_option(name: str, help: str) -> Callable[[Command], Command]:
    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path is not None:
            require("matplotlib", "plot")
            if path.suffix.lower() not in (".png", ".svg", ".pdf"):
                raise OptionError(f"cannot draw {path}; end its name in .png, .svg or .pdf")
        return path

    return click.option(name, type=OUTPUT, callback=check, help=help)
