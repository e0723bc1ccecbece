"""How large a recurrent model to train, and how, for a corpus and a budget."""

from typing import NamedTuple

import numpy as np

from anygram.symbols import MAX_CONTEXT, Array

CEILING = 0.95  # of a gate, so that two parts in a million of the state outlast MAX_CONTEXT
MAX_MEMBERS, MAX_WIDTH, WIDTH_STEP = 64, 256, 16
SMALL_ALPHABET = 1000  # symbols, below which a context tree leaves little to gain


class Recipe(NamedTuple):
    """The defaults were chosen on validation text; `bench/recurrent.py --try` scores a change."""

    width: int = 64
    members: int = 2
    epochs: float = 5
    most_tokens: int = 30_000_000  # a larger corpus is sampled
    reach: int = MAX_CONTEXT  # symbols of context
    soft_classes: int = 32  # of the aggregate model from which the classes and the tree come
    iterations: int = 30  # of its EM
    classes: int = 160  # at most so many rows are shared
    row_count: float = 8  # a rarer symbol has only its class's row
    leaf_count: float = 8  # rarer symbols share a leaf, so that no context can single one out
    repeat_power: float = 0.22  # a token weighs its trigram's count to minus this power
    row_rate: float = 1.4
    class_rate: float = 4
    node_rate: float = 0.7
    last_rate: float = 0.3  # the share of the rates that is left at the end
    row_decay: float = 0.001
    node_decay: float = 0.009
    hidden_dropout: float = 0.19
    own_dropout: float = 0.06  # of each number in a symbol's own row
    row_dropout: float = 0.09  # of that whole row
    row_squares: float = 15
    node_squares: float = 25

    def size(self, counts: Array) -> int:
        """The most bytes that the model takes, given each symbol's count."""
        rows = np.count_nonzero(counts >= self.row_count) + min(self.classes + 2, len(counts))
        nodes = np.minimum(counts / self.leaf_count, 1).sum() + 1
        member = 4 * self.width * rows + (self.width + 12) * nodes + 8 * len(counts)
        return int(self.members * member + 12 * len(counts) + 4096)


def choose_recipe(
    counts: Array, preset: str = "default", order: int | None = None, max_bytes: int | None = None
) -> Recipe | None:
    """The recipe for a tree's base, given each symbol's count, or None if none fits the bytes."""
    tokens = max(float(counts.sum()), 1)
    recipe = Recipe(reach=MAX_CONTEXT if order is None else order - 1)
    work = 12e6
    if np.count_nonzero(counts) < SMALL_ALPHABET:
        recipe, work = recipe._replace(width=32), 2e6
    elif preset == "accurate":
        recipe, work = recipe._replace(width=128, members=4), 40e6
    noise = min(1, (1e6 / tokens) ** 0.3)
    recipe = recipe._replace(
        epochs=min(max(work / tokens, 1), 8),
        most_tokens=int(work),
        hidden_dropout=noise * recipe.hidden_dropout,
        own_dropout=noise * recipe.own_dropout,
        row_dropout=noise * recipe.row_dropout,
    )
    while max_bytes is not None and recipe.size(counts) > max_bytes:
        if recipe.row_count > tokens:
            return None
        recipe = recipe._replace(
            row_count=1.2 * recipe.row_count, leaf_count=1.2 * recipe.leaf_count
        )
    return recipe
