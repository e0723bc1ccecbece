"""anygram surprisal"""

from pathlib import Path
from typing import Any

import click

from anygram.cli import columns
from anygram.cli.common import FILE, adapt_option, encoding_option, threads_option
from anygram.formats.tables.writing import write_columns
from anygram.models.loading import load


@click.command("surprisal")
@click.argument("model", type=FILE)
@click.argument("text", type=FILE, required=False)
@columns.text_option
@columns.output_option
@click.option("--format", "kind", type=click.Choice(columns.FORMATS), help="[default: csv]")
@click.option("--plot", type=FILE, help="Also draw it, as .png, .svg or .pdf.")
@click.option("--window", type=int, help="Symbols averaged for each point of the plot.")
@click.option("--entropy/--no-entropy", default=True, help="Leaving it out is quicker.")
@adapt_option
@encoding_option
@threads_option
def command(
    model: Path, text: Path | None, literal: str | None, output: Path, kind: str | None,
    plot: Path | None, window: int | None, **options: Any,
) -> None:  # fmt: skip
    """Write each symbol's surprisal, entropy and context length."""
    columns.check_outputs((model, text), output, plot)
    table = load(model).surprisal(columns.chosen_text(text, literal), **options)
    if plot is not None:
        from anygram.analysis.order_plots import plot_surprisal

        columns.save_figure(plot_surprisal(table, window), plot)
    write_columns(table, output, kind)
