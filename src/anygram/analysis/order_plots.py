"""Pictures of surprisal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram.errors import check_integer
from anygram.formats.figures import COLOURS, finished, new_figure
from anygram.inference.order_plots import MOST_LABELS, check_any, label_symbols

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_surprisal(columns: Mapping[str, Any], window: int | None = None) -> "Figure":
    """Surprisal and entropy along the rows of `surprisal`; of a long text, means over windows."""
    bits, entropy = np.asarray(columns["bits"]), np.asarray(columns["entropy"])
    check_any(len(bits))
    if window is None:
        window = 1 if len(bits) <= 400 else len(bits) // 200
    starts = np.arange(0, len(bits), check_integer("window", window, 1))
    starts = starts[: max(1, round(len(bits) / window))]  # a short remainder joins the last
    sizes = np.diff(starts, append=len(bits))
    middles = starts + (sizes - 1) / 2
    bits, entropy = (np.add.reduceat(values, starts) / sizes for values in (bits, entropy))
    labelled = window == 1 and len(bits) <= MOST_LABELS
    figure, axes = new_figure(max(7.5, 0.2 * len(bits) * labelled), 3.4)
    if labelled:
        axes.bar(middles, np.where(np.isfinite(bits), bits, np.nan), label="surprisal")
        label_symbols(axes, np.asarray(columns["symbol"]))
    else:
        axes.plot(middles, bits, linewidth=1, label="surprisal")
        axes.set_xlabel("symbol" + f", in means of {window:,}" * (window > 1))
    if not np.isnan(entropy).all():
        style = "o" if labelled else "-"
        axes.plot(middles, entropy, style, color=COLOURS[1], ms=4, linewidth=1, label="entropy")
    axes.set_ylabel("bits")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return finished(figure)
