"""anygram orders"""

from pathlib import Path
from typing import Any

import click

from anygram.cli import columns
from anygram.cli.common import FILE, encoding_option, threads_option
from anygram.formats.tables.writing import write_columns
from anygram.models.loading import load


@click.command("orders")
@click.argument("model", type=FILE)
@click.argument("text", type=FILE, required=False)
@columns.text_option
@columns.output_option
@click.option(
    "--format", "kind", type=click.Choice(["digits", *columns.FORMATS]),
    help="[default: digits, or for a file csv]",
)  # fmt: skip
@click.option("--hinton", type=FILE, help="Draw the first symbols, as .png, .svg or .pdf.")
@click.option("--histogram", type=FILE, help="Draw the share of each context length.")
@click.option("--leave-out/--keep-in", default=None, help="[default: leave out training text]")
@encoding_option
@threads_option
def command(
    model: Path, text: Path | None, literal: str | None, output: Path, kind: str | None,
    hinton: Path | None, histogram: Path | None, **options: Any,
) -> None:  # fmt: skip
    """Show how long a context each symbol came from."""
    columns.check_outputs((model, text), output, hinton, histogram)
    found = load(model).orders(columns.chosen_text(text, literal), **options)
    if hinton is not None:
        columns.save_figure(found.hinton(), hinton)
    if histogram is not None:
        columns.save_figure(found.plot_histogram(), histogram)
    if kind == "digits" or (kind is None and str(output) == "-"):
        with columns.opened(output) as file:
            print(found.digits(), file=file)
        return
    table = {name: column for name, column in vars(found).items() if name != "posterior"}
    table |= {f"p{length}": column for length, column in enumerate(found.posterior.T)}
    write_columns(table, output, kind)
