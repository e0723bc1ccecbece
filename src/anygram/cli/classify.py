"""anygram classify"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.classification import PRIORS, Classifier
from anygram.cli import columns
from anygram.cli.common import FILE, MODEL_OUTPUT, Command, echo_table, given, threads_option
from anygram.cli.folds import folds_option, model_options, seed_option
from anygram.cli.reading import source_options
from anygram.formats.output import printable

Files = list[tuple[str, Path]]

fragments_option = click.option(
    "--fragments/--whole",
    default=None,
    help="Whether the texts to classify are cut from longer sequences."
    "  [default: for DNA and protein]",
)
one_strand_option = click.option(
    "--one-strand", is_flag=True, help="dna: score only the strand that is given."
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
    priors = click.option(
        "--priors", type=click.Choice(PRIORS), help="[default: counts; uniform for DNA and protein]"
    )
    label = click.option("--label", metavar="NAME", help="The column of a table's labels.")
    files = click.argument(
        "files", metavar="[LABEL=]FILE...", nargs=-1, required=True, callback=_labelled
    )
    return files(label(priors(fragments_option(one_strand_option(model_options(command))))))


def _samples(files: Files, column: str | None) -> tuple[Any, str | None]:
    """The arguments of `Classifier.fit`."""
    if column is not None:
        return [path for _, path in files], column
    by_label: dict[str, list[Path]] = {}
    for label, path in files:
        by_label.setdefault(label, []).append(path)
    return by_label, None


@click.group("classify")
def command() -> None:
    """Tell kinds of text apart, with a model for each."""


@command.command("train")
@click.option("-o", "--output", required=True, type=MODEL_OUTPUT, help="The classifier's file.")
@_training_options
def train(
    files: Files, label: str | None, output: Path, fragments: bool | None, **options: Any
) -> None:
    """Train a classifier. Each line or record of a FILE is a sample of its LABEL, or its name."""
    classifier = Classifier(fragments=fragments, **given(options)).fit(*_samples(files, label))
    classifier.save(output)
    names = printable(", ".join(map(str, classifier.classes_)))
    click.echo(f"saved a classifier of {names}", err=True)


@command.command("predict")
@click.argument("classifier", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@columns.output_option
@columns.to_option
@columns.prefix_option
@click.option("--files", is_flag=True, help="Label each whole file, not each line or record.")
@click.option("--min-probability", type=float, help="Give no label that is less probable.")
@click.option("--max-perplexity", type=float, help="Give no label whose model fits worse.")
@fragments_option
@one_strand_option
@source_options
@threads_option
def predict(
    classifier: Path, texts: tuple[Path, ...], fragments: bool | None, one_strand: bool,
    threads: int | None, **options: Any,
) -> None:  # fmt: skip
    """Write each line, record or row of TEXT with its label, and every label's scores."""
    loaded = Classifier.load(classifier).set_params(threads=threads)
    loaded.one_strand |= one_strand
    if fragments is not None:
        loaded.fragments = fragments
    loaded.classify(list(texts), **given(options))


@command.command("folds")
@folds_option
@seed_option
@_training_options
def cross_validated(
    files: Files, label: str | None, folds: int, seed: int, fragments: bool | None, **options: Any
) -> None:
    """Cross-validate a classifier, and print how each label's samples were labelled."""
    classifier = Classifier(fragments=fragments, **given(options))
    classes, counts, accuracy = classifier.cross_validate(*_samples(files, label), folds, seed=seed)
    rows = [(name, *row) for name, row in zip(classes, counts.tolist(), strict=True)]
    echo_table([("true \\ predicted", *classes), *rows])
    click.echo(f"accuracy {accuracy:.4f}")
