"""Pictures of orders and of context trees."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

from anygram.errors import InputError
from anygram.formats.figures import COLOURS, finished, label, new_figure
from anygram.symbols import Array, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anygram.corpus.units import Unit
    from anygram.inference.contexts import Context

MOST_LABELS = 60
MOST_CONTEXTS = 40
LONGEST_NAME = 24
MARKS = {"<s>": "^", "</s>": "¶", " ": "_"}
SHOWN_MASS = 0.98  # of the posterior, below the top row of a diagram


def hinton(posterior: Array, symbols: Array, oov: Array, rules: "Unit") -> "Figure":
    """The posterior of the first symbols: a column each, with a square for each context length."""
    posterior, symbols, oov = posterior[:MOST_LABELS], symbols[:MOST_LABELS], oov[:MOST_LABELS]
    check_any(len(symbols))
    table = _folded(posterior)
    count, levels = table.shape
    below = (
        0.09 * max(_columns(symbol_name(str(each), rules)) for each in symbols) + 0.3 * oov.any()
    )
    figure, axes = new_figure(1.0 + 0.24 * max(count, 12), 0.6 + 0.25 * levels + below)
    figure.set_layout_engine("compressed")  # the default clips labels beside square cells
    x, y = np.nonzero(table > 1e-3)
    sides = 0.92 * np.sqrt(table[x, y])
    axes.bar(x, sides, width=sides, bottom=y - sides / 2, color=COLOURS[0])
    axes.set(xlim=(-0.6, count - 0.4), ylim=(-0.6, levels - 0.4), aspect="equal")
    axes.set_yticks(range(levels), _depth_labels(levels, posterior.shape[1]))
    axes.set_ylabel("context length")
    label_symbols(axes, symbols, oov, rules)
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


def suffix_tree(contexts: Sequence["Context"], rules: "Unit") -> "Figure":
    """A row for each of the commonest contexts, which come depth first."""
    shown = np.argsort([-row.occurrences for row in contexts], kind="stable")[:MOST_CONTEXTS]
    rows = [contexts[i] for i in np.sort(shown)]
    names = [context_name(row.symbols, rules) for row in rows]
    notes = [successor_names(row.successors[:3], rules) for row in rows]
    depths = np.array([len(row.symbols) for row in rows])
    step, letter = 0.4, 0.085  # inches, which are also the units of the axes
    ends = [
        step * depth + 0.3 + letter * _columns(name)
        for depth, name in zip(depths, names, strict=True)
    ]
    left, right = max(*ends, step * depths.max() + 0.8), letter * max(10, *map(_columns, notes))
    figure, (axes, bars, texts) = new_figure(
        left + right + 2.6, 0.8 + 0.23 * len(rows), 1, 3,
        sharey=True, width_ratios=[left + 1, 1.1, right],
    )  # fmt: skip
    places = {row.symbols: y for y, row in enumerate(rows)}
    for y, (row, name, note) in enumerate(zip(rows, names, notes, strict=True)):
        x, above = step * len(row.symbols), places[row.symbols[1:]]
        if row.symbols:
            axes.plot([x - step, x - step, x], [above, y, y], color="#999999", linewidth=0.8)
        axes.text(x + 0.12, y, label(name), va="center")
        axes.text(left + 0.8, y, f"{row.occurrences:,}", va="center", ha="right")
        texts.text(0, y, label(note), va="center")
    stops = np.array([row.stop for row in rows])
    axes.scatter(step * depths, range(len(rows)), 70, "white", edgecolors=COLOURS[0], zorder=3)
    axes.scatter(step * depths, range(len(rows)), 70 * stops, COLOURS[0], linewidths=0, zorder=4)
    axes.set(xlim=(-0.2, left + 0.8), ylim=(len(rows) - 0.4, -0.6), yticks=[])
    axes.set_xticks(step * np.arange(depths.max() + 1), map(str, range(depths.max() + 1)))
    bars.barh(range(len(rows)), stops, 0.6)
    bars.set(xlim=(0, 1), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"], xlabel="probability")
    axes.set_xlabel("context length", loc="left")
    for each, title in (axes, "context"), (bars, "stop"), (texts, "successors"):
        each.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_title("count", loc="right", fontsize=10, fontweight="bold")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.grid(False)
    texts.set_axis_off()
    return finished(figure)


def context_name(symbols: Sequence[str], rules: "Unit") -> str:
    """As a person would read it; ε is the empty context."""
    gap = " " if rules.separator or any(rules.label(each) != each for each in symbols) else ""
    names = [symbol_name(symbol, rules) for symbol in symbols]
    return (" › " if any(" " in name for name in names) else gap).join(names) or "ε"


def successor_names(successors: Iterable[tuple[str, float]], rules: "Unit") -> str:
    return "   ".join(f"{symbol_name(symbol, rules)} {share:.2f}" for symbol, share in successors)


def symbol_name(symbol: str, rules: "Unit | None") -> str:
    name = MARKS.get(symbol) or (rules.label(symbol) if rules else symbol)
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def _columns(text: str) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in text)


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


def label_symbols(axes: Any, symbols: Array, oov: Array, rules: "Unit | None") -> None:
    """Unknown symbols are starred and coloured, and a line follows the end of each sequence."""
    names = [label(symbol_name(str(symbol), rules)) for symbol in symbols]
    stacked = [all(east_asian_width(char) in "WF" for char in name) for name in names]
    names = ["\n".join(name) if stack else name for name, stack in zip(names, stacked, strict=True)]
    starred = [name + "*" * bool(new) for name, new in zip(names, oov, strict=True)]
    axes.set_xticks(range(len(names)), starred)
    for tick, name, stack in zip(axes.get_xticklabels(), names, stacked, strict=True):
        tick.set_rotation(0 if stack or len(name) == 1 else 90)  # Japanese reads downwards
    for x in np.flatnonzero(oov):
        axes.get_xticklabels()[x].set_color(COLOURS[3])
    if oov.any():
        axes.set_xlabel("* unknown to the model", color=COLOURS[3], loc="right")
    mark_ends(axes, symbols)
    axes.grid(False, axis="x")


def mark_ends(axes: Any, symbols: Array) -> None:
    """Draws a line between sequences, unless there are too many to tell apart."""
    ends = np.flatnonzero(symbols[:-1] == "</s>")
    for x in ends if len(ends) <= MOST_LABELS else ():
        axes.axvline(x + 0.5, color="#777777", linewidth=0.8, linestyle=":")
