"""anygram phrases"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from anygram.cli import columns
from anygram.cli.common import FILE, given
from anygram.formats.output import printable
from anygram.formats.tables.options import TABLE_FORMATS
from anygram.formats.tables.writing import write_columns
from anygram.models.loading import load


@click.command("phrases")
@click.argument("model", type=FILE)
@click.option("-n", "--top", type=int, help="How many.  [default: 20]")
@click.option("--min-length", type=int, help="In symbols.  [default: 2]")
@click.option("--max-length", type=int, help="[default: 12]")
@click.option("--min-count", type=int, help="Occurrences in training.  [default: 5]")
@click.option("--unknown", is_flag=True, help="Admit <unk>.")
@click.option("--boundaries", is_flag=True, help="Admit a sequence's start (^) and end ($).")
@click.option("--overlapping", is_flag=True, help="Keep those that overlap a better phrase.")
@columns.output_option
@click.option(
    "--to", "--format", "kind", type=click.Choice(TABLE_FORMATS), help="[default: a table]"
)
def command(model: Path, output: Path, kind: str | None, **options: Any) -> None:
    """List the phrases that MODEL treats as one piece: probability, count and text."""
    found = load(model).phrases(**given(options))
    if not found:
        click.echo("anygram: no phrase passes the filters; try a lower --min-count", err=True)
    if kind is None and str(output) == "-":
        for phrase in found:
            click.echo(f"{phrase.probability:.4f} {phrase.occurrences:7}  {printable(phrase.text)}")
        return
    table = {
        "probability": np.array([phrase.probability for phrase in found]),
        "count": np.array([phrase.occurrences for phrase in found]),
        "phrase": np.array([phrase.text for phrase in found], object),
    }
    write_columns(table, output, kind)
