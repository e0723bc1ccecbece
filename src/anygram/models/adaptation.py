"""Scoring with a short-term model that learns from the text as it is read.

`adapted` gives each symbol's probability, `distributions` the whole distribution at each position,
and `entropies` its entropy.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram._core.short_term import ShortTerm
from anygram.corpus import Corpus
from anygram.errors import check_choice
from anygram.parallel import thread_map
from anygram.symbols import Floats, Offsets

if TYPE_CHECKING:
    from anygram.models.base import Model

PIECE = 1 << 18  # ids for one thread, and for one call
CELLS = 1 << 18  # probabilities in a block of distributions

# BEGIN
CONSTANTS: dict[str, Any] = {
    "spans": [1697.2, 229.14, 56.18],
    "orders": [1, 2, 3, 4, 6, 8, 12, 16],
    "priors": [
        [-2.29, -1.0, 0.86, 1.25, 0.19, 1.35, 0.46, 0.05, 1.31, 0.65, 0, 0],
        [-4.1, -1.15, 0.87, 1.25, 0.19, 1.35, 0.46, 0.05, 1.31, 0.65, 0, 0],
        [-4.16, -0.89, 1.1, 1.25, 0.19, 1.35, 0.46, 0.05, 1.31, 0.65, 0, 0],
        [-2.01, 0.28, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-1.88, 0.42, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-1.0, 0.51, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-0.94, 0.56, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-0.86, 0.65, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-0.8, 0.71, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-0.71, 0.79, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
        [-0.65, 0.85, -0.31, 1.14, 0.43, 0.36, 0.33, -0.41, 0.61, 0.13, 0.63, 0.22],
    ],
    "cache_emphasis": 0.73,
    "context_emphasis": -0.16,
    "cache_exclusion": 0.24,
    "context_exclusion": 0.56,
    "retention": 0.93,
    "rate": 0.18,
    "inertia": 2.04,
    "habit_rate": 0.1,
    "mood_retention": 0.84,
    "trust": 15,
}
# END


def adapted(
    model: "Model",
    corpus: Corpus,
    static: Floats,
    adapt: str,
    threads: int | None = None,
    ends: Floats | None = None,
) -> Floats:
    """The adapted probability of each id of a corpus, given the frozen ones, `static`.

    `ends`, the frozen probability of </s> at each position, is changed to the adapted one.
    """
    restarts, out = _restarts(corpus, adapt), np.empty(len(static))

    def read(stretch: tuple[int, int]) -> None:
        reader = ShortTerm(model.predictor, CONSTANTS)
        for span, within in _spans(stretch, PIECE, restarts):
            asked = None if ends is None else ends[span]
            reader.read(corpus.ids, span.start, within, static[span], out[span], asked)

    for _ in thread_map(read, _stretches(restarts, PIECE), threads):
        pass
    return out


def distributions(model: "Model", corpus: Corpus, adapt: str) -> Iterator[tuple[slice, Floats]]:
    """Yields positions of the corpus's ids, and the adapted distribution before each as a row.

    The row of a start or a break is zeros.
    """
    return _distributions(model, corpus, _restarts(corpus, adapt), (0, len(corpus.ids)))


def entropies(model: "Model", corpus: Corpus, adapt: str, threads: int | None = None) -> Floats:
    """The exact entropy in bits of the adapted distribution at each id; 0 at a start or a break."""
    restarts, out = _restarts(corpus, adapt), np.empty(len(corpus.ids))

    def read(stretch: tuple[int, int]) -> None:
        for span, rows in _distributions(model, corpus, restarts, stretch):
            out[span] = 0 - np.einsum("ij,ij->i", rows, np.log2(np.maximum(rows, 1e-300)))

    size = max(256 * CELLS // len(model.vocabulary), 1)
    for _ in thread_map(read, _stretches(restarts, min(size, PIECE)), threads):
        pass
    return out


def _distributions(
    model: "Model", corpus: Corpus, restarts: Offsets, stretch: tuple[int, int]
) -> Iterator[tuple[slice, Floats]]:
    reader, size = ShortTerm(model.predictor, CONSTANTS), len(model.vocabulary)
    for span, within in _spans(stretch, max(CELLS // size, 1), restarts):
        count = span.stop - span.start
        static, rows = np.empty(count), np.empty((count, size))
        model.predictor.probabilities(corpus.ids, span.start, static)
        reader.read(corpus.ids, span.start, within, static, np.empty(count), None, rows)
        yield span, rows


def _restarts(corpus: Corpus, adapt: str) -> Offsets:
    by_sequence = check_choice("adapt", adapt, ("sequence", "document")) == "sequence"
    return corpus.offsets if by_sequence else corpus.rows


def _stretches(restarts: Offsets, size: int) -> Iterator[tuple[int, int]]:
    """Runs of whole sequences or documents, of about `size` ids, which can be read apart."""
    cuts = restarts[restarts.searchsorted(np.arange(0, restarts[-1], size))]
    return pairwise(dict.fromkeys([*cuts.tolist(), int(restarts[-1])]))


def _spans(
    stretch: tuple[int, int], size: int, restarts: Offsets
) -> Iterator[tuple[slice, Offsets]]:
    """A stretch in spans of `size` ids, each with the restarts that fall in it."""
    for start, stop in pairwise([*range(*stretch, size), stretch[1]]):
        yield slice(start, stop), restarts[slice(*restarts.searchsorted([start, stop]))]
