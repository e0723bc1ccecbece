"""Passes over sparse counts, in blocks that the counts alone decide."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anygram._core import simd
from anygram.corpus.pairs import BigramCounts
from anygram.symbols import Array, Floats

if TYPE_CHECKING:
    from anygram._core.train import em as kernel
else:
    kernel = simd.load("train.em")

LINE = 16  # floats in a cache line, to which the kernel's rows are padded
ROW_COST = 12  # beginning and finishing a row costs about as much as this many counts
BLOCK_COST = 48_000  # the least that is worth a call
MAX_BLOCKS = 64

# Calls work(block number, scratch) for so many blocks.
Runner = Callable[[Callable[[int, Array], None], int], None]


class Update(NamedTuple):
    """The M-step of a pass. The kernel's `Pass` explains the fields."""

    out: Array
    mass: Array
    prior: Array
    smoothing: float
    powers: Array | None
    temper_scale: bool


def padded_zeros(rows: int, classes: int) -> Array:
    """Rows of float32 that each begin a cache line, so that no load spans two."""
    width = -(-classes // LINE) * LINE
    flat = np.zeros(rows * width + LINE, np.float32)
    skip = -flat.ctypes.data // flat.itemsize % LINE
    return flat[skip : skip + rows * width].reshape(rows, width)


@contextmanager
def block_runner(threads: int, classes: int) -> Iterator[Runner]:
    """Threads that last for a whole fit, since starting them costs as much as a small pass."""
    from concurrent.futures import ThreadPoolExecutor

    scratch = [
        padded_zeros(kernel.scratch_rows(), classes) for _ in range(min(threads, MAX_BLOCKS))
    ]

    def run(work: Callable[[int, Array], None], blocks: int) -> None:
        waiting = list(reversed(range(blocks)))

        def drain(own: Array) -> None:
            while True:
                try:
                    block = waiting.pop()
                except IndexError:
                    return
                work(block, own)

        others = [pool.submit(drain, own) for own in scratch[1:blocks]]
        try:
            drain(scratch[0])
        finally:
            waiting.clear()
        for other in others:
            other.result()

    with ThreadPoolExecutor(len(scratch)) as pool:
        yield run


class Blocks:
    """The rows of a matrix of counts, cut into blocks of equal work.

    A block reads both factors and yields its own rows of one, their sum by class, and its log
    likelihood. The sums are added in block order, so the result is the same wherever blocks run.
    """

    def __init__(
        self, counts: BigramCounts, run: Runner, spans: list[tuple[int, int]] | None = None
    ) -> None:
        self.blocks = [
            kernel.Block(*counts.arrays(), *span) for span in spans or block_spans(counts)
        ]
        self.run, self.total = run, counts.total

    def sweep(
        self, own: Array, other: Array, scale: Array, measure: bool, update: Update | None = None
    ) -> tuple[float, Floats]:
        """Returns the log likelihood, if measured, and the class totals of the rows updated."""
        return summed(*self.each(own, other, scale, measure, update))

    def each(
        self, own: Array, other: Array, scale: Array, measure: bool, update: Update | None = None
    ) -> tuple[Floats, Floats]:
        """As `sweep`, but block by block, and in bits."""
        likelihoods = np.zeros(len(self.blocks))
        totals = np.zeros((len(self.blocks), len(scale)))
        options = {} if update is None else update._asdict()

        def work(i: int, scratch: Array) -> None:
            likelihoods[i] = self.blocks[i].run(
                own, other, scale, scratch, measure, totals=totals[i], **options
            )

        self.run(work, len(self.blocks))
        return likelihoods, totals


def block_spans(counts: BigramCounts) -> list[tuple[int, int]]:
    """The first row of each block, and the row after its last."""
    cost = counts.starts + ROW_COST * np.arange(counts.size + 1)
    wanted = min(max(1, int(cost[-1]) // BLOCK_COST), MAX_BLOCKS)
    edges = np.searchsorted(cost, np.linspace(0, cost[-1], wanted + 1)).tolist()
    return [(first, last) for first, last in pairwise(edges) if first < last]


def summed(likelihoods: Floats, totals: Floats) -> tuple[float, Floats]:
    """The blocks' results as one."""
    return float(likelihoods.sum()) * math.log(2), totals.sum(axis=0)
