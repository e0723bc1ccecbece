"""Pictures of surprisal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram.corpus import Tokenizer
from anygram.errors import check_integer
from anygram.formats.atomic import replacing
from anygram.formats.figures import COLOURS, finished, new_figure
from anygram.formats.files import FileName
from anygram.inference.order_plots import MOST_LABELS, check_any, label_symbols, mark_ends

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anygram.inference.rows.batch import Added, Batch


def plot_surprisal(
    columns: Mapping[str, Any], window: int | None = None, tokenizer: Tokenizer | None = None
) -> "Figure":
    """Surprisal and entropy along the rows of `surprisal`; of a long text, means over windows.

    The model's `tokenizer` names the symbols, such as notes.
    """
    bits, entropy = np.asarray(columns["bits"]), np.asarray(columns["entropy"])
    check_any(len(bits))
    level = "symbol" if "symbol" in columns else "word"
    symbols = np.asarray(columns[level], object)
    oov = np.asarray(columns["oov"] if "oov" in columns else np.zeros(len(bits)), bool)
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
        label_symbols(axes, symbols, oov, tokenizer.rules if tokenizer else None)
    else:
        axes.plot(middles, bits, linewidth=1, label="surprisal")
        axes.set_xlabel(level + f", in means of {window:,}" * (window > 1))
        mark_ends(axes, symbols)
        if window == 1 and oov.any():
            axes.plot(middles[oov], bits[oov], "*", color=COLOURS[3], label="unknown")
    if not np.isnan(entropy).all():
        style = "o" if labelled else "-"
        axes.plot(middles, entropy, style, color=COLOURS[1], ms=4, linewidth=1, label="entropy")
    axes.set_ylabel("bits")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return finished(figure)


def save_surprisal(
    results: Sequence[tuple["Batch", "Added"]], window: int | None, path: FileName
) -> None:
    """Draws the batches of `surprisal_rows`; a long table's rows in their sequences' order."""
    pieces = []
    for batch, added in results:
        columns = added.columns
        if batch.order is not None and isinstance(batch.part, tuple):
            columns = {name: values[batch.order] for name, values in columns.items()}
            columns["symbol"] = np.array(list(map(str, batch.part[0])), object)
        pieces.append(columns)
    names = {"bits", "entropy", "symbol", "word", "oov"} & set(pieces[0])
    whole = {name: np.concatenate([piece[name] for piece in pieces]) for name in names}
    scored = ~np.isnan(whole["bits"])
    whole = {name: values[scored] for name, values in whole.items()}
    save_figure(plot_surprisal(whole, window, results[0][0].tokenizer), path)


def save_figure(figure: "Figure", path: FileName) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
