"""One member's numbers: how they start, and how they are frozen. layout.pxd has the equations."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anygram._core.recurrent import word_tree
from anygram.corpus.pairs import BigramCounts
from anygram.symbols import END, START, Array, Floats, Ids
from anygram.training.classes.em import fit_factors
from anygram.training.classes.em_pass import padded_zeros
from anygram.training.classes.hard_classes import profiles
from anygram.training.recurrent.echo import Echo
from anygram.training.recurrent.recipe import CEILING, Recipe

if TYPE_CHECKING:
    from numpy.random import Generator

DIRECT, READOUT, WRITTEN, GATE = range(4)  # a, o, b and g
POWER, SMOOTHING = 0.7, 1.5  # of EM
BALANCE = 0.7  # a symbol weighs its count to this power when symbols are divided
GATES = (-3, 2.5)  # g starts evenly spread, so that some dimensions forget fast and some slowly
LEADS_TO = 0.6  # in the tree, how much what follows a symbol counts beside what precedes it
CROWD = 256  # symbols seen once that stand in for each other
ROWS_AT_ONCE = 1024  # are frozen, which keeps them in the cache


class Member(NamedTuple):
    """A frozen member."""

    rows: Ids  # each symbol's row of `vectors`
    vectors: Array  # int8: a, o, b and G side by side
    leaves: Ids  # each symbol's leaf
    children: Ids  # of each node
    normals: Array  # int8: each node's u
    biases: Array  # each node's c
    scales: Array  # what one unit is worth in a, o, b, G and u
    echo: Echo | None = None  # a model keeps only the mean of its members'


class Network(NamedTuple):
    """A member in training. The first rows are the classes', and a symbol's own adds to one."""

    classes: int
    labels: Ids  # each symbol's class
    rows: Ids
    leaves: Ids
    children: Ids
    steps: Ids  # of every leaf's path
    entries: Array  # each symbol's row, and the path that is taught for it
    crowds: Array  # two rows: the symbols seen at most once, and the number of each one's crowd
    vectors: Array
    squares: Array  # of the gradients so far, for each of a row's four vectors
    normals: Array
    nodes: Array  # each node's bias, and its sum of squares


def new_network(
    pairs: BigramCounts, counts: Floats, recipe: Recipe, random: "Generator"
) -> Network:
    """Finds classes and a tree from an aggregate model of the pairs, and starts the vectors."""
    labels, children, leaves = _structure(pairs, counts, recipe, random)
    classes, width = int(labels.max()) + 1, recipe.width
    owners = np.flatnonzero(counts >= recipe.row_count)
    owners = owners[np.argsort(-counts[owners], kind="stable")]
    rows = labels.copy()
    rows[owners] = classes + np.arange(len(owners))

    vectors = padded_zeros(classes + len(owners), 4 * width)
    shared = vectors[:classes].reshape(classes, 4, width)
    shared[:, [DIRECT, WRITTEN]] = 0.1 * random.standard_normal((classes, 2, width), np.float32)
    shared[:, GATE] = np.linspace(*GATES, width)
    normals = padded_zeros(len(children), width)
    random.standard_normal(dtype=np.float32, out=normals)
    normals *= 0.05

    steps, starts = word_tree.paths(children)
    masses = np.repeat(np.bincount(leaves, counts + 0.1), np.diff(starts))
    sides = np.bincount(steps[: len(masses)], masses).reshape(-1, 2)
    nodes = np.full((len(children), 2), recipe.node_squares, np.float32)
    nodes[:, 0] = np.log(sides[:, 1] / sides[:, 0])
    entries = word_tree.entries(rows, leaves, 1, starts)
    crowds = _crowds(leaves, counts, steps, starts)
    squares = np.full((len(vectors), 4), recipe.row_squares, np.float32)
    return Network(
        classes, labels, rows, leaves, children, steps, entries, crowds,
        vectors, squares, normals, nodes,
    )  # fmt: skip


def disguise(network: Network, random: "Generator") -> None:
    """Deals the paths of each crowd out afresh among its symbols, as is due before each pass.

    The network then learns where such symbols come, and never which one came. One deal for all
    passes would be learned by heart, and would leave some symbols their own leaf.
    """
    symbols, numbers = network.crowds
    dealt = network.entries[symbols[np.argsort(numbers + random.random(len(symbols)))]]
    dealt["f0"] = network.rows[symbols]
    network.entries[symbols] = dealt


def _structure(
    pairs: BigramCounts, counts: Floats, recipe: Recipe, random: "Generator"
) -> tuple[Ids, Ids, Ids]:
    """Each symbol's class; the tree; and each symbol's leaf."""
    soft, seeds = min(recipe.soft_classes, len(counts)), random.integers(2**63, size=3).tolist()
    points = np.zeros((len(counts), 2 * soft), np.float32)
    if len(pairs.counts):
        factors = fit_factors(
            pairs, soft, recipe.iterations, smoothing=SMOOTHING, power=POWER, init="uniform",
            seed=seeds[0], threads=1,
        )  # fmt: skip
        points = profiles(factors)
    points = np.delete(points, START, axis=0)
    masses = np.delete(counts, START).astype(np.float32)
    weights = (masses + 0.1) ** BALANCE
    drawn_from = points * np.repeat(np.array([1, LEADS_TO], np.float32), soft)
    children, leaves = word_tree.grow(drawn_from, weights, masses, recipe.leaf_count, seeds[1])
    least = weights.sum(dtype=float) / recipe.classes
    _, labels = word_tree.grow(points, weights, weights, least, seeds[2])
    # The start is a class by itself. It is never predicted, so any leaf will do.
    labels = np.insert(labels, START, labels.max() + 1)
    return labels, children, np.insert(leaves, START, leaves[END - 1])


def _crowds(leaves: Ids, counts: Floats, steps: Ids, starts: Ids) -> Array:
    """Groups the symbols seen once, and those never seen, with others nearby in the tree."""
    depths = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    places = np.add.reduceat(
        np.ldexp(steps[: starts[-1]] % 2, -depths.astype(np.intc)), starts[:-1].astype(np.intp)
    )
    crowds = []
    for count in 0, 1:
        rare = np.flatnonzero(counts == count)
        rare = rare[np.argsort(places[leaves[rare]], kind="stable")]
        crowds += np.array_split(rare, max(len(rare) // CROWD, 1))
    numbers = np.repeat(np.arange(len(crowds)), [len(crowd) for crowd in crowds])
    return np.array([np.concatenate(crowds), numbers])


def freeze(network: Network, stand_ins: Ids) -> Member:
    """Adds each class's row to its symbols', and rounds everything to 8 bits."""
    width, classes = network.normals.shape[1], network.classes
    class_of = np.zeros(len(network.vectors), np.intp)
    class_of[network.rows] = network.labels

    def whole(first: int) -> Array:
        span = slice(first, first + ROWS_AT_ONCE)
        rows = network.vectors[class_of[span]]
        rows[: max(classes - first, 0)] = 0
        rows += network.vectors[span]
        rows = rows.reshape(-1, 4, width)
        rows[:, GATE] = CEILING / 2 * (1 + np.tanh(rows[:, GATE] / 2))
        return rows

    firsts = range(0, len(network.vectors), ROWS_AT_ONCE)
    # The classes and the frequent symbols come first, and have moved furthest.
    largest = np.max([np.abs(whole(first)).max(axis=(0, 2)) for first in firsts[:8]], axis=0)
    largest[GATE] = CEILING
    scales = (np.append(largest, np.abs(network.normals).max()) / 127 + 1e-12).astype(np.float32)
    vectors = np.concatenate([_rounded(whole(first), scales[:4, None]) for first in firsts])
    return Member(
        network.rows[stand_ins],
        vectors.reshape(len(vectors), -1),
        network.leaves[stand_ins],
        network.children,
        _rounded(network.normals, scales[4]),
        network.nodes[:, 0].copy(),
        scales,
    )


def _rounded(values: Array, scale: Array) -> Array:
    units = values / scale
    return np.rint(units.clip(-127, 127, out=units), out=units).astype(np.int8)
