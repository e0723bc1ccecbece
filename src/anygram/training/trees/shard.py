"""A shard's arrays, and the ancestors that shards share. shard.pxd explains each field."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from anygram._core.train import indexing, merging
from anygram._core.train import shard as kernel
from anygram.symbols import MAX_CONTEXT, Array, Ids
from anygram.training.trees.plan import Plan

UNSEATED, HELD_OUT = 255, 254


FIXED = ("tokens", "contexts", "lineage")  # a shard's arrays that no pass changes


def _struct(*words: str, small: tuple[str, ...] = ()) -> np.dtype:
    fields = [(name, "u4") for name in words] + [(name, "u1") for name in small]
    return np.dtype(fields, align=True)


TOKEN = _struct(
    "position", "dish", "context", "leaf", small=("dish_depth", "context_depth", "span", "padding")
)
CONTEXT = _struct(
    "parent",
    "symbol",
    "depth",
    "first_token",
    "first_child_token",
    "end_token",
    "first_dish",
    "end_dish",
)
RESTAURANT = _struct("customers", "tables", "stops", "passes")
DISH = _struct(
    "parent", "symbol", "occurrences", "customers", "tables", "singles", "first_bin", "bins"
)
BIN = _struct("size", "tables")


def _none(dtype: np.dtype | str, *shape: int) -> Callable[[], Array]:
    return partial(np.zeros, (0, *shape), dtype)


@dataclass
class Shard:
    """Some subtrees of the context tree, with all that training keeps about them."""

    number: int
    contexts: Array
    dishes: Array
    tokens: Array = field(default_factory=_none(TOKEN))
    lineage: Array = field(
        default_factory=_none("u4")
    )  # the ancestors that its first contexts are copies of
    links: Array = field(
        default_factory=_none("u4")
    )  # the ancestors' dishes that its first dishes are copies of
    # The sampler's state.
    restaurants: Array = field(default_factory=_none(RESTAURANT))
    bins: Array = field(default_factory=_none(BIN))
    borrowed_bins: int = 0  # which follow those, but only while it is `borrowing`
    depths: Array = field(default_factory=_none("u1"))
    endings: Array = field(default_factory=_none("f4"))
    # Sums over samples.
    sums: Array = field(default_factory=_none("f8", 2))
    visits: Array = field(default_factory=_none("f4", 2))
    survivals: Array = field(default_factory=_none("f4"))

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())

    def __sizeof__(self) -> int:
        return self.nbytes

    def view(self) -> kernel.Shard:
        """The shard as the kernels take it."""
        return kernel.Shard(
            self.tokens, self.contexts, self.restaurants, self.dishes, self.bins, self.depths,
            self.endings, len(self.lineage),
        )  # fmt: skip

    def borrowed_dishes(self) -> list[tuple[int, Ids, Ids]]:
        """For each ancestor, the symbols that this shard has there, and their occurrences."""
        found = []
        for ancestor, context in zip(self.lineage.tolist(), self.contexts, strict=False):
            dishes = self.dishes[context["first_dish"] : context["end_dish"]]
            found.append((ancestor, dishes["symbol"].copy(), dishes["occurrences"].copy()))
        return found

    def link(self, ancestors: "Shard") -> None:
        """Finds the ancestors' dishes that this shard borrows."""
        view, borrowed = ancestors.view(), self.borrowed_dishes()
        self.links = np.concatenate([merging.find_dishes(view, *each[:2]) for each in borrowed])
        self.dishes["occurrences"][: len(self.links)] = ancestors.dishes["occurrences"][self.links]

    def open_restaurants(self) -> None:
        """Makes room for a seating: k distinct sizes above one need k (k + 3) / 2 customers."""
        room = (np.sqrt(8.0 * self.dishes["occurrences"] + 9).astype(np.int64) - 3) >> 1
        own, borrowed = room[len(self.links) :], room[: len(self.links)]
        self.dishes["first_bin"] = (
            np.concatenate([own.sum() + borrowed.cumsum(), own.cumsum()]) - room
        )
        # The spare bin gives an address to the last dishes, which may have no room of their own.
        self.bins, self.borrowed_bins = np.zeros(own.sum() + 1, BIN), int(borrowed.sum())
        self.restaurants = np.zeros(len(self.contexts), RESTAURANT)
        self.endings = np.full(len(self.contexts), 0.5, np.float32)
        self.depths = np.full(len(self.tokens), UNSEATED, np.uint8)

    @contextmanager
    def borrowing(self, ancestors: "Shard | None") -> Iterator[None]:
        """Copies in the ancestors' seating, and afterwards drops its bins, which are many."""
        if ancestors is None:
            yield
            return
        own = self.bins.view(np.uint64)
        both = np.pad(own, (0, self.borrowed_bins))
        self.bins = both.view(BIN)
        merging.borrow(self.view(), ancestors.view(), self.lineage, self.links)
        self.endings[: len(self.lineage)] = ancestors.endings[self.lineage]
        yield
        self.bins = both[: len(own)].copy().view(BIN)

    def open_sums(self, variable: bool) -> None:
        """Makes room for the sums over samples."""
        self.sums = np.zeros((len(self.dishes), 2))
        if variable:
            deepest = self.tokens["context_depth"]
            levels = (deepest - self.tokens["dish_depth"]).sum(dtype=np.int64)
            levels += np.count_nonzero(self.tokens["span"] > deepest)
            self.visits = np.zeros((len(self.contexts), 2), np.float32)
            self.survivals = np.zeros(levels + 1, np.float32)

    def report(self, ancestors: "Shard") -> tuple[Ids, Array]:
        """The ancestors' dishes that this shard borrows, and its changes to their customers."""
        return self.links, merging.changes(self.view(), ancestors.view(), self.links)


def build_shard(
    number: int, history: Ids, symbols: Ids, positions: Ids, lineage: Ids, size: int,
    order: int | None, least: int,
) -> Shard:  # fmt: skip
    """Indexes the tokens at the positions. Contexts with fewer than `least` are left implicit."""
    tokens = np.empty(len(positions), TOKEN)
    max_depth = MAX_CONTEXT if order is None else order - 1
    contexts, dishes = indexing.index(
        history, symbols, positions, tokens, size, max_depth, order is None, len(lineage), least
    )
    return Shard(number, contexts.view(CONTEXT), dishes.view(DISH), tokens, lineage)


class AncestorBuilder:
    """Gathers the dishes that shards have in their ancestors into one shard with no tokens."""

    def __init__(self, plan: Plan, size: int) -> None:
        self._plan, self._size = plan, size
        self._open: dict[int, Array] = {}  # occurrences by symbol, along the current lineage
        self._closed: dict[int, tuple[Array, Array]] = {}

    def add(self, borrowed: list[tuple[int, Ids, Ids]]) -> None:
        """Takes the `borrowed_dishes` of each shard, in order."""
        lineage = [ancestor for ancestor, _, _ in borrowed]
        for ancestor in [ancestor for ancestor in self._open if ancestor not in lineage]:
            occurrences = self._open.pop(ancestor)
            symbols = np.flatnonzero(occurrences).astype(np.uint32)
            self._closed[ancestor] = symbols, occurrences[symbols]
        for ancestor, symbols, occurrences in borrowed:
            if ancestor not in self._open:
                self._open[ancestor] = np.zeros(self._size, np.uint32)
            self._open[ancestor][symbols] += occurrences

    def finish(self) -> Shard:
        """The ancestors, each with its dishes in order of symbol."""
        self.add([])
        plan = self._plan
        symbols, occurrences = zip(*(pair for _, pair in sorted(self._closed.items())), strict=True)
        contexts = np.zeros(len(plan.parents), CONTEXT)
        contexts["parent"], contexts["symbol"] = plan.parents, plan.symbols
        contexts["depth"] = plan.depths
        contexts["end_dish"] = np.cumsum([len(part) for part in symbols])
        contexts["first_dish"][1:] = contexts["end_dish"][:-1]
        dishes = np.zeros(contexts["end_dish"][-1], DISH)
        dishes["symbol"], dishes["occurrences"] = map(np.concatenate, (symbols, occurrences))
        ancestors = Shard(len(plan.homes), contexts, dishes)
        find = partial(merging.find_dishes, ancestors.view())
        dishes["parent"] = np.concatenate(list(map(find, plan.parents, symbols)))
        return ancestors
