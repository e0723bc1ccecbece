"""anygram train"""

import inspect
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, given, reading_options, threads_option
from anygram.errors import FileError, OptionError
from anygram.models.loading import model_class
from anygram.training.job import TrainOptions

MODELS = ("recommended", "vpylm", "hpylm", "kn", "additive", "aggregate")


def _counts(ctx: click.Context, param: click.Parameter, value: str | None) -> list[int] | None:
    if value is None:
        return None
    return [click.INT(count, param, ctx) for count in value.replace(",", " ").split()]


@click.command("train")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", required=True, type=FILE, help="The model file, or a *.arpa file.")
@click.option("--model", type=click.Choice(MODELS), default=MODELS[0], show_default=True)
@click.option("--order", type=int, help="The longest n-gram.")
@click.option("--preset", help="recommended: 'accurate' spends longer for a lower perplexity.")
@click.option("--valid", type=FILE, help="recommended, aggregate: held-out text to tune on.")
@click.option("--sweeps", type=int, help="vpylm, hpylm: passes of the Gibbs sampler.")
@click.option("--stop-prior", type=(float, float), help="vpylm: the Beta prior on stopping.")
@click.option("--prune", callback=_counts, help="kn: counts to drop by order, such as 0,0,1.")
@click.option("-k", type=float, help="additive: the count added to every n-gram.")
@click.option("--classes", type=int, help="aggregate: the number of classes.")
@click.option("--iterations", type=int, help="aggregate: passes of EM.")
@click.option("--smoothing", type=float, help="aggregate: 0 gives the textbook EM.")
@click.option("--seed", type=int, help="For the models that draw random numbers.  [default: 0]")
@reading_options
@threads_option
@click.option("--quiet", is_flag=True, help="Show no progress and no summary.")
def command(texts: tuple[Path, ...], output: Path, model: str, quiet: bool, **options: Any) -> None:
    """Train a model on TEXT: files, or - for standard input."""
    train, options = model_class(model).train, given(options)
    accepted = {*inspect.signature(train).parameters, *TrainOptions.__annotations__}
    if "seed" not in accepted:
        options.pop("seed", None)
    for name in options.keys() - accepted:
        raise OptionError(f"--{name.replace('_', '-')} does not apply to --model {model}")
    _check_output(output, texts)
    trained = train(list(texts), progress=False if quiet else None, **options)
    trained.save(output)
    if not quiet:
        click.echo(f"saved {trained!r}", err=True)


def _check_output(output: Path, texts: tuple[Path, ...]) -> None:
    """Finds out before the work, not after it, that the model has nowhere to go."""
    if output.is_dir() or not output.parent.is_dir():
        raise FileError(f"cannot write {output}; name a file in a folder that exists")
    if output.exists() and any(text.exists() and output.samefile(text) for text in texts):
        raise FileError(f"{output} is also the training text; choose another name for the model")
