"""Options and output that the commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from anygram.cli.guarding import Output
from anygram.formats.output import printable

if TYPE_CHECKING:
    from anygram.models.base import Model

Command = TypeVar("Command", bound=Callable[..., Any])

# A list of Paths is a list of files, where a list of strings would be text.
FILE = click.Path(path_type=Path, allow_dash=True)
OUTPUT = Output()
MODEL_OUTPUT = Output(model=True)

threads_option = click.option("--threads", type=int, help="Threads to use.  [default: all]")
adapt_option = click.option(
    "--adapt",
    type=click.Choice(["sequence", "document"]),
    help="Also learn from the text as it is read, afresh for each sequence or document.",
)


def memory_options(command: Command) -> Command:
    """Adds the cap on memory, and the folder for what does not fit."""
    memory = click.option(
        "--memory", help="A cap, such as 2G; the rest waits on disk.  [default: what is free]"
    )
    scratch = click.option(
        "--scratch", type=FILE, help="The folder for that; on a cluster, a shared one."
    )
    return memory(scratch(command))


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults hold for the rest."""
    return {
        name: value for name, value in options.items() if value is not None and value is not False
    }


def open_model(path: Path, options: dict[str, Any]) -> "Model":
    """Loads a model, and applies `tokenizer_options`, which it takes out of the options."""
    from anygram.models.loading import load

    tokenizer, normalize = options.pop("tokenizer", None), options.pop("normalize", None)
    model = load(path)
    return model.with_tokenizer(tokenizer, normalize=normalize) if tokenizer or normalize else model


def echo_table(rows: Sequence[Sequence[object]]) -> None:
    """Prints rows in columns, the first to the left and the others to the right."""
    cells = [[printable(str(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        aligned = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        click.echo("  ".join([first.ljust(widths[0]), *aligned]))


def whole_numbers(
    ctx: click.Context, param: click.Parameter, value: str | None
) -> list[int] | None:
    """The callback of an option such as 0,0,1."""
    if value is None:
        return None
    counts = value.replace(",", " ").split()
    for count in counts:
        if len(count) > 1 and count.startswith("0"):
            raise click.BadParameter(f"put commas between the numbers, as in {','.join(count)}")
    return [click.INT(count, param, ctx) for count in counts]


def say(message: object) -> None:
    """Tells the user something, apart from the results."""
    click.echo(printable(message), err=True)


def save_page(page: Any, output: Path) -> None:
    """Writes a report, and says where."""
    page.save(output)
    if str(output) != "-":
        click.echo(f"saved {click.format_filename(output)}", err=True)
