"""anygram mix"""

from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, echo_table, given, threads_option
from anygram.cli.export import order_option
from anygram.cli.prune import output_option, save
from anygram.cli.reading import source_options


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter("give numbers between commas, such as 0.7,0.3") from None


@click.command("mix")
@click.argument("models", nargs=-1, required=True, type=FILE)
@output_option
@click.option("--weights", callback=_numbers, help="Such as 0.7,0.3.  [default: equal]")
@click.option("--valid", type=FILE, help="Fit the weights on this held-out text.")
@order_option
@source_options
@threads_option
def command(models: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Merge ARPA files or models into one back-off model, and print their weights."""
    from anygram.models.mixing import mix
    from anygram.models.saving import check_destination

    check_destination(output)
    mixed = mix(models, **given(options))
    save(mixed, output, "; an approximation of the mixture")
    weights = zip(models, mixed.settings["weights"], strict=True)
    echo_table([(path, f"{weight:.4f}") for path, weight in weights])
