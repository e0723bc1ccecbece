"""anygram orders"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.annotation import orders_table
from anygram.analysis.order_plots import save_figure
from anygram.cli import columns
from anygram.cli.common import FILE, threads_option
from anygram.errors import OptionError
from anygram.formats.output import open_output
from anygram.formats.tables.options import TableOptions, table_format
from anygram.formats.tables.sequences import can_reread
from anygram.models.loading import load


@click.command("orders")
@click.argument("model", type=FILE)
@columns.picture_option("--hinton", "Draw the first symbols, as .png, .svg or .pdf.")
@columns.picture_option("--histogram", "Draw the share of each context length.")
@click.option("--leave-out/--keep-in", default=None, help="[default: leave out training text]")
@click.option("--corpus", type=FILE, multiple=True, help="The training text, if MODEL lacks it.")
@columns.row_options("digits")
@threads_option
def command(
    model: Path, output: Path, hinton: Path | None, histogram: Path | None, prefix: str,
    **options: Any,
) -> None:  # fmt: skip
    """Show how long a context each symbol came from: as digits, or rows for a file or a table."""
    texts, loaded = columns.chosen_text(options), load(model)
    to, options["corpus"] = options.pop("to"), list(options["corpus"]) or None
    paths = [] if isinstance(texts, str) else texts
    tables = any(table_format(path, TableOptions.of(options)) for path in paths)
    digits = to == "digits" or (to is None and str(output) == "-" and not tables)
    if not digits:
        if (hinton or histogram) and not can_reread(paths):
            raise OptionError("rows and pictures each read the text; save it in a file first")
        orders_table(loaded, texts, output, to=to, prefix=prefix, **options)
    if digits or hinton or histogram:
        found = loaded.orders(texts, **options)
        if hinton is not None:
            save_figure(found.hinton(), hinton)
        if histogram is not None:
            save_figure(found.plot_histogram(), histogram)
        if digits:
            with open_output(output) as file:
                file.write(found.digits().encode() + b"\n")
