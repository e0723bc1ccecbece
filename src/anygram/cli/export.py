"""anygram export"""

import warnings
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import (
    FILE,
    MODEL_OUTPUT,
    given,
    memory_options,
    open_model,
    say,
    threads_option,
)
from anygram.cli.reading import source_options, tokenizer_options
from anygram.errors import ApproximationWarning
from anygram.formats.files import extension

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
@click.option("--quantize", type=int, metavar="BITS", help="*.anygram: round the weights.")
@click.option("--drop-text", is_flag=True, help="*.anygram: leave out the training text.")
@tokenizer_options
@source_options
@threads_option
@memory_options
def command(model: Path, output: Path, drop_text: bool, **options: Any) -> None:
    """Write a model as ARPA, for KenLM, Kaldi and decoders.

    OUTPUT may end in .gz, .bz2, .xz or .zst. If it is named *.anygram, it is a model file.
    """
    from anygram.models.export import export

    options = given(options)
    loaded = open_model(model, options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ApproximationWarning)
        if extension(output) == ".anygram" or drop_text or "quantize" in options:
            result = loaded.save(output, False if drop_text else None, **options)
        else:
            result = export(loaded, output, **options)
    unmeasured = not (getattr(result, "exact", True) or "text" in options)
    say(f"wrote {output}: {result or loaded!s}{'; --text FILE measures the loss' * unmeasured}")
