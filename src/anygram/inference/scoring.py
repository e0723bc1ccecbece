"""Runs a predictor over a corpus, in fixed pieces so that threads do not change the result."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus
from anygram.errors import InputError
from anygram.parallel import thread_map
from anygram.symbols import Floats, Ids, Offsets

PIECE = 1 << 16


class _Measures(NamedTuple):
    perplexity: float
    perplexity_excluding_oov: float
    bits_per_symbol: float
    symbols: int
    oov: int


class Evaluation(_Measures):
    """How well a model predicts a corpus. `symbols` counts each sequence's end.

    `accuracy[k]` is the share of the symbols that were among the likeliest k, for each k asked for.
    """

    accuracy: Mapping[int, float] = MappingProxyType({})

    def __repr__(self) -> str:
        shown = f", accuracy={self.accuracy})" if self.accuracy else ")"
        return super().__repr__()[:-1] + shown


def probabilities(predictor: Predictor, ids: Ids, threads: int | None = None) -> Floats:
    """The probability of each id given those before it, and 1 at a start or a break."""
    out = np.empty(len(ids))

    def fill(start: int) -> None:
        predictor.probabilities(ids, start, out[start : start + PIECE])

    for _ in thread_map(fill, range(0, len(ids), PIECE), threads):
        pass
    return out


def log_sums(predictor: Predictor, ids: Ids, rows: Offsets, threads: int | None = None) -> Floats:
    """The log probability of each row of ids."""

    def add(start: int) -> tuple[int, Floats]:
        stop = min(start + PIECE, len(ids))
        first = int(np.searchsorted(rows, start, "right")) - 1
        edges = rows[first : np.searchsorted(rows, stop) + 1].clip(start, stop)
        return first, predictor.log_sums(ids, edges)

    totals = np.zeros(len(rows) - 1)
    for first, sums in thread_map(add, range(0, len(ids), PIECE), threads):
        totals[first : first + len(sums)] += sums
    return totals


def logarithm(values: Floats) -> Floats:
    """Natural logarithms, with zero giving minus infinity quietly, as an unsmoothed model may."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def evaluation(known: float, unknown: float, symbols: int, oov: int) -> Evaluation:
    """From the log probabilities of the symbols in and out of the vocabulary."""
    if symbols == 0:
        raise InputError("there is no text to evaluate; give a corpus with at least one sequence")
    nats = -(known + unknown) / symbols
    with np.errstate(over="ignore"):
        both = np.exp([nats, -known / (symbols - oov) if symbols > oov else math.nan])
    return Evaluation(float(both[0]), float(both[1]), nats / math.log(2), symbols, oov)


def summarise(scored: Iterable[tuple[Corpus, Floats]]) -> Evaluation:
    """Evaluates the pieces of a corpus, each with the probabilities of its ids."""
    known = unknown = 0.0
    symbols = oov = 0
    for corpus, values in scored:
        logs = logarithm(values)
        unknown += float(logs[corpus.oov].sum())
        logs[corpus.oov] = 0
        known += float(logs.sum())
        symbols += corpus.symbols
        oov += len(corpus.oov)
    return evaluation(known, unknown, symbols, oov)
