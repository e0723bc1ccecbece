"""The likeliest next symbols, for one context or many, and how often they are right."""

import os
from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple, cast

import numpy as np

from anygram._core.predict import head
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, Tokenizer, Vocabulary, is_batch
from anygram.errors import OptionError, check_integer
from anygram.parallel import pieces, thread_map
from anygram.symbols import BREAK, START, Array, Floats, Ids, Offsets

PIECE = 1 << 11  # positions for one thread
CELLS = 1 << 20  # of a piece's result, where the lists are long
COMPARED = 8  # symbols of context, within which like contexts are ranked once


class Predictions(NamedTuple):
    """A row for each context, best first. None and 0 follow the last symbol that is possible."""

    symbols: Array
    probabilities: Floats

    def pairs(self) -> list[list[tuple[str, float]]]:
        """For each context, what `predict` gives."""
        rows = zip(self.symbols.tolist(), self.probabilities.tolist(), strict=True)
        return [[pair for pair in zip(*row, strict=True) if pair[1]] for row in rows]


def likeliest(
    predictor: Predictor, ids: Ids, positions: Offsets, top: int, threads: int | None = None
) -> tuple[Ids, Floats]:
    """The `top` symbols that are likeliest to stand at each position, and their probabilities.

    BREAK and 0 follow the last that is possible.
    """
    top = min(check_integer("top", top, 1), predictor.size)
    firsts, kinds = _distinct_contexts(ids, positions, predictor.reach)
    symbols, probabilities = np.empty((len(firsts), top), np.uint32), np.empty((len(firsts), top))
    for rows, ranked in _ranked(predictor, ids, positions[firsts], top, threads):
        symbols[rows], probabilities[rows] = ranked
    return symbols[kinds], probabilities[kinds]


def _distinct_contexts(ids: Ids, positions: Offsets, reach: int) -> tuple[Array, Array]:
    """A row for each distinct context, and each row's place among those. Long ones all differ."""
    kinds, going = np.zeros(len(positions), np.int64), np.arange(len(positions))
    for back in range(1, min(reach, COMPARED) + 1):
        older = ids[positions[going] - back]
        longer = np.unique(kinds[going] * (BREAK + 1) + older, return_inverse=True)[1]
        kinds[going] = back * len(positions) + longer
        going = going[(older != START) & (older != BREAK)]
    if reach > COMPARED:
        kinds[going] = -1 - going
    return np.unique(kinds, return_index=True, return_inverse=True)[1:]


def is_many(context: Any, tokenizer: Tokenizer) -> bool:
    """Whether this is a batch of contexts, given that a list of tokens is one context."""
    if not is_batch(context):
        return False
    if isinstance(context, Corpus) or hasattr(context, "columns") or not isinstance(context, Sized):
        return True
    first = next(iter(context), None) if isinstance(context, Iterable) else None
    if isinstance(first, list | np.ndarray | os.PathLike):
        return True
    if isinstance(first, tuple):
        return tokenizer.unit not in ("tuple", "midi")
    # Phrases cannot be the tokens of a model none of whose tokens has a space.
    items = cast(Iterable[Any], context) if isinstance(first, str) else ()
    phrases = (isinstance(item, str) and " " in item.strip() for item in items)
    return any(phrases) and not np.any(tokenizer.vocabulary.data == ord(" "))


def after(
    predictor: Predictor, vocabulary: Vocabulary, context: Ids, top: int
) -> list[tuple[str, float]]:
    """What may follow one context."""
    top = min(check_integer("top", top, 1), predictor.size)
    (ids,), (masses,) = head.likeliest(predictor, context, np.array([len(context)], np.int64), top)
    possible = np.count_nonzero(masses)
    return list(zip(vocabulary.symbols(ids[:possible]), masses[:possible].tolist(), strict=True))


def after_rows(
    predictor: Predictor, corpus: Corpus, top: int, start: bool, threads: int | None
) -> Predictions:
    """What may follow each row of a corpus, in place of its end."""
    ids = corpus.ids
    if not start:
        ids = ids.copy()
        ids[corpus.rows[:-1]] = BREAK
    symbols, probabilities = likeliest(predictor, ids, corpus.rows[1:] - 1, top, threads)
    return Predictions(spelled(corpus.vocabulary, symbols), probabilities)


def spelled(vocabulary: Vocabulary, ids: Ids) -> Array:
    """An array of ids as one of symbols, with None for BREAK."""
    distinct, places = np.unique(ids, return_inverse=True)
    names = np.full(len(distinct), None, object)
    names[distinct != BREAK] = vocabulary.symbols(distinct[distinct != BREAK])
    return names[places].reshape(ids.shape)


class Hits:
    """Counts the symbols that were among the likeliest k. An unknown symbol never is."""

    def __init__(self, predictor: Predictor, tops: int | Iterable[int]) -> None:
        listed = tops if isinstance(tops, Iterable) else [tops]
        self.tops = sorted({check_integer("top", top, 1) for top in listed})
        if not self.tops:
            raise OptionError("top is empty; give a number or several, such as top=(1, 3)")
        self.predictor = predictor
        self.by_rank = np.zeros(min(self.tops[-1], predictor.size), np.int64)

    def add(self, corpus: Corpus, threads: int | None) -> None:
        ids = corpus.ids
        known = (ids != START) & (ids != BREAK)
        known[corpus.oov] = False
        positions = np.flatnonzero(known).astype(np.int64, copy=False)
        for rows, (best, _) in _ranked(self.predictor, ids, positions, len(self.by_rank), threads):
            self.by_rank += np.count_nonzero(best == ids[positions[rows], None], axis=0)

    def shares(self, symbols: int) -> dict[int, float]:
        return {top: int(self.by_rank[:top].sum()) / symbols for top in self.tops}


def _ranked(
    predictor: Predictor, ids: Ids, positions: Offsets, top: int, threads: int | None
) -> Iterator[tuple[slice, tuple[Ids, Floats]]]:
    def rank(piece: range) -> tuple[slice, tuple[Ids, Floats]]:
        rows = slice(piece.start, piece.stop)
        return rows, head.likeliest(predictor, ids, positions[rows], top)

    return thread_map(rank, pieces(range(len(positions)), min(PIECE, CELLS // top + 1)), threads)
