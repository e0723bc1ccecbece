"""Probabilities given that the sequence goes on, as melodies and fragments are scored."""

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram._core.predict.short_term import end_probabilities
from anygram.corpus import Corpus
from anygram.inference import scoring
from anygram.inference.adaptation import adapted
from anygram.parallel import thread_map
from anygram.symbols import BREAK, END, START, Floats


def probabilities_without_end(
    predictor: Predictor, corpus: Corpus, adapt: str | None = None, threads: int | None = None
) -> Floats:
    """As `model.probabilities`, with each distribution renormalised without </s>, which gets 1."""
    ids, ends = corpus.ids, np.empty(len(corpus.ids))

    def fill(start: int) -> None:
        end_probabilities(predictor, ids, start, ends[start : start + scoring.PIECE])

    for _ in thread_map(fill, range(0, len(ids), scoring.PIECE), threads):
        pass
    values = scoring.probabilities(predictor, ids, threads)
    if adapt is not None:
        values = adapted(predictor, corpus, values, adapt, threads, ends)
    np.divide(values, 1 - ends, out=values, where=ends < 1)
    values[(ids == START) | (ids == END) | (ids == BREAK)] = 1
    return values
