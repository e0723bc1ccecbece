"""Add-k smoothing: the textbook baseline."""

from typing import Any, Self, Unpack

import numpy as np

from anygram.errors import check_integer, check_number
from anygram.models.tree import TreeModel
from anygram.symbols import MAX_ORDER
from anygram.training.counts import count, count_estimate
from anygram.training.forest import Forest, Text
from anygram.training.job import TrainOptions, training_job


class Additive(TreeModel):
    """p(w | u) = (count(u w) + k) / (count(u) + k V), over the V symbols that can be predicted.

    A context that was never seen gives every symbol the same probability.
    """

    kind = "additive"

    @classmethod
    def train(
        cls, corpus: Any, order: int = 2, k: float = 1, **options: Unpack[TrainOptions]
    ) -> Self:
        """Counts a corpus. k=0 is maximum likelihood, under which an unseen n-gram is impossible."""
        order, k = check_integer("order", order, 1, MAX_ORDER), check_number("k", k, 0, 1e12)
        with training_job(corpus, options) as job:
            text = Text.of(job)
            forest = Forest(job, text, order, least=1)
            count(forest, continuations=False)
            estimate = count_estimate(np.zeros((order, 3)), strength=k * (text.size - 1))
            settings, arrays = forest.freeze(estimate)
            return cls(job.corpus.tokenizer, {**settings, "k": k}, arrays)
