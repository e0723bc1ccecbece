"""anygram eval"""

import json
import math
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import (
    FILE,
    adapt_option,
    echo_table,
    given,
    open_model,
    threads_option,
    whole_numbers,
)
from anygram.cli.reading import source_options, tokenizer_options
from anygram.errors import OptionError


@click.command("eval")
@click.argument("model", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option("--compare", multiple=True, type=FILE, help="Another model to show beside it.")
@adapt_option
@click.option(
    "--top",
    metavar="K,...",
    callback=whole_numbers,
    help="Also give how often the next symbol is among the likeliest K.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each model.")
@tokenizer_options
@source_options
@threads_option
def command(
    model: Path, texts: tuple[Path, ...], compare: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Measure the perplexity of MODEL on TEXT."""
    if compare and (Path("-") in texts or any(text.is_fifo() for text in texts)):
        raise OptionError("--compare reads the text once for each model; save it to a file first")
    paths = [model, *compare]
    cutting = {name: options.pop(name) for name in ("tokenizer", "normalize")}
    models = (open_model(path, dict(cutting)) for path in paths)
    results = [each.evaluate(list(texts), **given(options)) for each in models]
    if as_json:
        for result in results:
            fields = {  # JSON has no infinity
                name: value if math.isfinite(value) else None
                for name, value in result._asdict().items()
            }
            fields |= {f"top_{k}_accuracy": share for k, share in result.accuracy.items()}
            click.echo(json.dumps(fields))
        return
    rows = [
        ["perplexity", *(f"{result.perplexity:.3f}" for result in results)],
        ["  without unknown symbols", *(f"{r.perplexity_excluding_oov:.3f}" for r in results)],
        ["bits a symbol", *(f"{result.bits_per_symbol:.4f}" for result in results)],
        ["symbols", *(f"{result.symbols:,}" for result in results)],
        ["unknown", *(f"{r.oov:,} ({r.oov / r.symbols:.2%})" for r in results)],
    ]
    for k in results[0].accuracy:
        rows.append([f"top-{k} accuracy", *(f"{r.accuracy[k]:.2%}" for r in results)])
    echo_table([["", *map(str, paths)], *rows] if compare else rows)
