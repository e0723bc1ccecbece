"""How long a context each symbol came from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from anygram._core.predict import depths
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.options import SourceOptions
from anygram.corpus.units import Unit
from anygram.errors import OptionError, check_integer
from anygram.formats.output import printable
from anygram.inference.alignment import aligned
from anygram.inference.training_text import TrainingText
from anygram.parallel import pieces, thread_map
from anygram.symbols import MAX_CONTEXT, Array, Floats, Offsets

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PIECE = 1 << 15  # positions for one thread
COUNTED = 1 << 19  # positions whose n-grams are counted in one pass over the stored text
DIGITS = b"0123456789abcdefghijklmnopqrstuvwxyz+"


@dataclass(frozen=True, repr=False, eq=False)
class Orders:
    """A row for each symbol. `posterior[i, k]` is the probability that it had k symbols of context.

    The last column also holds any longer contexts. `left_out` marks training text, and `oov` the
    symbols that the vocabulary lacks.
    """

    sequence: Offsets
    position: Offsets
    symbol: Array
    posterior: Array
    expected: Floats
    left_out: Array
    oov: Array
    rules: Unit

    def __len__(self) -> int:
        return len(self.symbol)

    def __getitem__(self, rows: slice | Array) -> "Orders":
        columns = {name: values[rows] for name, values in vars(self).items() if name != "rules"}
        return Orders(**columns, rules=self.rules)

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
        from anygram.inference.order_plots import hinton

        return hinton(self.posterior, self.symbol, self.oov, self.rules)

    def plot_histogram(self) -> "Figure":
        from anygram.inference.order_plots import histogram

        return histogram(self.histogram)


def orders(
    predictor: Predictor,
    tokenizer: Tokenizer,
    learned: TrainingText | None,
    texts: Any,
    *,
    leave_out: bool | None = None,
    longest: int = 24,
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Orders:
    """The posterior over each symbol's context length, from 0 to `longest` and more.

    Sequences that the model was trained on are recognised, and each of their symbols is judged
    with its own count left out, as the sampler judges it. `leave_out` overrides the recognition.
    """
    width = check_integer("longest", longest, 1, MAX_CONTEXT) + 1
    if leave_out not in (None, True, False):
        raise OptionError(f"leave_out must be True, False or None, not {leave_out!r}")
    corpus, positions, columns = aligned(tokenizer, texts, threads, options)
    posterior, expected, left_out = posteriors(
        predictor, corpus, positions, width, threads, learned, leave_out
    )
    used = np.flatnonzero(posterior.any(axis=0)).max(initial=0) + 1
    return Orders(
        **columns, posterior=posterior[:, :used], expected=expected, left_out=left_out,
        oov=np.isin(positions, corpus.oov), rules=tokenizer.rules,
    )  # fmt: skip


def posteriors(
    predictor: Predictor,
    corpus: Corpus,
    positions: Offsets,
    width: int,
    threads: int | None = None,
    learned: TrainingText | None = None,
    leave_out: bool | None = False,
) -> tuple[Array, Floats, Array]:
    """At some positions: the posteriors, their means, and whether the symbol was left out."""
    rows, means = np.zeros((len(positions), width), np.float32), np.zeros(len(positions))
    own, tree, ids = np.full(len(positions), bool(leave_out)), predictor.tree, corpus.ids
    if leave_out and (learned is None or tree is None):
        raise OptionError("this model does not hold its training text, so it cannot leave it out")
    if leave_out is None and learned is not None and tree is not None:
        own = learned.holds(corpus)[corpus.offsets.searchsorted(positions, "right") - 1]

    def fill(piece: Offsets) -> None:
        at = positions[piece]
        if learned is not None and tree is not None and own[piece[0]]:
            seen = learned.occurrences(ids, at, depths.shared_lengths(tree, ids, at) + 1)
            rows[piece], means[piece] = depths.posteriors(tree, ids, at, width, seen)
        else:
            rows[piece], means[piece] = predictor.posteriors(ids, at, width)

    jobs = pieces(np.flatnonzero(~own), PIECE) + pieces(np.flatnonzero(own), COUNTED)
    for _ in thread_map(fill, jobs, threads):
        pass
    return rows, means, own


def digit_lines(symbols: list[str], lengths: Any, width: int = 78) -> str:
    """Lines of symbols, each above a line of their context lengths."""
    from unicodedata import east_asian_width

    width = check_integer("width", width, 1)
    numbers = {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols))}
    spaced = any(len(symbol) > 1 for symbol in numbers if symbol not in ("</s>", "<unk>"))
    shown = ["¶" if s == "</s>" else printable(s).replace(" ", "_") + " " * spaced for s in numbers]
    sizes = [sum(1 + (east_asian_width(char) in "WF") for char in each) or 1 for each in shown]
    ids = np.fromiter(map(numbers.__getitem__, symbols), np.intp, len(symbols))
    edges = np.append(0, np.array(sizes, np.intp)[ids].cumsum())
    marks = np.full(edges[-1], ord(" "), np.uint8)
    marks[edges[:-1]] = np.frombuffer(DIGITS, np.uint8).take(
        np.asarray(lengths, np.intp), mode="clip"
    )

    # Where a line that began at each symbol would stop.
    ends, starts = np.flatnonzero(ids == numbers.get("</s>", -1)), np.arange(len(ids))
    stops = np.maximum(edges.searchsorted(edges[:-1] + width, "right") - 1, starts + 1)
    stops = np.minimum(stops, np.append(ends + 1, len(ids))[ends.searchsorted(starts)])
    above, below = np.array(shown, object)[ids].tolist(), marks.tobytes().decode()
    lines, start = [], 0
    while start < len(ids):
        stop = stops[start]
        lines += ["".join(above[start:stop]).rstrip(), below[edges[start] : edges[stop]].rstrip()]
        start = stop
    return "\n".join(lines)
