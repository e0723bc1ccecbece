"""anygram report aggregate"""

from pathlib import Path
from typing import Any

import click

from anygram.cli.common import (
    FILE,
    OUTPUT,
    given,
    save_page,
    threads_option,
    whole_numbers,
)
from anygram.cli.reading import reading_options
from anygram.errors import require

_STUDY_OPTIONS = ("classes", "iterations", "restarts", "sizes", "seed")


@click.command("aggregate")
@click.argument("train", type=FILE)
@click.argument("test", type=FILE)
@click.option("-o", "--output", type=OUTPUT, default="report.html", show_default=True)
@click.option("--words", type=FILE, help="The word list, when TRAIN is a matrix of counts.")
@click.option("--classes", type=int, help="For the curves and the samples.  [default: 32]")
@click.option("--iterations", type=int, help="Passes of EM.  [default: 30]")
@click.option("--restarts", type=int, help="Runs from each initialisation.  [default: 10]")
@click.option(
    "--sizes", callback=whole_numbers, help="Classes in the table.  [default: 1,2,4,...,256]"
)
@click.option("--seed", type=int, help="[default: 0]")
@reading_options
@threads_option
def command(train: Path, test: Path, output: Path, **options: Any) -> None:
    """Study the aggregate Markov model, on text or on matrices of bigram counts."""
    from anygram.analysis.aggregate_report import report
    from anygram.analysis.aggregate_study import read_data, study

    require("matplotlib", "plot")  # before the work, not after it
    options = given(options)
    settings = {name: options.pop(name) for name in _STUDY_OPTIONS if name in options}
    results = study(read_data(train, test, **options), threads=options.get("threads"), **settings)
    page = report(results, f"It trains on {train.name} and is tested on {test.name}.")
    save_page(page, output)
