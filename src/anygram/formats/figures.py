"""Matplotlib figures that need no display, and leave the caller's settings alone."""

import io
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from anygram.errors import require
from anygram.formats.output import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

_CJK_FAMILIES = (
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Source Han Sans",
    "Hiragino Sans",
    "Yu Gothic",
    "Meiryo",
    "Microsoft YaHei",
    "Malgun Gothic",
    "IPAexGothic",
    "IPAGothic",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
)


def new_figure(
    width: float = 7.5, height: float = 4.2, rows: int = 1, columns: int = 1, **shared: Any
) -> tuple["Figure", Any]:
    """A figure, sized in inches, and its axes as `Figure.subplots` gives them."""
    figure = require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, **shared)
    for each in figure.axes:
        each.set_prop_cycle(color=COLOURS)
        each.spines[["top", "right"]].set_visible(False)
        each.grid(color="#e6e6e6", linewidth=0.6)
        each.set_axisbelow(True)
    return figure, axes


def label(text: object) -> str:
    """A user's text as a label, which Matplotlib will not read as mathematics."""
    return printable(text).replace("$", r"\$")


def finished(figure: "Figure") -> "Figure":
    """Call last: lets the labels fall back on an installed font for Chinese, Japanese or Korean."""
    for text in figure.findobj(require("matplotlib.text", "plot").Text):
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *_cjk_families()])))
    return figure


def svg(figure: "Figure") -> bytes:
    """A figure as an image that is the same on every run, and needs no fonts to be seen."""
    image = io.BytesIO()
    settings = {"svg.hashsalt": "anygram", "svg.fonttype": "path"}
    with require("matplotlib", "plot").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        finished(figure).savefig(image, format="svg", dpi=160, metadata={"Date": None})
    return image.getvalue()


@cache
def _cjk_families() -> list[str]:
    fonts = require("matplotlib.font_manager", "plot").fontManager.ttflist
    installed = {font.name for font in fonts}
    return [family for family in _CJK_FAMILIES if family in installed]
