"""Any model, pruned to a smaller back-off model."""

from anygram.errors import OptionError, check_integer, check_number
from anygram.models.backoff import Backoff
from anygram.models.backoff_form import backoff_form
from anygram.models.base import Model
from anygram.ngrams.pruning import pruned


def prune(
    model: Model,
    threshold: float | None = None,
    *,
    size: int | None = None,
    order: int | None = None,
    threads: int | None = None,
) -> Backoff:
    """A smaller back-off model, without the n-grams that matter least.

    Give a `threshold`, the relative rise in perplexity below which an n-gram goes (try 1e-7), or
    a `size`, the number of n-grams to keep, unigrams included. A model with no exact back-off form
    is first fitted with one, at `order`.
    """
    if (threshold is None) == (size is None):
        raise OptionError("give either a threshold, such as 1e-7, or a size in n-grams")
    if size is None:
        threshold = check_number("threshold", threshold, 0)
    elif isinstance(model, Model) and check_integer("size", size, 1) < len(model.vocabulary):
        raise OptionError(
            f"size must be at least {len(model.vocabulary):,}, since every unigram is kept"
        )
    tables = backoff_form(model, order, threads=threads).tables
    return Backoff.from_tables(model.tokenizer, pruned(tables, threshold, size, threads), threads)
