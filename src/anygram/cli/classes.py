"""anygram classes"""

import sys
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, OUTPUT, given, threads_option
from anygram.cli.reading import reading_options
from anygram.errors import OptionError
from anygram.formats.classes import class_lines, write_classes
from anygram.formats.native import is_native
from anygram.formats.output import printable
from anygram.models.aggregate import Aggregate
from anygram.models.loading import load
from anygram.models.pairs import training_pairs
from anygram.models.parts import within

_EM_OPTIONS = ("classes", "iterations", "restarts", "seed")


@click.command("classes")
@click.argument("sources", metavar="TEXT...|COUNTS|MODEL", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="The file to write.  [default: standard output]")
@click.option("-c", "--classes", type=int, help="The number of classes.  [default: 32]")
@click.option("--top", type=int, help="Instead, list so many likeliest words of each soft class.")
@click.option("--similar", metavar="WORD", help="Instead, list the words most like this one.")
@click.option("--iterations", type=int, help="Passes of EM.  [default: 30]")
@click.option("--restarts", type=int, help="Keep the best of so many runs of EM.  [default: 1]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--words", type=FILE, help="The word list of a matrix of counts.")
@reading_options
@threads_option
def command(
    sources: tuple[Path, ...],
    output: Path | None,
    top: int | None,
    similar: str | None,
    **options: Any,
) -> None:
    """Give each word a class, as lines of word<TAB>class like those of mkcls.

    Trains on text or on a matrix of bigram counts, or uses a saved aggregate model.
    """
    options = given(options)
    if output is not None and str(output) == "-":
        output = None
    if output is not None and (top is not None or similar is not None):
        raise OptionError("--top and --similar print to standard output; leave out -o")
    if _is_model(sources):
        for name in options.keys() - {"classes", "threads"}:
            raise OptionError(f"--{name.replace('_', '-')} applies to text, not to a saved model")
        model, counts = _aggregate_in(sources[0]), None
    else:
        settings = {name: options.pop(name) for name in _EM_OPTIONS if name in options}
        pairs = training_pairs(list(sources), options.pop("words", None), options)
        model = Aggregate.train(pairs, threads=options.get("threads"), **settings)
        counts = pairs.counts

    if similar is not None:
        for word, score in model.similar(similar, 10 if top is None else top):
            click.echo(f"{printable(word)}\t{score:.3f}")
    elif top is not None:
        for number, words in enumerate(model.top_words(top)):
            click.echo(f"{number}\t{printable(' '.join(word for word, _ in words))}")
    else:
        classes = model.hard_classes(counts, classes=options.get("classes"))
        if output is not None:
            write_classes(classes, output)
        elif sys.stdout.isatty():
            sys.stdout.writelines(class_lines({printable(w): c for w, c in classes.items()}))
        else:
            sys.stdout.writelines(class_lines(classes))


def _is_model(sources: tuple[Path, ...]) -> bool:
    if len(sources) != 1 or not sources[0].is_file():
        return False
    with open(sources[0], "rb") as file:
        return is_native(file.read(64))


def _aggregate_in(path: Path) -> Any:
    """The model in a file, or else the first of its parts that has classes."""
    for model in within(load(path)):
        if model.predictor.factors is not None:
            return model
    raise OptionError(f"{path} has no word classes; give text, or an aggregate model")
