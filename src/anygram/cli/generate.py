"""anygram generate"""

from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, given, threads_option
from anygram.formats.output import printable
from anygram.models.loading import load


@click.command("generate")
@click.argument("model", type=FILE)
@click.argument("prompt", default="")
@click.option("-n", "--count", type=int, default=1, show_default=True, help="Sequences to draw.")
@click.option("--seed", type=int, help="[default: new text each time]")
@click.option("--temperature", type=float, help="Below 1 is safer, 0 the likeliest.  [default: 1]")
@click.option("--top-k", type=int, help="Draw from only the likeliest so many symbols.")
@click.option("--top-p", type=float, help="Draw from the likeliest that hold this probability.")
@click.option("--min-length", type=int, help="Symbols to draw before a sequence may end.")
@click.option("--max-length", type=int, help="[default: 1000]")
@click.option("--max-copy", type=int, help="The longest run to copy from the training text.")
@click.option("--unknown", is_flag=True, help="Allow <unk>.")
@click.option("--orders", is_flag=True, help="Show each symbol's context length beneath it.")
@threads_option
def command(model: Path, prompt: str, **options: Any) -> None:
    """Draw random sequences from MODEL, a line each, continuing PROMPT."""
    for result in load(model).generate(prompt, **given(options)):
        print(result.digits() if options["orders"] else printable(result))
