"""Interpolated modified Kneser-Ney, as KenLM estimates it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, Unpack

from anygram.errors import OptionError, check_integer
from anygram.models.settings import KneserNeySettings
from anygram.models.tree import TreeModel
from anygram.symbols import MAX_ORDER, MAX_TOKENS
from anygram.training.run.job import Job, TrainOptions, training_job
from anygram.training.trees.counts import (
    FALLBACK_DISCOUNTS,
    count,
    count_estimate,
    modified_discounts,
)
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.freezing import freeze


class KneserNey(TreeModel):
    """Chen and Goodman's smoothing: three discounts at each order, found by counting alone."""

    kind = "kn"
    settings: KneserNeySettings

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int = 5,
        *,
        prune: Sequence[int] = (0,),
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Counts a corpus.

        `prune` drops the n-grams seen no more often than its value for their order; the last
        value holds for the higher orders. So (0, 0, 1) drops those of three or more seen once.
        """
        order = check_integer("order", order, 1, MAX_ORDER)
        if not isinstance(prune, Iterable):
            raise OptionError(
                f"prune takes a count for each order, such as (0, 0, 1), not {prune!r}"
            )
        prune = [check_integer("prune", value, 0, MAX_TOKENS) for value in prune] or [0]
        if prune != sorted(prune) or len(prune) > order:
            raise OptionError(f"prune takes at most {order} counts, none below the one before it")
        with training_job(corpus, options, (cls.kind, order)) as job:
            return cls(job.corpus.tokenizer, *estimate_tree(job, Text.of(job), order, prune))

    def remarks(self) -> Iterator[str]:
        rows = enumerate(self.settings["discounts"], 1)
        if orders := ", ".join(str(n) for n, row in rows if tuple(row) == FALLBACK_DISCOUNTS):
            yield f"the counts give no discounts at order {orders}, so 0.5, 1 and 1.5 stand in"
        if "prune" in self.settings and self.ngrams:
            kept = (f"{count:,} {n}-grams" for n, count in enumerate(self.ngrams, 1))
            yield "kept " + ", ".join(kept)


def estimate_tree(
    job: Job, text: Text, order: int, prune: Sequence[int] = (0,)
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and arrays of a Kneser-Ney tree."""
    forest = Forest(job, text, order)
    discounts = modified_discounts(count(forest, continuations=True))
    settings, arrays = freeze(forest, count_estimate(discounts)._replace(prune=prune))
    pruned = {"prune": list(prune)} if any(prune) else {}
    return {**settings, "discounts": discounts.tolist(), **pruned}, arrays
