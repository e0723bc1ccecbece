"""The figures of the aggregate model's study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram.analysis.aggregate_study import Curves, Perplexities
from anygram.formats.figures import COLOURS, label, new_figure
from anygram.symbols import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRAINING: dict[str, Any] = {"color": COLOURS[0], "marker": "o", "markersize": 4}
_TEST: dict[str, Any] = {"color": COLOURS[1], "marker": "^", "markersize": 4}
_SETS = ("training", _TRAINING), ("test", _TEST)


def plot_learning(
    history: Mapping[str, Floats], baselines: Mapping[str, Perplexities] | None = None
) -> "Figure":
    """A model's `history` from iteration 1, with a line for each plus-one baseline."""
    figure, axes = new_figure()
    for (name, style), key in zip(_SETS, ("train", "valid"), strict=True):
        if key in history:
            axes.plot(range(1, len(history[key])), history[key][1:], label=name, **style)
    if baselines is not None:
        _draw_baselines(axes, baselines)
    _label_iterations(axes)
    axes.set_ylabel("perplexity")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def plot_sizes(
    sizes: Mapping[int, Perplexities], regularised: Mapping[int, Perplexities] | None = None
) -> "Figure":
    """Final perplexity against the number of classes."""
    figure, axes = new_figure()
    for kind, table, line in ("textbook", sizes, "-"), ("regularised", regularised or {}, "--"):
        for (name, style), values in zip(_SETS, zip(*table.values(), strict=True), strict=False):
            axes.plot(list(table), values, linestyle=line, label=f"{kind}, {name}", **style)
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(sizes), map(str, sizes))
    axes.set(xlabel="classes", ylabel="perplexity")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def plot_restarts(
    restarts: Mapping[str, Curves], baselines: Mapping[str, Perplexities] | None = None
) -> "Figure":
    """The median over all runs at each iteration, with bars from the minimum to the maximum."""
    figure, axes = new_figure()
    for side, (name, style) in enumerate(_SETS):
        runs = np.concatenate([curves[side] for curves in restarts.values()])[:, 1:]
        low, median, high = np.percentile(runs, [0, 50, 100], axis=0)
        steps = np.arange(1, len(median) + 1) + (side - 0.5) / 4  # apart, so that both bars show
        bars = [median - low, high - median]
        axes.errorbar(steps, median, bars, elinewidth=0.8, capsize=1.5, label=name, **style)
    if baselines is not None:
        _draw_baselines(axes, baselines)
    _label_iterations(axes)
    axes.set_ylabel("perplexity")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def plot_initialisations(restarts: Mapping[str, Curves]) -> "Figure":
    """A panel for each initialisation: the median, in a band from the minimum to the maximum."""
    figure, _ = new_figure(height=3.2, columns=len(restarts), sharey=True)
    for axes, (init, curves) in zip(figure.axes, restarts.items(), strict=True):
        for (name, style), runs in zip(_SETS, curves, strict=True):
            low, median, high = np.percentile(runs[:, 1:], [0, 50, 100], axis=0)
            steps = range(1, len(median) + 1)
            axes.fill_between(steps, low, high, color=style["color"], alpha=0.25, linewidth=0)
            axes.plot(steps, median, label=name, markevery=5, **style)
        axes.set_title(label(init))
        _label_iterations(axes)
    figure.axes[0].set_ylabel("perplexity")
    figure.axes[-1].legend(frameon=False)
    return figure


def plot_training_against_test(restarts: Mapping[str, Curves]) -> "Figure":
    """A point for every run at every iteration from 1."""
    figure, axes = new_figure()
    for number, (init, curves) in enumerate(restarts.items()):
        train, test = (runs[:, 1:] for runs in curves)
        axes.scatter(train, test, 12, marker="os^"[number % 3], alpha=0.5, lw=0, label=label(init))
    axes.set(xlabel="training perplexity", ylabel="test perplexity")
    axes.legend(title="initialisation", frameon=False, markerscale=2)
    return figure


def _draw_baselines(axes: Any, baselines: Mapping[str, Perplexities]) -> None:
    for model, line in ("plus-one unigram", "--"), ("plus-one bigram", ":"):
        for (name, style), value in zip(_SETS, baselines[model], strict=True):
            axes.axhline(value, color=style["color"], ls=line, lw=1.2, label=f"{model}, {name}")


def _label_iterations(axes: Any) -> None:
    axes.set_xlabel("EM iteration")
    axes.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 5, 10])
