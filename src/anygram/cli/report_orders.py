"""anygram report orders"""

from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, given, reading_options, threads_option
from anygram.cli.train import _check_output, _counts
from anygram.errors import require


@click.command("orders")
@click.argument("train", type=FILE)
@click.argument("test", type=FILE)
@click.option("-o", "--output", type=FILE, default="report.html", show_default=True)
@click.option("--orders", callback=_counts, help="Orders in the table.  [default: 3,5,7,8]")
@click.option("--seed", type=int, help="[default: 0]")
@reading_options
@threads_option
def command(train: Path, test: Path, output: Path, **options: Any) -> None:
    """Compare fixed and variable orders, and look inside the unbounded model."""
    from anygram.analysis.orders_report import report

    require("matplotlib", "plot")  # before the work, not after it
    _check_output(output, (train, test))
    page = report(train, test, **given(options))
    if str(output) == "-":
        click.echo(page.html(), nl=False)
    else:
        page.save(output)
        click.echo(f"saved {click.format_filename(output)}", err=True)
