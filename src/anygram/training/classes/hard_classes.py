"""One class for each word, from the aggregate model's soft classes.

A word's likeliest soft class is a poor choice. The soft classes are only a basis for the bigram
matrix, and two kinds of word may differ in their mixtures yet share the largest part.
"""

import numpy as np

from anygram._core.train import exchange
from anygram.corpus.pairs import BigramCounts
from anygram.symbols import END, START, Array, Ids
from anygram.training.classes.em import Factors

LINKED = 1024  # the fewest frequent words from which the first clusters are built
ROUNDS = 10  # of k-means
SWEEPS = 20  # of exchange, at most
TOLERANCE = 2e-4  # the gain in nats a token below which exchange stops


def frequencies(factors: Factors) -> Array:
    """Each symbol's probability with no context."""
    return np.einsum("wc,c", factors.emissions, factors.marginal)


def profiles(factors: Factors) -> Array:
    """A unit vector for each symbol: the roots of the classes it is drawn from and leads to.

    The dot product of two is the mean of their two Bhattacharyya coefficients.
    """
    drawn_from = factors.emissions * factors.marginal
    drawn_from /= np.maximum(frequencies(factors), 1e-30)[:, None]
    both = np.hstack([drawn_from, factors.memberships])
    both /= 2
    return np.sqrt(both, out=both)


def class_labels(factors: Factors, classes: int, counts: BigramCounts | None = None) -> Ids:
    """Each symbol's class, below `classes`. The start has the next label and the end the one after.

    Clusters the symbols' profiles. Given counts, goes on to maximise the likelihood of a class
    bigram model, as mkcls does.
    """
    weights = frequencies(factors)
    weights[[START, END]] = 0
    labels = _clustered(profiles(factors), weights, classes).astype(np.uint32)
    labels[[START, END]] = classes, classes + 1
    if counts is not None and len(counts.counts):
        sides = counts.arrays(), counts.transposed().arrays()
        for _ in range(SWEEPS):
            if exchange.sweep(*sides, labels, classes, classes + 2) < TOLERANCE * counts.total:
                break
    return _renumbered(labels, factors) if classes == len(factors.marginal) else labels


def _clustered(points: Array, weights: Array, classes: int) -> Array:
    """Spherical k-means from Ward's clusters of the frequent words, which avoid its poor optima."""
    from scipy.cluster.hierarchy import fcluster, linkage

    words = END + 1 + np.argsort(-weights[END + 1 :], kind="stable")[: max(LINKED, 2 * classes)]
    if len(words) <= classes:
        first = np.arange(len(words))
    else:
        first = fcluster(linkage(points[words], "ward"), classes, "maxclust") - 1
    sums = _sums(points[words], first, weights[words], classes)
    for _ in range(ROUNDS):
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
        labels: Array = (points @ centres.T).argmax(axis=1)
        sums = _sums(points, labels, weights, classes)
    return labels


def _renumbered(labels: Ids, factors: Factors) -> Ids:
    """Gives each hard class the number of the soft class that it shares most text with."""
    from scipy.optimize import linear_sum_assignment

    classes = len(factors.marginal)
    shared = _sums(factors.emissions, labels, np.ones(len(labels), np.float32), classes + 2)
    _, numbers = linear_sum_assignment(shared[:classes] * factors.marginal, maximize=True)
    return np.append(numbers, [classes, classes + 1]).astype(np.uint32)[labels]


def _sums(rows: Array, labels: Array, weights: Array, classes: int) -> Array:
    from scipy.sparse import csr_array

    members = csr_array((weights, (labels, np.arange(len(labels)))), (classes, len(labels)))
    return members @ rows
