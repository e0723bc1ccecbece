"""Add-k smoothing: the textbook baseline."""

from typing import Any, Self, Unpack

import numpy as np

from anygram.corpus.matrices import Words
from anygram.corpus.pairs import BigramCounts
from anygram.errors import InputError, OptionError, check_integer, check_number
from anygram.formats.tree import Shape, finished
from anygram.models.pairs import PairModel, are_pairs, training_pairs
from anygram.models.tree import TreeModel
from anygram.symbols import MAX_ORDER, START, Array
from anygram.training.run.job import TrainOptions, training_job
from anygram.training.trees.counts import count, count_estimate
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.freezing import freeze


class Additive(PairModel, TreeModel):
    """p(w | u) = (count(u w) + k) / (count(u) + k V), over the V symbols that can be predicted.

    A context that was never seen gives every symbol the same probability.
    """

    kind = "additive"

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int = 2,
        k: float = 1,
        *,
        words: Words | None = None,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Counts a corpus. k=0 is maximum likelihood, under which an unseen n-gram is impossible.

        Orders 1 and 2 also take a matrix of bigram counts whose rows `words` names.
        """
        order, k = check_integer("order", order, 1, MAX_ORDER), check_number("k", k, 0, 1e12)
        if are_pairs(corpus, words):
            if order > 2:
                raise OptionError(f"bigram counts give order 1 or 2; for order {order}, give text")
            tokenizer, counts = training_pairs(corpus, words, options)
            shape, arrays = _tree_of_pairs(counts, order, k)
            tokens = round(counts.total)
            return cls(
                tokenizer,
                {"order": order, "tokens": tokens, "tree": shape._asdict(), "k": k},
                arrays,
            )
        with training_job(corpus, options, (cls.kind, order)) as job:
            text = Text.of(job)
            forest = Forest(job, text, order, least=1)
            count(forest, continuations=False)
            estimate = count_estimate(np.zeros((order, 3)), strength=k * (text.size - 1))
            settings, arrays = freeze(forest, estimate)
            return cls(job.corpus.tokenizer, {**settings, "k": k}, arrays)

    def _reads_one_symbol(self) -> bool:
        return self.order in (1, 2)


def _tree_of_pairs(counts: BigramCounts, order: int, k: float) -> tuple[Shape, dict[str, Array]]:
    """The shape and the arrays. At order 2, each context backs off to the uniform distribution."""
    if len(counts.counts) == 0:
        raise InputError("there are no pairs to train on; give counts above zero")
    shape = Shape.for_vocabulary(counts.size)
    writer = shape.writer()
    unigram = counts.column_totals() + k if order == 1 else np.ones(counts.size)
    unigram[START] = 0
    if order == 2:
        added = k * (counts.size - 1)
        totals = counts.row_totals() + added
        own = counts.counts / totals[counts.rows()]
        for context in np.flatnonzero(np.diff(counts.starts)).tolist():
            row = slice(counts.starts[context], counts.starts[context + 1])
            writer.add_node(context, counts.columns[row], own[row], added / totals[context])
    writer.close_root(np.empty((0, 2), np.uint64))
    shape, cells = finished(shape, writer)
    return shape, {"cells": cells, "unigram": unigram / unigram.sum()}
