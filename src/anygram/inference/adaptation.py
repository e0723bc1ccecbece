"""Scoring with a short-term model that learns from the text as it is read.

`adapted` gives each symbol's probability, `distributions` the whole distribution at each position,
and `entropies` its entropy.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.short_term import ShortTerm
from anygram.corpus import Corpus
from anygram.errors import check_choice
from anygram.inference import scoring
from anygram.parallel import thread_map
from anygram.symbols import Floats, Offsets

PIECE = 1 << 18  # ids for one thread, and for one call
CELLS = 1 << 18  # probabilities in a block of distributions

# bench/refit.py refits the constants below.
#
# A gate's prior weights. Every gate first reads: a bias; the difficulty of the text so far, and the
# frozen model's skill on it; how much has been read; its own recent gradients; and the surprise of
# the latest symbol. A cache then reads: how caches have done after that symbol; whether that symbol
# has occurred before; difficulty times progress; and whether a sequence is beginning.
_CACHE_PRIORS = [
    [bias, difficulty, -0.3, progress, 0.5, 0.2, 1.8, 0.5, 1.0, 0.8]
    for bias, difficulty, progress in [(-2.2, -0.4, 0.6), (-5.8, 0.8, 1.5), (-5.5, -0.1, 2.8)]
]
# A context instead reads the logarithms of its count, its followers' surprise and its age, and
# whether it is the longest matched.
_CONTEXT_PRIORS = [
    [bias, difficulty, 0.7, -0.7, 1.3, 0.4, 0.5, -0.4, 0.7, 0.6]
    for bias, difficulty in zip(
        [-2.0, -1.6, -0.7, -0.4, -0.1, 0.2, 0.5, 0.7],
        [-0.1, 0.6, 0.9, 1.2, 1.6, 1.8, 2.2, 2.5],
        strict=True,
    )
]
CONSTANTS: dict[str, Any] = {
    "spans": [2400, 330, 64],  # symbols in which a cache fades by a factor of e
    "orders": [1, 2, 3, 4, 6, 8, 12, 16],  # lengths of the contexts
    "slot_bits": 15,  # each order has a table of fixed size, where a new context replaces an old
    "priors": _CACHE_PRIORS + _CONTEXT_PRIORS,
    # A symbol is stored with the weight surprise ** emphasis * (1 - exclusion * explained), where
    # `explained` is the share of its probability that longer contexts gave.
    "cache_emphasis": 0.76,
    "context_emphasis": -0.24,
    "cache_exclusion": 0.22,
    "context_exclusion": 0.57,
    "retention": 0.92,  # of a context's counts, each time that it occurs
    "rate": 0.28,  # of the gates' learning
    "inertia": 5.2,  # the squared gradients that the priors are worth
    "habit_rate": 0.10,
    "mood_retention": 0.77,
    "trust": 7,  # prior odds that adapting helps: it can lose log2(1 + trust) bits in all
    "student_weight": 0.98,  # how far a student's prediction replaces its frozen original's
}
# How a recurrent model goes on learning, by AdaGrad. What was trained on more text moves less.
HABITS: dict[str, float] = {
    "run": 12,  # symbols between steps
    "row_rate": 1.0,
    "node_rate": 0.14,
    "row_inertia": 90_000,  # a symbol's sum of squares starts at 1 + this * its frequency
    "node_inertia": 90_000,  # and a node's at 1 + this / its rank
    "carry": 0.6,  # the share of the state that passes to the next sequence
    "topic_rate": 0.3,  # of a row that is added to every symbol's, and soon fades
    "topic_decay": 0.06,
}


def probabilities(
    predictor: Predictor, corpus: Corpus, adapt: str | None, threads: int | None = None
) -> Floats:
    """The probability of each id of a corpus, adapted if asked, and 1 at a start or a break."""
    static = scoring.probabilities(predictor, corpus.ids, threads)
    return static if adapt is None else adapted(predictor, corpus, static, adapt, threads)


def adapted(
    predictor: Predictor,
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
        reader = ShortTerm(predictor, CONSTANTS, HABITS)
        for span, within in _spans(stretch, PIECE, restarts):
            asked = None if ends is None else ends[span]
            reader.read(corpus.ids, span.start, within, static[span], out[span], asked)

    for _ in thread_map(read, _stretches(restarts, PIECE), threads):
        pass
    return out


def distributions(
    predictor: Predictor, corpus: Corpus, adapt: str
) -> Iterator[tuple[slice, Floats]]:
    """Yields positions of the corpus's ids, and the adapted distribution before each as a row.

    The row of a start or a break is zeros.
    """
    return _distributions(predictor, corpus, _restarts(corpus, adapt), (0, len(corpus.ids)))


def entropies(
    predictor: Predictor, corpus: Corpus, adapt: str, threads: int | None = None
) -> Floats:
    """The entropy in bits of the adapted distribution at each id; 0 at a start or a break."""
    from anygram.inference.entropy import gauge_of, row_entropies

    restarts, out = _restarts(corpus, adapt), np.empty(len(corpus.ids))

    def read(stretch: tuple[int, int]) -> None:
        if (gauge := gauge_of(predictor)) is None:
            for span, rows in _distributions(predictor, corpus, restarts, stretch):
                out[span] = row_entropies(rows)
            return
        reader = ShortTerm(predictor, CONSTANTS, HABITS)
        for span, within in _spans(stretch, size, restarts):
            static = np.empty(span.stop - span.start)
            predictor.probabilities(corpus.ids, span.start, static)
            reader.read(corpus.ids, span.start, within, static, out[span], gauge=gauge)

    size = max(256 * CELLS // predictor.size, 1)
    for _ in thread_map(read, _stretches(restarts, min(size, PIECE)), threads):
        pass
    return out


def _distributions(
    predictor: Predictor, corpus: Corpus, restarts: Offsets, stretch: tuple[int, int]
) -> Iterator[tuple[slice, Floats]]:
    reader, size = ShortTerm(predictor, CONSTANTS, HABITS), predictor.size
    for span, within in _spans(stretch, max(CELLS // size, 1), restarts):
        count = span.stop - span.start
        static, rows = np.empty(count), np.empty((count, size))
        predictor.probabilities(corpus.ids, span.start, static)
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
