"""How surprising each symbol or word of a text is."""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.options import SourceOptions
from anygram.errors import check_choice
from anygram.formats.notices import warn
from anygram.inference import adaptation
from anygram.inference.alignment import LEVELS, Alignment, Sum
from anygram.inference.entropy import entropies
from anygram.inference.orders import posteriors
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import collect_rows
from anygram.inference.rows.source import RowSource
from anygram.inference.scoring import logarithm
from anygram.inference.training_text import TrainingText
from anygram.symbols import Floats

LEARNED_SHARE = 0.2  # of the symbols; held-out prose has a few percent in repeated sentences
# Looking for a text takes a pass over the training text, which must not dwarf the scoring.
SEARCHED_FREELY, SEARCHED_PER_SYMBOL = 1 << 18, 1000


def surprisal(
    predictor: Predictor,
    tokenizer: Tokenizer,
    texts: Any,
    *,
    learned: TrainingText | None = None,
    by: str = "symbol",
    adapt: str | None = None,
    entropy: bool = True,
    prefix: str = "",
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Any:
    """A row for each symbol of some texts and for each end, or for each word as it was typed.

    `bits` is -log2 of its probability, `entropy` that of the distribution before it, and
    `context_length` the expected one given the symbol. `entropy=False` leaves that column NaN. A
    pandas or Arrow table gives another, with its own columns too; all else gives a dict of columns.
    """
    source = RowSource(tokenizer, texts, options, prefix=prefix)
    return collect_rows(
        source, surprisal_rows(predictor, source, learned, by, adapt, entropy, threads)
    )


def surprisal_rows(
    predictor: Predictor,
    source: RowSource,
    learned: TrainingText | None,
    by: str,
    adapt: str | None,
    entropy: bool,
    threads: int | None,
) -> Iterator[tuple[Batch, Added]]:
    """Each batch with the columns of `surprisal`."""
    check_choice("by", by, LEVELS)
    batches = source.watched() if learned is None else source
    for batch, values in bits_of(predictor, batches, learned, adapt, threads):
        corpus, alignment = batch.corpus, Alignment(batch, by)
        firsts = alignment.firsts
        if not entropy or len(firsts) == 0:
            uncertainty = np.full(len(firsts), np.nan)
        elif adapt is None:
            uncertainty = entropies(predictor, corpus.ids, firsts, threads)
        else:
            uncertainty = adaptation.entropies(predictor, corpus, adapt, threads)[firsts]
        lengths = posteriors(predictor, corpus, firsts, 1, threads)[1]
        oov = np.zeros(len(corpus.ids), bool)
        oov[corpus.oov] = True
        columns = {
            "bits": Sum(values),
            "entropy": alignment.spread(uncertainty),
            "context_length": alignment.spread(lengths),
            "oov": Sum(oov),
        }
        yield batch, alignment.added(columns)


def bits_of(
    predictor: Predictor,
    source: Iterable[Batch],
    learned: TrainingText | None,
    adapt: str | None,
    threads: int | None,
) -> Iterator[tuple[Batch, Floats]]:
    """Each batch with the bits of its corpus's ids. Warns once if they are training text."""
    for batch in source:
        corpus = batch.corpus
        nats = 0 - logarithm(adaptation.probabilities(predictor, corpus, adapt, threads))
        if learned is not None and batch.first == 0 and _warn_if_learned(learned, corpus, nats):
            learned = None
        nats[corpus.oov] += corpus.spelling
        if batch.absent is not None:
            nats[np.repeat(batch.absent, np.diff(corpus.rows))] = np.nan
        yield batch, nats / np.log(2)


def _warn_if_learned(learned: TrainingText, corpus: Corpus, nats: Floats) -> bool:
    sizes = np.diff(corpus.offsets) - 2
    if not sizes.any() or len(learned.ids) > SEARCHED_FREELY + SEARCHED_PER_SYMBOL * sizes.sum():
        return False
    share = sizes[learned.holds(corpus)].sum() / sizes.sum()
    # Where sequences recur, as in a log, many new ones are old by chance. Equal ones score alike.
    distinct = np.unique(np.add.reduceat(nats, corpus.offsets[:-1]), return_index=True)[1]
    recurs = sizes[distinct].sum() < (1 - LEARNED_SHARE) * sizes.sum()
    is_learned = bool(share == 1 if recurs else share >= LEARNED_SHARE)
    if is_learned:
        warn(
            f"{share:.0%} of this text is in the model's training text, where surprisal is too low;"
            " `anygram folds` gives each symbol's under a model that did not see it"
        )
    return is_learned
