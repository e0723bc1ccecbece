"""The exact entropy of a model's predictions, in bits."""

from weakref import WeakKeyDictionary

import numpy as np

from anygram._core import simd
from anygram.analysis.orders import pieces
from anygram.models.base import Model
from anygram.models.tree import TreeModel, is_class_bigram
from anygram.parallel import own_threads_only, thread_map
from anygram.symbols import Floats, Ids, Offsets

PIECE = 1 << 13  # positions for one thread
CELLS = 1 << 24  # probabilities for one thread, on a pass over the vocabulary
ROWS, COLUMNS = 256, 1024  # of a block of the aggregate model's probabilities, to fit the cache

kernel = simd.load("entropy")

# By model: the entropy of p_0 after each symbol and, last, after a break; NaN until it is needed.
_floors: "WeakKeyDictionary[Model, Floats]" = WeakKeyDictionary()


def entropies(model: Model, ids: Ids, positions: Offsets, threads: int | None = None) -> Floats:
    """The entropy of the distribution before each of some positions."""
    out, previous = np.empty(len(positions)), ids[positions - 1]
    if is_class_bigram(model):
        return _class_entropies(model, model, np.zeros(len(model.vocabulary)), 1, previous, threads)
    if not isinstance(model, TreeModel) or (model.parts and not is_class_bigram(model.parts[0])):

        def whole(piece: Offsets) -> None:
            out[piece] = kernel.dense(model.predictor, ids, positions[piece])

        size = CELLS // len(model.vocabulary) + 1
        list(thread_map(whole, pieces(np.arange(len(positions)), size), threads))
        return out

    unigram, weight = model.arrays["unigram"], model.predictor.base_weight
    if model.parts:
        floors = _class_entropies(model, model.parts[0], unigram, weight, previous, threads)
    else:
        floors = np.full(len(positions), -np.sum(unigram * np.log2(np.maximum(unigram, 1e-300))))

    def fill(piece: Offsets) -> None:
        out[piece] = kernel.sparse(model.predictor, ids, positions[piece], floors[piece])

    # Like contexts become neighbours: they share their successors, and often their whole path.
    keys = previous.astype(np.int64)
    for back, bits in (2, 20), (3, 12):
        keys = keys << bits | ids[np.maximum(positions - back, 0)] % (1 << bits)
    list(thread_map(fill, pieces(np.argsort(keys), PIECE), threads))
    out[np.abs(out) < 1e-6] = 0  # a certain prediction, but for rounding
    return out


def _class_entropies(
    owner: Model, base: Model, unigram: Floats, weight: float, previous: Ids, threads: int | None
) -> Floats:
    """The entropy of (1 - weight) * unigram + weight * base after each previous symbol."""
    size, emissions = len(unigram), base.arrays["emissions"]
    known = _floors.setdefault(owner, np.full(size + 1, np.nan))
    previous = np.minimum(previous, size)
    floor = ((1 - weight) * unigram).astype(np.float32)

    def fill(symbols: Ids) -> None:
        classes = base.arrays["memberships"][np.minimum(symbols, size - 1)]
        classes[symbols == size] = base.arrays["marginal"]
        classes *= weight
        classes[classes < 1e-12] = 0  # their products would be denormal, and slow
        totals = np.zeros(len(symbols))
        for start in range(0, size, COLUMNS):
            span = slice(start, start + COLUMNS)
            kernel.add_rows(classes @ emissions[span].T, floor[span], totals)
        known[symbols] = totals

    missing = np.unique(previous[np.isnan(known[previous])])
    if len(missing) > ROWS:
        with own_threads_only():
            list(thread_map(fill, pieces(missing, ROWS), threads))
    elif len(missing):
        fill(missing)
    return known[previous]
