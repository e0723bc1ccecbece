"""How long a context each symbol came from."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram._core import depths, recall
from anygram.corpus import Corpus, is_batch
from anygram.errors import OptionError, check_integer
from anygram.formats.output import printable
from anygram.models.base import Model
from anygram.models.mixture import Mixture
from anygram.models.tree import TreeModel
from anygram.parallel import thread_map
from anygram.symbols import BREAK, END, MAX_CONTEXT, START, Array, Floats, Offsets

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIECE = 1 << 15  # positions for one thread
COUNTED = 1 << 19  # positions whose n-grams are counted in one pass over the stored text
TELLING_BITS = 100  # a run that takes this many bits to spell is not in a text by chance
DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True, repr=False, eq=False)
class Orders:
    """A row for each symbol. `posterior[i, k]` is the probability that it had k symbols of context.

    The last column also holds any longer contexts. `left_out` marks training text.
    """

    sequence: Offsets
    position: Offsets
    symbol: Array
    posterior: Array
    expected: Floats
    left_out: Array

    def __len__(self) -> int:
        return len(self.symbol)

    def __getitem__(self, rows: slice | Array) -> "Orders":
        return Orders(*(column[rows] for column in vars(self).values()))

    def __repr__(self) -> str:
        mean = f", mean context length {self.expected.mean():.2f}" if len(self) else ""
        return f"<Orders of {len(self):,} symbols{mean}>"

    @property
    def likeliest(self) -> Offsets:
        """Each symbol's most probable context length."""
        return np.asarray(self.posterior.argmax(axis=1))

    @property
    def histogram(self) -> Floats:
        """The expected number of symbols with each context length."""
        return np.asarray(self.posterior.sum(axis=0, dtype=float))

    def digits(self, width: int = 78) -> str:
        """The text, with each symbol's expected context length beneath it: 0 to 9, then a to z."""
        return digit_lines(self.symbol.tolist(), np.rint(self.expected), width)

    def hinton(self) -> "Figure":
        """A Hinton diagram of the first rows: a square's area is its probability."""
        from anygram.analysis.order_plots import hinton

        return hinton(self)

    def plot_histogram(self) -> "Figure":
        from anygram.analysis.order_plots import histogram

        return histogram(self.histogram)


def orders(
    model: Model,
    texts: Any,
    *,
    leave_out: bool | None = None,
    longest: int = 24,
    threads: int | None = None,
    encoding: str | None = None,
) -> Orders:
    """The posterior over each symbol's context length, from 0 to `longest` and more.

    Sequences that the model was trained on are recognised, and each of their symbols is judged
    with its own count left out, as the sampler judges it. `leave_out` overrides the recognition.
    """
    width = check_integer("longest", longest, 1, MAX_CONTEXT) + 1
    if leave_out not in (None, True, False):
        raise OptionError(f"leave_out must be True, False or None, not {leave_out!r}")
    corpus, positions, columns = aligned(model, texts, threads, encoding)
    posterior, expected, left_out = posteriors(model, corpus, positions, width, leave_out, threads)
    used = np.flatnonzero(posterior.any(axis=0)).max(initial=0) + 1
    return Orders(**columns, posterior=posterior[:, :used], expected=expected, left_out=left_out)


def aligned(
    model: Model, texts: Any, threads: int | None, encoding: str | None
) -> tuple[Corpus, Offsets, dict[str, Array]]:
    """Texts as a corpus, its scored positions, and the columns that place them in the input."""
    if isinstance(texts, Path) and not texts.is_file() and (texts.exists() or str(texts) == "-"):
        chunks = model.tokenizer.rules.read_file(texts, encoding)  # a pipe can be read only once
        texts = b"".join(chunks).splitlines()
    elif is_batch(texts) and hasattr(texts, "__next__"):
        texts = list(texts)
    corpus = model.tokenizer.texts(texts, threads=threads, encoding=encoding)
    positions = np.flatnonzero((corpus.ids != START) & (corpus.ids != BREAK))
    rows = corpus.rows.searchsorted(positions, "right") - 1
    starts = corpus.offsets.searchsorted(positions) - corpus.offsets.searchsorted(corpus.rows)[rows]
    columns = {
        "sequence": rows,
        "position": positions - corpus.rows[rows] - starts,
        "symbol": model.tokenizer.spellings(texts, encoding=encoding)[positions],
    }
    return corpus, positions, columns


def posteriors(
    model: Model,
    corpus: Corpus,
    positions: Offsets,
    width: int,
    leave_out: bool | None = False,
    threads: int | None = None,
) -> tuple[Array, Floats, Array]:
    """At some positions: the posteriors, their means, and whether the symbol was left out."""
    rows, means = np.zeros((len(positions), width), np.float32), np.zeros(len(positions))
    own = np.zeros(len(positions), bool)
    if isinstance(model, Mixture):
        return _mixed(model, corpus, positions, width, leave_out, threads)
    if not isinstance(model, TreeModel) and model.kind == "aggregate":
        means[:] = np.minimum(model.settings["lag"], _history(corpus, positions))
        rows[np.arange(len(rows)), np.minimum(means, width - 1).astype(int)] = 1
        return rows, means, own
    if not isinstance(model, TreeModel):
        return rows, means + math.nan, own

    tree, ids = model.predictor, corpus.ids
    if leave_out and not model.stores_text:
        raise OptionError("this model does not hold its training text, so it cannot leave it out")
    if leave_out:
        own[:] = True
    elif leave_out is None and model.stores_text:
        own = _was_trained_on(model, corpus)[corpus.offsets.searchsorted(positions, "right") - 1]

    def fill(job: tuple[Offsets, bool]) -> None:
        at, seen = positions[job[0]], None
        if job[1]:
            seen = recall.occurrences(tree, ids, at, depths.shared_lengths(tree, ids, at) + 1)
        rows[job[0]], means[job[0]] = depths.posteriors(tree, ids, at, width, seen)

    jobs = [(piece, False) for piece in pieces(np.flatnonzero(~own), PIECE)]
    jobs += [(piece, True) for piece in pieces(np.flatnonzero(own), COUNTED)]
    for _ in thread_map(fill, jobs, threads):
        pass
    return rows, means, own


def text_holder(model: Model) -> TreeModel | None:
    """The model, or a mixture's first part, if it is a tree that holds its training text."""
    while isinstance(model, Mixture):
        model = model.parts[0]
    return model if isinstance(model, TreeModel) and model.stores_text else None


def pieces(array: Array, size: int) -> list[Array]:
    return [array[start : start + size] for start in range(0, len(array), size)]


def digit_lines(symbols: list[str], lengths: Any, width: int = 78) -> str:
    """Lines of symbols, each above a line of their context lengths."""
    from unicodedata import east_asian_width

    width = check_integer("width", width, 1)
    spaced = any(len(symbol) > 1 for symbol in symbols if symbol not in ("</s>", "<unk>"))
    lines: list[str] = []
    above = below = ""
    for symbol, length in zip(symbols, lengths, strict=True):
        shown = "¶" if symbol == "</s>" else printable(symbol).replace(" ", "_") + " " * spaced
        size = sum(1 + (east_asian_width(char) in "WF") for char in shown)
        if below and len(below) + size > width:
            lines, above, below = [*lines, above, below], "", ""
        above += shown
        below += (DIGITS[int(length)] if length < len(DIGITS) else "+").ljust(size)
        if symbol == "</s>":
            lines += [above, below]
            above = below = ""
    return "\n".join(line.rstrip() for line in ([*lines, above, below] if below else lines))


def _was_trained_on(model: TreeModel, corpus: Corpus) -> Array:
    """For each sequence, whether it is one of the training text's, or a telling part of one."""
    lasts, lengths = corpus.offsets[1:] - 1, np.diff(corpus.offsets)
    telling = (lengths - 2) * math.log2(len(model.vocabulary)) >= TELLING_BITS
    lasts = lasts - (telling & (corpus.ids[lasts] == END))
    lengths = np.minimum(lengths - 2 * telling, MAX_CONTEXT)
    found = np.zeros(len(lengths), bool)
    for piece in pieces(np.arange(len(lengths)), 1 << 17):
        counts = recall.occurrences(model.predictor, corpus.ids, lasts[piece], lengths[piece])
        found[piece] = counts[lengths[piece].cumsum() - 1] > 0
    return found


def _history(corpus: Corpus, positions: Offsets) -> Offsets:
    """How many symbols of context each position has, <s> among them."""
    bounds = np.flatnonzero((corpus.ids == START) | (corpus.ids == BREAK))
    latest = bounds[bounds.searchsorted(positions) - 1]
    return np.asarray(positions - latest - (corpus.ids[latest] == BREAK))


def _mixed(
    model: Mixture,
    corpus: Corpus,
    positions: Offsets,
    width: int,
    leave_out: bool | None,
    threads: int | None,
) -> tuple[Array, Floats, Array]:
    """Averages over the parts that have a context length, by their shares of each probability."""
    rows, means = np.zeros((len(positions), width), np.float32), np.zeros(len(positions))
    total, own = np.zeros(len(positions)), np.zeros(len(positions), bool)
    for weight, part in zip(model.weights, model.parts, strict=True):
        theirs = part.tokenizer.corpus(corpus)
        row, mean, left_out = posteriors(part, theirs, positions, width, leave_out, threads)
        if not np.isnan(mean).any():
            share = weight * part.probabilities(theirs, None, threads)[positions] + 1e-300
            total, means, own = total + share, means + share * mean, own | left_out
            rows += (share / total)[:, None] * (row - rows)
    with np.errstate(invalid="ignore"):
        return rows, means / total, own
