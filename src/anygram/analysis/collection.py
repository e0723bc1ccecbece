"""Scores every document of a collection: a column or a table."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from anygram.corpus import Corpus, is_batch
from anygram.corpus.options import SourceOptions
from anygram.errors import InputError, check_path
from anygram.formats.files import FileName
from anygram.formats.tables.options import is_table
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import collect_rows
from anygram.inference.rows.source import RowSource
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.symbols import BREAK, Array

COLUMNS = ("log_prob", "symbols", "oov", "perplexity")
LARGEST_EXPONENT = 700  # a perplexity stays finite unless the text is impossible

Columns = dict[str, Array]
Scored = tuple[Batch, Columns]


def score_texts(
    model: Model | FileName, texts: Any, *, adapt: str | None = None, threads: int | None = None
) -> Columns:
    """The columns log_prob, symbols, oov and perplexity for a list, Series or Arrow array of texts.

    A missing text has no symbols, and NaN for its log probability and perplexity.
    """
    model = model if isinstance(model, Model) else load(model)
    if is_table(texts) or not is_batch(texts):
        raise InputError(
            "score_texts takes a list or a column of texts;"
            " put one text in a list, or give a table to score_table"
        )
    absent = None
    if hasattr(texts, "to_pylist"):
        texts = texts.to_pylist()
    if hasattr(texts, "isna"):
        texts = texts.to_numpy(object, na_value=None)
    if isinstance(texts, list | Iterator) or getattr(texts, "dtype", None) == np.dtype(object):
        texts = list(texts)
        if {type(None), float} & set(map(type, texts)):
            values = np.fromiter(texts, object, len(texts))
            absent = np.fromiter((v is None or (type(v) is float and v != v) for v in texts), bool)
            values[absent] = ""
            texts = values.tolist()
    corpus = model.tokenizer.texts(texts, threads=threads)
    return score_columns(model, corpus, absent, adapt, threads)


def score_table(
    model: Model | FileName,
    table: Any,
    *,
    prefix: str = "",
    adapt: str | None = None,
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Any:
    """A pandas or Arrow table with each row's scores added; with `group`, a row for each sequence.

    The name of a file gives its columns in a dict.
    """
    model = model if isinstance(model, Model) else load(model)
    given = table if is_table(table) else named_files(table)
    source = RowSource(model.tokenizer, given, options, prefix=prefix)
    scored = scored_batches(model, source, adapt, threads)
    return collect_rows(source, ((batch, Added(columns)) for batch, columns in scored))


def named_files(names: FileName | Iterable[FileName]) -> list[Path]:
    listed = (
        [names]
        if isinstance(names, str | os.PathLike) or not isinstance(names, Iterable)
        else names
    )
    if paths := [Path(check_path("source", name)) for name in listed]:
        return paths
    raise InputError("there is nothing to score; name at least one file")


def scored_batches(
    model: Model, source: RowSource, adapt: str | None, threads: int | None
) -> Iterator[Scored]:
    """Each batch in order, with its scores."""

    def score(batch: Batch) -> Columns:
        # A table that had to be held whole is one batch, which then needs all the threads.
        inner = threads if batch.order is not None else 1
        return score_columns(model, batch.corpus, batch.absent, adapt, inner)

    return source.map(score, threads)


def score_columns(
    model: Model, corpus: Corpus, absent: Array | None, adapt: str | None, threads: int | None
) -> Columns:
    """The scores of each row of a corpus, of which `absent` marks those that had no text."""

    def by_row(positions: Array) -> Array:
        return np.diff(positions.searchsorted(corpus.rows)).astype(np.int64)

    log_prob = model.score_rows(corpus, adapt, threads)
    unscored = by_row(corpus.offsets[:-1]) + by_row(np.flatnonzero(corpus.ids == BREAK))
    symbols = np.diff(corpus.rows) - unscored
    if absent is not None:
        log_prob[absent], symbols[absent] = np.nan, 0
    with np.errstate(all="ignore"):
        nats = -log_prob / symbols
        perplexity = np.exp(np.where(np.isinf(nats), nats, np.minimum(nats, LARGEST_EXPONENT)))
    return dict(zip(COLUMNS, (log_prob, symbols, by_row(corpus.oov), perplexity), strict=True))
