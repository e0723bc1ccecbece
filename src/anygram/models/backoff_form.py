"""The back-off form of any model: exact where there is one, and otherwise fitted."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from anygram._core.text.ngrams import group
from anygram.errors import OptionError, check_integer
from anygram.inference import scoring
from anygram.models.base import Model
from anygram.models.mixture import Mixture
from anygram.ngrams.listing import list_tables, list_tree, spill_tree
from anygram.ngrams.spilled import MoreBigrams, Spill
from anygram.ngrams.tables import Index, Tables, columns, logarithmic, normalise, rows_of
from anygram.parallel import own_threads_only, thread_map
from anygram.symbols import BREAK, END, MAX_ORDER, START, Array, Floats, Ids

DEFAULT_ORDER = 5
EXTRA_PER_SYMBOL = 200  # unseen bigrams added by default, for a model that lists no n-grams
MAX_EXTRA = 5_000_000
PAIRS_SEARCHED = 500_000_000  # for unseen bigrams, starting with the likeliest contexts
PAIRS_AT_ONCE = 1 << 21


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

    A model that lists no n-grams, such as the aggregate model, counts as a bigram model. With a
    `scratch` folder, the n-grams of trees are sorted into files there.
    """
    if not isinstance(model, Model):
        raise OptionError(f"expected a model, not {model!r:.60}; open a file with anygram.load")
    if extra_bigrams is not None:
        extra_bigrams = check_integer("extra_bigrams", extra_bigrams, 0)
    components = list(_components(model))
    orders = [part.order if isinstance(part, Listing) else 2 for part in components]
    if order is None:
        order = max(own or DEFAULT_ORDER for own in orders)
    order = min(check_integer("order", order, 1, MAX_ORDER), max(own or order for own in orders))
    listings = [part for part in components if isinstance(part, Listing)]
    if any(part.predictor.tree is None for part in listings):
        scratch = None
    spilling = {} if scratch is None else {"scratch": scratch}
    if isinstance(model, Listing) and (exact := model.tables(order, threads, **spilling)):
        return BackoffForm(exact, order == model.order, scratch is not None)

    unigram = model.predictor.distribution(np.array([BREAK], np.uint32))

    def unseen(contexts: Ids, words: Ids, listed: int) -> tuple[Ids, Ids]:
        count = extra_bigrams or min(listed or EXTRA_PER_SYMBOL * len(unigram), MAX_EXTRA)
        return _unseen_bigrams(model, contexts, words, unigram, count, threads)

    wanted = len(listings) < len(components) if extra_bigrams is None else extra_bigrams > 0
    tables = _gathered(model, order, unseen if wanted and order > 1 else None, threads, scratch)
    tables[0].probability[:] = logarithmic(unigram)
    tables[0].probability[START] = -99
    for level in range(1, order):
        _copy_probabilities(model, tables, level, threads)
    normalise(tables, scratch)
    return BackoffForm(tables, False, scratch is not None)


def _gathered(
    model: Model, order: int, more: MoreBigrams | None, threads: int | None, scratch: Path | None
) -> Tables:
    """The n-grams that a model's components list, with no values yet."""
    index = Index(len(model.vocabulary), order)
    spill = None if scratch is None else Spill(len(model.vocabulary), order, scratch)
    for part in _components(model):
        same = part.vocabulary == model.vocabulary
        ids = None if same else model.vocabulary.ids(part.vocabulary)
        if (tree := part.predictor.tree) is not None and spill is not None:
            spill_tree(spill, tree, ids, part.arrays.values())
        elif tree is not None:
            list_tree(index, tree, ids, threads)
        elif isinstance(part, Listing):
            list_tables(index, part.tables(order, threads) or [], ids)
    if spill is not None:
        return spill.tables(more)
    if more is not None:
        index.extend(1, *more(index[1].context, index[1].word, sum(index.sizes[1:])))
    return index.tables()


def _components(model: Model) -> Iterator[Model]:
    """A model's trees and other predictors, through any mixtures and bases."""
    if not isinstance(model, Mixture):
        yield model
    if isinstance(model, Mixture | Listing):
        for part in model.parts:
            yield from _components(part)


def _copy_probabilities(model: Model, tables: Tables, level: int, threads: int | None) -> None:
    """Asks the model about each n-gram, with nothing known before its first word."""

    def work(rows: slice) -> None:
        words = columns(tables, level, rows)
        ids = np.full((words.shape[1], level + 2), BREAK, np.uint32)
        ids[:, 1:] = words.T
        found = scoring.probabilities(model.predictor, ids.reshape(-1), 1)
        tables[level].probability[rows] = logarithmic(found[level + 1 :: level + 2])

    for _ in thread_map(work, rows_of(tables, level), threads):
        pass


def _unseen_bigrams(
    model: Model, firsts: Ids, seconds: Ids, unigram: Floats, count: int, threads: int | None
) -> tuple[Ids, Ids]:
    """The unlisted bigrams that backing off to the unigram would get most wrong.

    With p the model's probability and q the backed-off one, listing a bigram takes
    p(context) * (p log(p / q) - p + q) from the relative entropy.
    """
    size = len(unigram)
    starts, listed = group(firsts, size, seconds, seconds)
    weights = unigram.copy()
    weights[START], weights[END] = unigram[END], 0
    contexts = np.argsort(-weights, kind="stable")[: max(PAIRS_SEARCHED // size, 1)]
    tiny = np.float32(1e-30)
    floor = np.maximum(unigram, tiny).astype(np.float32)

    def gains(context: int, p: Array) -> Array:
        q, known = floor.copy(), listed[starts[context] : starts[context + 1], 0]
        p[known] = q[known] = p[START] = q[START] = 0
        q *= p.sum() / max(q.sum(), tiny)
        p += tiny
        q += tiny
        return (p * np.log(p / q) - p + q) * np.float32(weights[context])

    def work(item: tuple[Array, float]) -> tuple[Array, Array]:
        block, least = item
        found = np.concatenate(list(map(gains, block.tolist(), _bigram_rows(model, block))))
        places = np.flatnonzero(found > least)
        return found[places], block[places // size] * size + places % size

    # `least` rises as the search goes on, and only spares work: it never changes the result.
    least, found, held = 1e-14, [], 0
    step = max(PAIRS_AT_ONCE // size, 1)
    blocks = ((contexts[i : i + step], least) for i in range(0, len(contexts), step))
    with own_threads_only():
        for scores, pairs in thread_map(work, blocks, threads):
            found.append((scores, pairs))
            held += len(scores)
            if held > 2 * count:
                least = max(least, _cutoff(found, count))
                found = [(gain[gain > least], pair[gain > least]) for gain, pair in found]
                held = count
    least = max(least, _cutoff(found, count))
    chosen = np.concatenate([pairs[scores > least] for scores, pairs in found])
    return (chosen // size).astype(np.uint32), (chosen % size).astype(np.uint32)


def _bigram_rows(model: Model, contexts: Array) -> Array:
    """p(w | context), a row for each context. It may be wrong where the model lists the bigram."""
    tree = model.predictor.tree
    if (
        tree is not model.predictor
        or tree.gated
        or not (factors := tree.base and tree.base.factors)
    ):
        prompts = (np.array([BREAK, context], np.uint32) for context in contexts.tolist())
        return np.array(list(map(model.predictor.distribution, prompts)), np.float32)
    # One matrix product reads the classes once for all the rows.
    (memberships, emissions, _), weight = factors, tree.base_weight
    shares = np.array([tree.share_of_base(context) for context in contexts], np.float32)
    classes = memberships[contexts] * np.float32(weight)
    classes[classes < 1e-12] = 0  # their products would be denormal, and slow
    rows: Array = classes @ emissions.T
    rows += ((1 - weight) * tree.unigram).astype(np.float32)
    rows *= shares[:, None]
    return rows


def _cutoff(found: list[tuple[Array, Array]], count: int) -> float:
    """A score that at most `count` of those found exceed."""
    scores = np.concatenate([scores for scores, _ in found])
    return float(np.partition(scores, -count - 1)[-count - 1]) if len(scores) > count else 0
