"""anygram tree"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from anygram.analysis.order_plots import save_figure
from anygram.cli import columns
from anygram.cli.common import FILE, echo_table, given
from anygram.formats.output import printable
from anygram.formats.tables.options import TABLE_FORMATS
from anygram.formats.tables.writing import write_columns
from anygram.inference.chain import Chain
from anygram.inference.contexts import Contexts
from anygram.inference.order_plots import context_name, successor_names
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.symbols import fits_a_chain

SHOWN_CELLS = 256  # of a transition matrix that nobody asked for


@click.command("tree")
@click.argument("model", type=FILE)
@click.option("-n", "--top", type=int, help="How many contexts.  [default: 100]")
@click.option("--suffix", help="Only the contexts that end in this text.")
@click.option("--successors", type=int, help="For each context.  [default: 3]")
@click.option("--min-count", type=int, help="Occurrences in training.  [default: 2]")
@click.option("--matrix", is_flag=True, help="Give the transition matrix in place of the contexts.")
@click.option("--order", type=int, help="Give the matrix of this order.  [default: the likeliest]")
@columns.picture_option("--plot", "Draw the tree, as .png, .svg or .pdf.")
@columns.output_option
@click.option(
    "--to", "--format", "kind", type=click.Choice(TABLE_FORMATS), help="[default: a table]"
)
def command(
    model: Path, output: Path, kind: str | None, matrix: bool, order: int | None, plot: Path | None,
    **options: Any,
) -> None:  # fmt: skip
    """List the contexts that matter to MODEL; for a small alphabet, its Markov chain too."""
    loaded, matrix = load(model), matrix or order is not None
    found = loaded.contexts(**given(options))
    if kind is not None or str(output) != "-":
        write_columns(found.matrix(order) if matrix else found.table(), output, kind)
    elif matrix:
        _echo_chain(loaded, found.chain(order), True)
    else:
        _echo_contexts(loaded, found)
        if fits_a_chain(len(loaded.vocabulary)) and options["suffix"] is None:
            click.echo()
            _echo_chain(loaded, found.chain(), False)
    if plot is not None:
        save_figure(found.plot(), plot)


def _echo_contexts(model: Model, found: Contexts) -> None:
    rules = model.tokenizer.rules
    names = [printable(context_name(row.symbols, rules)) for row in found]
    width = max(7, *map(len, names))
    click.echo(f"{'context':>{width}}        count  stop  successors")
    for name, row in zip(names, found, strict=True):
        after = printable(successor_names(row.successors, rules))
        click.echo(f"{name:>{width}}  {row.occurrences:11,}  {row.stop:.2f}  {after}")


def _echo_chain(model: Model, chain: Chain, whole: bool) -> None:
    def numbers(name: str, values: Any) -> list[str]:
        return [name, *(f"{value:.3f}" for value in values)]

    rules = model.tokenizer.rules
    shown = chain.posterior[: np.flatnonzero(chain.posterior >= 0.0005)[-1] + 3]
    echo_table([["order", *range(len(shown))], numbers("posterior", shown)])
    click.echo()
    if not whole and chain.transitions.size > SHOWN_CELLS:
        click.echo(f"--matrix gives the transitions of its {len(chain.states):,} states")
        return
    names = [context_name([symbol], rules) for symbol in chain.symbols]
    ends = bool(chain.ends.max() >= 0.0005)
    table = np.column_stack([chain.transitions, chain.ends]) if ends else chain.transitions
    rows = map(numbers, (context_name(state, rules) for state in chain.states), table)
    last = [*numbers("stationary", chain.stationary), *[""] * ends]
    echo_table([["after", *names, *["(ends)"] * ends], *rows, last])
