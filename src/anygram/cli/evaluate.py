"""anygram eval"""

import json
import math
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, adapt_option, echo_table, encoding_option, threads_option
from anygram.errors import OptionError
from anygram.models.loading import load


@click.command("eval")
@click.argument("model", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option("--compare", multiple=True, type=FILE, help="Another model to show beside it.")
@adapt_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each model.")
@encoding_option
@threads_option
def command(
    model: Path, texts: tuple[Path, ...], compare: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Measure the perplexity of MODEL on TEXT."""
    if compare and (Path("-") in texts or any(text.is_fifo() for text in texts)):
        raise OptionError("--compare reads the text once for each model; save it to a file first")
    paths = [model, *compare]
    results = [load(path).evaluate(list(texts), **options) for path in paths]
    if as_json:
        for result in results:
            fields = result._asdict().items()  # JSON has no infinity
            click.echo(json.dumps({k: v if math.isfinite(v) else None for k, v in fields}))
        return
    rows = [
        ["perplexity", *(f"{result.perplexity:.3f}" for result in results)],
        ["  without unknown symbols", *(f"{r.perplexity_excluding_oov:.3f}" for r in results)],
        ["bits a symbol", *(f"{result.bits_per_symbol:.4f}" for result in results)],
        ["symbols", *(f"{result.symbols:,}" for result in results)],
        ["unknown", *(f"{r.oov:,} ({r.oov / r.symbols:.2%})" for r in results)],
    ]
    echo_table([["", *map(str, paths)], *rows] if compare else rows)
