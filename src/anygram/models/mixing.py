"""Several models merged into one back-off model."""

import os
from collections.abc import Iterable
from typing import Any, Unpack

from anygram.corpus.options import SourceOptions, check_source
from anygram.errors import OptionError
from anygram.models.backoff import Backoff
from anygram.models.backoff_form import backoff_form
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.models.mixture import Mixture

Source = Model | str | os.PathLike[str]


def mix(
    models: Iterable[Source],
    weights: Iterable[float] | None = None,
    *,
    valid: Any = None,
    order: int | None = None,
    threads: int | None = None,
    **source: Unpack[SourceOptions],
) -> Backoff:
    """One back-off model that lists the n-grams of all the models, or files, given.

    The weights are those given, or are fitted on the corpus `valid`, or else are equal; they are
    kept in settings["weights"]. Listed n-grams get the mixture's probabilities and the rest back
    off, so the result is close to a `Mixture` but not the same.
    """
    check_source(source)
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise OptionError("give a list of models, or of their files, to mix")
    if weights is not None and valid is not None:
        raise OptionError("give either the weights or a text to fit them on, not both")
    parts = [load(part) if isinstance(part, str | os.PathLike) else part for part in models]
    if valid is None:
        mixture = Mixture.of(parts, weights)
    else:
        mixture = Mixture.fit(parts, valid, threads=threads, **source)
    tables = backoff_form(mixture, order, threads=threads).tables
    recorded = {"weights": mixture.weights.tolist()}
    return Backoff.from_tables(mixture.tokenizer, tables, threads, recorded)
