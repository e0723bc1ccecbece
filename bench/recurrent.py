"""The recurrent base: what it costs to train, to hold and to ask."""

import time

import numpy as np
from measure import best, heading, row
from workbench import Bench

import anygram as ag
from anygram.training.recurrent.lesson import prepare, symbol_counts
from anygram.training.recurrent.member import fit_member
from anygram.training.recurrent.recipe import Recipe, choose_recipe
from anygram.training.run.job import Job
from anygram.training.trees.holdout import Split


def train_base(corpus: ag.Corpus, recipe: Recipe) -> ag.Recurrent:
    """On one thread, as the default model trains it."""
    split, size = Split.within(corpus.ids), len(corpus.vocabulary)
    lesson = prepare(Job(corpus, 1), corpus.ids, size, recipe, split and split.edges)
    members = [fit_member(lesson, recipe, 0, number).final for number in range(recipe.members)]
    return ag.Recurrent.from_members(corpus.tokenizer, members, lesson.frequencies, recipe)


def main(bench: Bench) -> None:
    corpus = bench.corpus
    recipe = choose_recipe(symbol_counts(corpus.ids, len(corpus.vocabulary)))
    began = time.process_time()
    model = train_base(corpus, recipe)
    seconds = time.process_time() - began
    test = model.tokenizer.corpus(bench.test)
    out, predictor = np.empty(len(test.ids)), model.predictor
    each = best(lambda: predictor.probabilities(test.ids, 0, out)) / len(out) / recipe.members
    spread = best(lambda: [predictor.distribution(test.ids[:k]) for k in range(1, 201)]) / 200
    adapted = best(lambda: model.probabilities(test, "document", 1)) / len(out)

    heading(f"The recurrent base: {recipe.members} members of width {recipe.width}", "", "", "aim")
    row("training, on one core", f"{seconds:.1f} s", "")
    row("size", f"{sum(array.nbytes for array in model.arrays.values()) / 1e6:.1f} MB", "38 MB")
    row("a token, for each member", f"{each * 1e9:.0f} ns", "150 ns")
    row("a distribution", f"{spread * 1e6:.0f} µs", "1,000 µs")
    row("a token, adapting", f"{adapted * 1e9:.0f} ns", "")
