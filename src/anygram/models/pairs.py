"""What the models that can be trained and evaluated on a matrix of bigram counts share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Unpack

import numpy as np

from anygram.corpus import Tokenizer
from anygram.corpus.matrices import Words, is_counts, read_counts, read_words
from anygram.corpus.options import SourceOptions, check_names, check_source
from anygram.corpus.pairs import BigramCounts, bigram_counts
from anygram.errors import OptionError
from anygram.formats.guard import permissions
from anygram.inference import scoring
from anygram.models.base import Adapt, Model
from anygram.symbols import BREAK, RESERVED
from anygram.training.run.job import TrainOptions, training_job


class Pairs(NamedTuple):
    """Counts of pairs, and the tokeniser whose vocabulary names their rows."""

    tokenizer: Tokenizer
    counts: BigramCounts


def are_pairs(source: Any, words: Words | None) -> bool:
    """Whether a trainer was given counts, and not a corpus."""
    return words is not None or isinstance(source, Pairs) or is_counts(source)


def training_pairs(
    source: Any, words: Words | None, options: Mapping[str, Any], lag: int = 1
) -> Pairs:
    """The pairs of a corpus, or a matrix of counts. Without `words`, its rows are numbered."""
    with pairs_job(source, words, options, lag) as (pairs, _):
        return pairs


@contextmanager
def pairs_job(
    source: Any, words: Words | None, options: Any, lag: int = 1
) -> Iterator[tuple[Pairs, Any]]:
    """As `training_pairs`, with the `blocks` for EM to use while the block lasts."""
    if are_pairs(source, words):
        yield source if isinstance(source, Pairs) else _read_pairs(source, words, options), None
        return
    with training_job(source, options) as job:
        counts = bigram_counts(job.corpus.ids, len(job.corpus.vocabulary), lag=lag, job=job)
        yield Pairs(job.corpus.tokenizer, counts), job.blocks()


def _read_pairs(source: Any, words: Words | None, options: Mapping[str, Any]) -> Pairs:
    check_names(options, TrainOptions)
    for name, value in options.items():
        if name not in ("threads", "progress", "encoding", "vocabulary") and value:
            raise OptionError(f"{name} does not apply to a matrix of counts; leave it out")
    words = options.get("vocabulary") if words is None else words
    if words is None:
        counts = read_counts(source)
        tokenizer = Tokenizer.for_words(map(str, range(len(RESERVED), counts.size)))
    else:
        tokenizer = Tokenizer.for_words(read_words(words, options.get("encoding")))
        counts = read_counts(source, len(tokenizer.vocabulary))
    tokenizer.permissions &= permissions([*(source if type(source) is list else [source]), words])
    return Pairs(tokenizer, counts)


def held_out_pairs(
    source: Any,
    tokenizer: Tokenizer,
    lag: int = 1,
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> BigramCounts:
    """The pairs of more text, or another matrix, in a vocabulary already fixed."""
    if _is_matrix(source, tokenizer):
        return read_counts(source, len(tokenizer.vocabulary))
    ids = tokenizer.corpus(source, threads=threads, **options).ids
    return bigram_counts(ids, len(tokenizer.vocabulary), lag=lag, threads=threads)


class PairModel(Model):
    """A model whose `evaluate` and `perplexity` also take a matrix of counts, or a file of one."""

    def _reads_one_symbol(self) -> bool:
        """Whether the previous symbol is all that a prediction depends on."""
        raise NotImplementedError

    def evaluate(
        self,
        corpus: Any,
        *,
        adapt: Adapt = None,
        top: int | Iterable[int] | None = None,
        threads: int | None = None,
        **options: Unpack[SourceOptions],
    ) -> scoring.Evaluation:
        """Perplexity, bits a symbol, and the counts behind them, for a corpus or its counts."""
        if not _is_matrix(corpus, self.tokenizer):
            return super().evaluate(corpus, adapt=adapt, top=top, threads=threads, **options)
        check_source(options)
        if top is not None:
            raise OptionError("top ranks predictions in a text; give text, not counts")
        if adapt is not None or not self._reads_one_symbol():
            raise OptionError("bigram counts hold one symbol of context, too few here; give text")
        counts = read_counts(corpus, len(self.vocabulary))
        ids = np.full((len(counts.counts), 3), BREAK, np.uint32)  # a break, a context, a symbol
        ids[:, 1], ids[:, 2] = counts.rows(), counts.columns
        values = scoring.probabilities(self.predictor, ids.ravel(), threads)[2::3]
        likelihood = float((counts.counts * scoring.logarithm(values)).sum())
        total: Any = counts.total
        return scoring.evaluation(likelihood, 0, int(total) if total.is_integer() else total, 0)


def _is_matrix(source: Any, tokenizer: Tokenizer) -> bool:
    size = len(tokenizer.vocabulary)
    fits = isinstance(source, np.ndarray) and source.shape == (size, size)
    return is_counts(source) or (fits and tokenizer.unit == "word")
