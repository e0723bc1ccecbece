"""anygram prune"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from anygram.cli.common import FILE, MODEL_OUTPUT, given, say, threads_option
from anygram.cli.export import order_option
from anygram.cli.reading import source_options
from anygram.corpus.options import source_part, split_reading

if TYPE_CHECKING:
    from anygram.models.backoff import Backoff

output_option = click.option(
    "-o",
    "--output",
    type=MODEL_OUTPUT,
    required=True,
    help="A model file, or ARPA if it is named *.arpa or *.arpa.gz.",
)


@click.command("prune")
@click.argument("model", type=FILE)
@output_option
@click.option("--threshold", type=float, help="Drop n-grams that cost less; try 1e-7.")
@click.option("--size", type=int, help="Keep this many n-grams, unigrams included.")
@order_option
@click.option("--text", type=FILE, help="Show the perplexity of this text before and after.")
@source_options
@threads_option
def command(model: Path, output: Path, text: Path | None, **options: Any) -> None:
    """Shrink a model or an ARPA file by relative entropy."""
    from anygram.models.loading import load
    from anygram.models.pruning import prune
    from anygram.models.saving import check_destination

    check_destination(output)
    source, settings = split_reading(given(options))
    whole = load(model)
    corpus = text and whole.tokenizer.corpus(text, **source_part(source))
    pruned = prune(whole, **settings)
    note = ""
    if text:
        note = f"; perplexity {pruned.perplexity(corpus):.2f}, was {whole.perplexity(corpus):.2f}"
    save(pruned, output, note)


def save(model: "Backoff", output: Path, note: str) -> None:
    """Saves a model, and tells the user its size."""
    model.save(output)
    say(f"wrote {output}: {sum(model.ngrams):,} n-grams up to order {model.order}{note}")
