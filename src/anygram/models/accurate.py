"""The accurate preset: the recommended model, mixed with class n-grams and a skip n-gram."""

from typing import NamedTuple

import numpy as np

from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.pairs import BigramCounts, bigram_counts
from anygram.models.base import Model
from anygram.models.kneser_ney import KneserNey, estimate_tree
from anygram.models.mixture import Mixture
from anygram.models.pitman_yor import Callback
from anygram.models.recommended import Effort, Recommended
from anygram.models.view import View, history, shares_within
from anygram.symbols import END, RESERVED, START, Ids
from anygram.training.classes import ensemble
from anygram.training.classes.hard_classes import class_labels
from anygram.training.run.job import Job
from anygram.training.trees.forest import Text
from anygram.training.trees.holdout import Split

THOROUGH = Effort(burn_in=8, samples=20, members=3)
CLASS_ORDER, SKIP_ORDER = 5, 4
# Each class n-gram's number of classes, as a multiple of the fourth root of the distinct pairs, and
# whether it predicts classes too, or words. Unlike clusterings make unlike mistakes.
CLASS_PARTS = ((4.0, True), (8.0, True), (18.0, True), (6.0, False))
MOST_CLASSES = 800
LEAST_WEIGHT = 0.005


class _Recipe(NamedTuple):
    """A Kneser-Ney tree over a view of the text."""

    order: int
    gap: int = 0
    labels: Ids | None = None  # each symbol's class, if the context is read as classes
    predicts_classes: bool = False

    def train(self, job: Job, ids: Ids, counts: BigramCounts) -> Model:
        tokenizer, contexts = job.corpus.tokenizer, history(ids, self.labels, self.gap)
        if self.labels is None or not self.predicts_classes:
            text = Text(contexts, ids, len(tokenizer.vocabulary))
            tree = KneserNey(tokenizer, *estimate_tree(job, text, self.order))
            return View.of(tree, contexts=self.labels, gap=self.gap)
        size = int(self.labels.max()) + 1
        classes = Tokenizer.for_words(map(str, range(len(RESERVED), size)))
        tree = KneserNey(classes, *estimate_tree(job, Text(contexts, contexts, size), self.order))
        shares = shares_within(self.labels, (counts**ensemble.TABLES).column_totals() + 0.1)
        return View.of(tree, tokenizer, contexts=self.labels, targets=self.labels, shares=shares)


def train_accurate(
    job: Job, split: Split, order: int | None, seed: int, callback: Callback
) -> Model:
    """Weighs parts trained without the held-out text; then retrains those that earn a place."""
    text = Text.of(job)
    within = split.ids is text.symbols
    best = Recommended.fit(job, text, split, order, seed, callback, THOROUGH)
    held, rest, pilot = split.held_out(), text.symbols, best
    if within:
        rest = split.rest()
        pilot_text = Text(rest, rest, text.size)
        pilot = Recommended.fit(job, pilot_text, Split.beside(rest, held), order, seed)

    counts = bigram_counts(rest, text.size, job=job)
    recipes = _recipes(job, counts, order, seed)
    parts = [pilot, *(recipe.train(job, rest, counts) for recipe in job.track(recipes, "parts"))]
    valid = Corpus.trusted(job.corpus.tokenizer, held, np.array([0, len(held)]))
    weights = Mixture.fit(parts, valid, threads=job.threads).weights
    kept = [i for i in range(len(recipes)) if weights[i + 1] >= LEAST_WEIGHT]
    if not kept:
        return best
    parts = [pilot, *(parts[i + 1] for i in kept)]
    mixed = Mixture.fit(parts, valid, by_context=True, threads=job.threads)
    if not within:
        return mixed

    settings, arrays = mixed.settings, mixed.arrays
    del mixed, parts, pilot
    counts = bigram_counts(text.symbols, text.size, job=job)
    others = [recipes[i].train(job, text.symbols, counts) for i in job.track(kept, "parts again")]
    return Mixture(job.corpus.tokenizer, settings, arrays, [best, *others])


def _recipes(job: Job, counts: BigramCounts, order: int | None, seed: int) -> list[_Recipe]:
    longest = order or CLASS_ORDER
    recipes = [_Recipe(min(SKIP_ORDER, longest - 1), gap=1)] if longest > 2 else []
    for number, (scale, predicts_classes) in enumerate(job.track(CLASS_PARTS, "clustering")):
        classes = min(round(scale * len(counts.counts) ** 0.25), MOST_CLASSES)
        if longest > 1 and 2 <= classes <= counts.size // 4:
            (factors,) = ensemble.fit_members(job, counts, 1, seed + THOROUGH.members + number)
            labels = _as_symbols(class_labels(factors, classes, counts))
            recipes.append(_Recipe(min(CLASS_ORDER, longest), 0, labels, predicts_classes))
    return recipes


def _as_symbols(labels: Ids) -> Ids:
    """Numbers classes so that every id has a member, and the start and the end keep theirs."""
    words = np.delete(np.arange(len(labels)), [START, END])
    _, dense = np.unique(labels[words], return_inverse=True)
    symbols = np.arange(len(labels), dtype=np.uint32)
    symbols[words] = np.where(dense > 0, dense + END, 0)
    return symbols
