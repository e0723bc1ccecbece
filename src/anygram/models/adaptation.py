"""A model's adapted predictions in full. Both calls take a pass over the vocabulary a symbol."""

from collections.abc import Iterator

from anygram.corpus import Corpus
from anygram.inference import adaptation
from anygram.models.base import Model
from anygram.symbols import Floats


def distributions(model: Model, corpus: Corpus, adapt: str) -> Iterator[tuple[slice, Floats]]:
    """Yields positions of the corpus's ids, and the adapted distribution before each as a row."""
    return adaptation.distributions(model.predictor, corpus, adapt)


def entropies(model: Model, corpus: Corpus, adapt: str, threads: int | None = None) -> Floats:
    """The entropy in bits of the adapted distribution at each id; 0 at a start or a break."""
    return adaptation.entropies(model.predictor, corpus, adapt, threads)
