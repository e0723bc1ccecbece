"""How surprising each symbol of a text is."""

from typing import Any

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Tokenizer
from anygram.inference import adaptation
from anygram.inference.alignment import aligned
from anygram.inference.entropy import entropies
from anygram.inference.orders import posteriors
from anygram.inference.scoring import logarithm
from anygram.symbols import Array


def surprisal(
    predictor: Predictor,
    tokenizer: Tokenizer,
    texts: Any,
    *,
    adapt: str | None = None,
    entropy: bool = True,
    threads: int | None = None,
    encoding: str | None = None,
) -> dict[str, Array]:
    """A row for each symbol of some texts, and for each end, as columns.

    `sequence` and `position` count texts and their symbols from 0, and `symbol` is as the input had
    it. `bits` is -log2 of its probability, `entropy` that of the distribution before it, and
    `context_length` the expected one given the symbol. `entropy=False` leaves that column NaN.
    """
    corpus, positions, columns = aligned(tokenizer, texts, threads, encoding)
    probabilities = adaptation.probabilities(predictor, corpus, adapt, threads)[positions]
    if not entropy or len(positions) == 0:
        uncertainty = np.full(len(positions), np.nan)
    elif adapt is None:
        uncertainty = entropies(predictor, corpus.ids, positions, threads)
    else:
        uncertainty = adaptation.entropies(predictor, corpus, adapt, threads)[positions]
    oov = np.zeros(len(corpus.ids), bool)
    oov[corpus.oov] = True
    return columns | {
        "bits": 0 - logarithm(probabilities) / np.log(2),
        "entropy": uncertainty,
        "context_length": posteriors(predictor, corpus, positions, 1, threads)[1],
        "oov": oov[positions],
    }
