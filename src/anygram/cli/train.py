"""anygram train"""

import inspect
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import (
    FILE,
    MODEL_OUTPUT,
    given,
    reading_options,
    threads_option,
    whole_numbers,
)
from anygram.errors import OptionError
from anygram.models.loading import model_class
from anygram.models.trainers import NAMES
from anygram.training.run.job import TrainOptions


@click.command("train")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option(
    "-o", "--output", required=True, type=MODEL_OUTPUT, help="The model file, or a *.arpa file."
)
@click.option("--model", type=click.Choice(NAMES), default=NAMES[0], show_default=True)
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
@click.option("--words", type=FILE, help="aggregate, additive: names the rows of bigram counts.")
@click.option("--seed", type=int, help="For the models that draw random numbers.  [default: 0]")
@reading_options
@threads_option
@click.option(
    "--memory", help="A cap, such as 2G; the rest waits on disk.  [default: what is free]"
)
@click.option("--scratch", type=FILE, help="The folder for that; on a cluster, a shared one.")
@click.option("--checkpoint", type=FILE, help="A folder from which a stopped run resumes.")
@click.option("--scheduler", "client", metavar="ADDRESS", help="Train on this Dask cluster.")
@click.option("--quiet", is_flag=True, help="Show no progress and no summary.")
def command(texts: tuple[Path, ...], output: Path, model: str, quiet: bool, **options: Any) -> None:
    """Train a model on TEXT: files, or - for standard input."""
    train, options = model_class(model).train, given(options)
    accepted = {*inspect.signature(train).parameters, *TrainOptions.__annotations__}
    if "seed" not in accepted:
        options.pop("seed", None)
    for name in options.keys() - accepted:
        flag = next(option.opts[-1] for option in command.params if option.name == name)
        raise OptionError(f"{flag} does not apply to --model {model}")
    source = texts[0] if len(texts) == 1 else list(texts)
    trained = train(source, progress=False if quiet else None, **options)
    trained.save(output)
    if not quiet:
        click.echo(f"saved {trained!r}", err=True)
