"""The n-grams that a model does not list, and that backing off would get most wrong.

A search goes from each context to its likely successors, which are the next order's contexts. An
n-gram's gain is weighted by how common its context is.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from anygram._core.predict.bare import Successors
from anygram._core.predict.predictor import Predictor
from anygram.ngrams.index import Index
from anygram.ngrams.tables import columns, rows_of
from anygram.parallel import thread_map
from anygram.symbols import BREAK, END, START, Array, Ids

# These trade the fit against time; they were chosen on the Penn Treebank's validation text.
RAREST = 0.045  # over the count wanted: the least share of all n-grams, or gain, that counts
SELDOM = 30  # a context is searched if it is so many times as common as that
THOROUGH = 10  # a search for bigrams alone goes so many times lower
EFFORT = 5_000_000  # at each order, in words scored or their like
CANDIDATES_AT_ONCE = 1 << 19  # at most
NO_GAIN = 1e-14

Listed = Callable[[Ids], Array]  # marks the rows of a matrix of n-grams that the model lists


class _Weighed(NamedTuple):
    ngrams: Ids
    weights: Array

    def above(self, least: float) -> "_Weighed":
        kept = self.weights > least
        return _Weighed(self.ngrams[kept], self.weights[kept])


def unseen_ngrams(
    predictor: Predictor, listed: Listed, order: int, count: int, care: float, threads: int | None
) -> list[Ids]:
    """Matrices of n-grams: at most `count`, with the prefixes and suffixes that they bring.

    `care`, up to 1, scales the effort.
    """
    shares = predictor.distribution(np.array([BREAK], np.uint32))
    shares[START], shares[END] = shares[END], 0
    contexts = _Weighed(np.arange(predictor.size, dtype=np.uint32)[:, None], shares)
    rarest, least, held = RAREST / count / (THOROUGH if order == 2 else 1), NO_GAIN, 0
    found: list[_Weighed] = []

    def work(piece: _Weighed) -> tuple[_Weighed, _Weighed, int]:
        return _successors(predictor, listed, piece, rarest)

    for _ in range(1, order):
        longer, spent = [], 0
        for gains, following, effort in thread_map(work, _pieces(contexts, rarest), threads):
            longer.append(following)
            found.append(gains.above(least))
            held += len(found[-1].weights)
            if held > 1.25 * count:  # `least` only spares memory: it never changes the result
                least, held = max(least, _cutoff(found, count)), count
                for i, piece in enumerate(found):
                    found[i] = piece.above(least)
            if (spent := spent + effort) > care * EFFORT:
                break
        if not longer:
            break
        contexts = _Weighed(*map(np.concatenate, zip(*longer, strict=True)))
    wanted = count
    while True:
        least = max(least, _cutoff(found, wanted))
        found = [piece.above(least) for piece in found]
        chosen = [piece.ngrams for piece in found if len(piece.ngrams)]
        taken = sum(map(len, chosen))
        total = _unlisted(chosen, listed, predictor.size, order)
        if total <= count:
            return chosen
        wanted = int(0.99 * taken * count / total)


def _pieces(contexts: _Weighed, rarest: float) -> Iterator[_Weighed]:
    """The contexts that are worth a search, commonest first."""
    ngrams, shares = contexts.above(SELDOM * rarest)
    rows = np.argsort(-shares, kind="stable")
    most = np.cumsum(np.clip(shares[rows] / rarest, 512, CANDIDATES_AT_ONCE // 8))
    for piece in np.split(rows, np.flatnonzero(np.diff(most // CANDIDATES_AT_ONCE)) + 1):
        if len(piece):
            piece = piece[np.lexsort(ngrams[piece].T)]  # so that neighbours back off alike
            yield _Weighed(ngrams[piece], shares[piece])


def _successors(
    predictor: Predictor, listed: Listed, contexts: _Weighed, rarest: float
) -> tuple[_Weighed, _Weighed, int]:
    """The unlisted n-grams with their gains, the contexts that follow, and the effort spent."""
    search = Successors(predictor).search
    owners, words, p, gains, effort = search(contexts.ngrams, rarest / contexts.weights)
    ngrams = np.column_stack([contexts.ngrams.take(owners, axis=0), words])
    shares = contexts.weights.take(owners)
    gains = np.where(listed(ngrams), 0, shares * gains).astype(np.float32)
    following = _Weighed(ngrams, np.where(words == END, 0, shares * p))
    return _Weighed(ngrams, gains), following.above(SELDOM * rarest), effort


def _unlisted(chosen: list[Ids], listed: Listed, symbols: int, order: int) -> int:
    """How many n-grams those chosen add to the file, with their prefixes and suffixes."""
    index = Index(symbols, order)
    for ngrams in chosen:
        index.add(ngrams)
    tables = index.tables()
    return sum(
        int(np.count_nonzero(~listed(columns(tables, level, rows).T)))
        for level in range(1, order)
        for rows in rows_of(tables, level)
    )


def _cutoff(found: list[_Weighed], count: int) -> float:
    """A gain that at most `count` of those found exceed."""
    gains = np.concatenate([np.zeros(0, np.float32), *(piece.weights for piece in found)])
    return float(np.partition(gains, -count - 1)[-count - 1]) if len(gains) > count else 0
