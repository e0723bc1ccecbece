"""The entropy of a model's predictions, in bits."""

from weakref import WeakKeyDictionary

import numpy as np

from anygram._core import simd
from anygram._core.predict.predictor import Predictor
from anygram._core.predict.student import Gauge
from anygram.parallel import own_threads_only, pieces, thread_map
from anygram.symbols import Array, Floats, Ids, Offsets

PIECE = 1 << 13  # positions for one thread
GAUGED_PIECE = 1 << 9  # the same, under a gauge
CELLS = 1 << 24  # probabilities for one thread, on a pass over the vocabulary
ROWS, COLUMNS = 256, 1024  # of a block of the aggregate model's probabilities, to fit the cache
GAUGED = 256  # symbols, from which a recurrent model, or a tree over one, is measured by a gauge

kernel = simd.load("predict.entropy")

# By model: the entropy of p_0 after each symbol and, last, after a break; NaN until it is needed.
_floors: "WeakKeyDictionary[Predictor, Floats]" = WeakKeyDictionary()


def entropies(
    predictor: Predictor, ids: Ids, positions: Offsets, threads: int | None = None
) -> Floats:
    """The entropy of the distribution before each of some positions."""
    out, previous = np.empty(len(positions)), ids[positions - 1]
    if (factors := predictor.factors) is not None:
        return _class_entropies(predictor, factors, np.zeros(predictor.size), 1, previous, threads)
    if is_gauged(predictor):

        def gauge(piece: Offsets) -> None:
            out[piece] = kernel.LaneGauge(predictor).entropies(ids, positions[piece])

        list(thread_map(gauge, pieces(np.argsort(previous), GAUGED_PIECE), threads))
        return out
    tree = predictor.tree
    if tree is not predictor or tree.gated or (tree.base and tree.base.factors is None):

        def whole(piece: Offsets) -> None:
            out[piece] = kernel.dense(predictor, ids, positions[piece])

        size = CELLS // predictor.size + 1
        list(thread_map(whole, pieces(np.arange(len(positions)), size), threads))
        return out

    unigram, weight = tree.unigram, tree.base_weight
    if tree.base is not None and (factors := tree.base.factors) is not None:
        floors = _class_entropies(tree, factors, unigram, weight, previous, threads)
    else:
        floors = np.full(len(positions), -np.sum(unigram * np.log2(np.maximum(unigram, 1e-300))))

    def fill(piece: Offsets) -> None:
        out[piece] = kernel.sparse(tree, ids, positions[piece], floors[piece])

    # Like contexts become neighbours: they share their successors, and often their whole path.
    keys = previous.astype(np.int64)
    for back, bits in (2, 20), (3, 12):
        keys = keys << bits | ids[np.maximum(positions - back, 0)] % (1 << bits)
    list(thread_map(fill, pieces(np.argsort(keys), PIECE), threads))
    out[np.abs(out) < 1e-6] = 0  # a certain prediction, but for rounding
    return out


def is_gauged(predictor: Predictor) -> bool:
    """Whether its entropies are found at many positions side by side, to 0.001 bits."""
    tree = predictor.tree
    base = tree.base if tree is predictor else predictor
    return base is not None and base.new_spreader is not None and predictor.size >= GAUGED


def gauge_of(predictor: Predictor) -> Gauge | None:
    """What measures those entropies on one thread."""
    return kernel.LaneGauge(predictor) if is_gauged(predictor) else None


def row_entropies(rows: Floats) -> Floats:
    """The entropy of each of some distributions."""
    out = np.zeros(len(rows))
    kernel.add_rows(rows.astype(np.float32), np.zeros(rows.shape[1], np.float32), out)
    return out


def _class_entropies(
    owner: Predictor,
    factors: tuple[Array, Array, Array],
    unigram: Floats,
    weight: float,
    previous: Ids,
    threads: int | None,
) -> Floats:
    """The entropy of (1 - weight) * unigram + weight * base after each previous symbol."""
    size, (memberships, emissions, marginal) = len(unigram), factors
    known = _floors.setdefault(owner, np.full(size + 1, np.nan))
    previous = np.minimum(previous, size)
    floor = ((1 - weight) * unigram).astype(np.float32)

    def fill(symbols: Ids) -> None:
        classes = memberships[np.minimum(symbols, size - 1)]
        classes[symbols == size] = marginal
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
