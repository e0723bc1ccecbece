"""anygram export"""

import warnings
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, MODEL_OUTPUT, encoding_option, given, threads_option
from anygram.formats.output import printable

order_option = click.option(
    "--order", type=int, help="The longest n-gram.  [default: the model's fixed order, or 5]"
)


@click.command("export")
@click.argument("model", type=FILE)
@click.argument("output", type=MODEL_OUTPUT)
@order_option
@click.option("--text", type=FILE, help="Compare the file with the model on this text.")
@click.option("--extra-bigrams", type=int, help="Unseen bigrams to list for a model with classes.")
@click.option("--space", help="How to spell a character model's space.  [default: <space>]")
@encoding_option
@threads_option
def command(model: Path, output: Path, **options: Any) -> None:
    """Write a model as ARPA, for KenLM, Kaldi and decoders.

    OUTPUT may end in .gz, .bz2, .xz or .zst.
    """
    from anygram.models.export import ApproximationWarning, export
    from anygram.models.loading import load

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ApproximationWarning)
        result = export(load(model), output, **given(options))
    hint = "" if result.exact or options["text"] else "; --text FILE measures the loss"
    click.echo(printable(f"wrote {output}: {result}{hint}"), err=True)
