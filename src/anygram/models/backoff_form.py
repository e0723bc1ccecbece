"""The back-off form of any model: exact where there is one, and otherwise fitted."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from anygram._core.predict import bare
from anygram.errors import OptionError, check_integer
from anygram.models.base import Model
from anygram.ngrams.index import Index
from anygram.ngrams.listing import census, list_tables, list_tree, spill_tree
from anygram.ngrams.spilled import Spill
from anygram.ngrams.tables import Tables, columns, logarithmic, normalise, rows_of
from anygram.ngrams.unseen import unseen_ngrams
from anygram.parallel import thread_map
from anygram.symbols import BREAK, MAX_CONTEXT, MAX_ORDER, START, Array, Ids

DEFAULT_ORDER = 5
ALLOWANCE = 1.28  # unseen n-grams fill a file up to so many times the n-grams of the model's text
# For a model that lists nothing: bigrams for each symbol, or n-grams for each training token.
EXTRA_PER_SYMBOL, EXTRA_PER_TOKEN = 200, 2
MAX_EXTRA = 2_000_000
# Fitted on validation text: what comes off a gate's log odds, and the share of its weight that a
# base keeps, where the base is given a bare n-gram in place of the whole sequence.
GATE_DOUBT, BASE_TRUST = 0.6, 0.8


@runtime_checkable
class Listing(Protocol):
    """A model that is made of n-grams."""

    @property
    def order(self) -> int | None: ...

    def tables(self, order: int | None = None, threads: int | None = None) -> Tables | None:
        """Its n-grams up to an order, or None if no back-off model predicts as it does."""


class BackoffForm(NamedTuple):
    tables: Tables
    exact: bool
    is_sorted: bool


def backoff_form(
    model: Model,
    order: int | None = None,
    extra_bigrams: int | None = None,
    threads: int | None = None,
    scratch: Path | None = None,
) -> BackoffForm:
    """A model's n-grams, up to `order`: by default its own, or 5 if it has none.

    With a `scratch` folder, the n-grams of trees are sorted into files there.
    """
    if not isinstance(model, Model):
        raise OptionError(f"expected a model, not {model!r:.60}; open a file with anygram.load")
    if extra_bigrams is not None:
        extra_bigrams = check_integer("extra_bigrams", extra_bigrams, 0)
    components = list(_components(model))
    orders = list(map(_own_order, components))
    if order is None:
        order = max(own or DEFAULT_ORDER for own in orders)
    order = min(check_integer("order", order, 1, MAX_ORDER), max(own or order for own in orders))
    listings = [part for part in components if isinstance(part, Listing)]
    if any(part.predictor.tree is None for part in listings):
        scratch = None
    spilling = {} if scratch is None else {"scratch": scratch}
    if isinstance(model, Listing) and (exact := model.tables(order, threads, **spilling)):
        return BackoffForm(exact, order == model.order, scratch is not None)

    model, unseen = _doubting(model), []
    if extra_bigrams is not None:
        unseen = _unseen(model, listings, min(order, 2), extra_bigrams, 1, threads)
    elif len(listings) < len(components):
        unseen = _unseen(model, listings, order, *_room(model, listings, order), threads)
    tables = _gathered(model, listings, order, unseen, threads, scratch)
    unigram = model.predictor.distribution(np.array([BREAK], np.uint32))
    tables[0].probability[:] = logarithmic(unigram)
    tables[0].probability[START] = -99
    for level in range(1, order):
        _copy_probabilities(model, tables, level, threads)
    normalise(tables, threads, scratch)
    return BackoffForm(tables, False, scratch is not None)


def _components(model: Model) -> Iterator[Model]:
    """A model's trees and other predictors, through any mixtures and bases."""
    blends = bool(model.predictor.parts)  # and so has nothing of its own to list
    if not blends:
        yield model
    if blends or isinstance(model, Listing):
        for part in model.parts:
            yield from _components(part)


def _doubting(model: Model) -> Model:
    """The model, relying less on a base that was weighed by what it makes of whole sequences."""
    gate = model.settings.get("gate")
    if not (gate and model.parts) or _own_order(model.parts[0]) is not None:
        return model
    changed = {
        "gate": [gate[0] - GATE_DOUBT, *gate[1:]],
        "base_weight": BASE_TRUST * model.settings.get("base_weight", 0),
    }
    return type(model)(model.tokenizer, {**model.settings, **changed}, model.arrays, model.parts)


def _own_order(model: Model) -> int | None:
    if isinstance(model, Listing):
        return model.order
    return model.predictor.reach + 1 if model.predictor.reach < MAX_CONTEXT else None


def _ids(source: Model, target: Model) -> Ids | None:
    """The target's id for each of the source's, or None if they are the same."""
    same = source.vocabulary == target.vocabulary
    return None if same else target.vocabulary.ids(source.vocabulary)


def _room(model: Model, listings: Sequence[Model], order: int) -> tuple[int, float]:
    """How many unseen n-grams to list by default, and the care that their search deserves.

    It deserves less where they will be under a third of the file.
    """
    counts = [
        census(part.predictor.tree, order, part.arrays.values())
        for part in listings
        if part.predictor.tree is not None
    ]
    rooms = (int(ALLOWANCE * in_text) - listed for listed, in_text in counts)
    tokens = int(model.settings.get("tokens", 0)) if order > 2 else 0
    unlisted = EXTRA_PER_TOKEN * tokens or EXTRA_PER_SYMBOL * len(model.vocabulary)
    count = min(max(rooms, default=unlisted), MAX_EXTRA)
    return count, min(2 * count / (sum(listed for listed, _ in counts) + 1), 1)


def _unseen(
    model: Model,
    listings: Sequence[Model],
    order: int,
    count: int,
    care: float,
    threads: int | None,
) -> list[Ids]:
    trees = [(part.predictor.tree, _ids(model, part)) for part in listings]

    def listed(ngrams: Ids) -> Array:
        marks = np.zeros(len(ngrams), bool)
        for tree, ids in trees:
            if tree is not None:
                marks |= bare.recorded(tree, ngrams if ids is None else ids[ngrams])
        return marks

    return unseen_ngrams(model.predictor, listed, order, count, care, threads) if count else []


def _gathered(
    model: Model,
    listings: Sequence[Model],
    order: int,
    unseen: list[Ids],
    threads: int | None,
    scratch: Path | None,
) -> Tables:
    """The n-grams that a model's components list, and the unseen, with no values yet."""
    size = len(model.vocabulary)
    store = Index(size, order) if scratch is None else Spill(size, order, scratch)
    for part in listings:
        tree, ids = part.predictor.tree, _ids(part, model)
        if tree is not None and isinstance(store, Spill):
            spill_tree(store, tree, ids, part.arrays.values())
        elif tree is not None and isinstance(store, Index):
            list_tree(store, tree, ids, threads)
        elif isinstance(part, Listing) and isinstance(store, Index):
            list_tables(store, part.tables(order, threads) or [], ids)
    while unseen:
        store.add(unseen.pop())
    return store.tables()


def _copy_probabilities(model: Model, tables: Tables, level: int, threads: int | None) -> None:
    """Asks the model about each n-gram, with nothing known before its first word."""

    def work(rows: slice) -> None:
        found = bare.conditionals(model.predictor, columns(tables, level, rows).T)
        tables[level].probability[rows] = logarithmic(found)

    for _ in thread_map(work, rows_of(tables, level), threads):
        pass
