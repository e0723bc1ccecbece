"""How large a recurrent model to train, and how, for a corpus and a budget."""

from typing import NamedTuple

import numpy as np

from anygram.symbols import MAX_CONTEXT, Array

CEILING = 0.95  # of a gate, so that two parts in a million of the state outlast MAX_CONTEXT
MAX_MEMBERS, MAX_WIDTH, WIDTH_STEP = 64, 256, 16
SMALL_ALPHABET = 1000  # symbols, below which a context tree leaves little to gain
SMALL_CORPUS = 2_500_000  # tokens
MOST_EPOCHS = 6
# Until `row_count` has risen to so much, a model may keep so many members of such a width.
NARROWER = (24, (8, 128)), (80, (2, 64)), (300, (2, 48)), (2000, (1, 32)), (np.inf, (1, 16))


class Recipe(NamedTuple):
    """The defaults suit five epochs over a million words. bench/refit.py scores changes."""

    width: int = 64
    members: int = 2
    epochs: float = 5
    most_tokens: int = 20_000_000  # a larger corpus is sampled
    reach: int = MAX_CONTEXT  # symbols of context
    soft_classes: int = 32  # of the aggregate model from which the classes and the tree come
    iterations: int = 30  # of its EM
    classes: int = 160  # at most so many rows are shared
    row_count: float = 8  # a rarer symbol has only its class's row
    leaf_count: float = 8  # rarer symbols share a leaf, so that no context can single one out
    repeat_power: float = 0.18  # a token weighs its trigram's count to minus this power
    row_rate: float = 1.4
    class_rate: float = 4
    node_rate: float = 0.7
    last_rate: float = 0.3  # the share of the rates that is left at the end
    row_decay: float = 0.001
    node_decay: float = 0.008
    hidden_dropout: float = 0.12
    own_dropout: float = 0.04  # of each number in a symbol's own row
    row_dropout: float = 0.06  # of that whole row
    row_squares: float = 15
    node_squares: float = 25

    def size(self, counts: Array) -> int:
        """The most bytes that the model takes, given each symbol's count."""
        rows = np.count_nonzero(counts >= self.row_count) + min(self.classes + 2, len(counts))
        nodes = np.minimum(counts / self.leaf_count, 1).sum() + 1
        member = 4 * self.width * rows + (self.width + 12) * nodes + 8 * len(counts)
        return int(self.members * member + 12 * len(counts) + 4096)

    def scheduled(self, epochs: float, tokens: float) -> "Recipe":
        """With so many epochs over so many tokens, and as much noise as keeps those from being
        learned by heart. One pass needs none."""
        noise = min(1e6 / tokens, 1) ** 0.6 * min(max(epochs - 1, 0) / 4, 1) ** 0.5
        usual = Recipe()
        return self._replace(
            epochs=epochs,
            row_rate=usual.row_rate * 1.8 ** (1 - noise),
            row_decay=usual.row_decay * max(noise, 0.1),
            node_decay=usual.node_decay * max(noise, 0.1),
            hidden_dropout=usual.hidden_dropout * noise,
            own_dropout=usual.own_dropout * noise,
            row_dropout=usual.row_dropout * noise,
        )


def choose_recipe(
    counts: Array, preset: str = "default", order: int | None = None, max_bytes: int | None = None
) -> Recipe | None:
    """The recipe for a tree's base, given each symbol's count, or None if none fits the bytes."""
    recipe = full_recipe(counts, preset, order)
    # Rare symbols' own vectors are worth least, so they go first, and the width follows.
    while max_bytes is not None and recipe.size(counts) > max_bytes:
        if recipe.row_count > counts.sum():
            return None
        members, width = next(shape for count, shape in NARROWER if recipe.row_count < count)
        recipe = recipe._replace(
            members=min(recipe.members, members),
            width=min(recipe.width, width),
            row_count=1.1 * recipe.row_count,
            leaf_count=1.1 * recipe.leaf_count,
        )
    return recipe


def full_recipe(counts: Array, preset: str, order: int | None) -> Recipe:
    """The preset is `default`, `accurate`, or `alone` for a model that has no tree beside it."""
    tokens, symbols = max(float(counts.sum()), 1), np.count_nonzero(counts)
    accurate, small = preset == "accurate", tokens < SMALL_CORPUS
    # More members gain most on a small corpus, and more epochs and width on a large one.
    members, width = (3 if small else 2), 64
    epochs, most = 5 * (1e6 / tokens) ** 0.6, 20_000_000
    if symbols < min(SMALL_ALPHABET, tokens / 100) and preset != "alone":
        members, width, most = (2, 64, 8_000_000) if accurate else (1, 32, 1_500_000)
        epochs = most / tokens
    elif accurate:
        members, width = (8 if small else 4), 128
        epochs, most = 6 * (1e6 / tokens) ** 0.2, 60_000_000
    rare = 8 if small else 16
    recipe = Recipe(
        width,
        members,
        most_tokens=most,
        reach=MAX_CONTEXT if order is None else order - 1,
        row_count=rare,
        leaf_count=rare,
        repeat_power=0 if preset == "alone" else Recipe().repeat_power,
    )
    return recipe.scheduled(max(min(epochs, most / tokens, MOST_EPOCHS), 1), tokens)
