"""Pictures of orders."""

from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

from anygram.errors import InputError
from anygram.formats.figures import COLOURS, finished, label, new_figure
from anygram.symbols import Array, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MOST_LABELS = 60
SHOWN_MASS = 0.98  # of the posterior, below the top row of a diagram


def hinton(posterior: Array, symbols: Array) -> "Figure":
    """The posterior of the first symbols: a column each, with a square for each context length."""
    posterior, symbols = posterior[:MOST_LABELS], symbols[:MOST_LABELS]
    check_any(len(symbols))
    table = _folded(posterior)
    count, levels = table.shape
    figure, axes = new_figure(1.0 + 0.24 * max(count, 12), 1.5 + 0.24 * levels)
    x, y = np.nonzero(table > 1e-3)
    sides = 0.92 * np.sqrt(table[x, y])
    axes.bar(x, sides, width=sides, bottom=y - sides / 2, color=COLOURS[0])
    axes.set(xlim=(-0.6, count - 0.4), ylim=(-0.6, levels - 0.4), aspect="equal")
    axes.set_yticks(range(levels), _depth_labels(levels, posterior.shape[1]))
    axes.set_ylabel("context length")
    label_symbols(axes, symbols)
    return finished(figure)


def histogram(counts: Floats) -> "Figure":
    """The share of symbols with each context length."""
    check_any(counts.sum())
    shares = _folded(counts[None] / counts.sum())[0]
    figure, axes = new_figure(6.0, 3.0)
    axes.bar(range(len(shares)), 100 * shares)
    axes.set_xticks(range(len(shares)), _depth_labels(len(shares), len(counts)))
    axes.set(xlabel="context length", ylabel="symbols, %")
    return finished(figure)


def check_any(symbols: float) -> None:
    if not symbols:
        raise InputError("there is nothing to plot; give a text with at least one symbol")


def _folded(table: Array) -> Array:
    """With the rare long contexts summed into the last column."""
    totals = table.sum(axis=0).cumsum()
    last = min(int(totals.searchsorted(SHOWN_MASS * totals[-1])) + 1, len(totals) - 1)
    return np.column_stack([table[:, :last], table[:, last:].sum(axis=1)])


def _depth_labels(shown: int, held: int) -> list[str]:
    return [*map(str, range(shown - 1)), f"{shown - 1}{'+' * (shown < held)}"]


def label_symbols(axes: Any, symbols: Array) -> None:
    names = ["¶" if each == "</s>" else label(each.replace(" ", "_")[:24]) for each in symbols]
    stacked = [all(east_asian_width(char) in "WF" for char in name) for name in names]
    names = ["\n".join(name) if stack else name for name, stack in zip(names, stacked, strict=True)]
    axes.set_xticks(range(len(names)), names)
    for tick, name, stack in zip(axes.get_xticklabels(), names, stacked, strict=True):
        tick.set_rotation(0 if stack or len(name) == 1 else 90)  # Japanese reads downwards
    axes.grid(False, axis="x")
