"""anygram surprisal"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.annotation import surprisal_table
from anygram.cli import columns
from anygram.cli.common import FILE, adapt_option, threads_option
from anygram.inference.alignment import LEVELS


@click.command("surprisal")
@click.argument("model", type=FILE)
@click.option(
    "--by", type=click.Choice(LEVELS), default="symbol", help="word: a row for each, as typed."
)
@click.option("--window", type=int, help="Average so many symbols: as bedGraph, or in the plot.")
@columns.picture_option("--plot", "Also draw it, as .png, .svg or .pdf.")
@click.option("--entropy/--no-entropy", default=True, help="Leaving it out is quicker.")
@adapt_option
@columns.row_options("bedgraph")
@threads_option
def command(model: Path, **options: Any) -> None:
    """Write each symbol's surprisal, entropy and context length, beside its row's columns."""
    surprisal_table(model, columns.chosen_text(options), **options)
