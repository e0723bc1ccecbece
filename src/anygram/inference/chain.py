"""A text of few symbols as a Markov chain of fixed order, from the counts in a context tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from anygram._core.predict import successors
from anygram._core.predict.levels import Level
from anygram._core.predict.tree import Tree
from anygram.corpus import Vocabulary
from anygram.errors import OptionError, check_integer
from anygram.symbols import (
    END,
    MAX_CHAIN_ORDER,
    MAX_CHAIN_SYMBOLS,
    START,
    Array,
    Floats,
    Ids,
    fits_a_chain,
)

CELLS = 1 << 21  # counts at one order
COVERED = 0.8  # of the tokens, whose contexts the tree must hold for a transition matrix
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


def chain(
    tree: Tree, vocabulary: Vocabulary, evidence: Sequence[float], order: int | None = None
) -> Chain:
    """The chain of an order, by default the likeliest. `evidence` has each one's log likelihood."""
    if not fits_a_chain(len(vocabulary)):
        raise OptionError(
            f"a transition matrix is for up to {MAX_CHAIN_SYMBOLS} symbols, and this model has"
            f" {len(vocabulary) - 3:,}; see its contexts instead"
        )
    if not evidence:
        raise OptionError("this model keeps no evidence of its text's order; train it again")
    words, tables = zip(*_levels(tree), strict=True)
    totals = tables[0][0].copy()
    totals[END] = 0
    alphabet = np.array(
        sorted(np.flatnonzero(totals > TRACE).tolist(), key=vocabulary.__getitem__), int
    )
    if len(alphabet) == 0:
        raise OptionError("the model has seen no symbol; train it on more text")
    logs = np.array(evidence[: len(tables)])
    posterior = np.exp(logs - np.logaddexp.reduce(logs))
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


def _levels(tree: Tree) -> Iterator[tuple[Ids, Floats]]:
    """For each order that the tree covers: the contexts, and their successors."""
    level = Level(tree)
    tokens, opening = level.summary()[1].sum(), 0
    for order in range(min(MAX_CHAIN_ORDER, int(62 / np.log2(tree.size)) - 1) + 1):
        counts = level.summary()[1]
        if not 0 < len(level) * tree.size <= CELLS or counts.sum() + opening < COVERED * tokens:
            return
        yield level.words, successors.counts(tree, level.words)
        opening += counts[level.words[:, 0] == START].sum() if order else 0
        level, _ = level.below()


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
