"""Scores for each id of a corpus, and their sums."""

from typing import Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus, SourceOptions
from anygram.symbols import Array, Floats, Offsets


class Scored(NamedTuple):
    """An input, its corpus, and for each id its held-out surprisal in bits."""

    source: Any
    options: SourceOptions
    corpus: Corpus
    bits: Floats
    end: bool
    aliases: dict[str, str]  # the user's name for each file that is a copy of a stream


def span_sums(values: Array, edges: Offsets) -> Floats:
    """The sum of the values from each edge up to the next. The last edge is their number."""
    filled, sums = np.diff(edges) > 0, np.zeros(len(edges) - 1)
    sums[filled] = np.add.reduceat(values, edges[:-1][filled], dtype=float)
    return sums
