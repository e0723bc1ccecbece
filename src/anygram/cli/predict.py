"""anygram predict"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.annotation import predict_table
from anygram.cli import columns
from anygram.cli.common import FILE, threads_option


@click.command("predict")
@click.argument("model", type=FILE)
@click.option("-n", "--top", type=int, default=3, help="How many symbols.  [default: 3]")
@click.option("--each", is_flag=True, help="With --group: after each row, not only the last.")
@columns.row_options()
@threads_option
def command(model: Path, **options: Any) -> None:
    """Write the likeliest symbols to follow each row of TEXT. </s> is the end."""
    predict_table(model, columns.chosen_text(options), **options)
