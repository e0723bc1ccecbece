"""Where each symbol lies in the text as it was typed."""

import numpy as np

from anygram._core.text import spans
from anygram._core.text.lexicon import Lexicon
from anygram.corpus.normalising import without_surrogates
from anygram.corpus.sequences import ranges
from anygram.corpus.units import MISSING, Unit
from anygram.symbols import BREAK, END, START, Array, Ids, Offsets


def find(
    unit: Unit, texts: list[str], ids: Ids, rows: Offsets, lexicon: Lexicon
) -> tuple[Offsets, Offsets]:
    """For the ids that a spelling scanner gave, the characters of its row that each spans."""
    points = _points(unit.blanked(without_surrogates("\n".join([*texts, ""]))))
    firsts = np.cumsum([0, *map(len, texts)]) + np.arange(len(texts) + 1)
    present = np.bincount(points) > 0
    characters = list(map(chr, np.flatnonzero(present)))
    places = (np.cumsum(present) - 1)[points]
    folds, bounds = _packed([c if c == "\0" else unit.fold(c) for c in characters])
    chosen, starts = ranges(bounds[:-1][places], bounds[1:][places])
    origins = np.append(np.repeat(np.arange(len(points)), np.diff(starts)), len(points))

    distinct, symbols = np.unique(ids, return_inverse=True)
    names = lexicon.spell(np.where(distinct == BREAK, 0, distinct & (MISSING - 1)).astype(np.int64))
    fixed = {START: spans.OPENING, END: spans.EMPTY, BREAK: spans.EMPTY}
    named = zip(distinct.tolist(), names, strict=True)
    keys = [fixed[symbol] if symbol in fixed else unit.key(name) for symbol, name in named]
    found = spans.locate(
        folds[chosen],
        origins,
        np.array(list(map(unit.runs_on, characters)), np.uint8)[places],
        starts[firsts],
        *_packed([key if isinstance(key, str) else "" for key in keys]),
        np.array([spans.SPELLED if isinstance(key, str) else key for key in keys], np.uint8),
        symbols.astype(np.int64),
        np.append(rows, len(ids)),
    )
    sizes = np.diff(rows, append=len(ids))
    first, length = np.repeat(firsts[:-1], sizes), np.repeat(np.diff(firsts) - 1, sizes)
    return np.minimum(found[0] - first, length), np.minimum(found[1] - first, length)


def _points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _packed(strings: list[str]) -> tuple[Array, Offsets]:
    return _points("".join(strings)), np.cumsum([0, *map(len, strings)])
