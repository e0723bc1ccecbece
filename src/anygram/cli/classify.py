"""anygram classify"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from anygram.analysis.classification import Classifier
from anygram.analysis.folds import assign_folds, sequence_groups
from anygram.cli.common import (
    FILE,
    MODEL_OUTPUT,
    Command,
    echo_table,
    encoding_option,
    given,
    threads_option,
)
from anygram.cli.folds import folds_option, model_options, seed_option
from anygram.corpus import Corpus, ReadOptions, read
from anygram.errors import InputError
from anygram.formats.output import printable
from anygram.symbols import Array

Files = list[tuple[str, Path]]

fragments_option = click.option(
    "--fragments", is_flag=True, help="The texts to classify are cut from longer sequences."
)


def _labelled(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> Files:
    """LABEL=FILE, or a file that is labelled by its name."""
    files = []
    for name in names:
        label, _, rest = name.partition("=")
        if label and rest and not Path(name).exists():
            files.append((label, Path(rest)))
        else:
            files.append((Path(name).name.lstrip(".").partition(".")[0], Path(name)))
    return files


def _training_options(command: Command) -> Command:
    choices = click.Choice(["counts", "uniform"])
    priors = click.option("--priors", type=choices, default="counts", show_default=True)
    files = click.argument(
        "files", metavar="[LABEL=]FILE...", nargs=-1, required=True, callback=_labelled
    )
    return files(priors(fragments_option(model_options(command))))


def _read(files: Files, options: dict[str, Any]) -> tuple[Corpus, Array, Classifier]:
    """The files' sequences, the label of each, and a classifier that is yet to be fitted."""
    options = given(options)
    reading = {name: options.pop(name) for name in ReadOptions.__annotations__ if name in options}
    corpus = read([path for _, path in files], threads=options.get("threads"), **reading)
    counts = np.diff(corpus.offsets.searchsorted(corpus.rows))
    if len(counts) != len(files):
        raise InputError("name each file, not a pattern or a folder; a label may be repeated")
    if not counts.all():
        raise InputError(f"{files[counts.argmin()][1]} has no usable text; leave it out")
    return corpus, np.repeat([label for label, _ in files], counts), Classifier(**options)


@click.group("classify")
def command() -> None:
    """Tell kinds of text apart, with a model for each."""


@command.command("train")
@click.option("-o", "--output", required=True, type=MODEL_OUTPUT, help="The classifier's file.")
@_training_options
def train(files: Files, output: Path, **options: Any) -> None:
    """Train a classifier. Each line or record of a FILE is a sample of its LABEL, or its name."""
    corpus, labels, classifier = _read(files, options)
    classifier.fit(corpus, labels).save(output)
    click.echo(f"saved a classifier of {printable(', '.join(classifier.classes_))}", err=True)


@command.command("predict")
@click.argument("classifier", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@click.option("--files", is_flag=True, help="Label each whole file, not each line or record.")
@fragments_option
@encoding_option
@threads_option
def predict(classifier: Path, texts: tuple[Path, ...], files: bool, **options: Any) -> None:
    """Print the label of each line or record of TEXT, and every label's probability, as TSV."""
    loaded = Classifier.load(classifier).set_params(**given(options))
    names = [_cell(str(label)) for label in loaded.classes_.tolist()]
    header = "\t".join(["label", *names]) + "\n"
    row = "%s" + "\t%.6g" * len(names) + "\n"
    for text in texts:
        logs = loaded.predict_log_proba([text] if files else text)
        rows = zip(logs.argmax(axis=1).tolist(), np.exp(logs).tolist(), strict=True)
        click.echo(header + "".join(row % (names[k], *values) for k, values in rows), nl=False)
        header = ""


@command.command("folds")
@folds_option
@seed_option
@_training_options
def cross_validated(files: Files, folds: int, seed: int, **options: Any) -> None:
    """Cross-validate a classifier, and print how each label's samples were labelled."""
    corpus, labels, classifier = _read(files, options)
    classes, members = np.unique(labels, return_inverse=True)
    assignment = assign_folds(sequence_groups(corpus), folds, seed=seed, strata=members)
    for k, label in enumerate(classes.tolist()):
        if np.ptp(assignment[members == k]) == 0:
            raise InputError(f"{label!r} has one sample, and folds need two; give it more")
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    for fold in range(folds):
        held = assignment == fold
        classifier.fit(corpus.select(~held), members[~held])
        np.add.at(confusion, (members[held], classifier.predict(corpus.select(held))), 1)
    rows = [(label, *counts) for label, counts in zip(classes, confusion.tolist(), strict=True)]
    echo_table([("true \\ predicted", *classes), *rows])
    click.echo(f"accuracy {confusion.trace() / confusion.sum():.4f}")


def _cell(label: str) -> str:
    """A label that stays text in a terminal and in a spreadsheet."""
    return ("'" if label[:1] in '=+-@"' and not label[1:].isdigit() else "") + printable(label)
