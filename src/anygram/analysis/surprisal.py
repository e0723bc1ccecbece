"""How surprising each symbol of a text is."""

from typing import Any

import numpy as np

from anygram.analysis.entropy import entropies
from anygram.analysis.orders import aligned, posteriors
from anygram.models.base import Model
from anygram.models.scoring import logarithm
from anygram.symbols import Array


def surprisal(
    model: Model,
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
    corpus, positions, columns = aligned(model, texts, threads, encoding)
    probabilities = model.probabilities(corpus, adapt, threads)[positions]
    if not entropy or len(positions) == 0:
        uncertainty = np.full(len(positions), np.nan)
    elif adapt is None:
        uncertainty = entropies(model, corpus.ids, positions, threads)
    else:
        from anygram.models import adaptation

        uncertainty = adaptation.entropies(model, corpus, adapt, threads)[positions]
    oov = np.zeros(len(corpus.ids), bool)
    oov[corpus.oov] = True
    return columns | {
        "bits": 0 - logarithm(probabilities) / np.log(2),
        "entropy": uncertainty,
        "context_length": posteriors(model, corpus, positions, 1, False, threads)[1],
        "oov": oov[positions],
    }
