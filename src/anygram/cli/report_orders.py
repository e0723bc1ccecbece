"""anygram report orders"""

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


@click.command("orders")
@click.argument("train", type=FILE)
@click.argument("test", type=FILE)
@click.option("-o", "--output", type=OUTPUT, default="report.html", show_default=True)
@click.option("--orders", callback=whole_numbers, help="Orders in the table.  [default: 3,5,7,8]")
@click.option(
    "--stop-prior", type=float, nargs=2, help="The VPYLM's, such as 1 1.  [default: learned]"
)
@click.option("--seed", type=int, help="[default: 0]")
@reading_options
@threads_option
def command(train: Path, test: Path, output: Path, **options: Any) -> None:
    """Compare fixed and variable orders, and look inside the unbounded model."""
    from anygram.analysis.orders_report import report

    require("matplotlib", "plot")  # before the work, not after it
    page = report(train, test, **given(options))
    save_page(page, output)
