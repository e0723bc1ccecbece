"""The aggregate model beside other solvers of the same problem: KL NMF, PLSA and EM in NumPy.

Each solver takes a SciPy CSR matrix of counts, a number of classes and a number of iterations, and
returns two factors with a row for each word, whose product is proportional to p(word | context).
"""

import importlib.util
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from measure import compare, heading
from scipy import sparse
from workbench import Bench

import anygram as ag
from anygram.corpus.pairs import BigramCounts, bigram_counts
from anygram.training.classes.em import fit_factors

Factors = tuple[np.ndarray, np.ndarray]
Solver = Callable[[Any, int, int], Factors]

GATHERED = 1 << 15  # floats of each factor that NumPy gathers at a time, to stay in the cache


def counts_of(corpus: ag.Corpus) -> Any:
    return bigram_counts(corpus.ids, len(corpus.vocabulary)).to_scipy().astype(np.float32)


def anygram_em(counts: Any, classes: int, iterations: int, **settings: Any) -> Factors:
    """Records the history, as `Aggregate.train` does."""
    record = BigramCounts(
        counts.indptr.astype(np.int64), counts.indices.astype(np.uint32), counts.data.astype(float)
    )
    return fit_factors(record, classes, iterations, history=True, **settings)[:2]


def sklearn_nmf(counts: Any, classes: int, iterations: int) -> Factors:
    from sklearn.decomposition import NMF

    solver = NMF(
        classes,
        init="random",
        solver="mu",
        beta_loss="kullback-leibler",
        tol=0,
        max_iter=iterations,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return solver.fit_transform(counts), solver.components_.T


def enstop_plsa(counts: Any, classes: int, iterations: int) -> Factors:
    """The first call compiles."""
    from enstop.plsa import plsa_fit

    weights = np.ones(counts.shape[0], np.float32)
    contexts, words = plsa_fit(
        sparse.csr_matrix(counts),
        classes,
        weights,
        n_iter=iterations,
        n_iter_per_test=iterations,
        tolerance=0,
        random_state=0,
    )
    return contexts, words.T


def numpy_em(counts: Any, classes: int, iterations: int) -> Factors:
    """The textbook's EM, in single precision and without storing the posterior."""
    shape = 2, counts.shape[0], classes
    contexts, words = 0.1 + 0.9 * np.random.default_rng(0).random(shape, np.float32)
    rows, ratios, tiny = counts.tocoo().row, counts.copy(), np.float32(1e-18)
    for _ in range(iterations):
        contexts /= contexts.sum(axis=1, keepdims=True)
        words /= words.sum(axis=0)
        ratios.data[:] = counts.data / _products(contexts, words, rows, counts.indices)
        by_context, by_word = ratios @ words, ratios.T @ contexts
        for factor, sums in (contexts, by_context), (words, by_word):
            factor *= sums
            factor += tiny  # keeps clear of denormals, which are slow
    return contexts, words / words.sum(axis=0)


def perplexity(counts: Any, factors: Factors) -> float:
    contexts, words = factors
    rows = counts.tocoo().row
    totals = (contexts @ words.sum(axis=0, dtype=float))[rows]
    logs = np.log(_products(contexts, np.ascontiguousarray(words), rows, counts.indices) / totals)
    return float(np.exp(-np.average(logs, weights=counts.data)))


def seconds(solver: Solver, counts: Any, classes: int, iterations: int) -> tuple[float, Factors]:
    began = time.perf_counter()
    factors = solver(counts, classes, iterations)
    return time.perf_counter() - began, factors


def seconds_an_iteration(solver: Solver, counts: Any, classes: int, iterations: int = 20) -> float:
    """The difference between a long run and a short one, which leaves out setting up."""
    short = min(seconds(solver, counts, classes, 1)[0] for _ in range(2))
    return (seconds(solver, counts, classes, 1 + iterations)[0] - short) / iterations


def seconds_to_equal_likelihood(
    counts: Any, classes: int, iterations: int = 30, **settings: Any
) -> tuple[float, float]:
    """scikit-learn's time for so many iterations, and anygram's to fit the counts as well.

    Both include setting up. anygram is all but unregularised, since the peer is.
    """
    theirs, factors = seconds(sklearn_nmf, counts, classes, iterations)
    target = perplexity(counts, factors)
    solver = partial(anygram_em, **{"smoothing": 1e-6, "power": 1, **settings})
    for needed in range(1, 10 * iterations):
        ours, factors = seconds(solver, counts, classes, needed)
        if perplexity(counts, factors) <= target:
            return theirs, ours
    return theirs, float("inf")


def solvers() -> dict[str, Solver]:
    """Those that are installed."""
    found: dict[str, Solver] = {
        "anygram": anygram_em,
        "anygram, textbook": partial(anygram_em, smoothing=0),
        "numpy": numpy_em,
    }
    optional = {"sklearn": sklearn_nmf, "enstop": enstop_plsa}
    return found | {name: run for name, run in optional.items() if importlib.util.find_spec(name)}


def _products(contexts: Any, words: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out, step = np.empty(len(rows), contexts.dtype), max(1, GATHERED // contexts.shape[1])
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        pairs = contexts.take(rows[block], axis=0), words.take(columns[block], axis=0)
        np.einsum("ij,ij->i", *pairs, out=out[block])
    return out


def iteration(bench: Bench) -> None:
    heading("An EM iteration, 32 classes", "path", "anygram", "scikit-learn", "ratio", "note")
    counts = counts_of(bench.lesser.corpus)
    theirs = min(seconds_an_iteration(sklearn_nmf, counts, 32) for _ in range(2))
    for threads in 1, 2:
        solver = partial(anygram_em, threads=threads)
        ours = min(seconds_an_iteration(solver, counts, 32, 100) for _ in range(3))
        compare(f"threads={threads}", 1e3 * ours, 1e3 * theirs, "ms", f"{theirs / ours:.1f} times")


def main(bench: Bench) -> None:
    heading("The aggregate model's EM", "path", "anygram", "peer", "ratio", "")
    counts = counts_of(bench.lesser.corpus)
    for classes in 32, 256:
        each = {n: 1e3 * seconds_an_iteration(s, counts, classes) for n, s in solvers().items()}
        ours = each.pop("anygram")
        for name, theirs in each.items():
            compare(f"{classes} classes, an iteration; {name}", ours, theirs, "ms")
        theirs, ours = seconds_to_equal_likelihood(counts, classes)
        compare(f"{classes} classes, to equal likelihood; sklearn", ours, theirs)
