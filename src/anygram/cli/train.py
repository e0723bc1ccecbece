"""anygram train"""

import warnings
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import (
    FILE,
    MODEL_OUTPUT,
    given,
    memory_options,
    say,
    threads_option,
    whole_numbers,
)
from anygram.cli.reading import reading_options
from anygram.errors import ApproximationWarning, OptionError
from anygram.models.kinds import TRAINABLE
from anygram.models.trainers import notes, options_of, train_file


@click.command("train")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option(
    "-o", "--output", required=True, type=MODEL_OUTPUT, help="The model file, or a *.arpa file."
)
@click.option("--model", type=click.Choice(TRAINABLE), default=TRAINABLE[0], show_default=True)
@click.option("--order", type=int, help="The longest n-gram.")
@click.option("--preset", help="recommended: 'accurate' spends longer for a lower perplexity.")
@click.option("--valid", type=FILE, help="recommended, aggregate: held-out text to tune on.")
@click.option("--sweeps", type=int, help="vpylm, hpylm: passes of the Gibbs sampler.")
@click.option("--stop-prior", type=(float, float), help="vpylm: the Beta prior on stopping.")
@click.option("--prune", callback=whole_numbers, help="kn: counts to drop by order, such as 0,0,1.")
@click.option("-k", type=float, help="additive: the count added to every n-gram.")
@click.option("--classes", type=int, help="aggregate: the number of classes.")
@click.option("--iterations", type=int, help="aggregate: passes of EM.")
@click.option("--smoothing", type=float, help="aggregate: 0 gives the textbook EM.")
@click.option("--width", type=int, help="recurrent: the size of a word's vectors.")
@click.option("--members", type=int, help="recurrent: networks that are averaged.")
@click.option("--epochs", type=int, help="recurrent: passes over the text.")
@click.option("--words", type=FILE, help="aggregate, additive: names the rows of bigram counts.")
@click.option(
    "--max-size", metavar="SIZE", help="recommended: the best model that fits, as in 25M."
)
@click.option("--keep-text", is_flag=True, help="Put the training text in the model file.")
@click.option("--quantize", type=int, metavar="BITS", help="Round the weights, for a smaller file.")
@click.option("--seed", type=int, help="For the models that draw random numbers.  [default: 0]")
@reading_options
@threads_option
@memory_options
@click.option("--checkpoint", type=FILE, help="A folder from which a stopped run resumes.")
@click.option("--scheduler", "client", metavar="ADDRESS", help="Train on this Dask cluster.")
@click.option("--quiet", is_flag=True, help="Show no progress and no summary.")
def command(texts: tuple[Path, ...], output: Path, model: str, quiet: bool, **options: Any) -> None:
    """Train a model on TEXT: files, or - for standard input."""
    options, accepted = given(options), options_of(model)
    saving = {name: options.pop(name, None) for name in ("keep_text", "quantize")}
    if "seed" not in accepted:
        options.pop("seed", None)
    for name in options.keys() - accepted:
        flag = next(option.opts[0] for option in command.params if option.name == name)
        raise OptionError(f"{flag} does not apply to --model {model}")
    options["progress"] = False if quiet else None
    source = texts[0] if len(texts) == 1 else list(texts)
    with warnings.catch_warnings():
        if not quiet:  # the summary says as much
            warnings.simplefilter("ignore", ApproximationWarning)
        trained, written = train_file(source, output, model, options, **saving)
    if not quiet:
        say(f"saved {trained!r}")
        for note in notes(trained, written):
            say(note)
