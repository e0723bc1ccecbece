"""The contexts that matter in a tree, with their counts, stops and successors."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anygram._core.predict import successors as kernel
from anygram._core.predict.levels import Level
from anygram._core.predict.predictor import Predictor
from anygram._core.predict.tree import Tree
from anygram.corpus import Tokenizer
from anygram.errors import OptionError, check_integer
from anygram.inference.chain import CELLS, TRACE, Chain, chain
from anygram.inference.phrases import joined
from anygram.parallel import pieces
from anygram.symbols import BREAK, UNKNOWN, Array, Ids

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST, MOST_SUCCESSORS = 100_000, 100
REACHED = 0.5  # a context matters if it is likelier than not that no shorter one suffices


class Context(NamedTuple):
    """`stop` is the probability that no older symbol matters, once these do."""

    text: str
    occurrences: int  # in the training text
    stop: float
    successors: tuple[tuple[str, float], ...]  # the commonest, with their shares of the occurrences
    symbols: tuple[str, ...]  # oldest first


class Contexts(Sequence[Context]):
    """A suffix tree, depth first: each context is followed by those that extend it backwards."""

    def __init__(
        self, tree: Tree, tokenizer: Tokenizer, rows: list[Context], evidence: Sequence[float]
    ) -> None:
        self._tree, self._tokenizer, self._rows, self._evidence = tree, tokenizer, rows, evidence

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __repr__(self) -> str:
        return f"<{len(self):,} contexts, of up to {max(len(c.symbols) for c in self)} symbols>"

    def table(self) -> dict[str, Array]:
        """As columns, with `next1` and `p1` for the commonest successor, and so on."""
        columns = {
            "context": np.array([row.text for row in self], object),
            "length": np.array([len(row.symbols) for row in self]),
            "count": np.array([row.occurrences for row in self]),
            "stop": np.array([row.stop for row in self]),
        }
        for k in range(max(len(row.successors) for row in self)):
            pairs = [row.successors[k] if k < len(row.successors) else ("", 0.0) for row in self]
            columns[f"next{k + 1}"] = np.array([symbol for symbol, _ in pairs], object)
            columns[f"p{k + 1}"] = np.array([share for _, share in pairs])
        return columns

    def plot(self) -> "Figure":
        """The tree of the commonest of these contexts."""
        from anygram.inference.order_plots import suffix_tree

        return suffix_tree(self._rows, self._tokenizer.rules)

    def chain(self, order: int | None = None) -> Chain:
        """For a small alphabet: the posterior over the order, and the likeliest one's chain."""
        return chain(self._tree, self._tokenizer.vocabulary, self._evidence, order)

    def matrix(self, order: int | None = None) -> dict[str, Array]:
        """That chain as columns: a row for each state, and `p(x)` for each symbol x."""
        found = self.chain(order)
        names = np.array([joined(self._tokenizer, state) for state in found.states], object)
        columns = {"state": names, "count": found.counts, "stationary": found.occupancy}
        chances = zip(found.symbols, found.transitions.T.copy(), strict=True)
        return columns | {"end": found.ends} | {f"p({symbol})": p for symbol, p in chances}


def contexts(
    predictor: Predictor,
    tokenizer: Tokenizer,
    top: int = 100,
    *,
    evidence: Sequence[float],
    suffix: Any = "",
    successors: int = 3,
    min_count: int = 2,
) -> Contexts:
    """The `top` contexts that most tokens reach, of those that end in `suffix` or lead to it."""
    top = check_integer("top", top, 1, MOST)
    successors = check_integer("successors", successors, 1, MOST_SUCCESSORS)
    min_count = check_integer("min_count", min_count, 1, 1 << 62)
    tree = predictor.tree
    if tree is not None and tree is not predictor:
        raise OptionError("a mixture has no tree of its own; ask one of its parts for its contexts")
    if tree is None or not tree.layout["tallied"]:
        raise OptionError(
            "this model keeps no counts of contexts: it is no tree, or was imported, pruned or"
            " saved in format 1; train the recommended model or a VPYLM on the text"
        )
    ending = tokenizer.context(suffix, False)
    ending = ending[np.flatnonzero(ending == BREAK).max(initial=-1) + 1 :]
    if UNKNOWN in ending and "<unk>" not in suffix:
        raise OptionError(f"the model does not know every symbol of {suffix!r}; give another")
    levels = list(_reached(tree, ending, top, min_count))
    if len(levels) <= len(ending):
        raise OptionError(f"the tree has no context {suffix!r}; give a shorter or a commoner one")

    weights = np.concatenate([level.weights for level in levels])
    kept = np.zeros(len(weights), bool)
    kept[np.argsort(-weights, kind="stable")[: top + len(ending)]] = True
    rows: dict[tuple[str, ...], Context] = {}
    paths: dict[tuple[str, ...], tuple[int, ...]] = {}
    for level in levels:
        chosen, kept = np.flatnonzero(kept[: len(level.words)]), kept[len(level.words) :]
        for piece in pieces(chosen, CELLS // tree.size + 1):
            for i, counts in zip(piece, kernel.counts(tree, level.words[piece]), strict=True):
                symbols = tuple(tokenizer.vocabulary.symbols(level.words[i]))
                paths[symbols] = (*paths.get(symbols[1:], ()), len(paths))
                count, seen = int(level.counts[i]), np.flatnonzero(counts > TRACE)
                best = seen[np.argsort(-counts[seen], kind="stable")[:successors]]
                shares = (counts[best] / count).tolist()
                after = tuple(zip(tokenizer.vocabulary.symbols(best), shares, strict=True))
                text = joined(tokenizer, symbols)
                rows[symbols] = Context(text, count, float(level.stops[i]), after, symbols)
    listed = [rows[key] for key in sorted(paths, key=paths.__getitem__)]
    return Contexts(tree, tokenizer, listed, evidence)


class _Reached(NamedTuple):
    """Contexts of one length, heaviest first."""

    words: Ids
    counts: Array
    stops: Array
    weights: Array  # the tokens that are expected to reach each


def _reached(tree: Tree, ending: Ids, top: int, min_count: int) -> Iterator[_Reached]:
    """A child never outweighs its parent, so only the heaviest need be opened."""
    level, reach, heaviest = Level(tree), np.ones(1), np.zeros(0)
    while len(level):
        depth, (stops, counts) = level.words.shape[1], level.summary()
        weights = reach * counts
        if depth <= len(ending):
            rows = np.flatnonzero((level.words == ending[len(ending) - depth :]).all(axis=1))
        else:
            least = heaviest[top - 1] if len(heaviest) >= top else 0
            rows = np.flatnonzero((counts >= min_count) & (weights > least))
            rows = rows[np.argsort(-weights[rows], kind="stable")[:top]]
            heaviest = -np.sort(-np.append(heaviest, weights[rows]))[:top]
        if len(rows) == 0:
            return
        yield _Reached(level.words[rows], counts[rows], stops[rows], weights[rows])
        onward = reach[rows] * (1 - stops[rows] * (depth >= len(ending)))
        level, parents = level[rows[onward >= REACHED]].below()
        reach = onward[onward >= REACHED][parents]
