"""anygram folds"""

import json
import math
from pathlib import Path
from typing import Any

import click

from anygram.analysis.folds import ROW_KINDS, cross_validate, row_kind
from anygram.cli import columns
from anygram.cli.common import (
    FILE,
    OUTPUT,
    Command,
    adapt_option,
    echo_table,
    given,
    threads_option,
)
from anygram.cli.reading import reading_options
from anygram.formats.tables.writing import output_format
from anygram.models.kinds import TRAINABLE

folds_option = click.option("-k", "--folds", type=int, default=10, show_default=True)
seed_option = click.option("--seed", type=int, default=0, show_default=True, help="For the folds.")


def model_options(command: Command) -> Command:
    """Adds the options that say which model to train, and how to read its text."""
    options = [
        click.option(
            "--model", type=click.Choice(TRAINABLE), default=TRAINABLE[0], show_default=True
        ),
        click.option("--order", type=int, help="The longest n-gram."),
        click.option("--classes", type=int, help="aggregate: the number of classes."),
        click.option("--preset", help="recommended: 'accurate' spends longer on each model."),
        reading_options,
        threads_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("folds")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@folds_option
@adapt_option
@click.option("--no-end", is_flag=True, help="Leave the end of a sequence out of each prediction.")
@click.option("--in-order", is_flag=True, help="Make the folds consecutive blocks, not random.")
@seed_option
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("-o", "--output", type=OUTPUT, help="Write the held-out surprisal here.")
@click.option("--by", type=click.Choice(ROW_KINDS), help="A row for each.  [default: symbol]")
@click.option("--oddest", type=int, metavar="N", help="Write the N worst-predicted sequences.")
@columns.to_option
@columns.prefix_option
def command(
    texts: tuple[Path, ...], no_end: bool, in_order: bool, as_json: bool, output: Path | None,
    by: Any, oddest: int | None, to: str | None, prefix: str, **options: Any,
) -> None:  # fmt: skip
    """Cross-validate a model on the sequences of TEXT, and write their held-out surprisal."""
    if output is None and (by or to or oddest is not None):
        output = Path("-")
    if output is not None:  # what would fail after the training
        row_kind(by, oddest)
        output_format(output, to, "csv")
    result = cross_validate(list(texts), end=not no_end, shuffle=not in_order, **given(options))
    if output is not None:
        result.surprisal(output, by=by, oddest=oddest, to=to, prefix=prefix)
        if str(output) == "-":
            return
    if as_json:
        click.echo(json.dumps(_figures(result) | {"folds": list(map(_figures, result.folds))}))
        return
    named: list[tuple[object, Any]] = [*enumerate(result.folds, 1), ("all", result)]
    rows = [
        (name, f"{scored.perplexity:.3f}", f"{scored.bits_per_symbol:.4f}", f"{scored.symbols:,}")
        for name, scored in named
    ]
    echo_table([("fold", "perplexity", "bits a symbol", "symbols"), *rows])


def _figures(scored: Any) -> dict[str, Any]:
    values = {key: getattr(scored, key) for key in ("perplexity", "bits_per_symbol", "symbols")}
    return {key: value if math.isfinite(value) else None for key, value in values.items()}
