"""A text of few symbols as a Markov chain of fixed order, from the counts in a context tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anygram._core.predict import successors
from anygram._core.predict.levels import Level
from anygram._core.predict.tree import Tree
from anygram.corpus import Vocabulary
from anygram.errors import OptionError, check_integer
from anygram.symbols import END, START, Array, Floats, Ids

ALPHABET = 256  # the most symbols
LONGEST = 12  # order
CELLS = 1 << 21  # counts at one order
PSEUDO_COUNTS = (1 / 64, 1 / 16, 1 / 4, 1)  # from nearly certain rows to flat ones
COVERED = 0.8  # of the tokens, whose contexts the tree must hold for an order to be judged
TRACE = 0.1  # a smaller count is no occurrence, but the remainder of sharing out
STEPS = 1 << 26  # transitions followed on the way to the stationary distribution


@dataclass(frozen=True, repr=False, eq=False)
class Chain:
    """`transitions[i, j]` is the chance of `symbols[j]` after `states[i]`, if the text goes on.

    A state that never went on has the symbols' frequencies as its row.
    """

    posterior: Floats  # of each order, from 0
    order: int
    symbols: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]  # oldest symbol first
    counts: Array  # of each state
    ends: Floats  # the probability that a sequence ends after each state
    transitions: Floats
    occupancy: Floats  # the stationary distribution over states

    @property
    def stationary(self) -> Floats:
        """The long-run share of each symbol."""
        return np.asarray(self.occupancy @ self.transitions)

    def __repr__(self) -> str:
        return f"<Chain of order {self.order}, with {len(self.states):,} states>"


def chain(tree: Tree, vocabulary: Vocabulary, order: int | None = None) -> Chain:
    """The chain of an order, by default the likeliest."""
    if not is_small(vocabulary):
        raise OptionError(
            f"a transition matrix is for up to {ALPHABET} symbols, and this model has"
            f" {len(vocabulary) - 3:,}; see its contexts instead"
        )
    words, tables, parents = zip(*_levels(tree), strict=True)
    totals = tables[0][0].copy()
    totals[END] = 0
    alphabet = np.array(
        sorted(np.flatnonzero(totals > TRACE).tolist(), key=vocabulary.__getitem__), int
    )
    if len(alphabet) == 0:
        raise OptionError("the model has seen no symbol; train it on more text")
    posterior = _posterior([table[:, [*alphabet, END]] for table in tables], parents)
    order = int(posterior.argmax()) if order is None else order
    order = check_integer("order", order, 0, len(tables) - 1)

    ranks = np.full(len(vocabulary), -1)
    ranks[alphabet] = np.arange(len(alphabet))
    digits = ranks[words[order]]
    rows = np.flatnonzero((digits >= 0).all(axis=1) & tables[order].any(axis=1))
    if len(rows) == 0:
        raise OptionError(f"no sequence has {order} symbols; give a lower order")
    keys = digits[rows] @ len(alphabet) ** np.arange(order, dtype=np.int64)[::-1]
    rows, keys = rows[keys.argsort()], np.sort(keys)
    table = tables[order][rows]
    counts, transitions = table.sum(axis=1), table[:, alphabet]
    transitions[~transitions.any(axis=1)] = totals[alphabet]
    transitions /= transitions.sum(axis=1, keepdims=True)
    following = (keys[:, None] * len(alphabet) + np.arange(len(alphabet))) % len(alphabet) ** order
    return Chain(
        posterior, order, tuple(vocabulary.symbols(alphabet)),
        tuple(tuple(vocabulary.symbols(state)) for state in words[order][rows]),
        np.rint(counts).astype(np.int64), table[:, END] / counts, transitions,
        _occupancy(transitions, keys, following, counts / counts.sum()),
    )  # fmt: skip


def is_small(vocabulary: Vocabulary) -> bool:
    return len(vocabulary) - 3 <= ALPHABET


def _levels(tree: Tree) -> Iterator[tuple[Ids, Floats, Ids]]:
    """For each order that the tree can judge: the contexts, their successors, and their parents."""
    level, parents = Level(tree), np.zeros(0, np.uint32)
    tokens, opening = level.summary()[1].sum(), 0
    for order in range(min(LONGEST, int(62 / np.log2(tree.size)) - 1) + 1):
        counts = level.summary()[1]
        # Pruning keeps the contexts that look telling, so what it leaves would flatter an order.
        if not 0 < len(level) * tree.size <= CELLS or counts.sum() + opening < COVERED * tokens:
            return
        yield level.words, successors.counts(tree, level.words), parents
        opening += counts[level.words[:, 0] == START].sum() if order else 0
        level, parents = level.below()


def _posterior(tables: list[Floats], parents: Sequence[Ids]) -> Floats:
    """Under equal priors, with each row drawn from a Dirichlet (Strelioff et al. 2007).

    Every order must explain the same tokens, so those with no longer context, at an opening or
    where the tree was pruned, stay with the one that they have.
    """
    evidence, stayed = _evidence(tables[0]), np.zeros(len(PSEUDO_COUNTS))
    logs = [evidence.sum(axis=0)]
    for order, (shorter, table) in enumerate(pairwise(tables), 1):
        rest, sizes = shorter.copy(), shorter.sum(axis=1)
        np.subtract.at(rest, parents[order], table)
        # They bear their share of their row's evidence, and what their own symbols cost beyond it.
        shares = rest.sum(axis=1) / np.maximum(sizes, 1)
        chances = (shorter + 0.5) / (shorter + 0.5).sum(axis=1, keepdims=True)
        stayed += shares @ evidence + np.sum((rest - shares[:, None] * shorter) * np.log(chances))
        evidence = _evidence(table)
        logs.append(stayed + evidence.sum(axis=0))
    weights = np.exp(np.array(logs) - np.max(logs)).sum(axis=1)
    return np.asarray(weights / weights.sum())


def _evidence(table: Floats) -> Floats:
    """The log marginal likelihood of each row of counts, for each pseudo-count."""
    from scipy.special import gammaln

    pseudo, (rows, columns) = np.array(PSEUDO_COUNTS), np.nonzero(table)
    wholes = pseudo * table.shape[1]
    logs = gammaln(wholes) - gammaln(wholes + table.sum(axis=1, keepdims=True))
    np.add.at(logs, rows, gammaln(pseudo + table[rows, columns, None]) - gammaln(pseudo))
    return np.asarray(logs)


def _occupancy(transitions: Floats, keys: Array, following: Array, start: Floats) -> Floats:
    """By power iteration from the states' frequencies, which picks one where there are several.

    Half of the mass stays put at each step, so a periodic chain converges too.
    """
    targets = np.minimum(keys.searchsorted(following), len(keys) - 1)
    sources, columns = np.nonzero((keys[targets] == following) & (transitions > 0))
    targets, chances, shares = targets[sources, columns], transitions[sources, columns], start
    for _ in range(STEPS // (len(sources) + 4096)):
        before, shares = shares, shares + np.bincount(targets, shares[sources] * chances, len(keys))
        shares /= shares.sum()
        if np.abs(shares - before).sum() < 1e-12:
            break
    return shares
