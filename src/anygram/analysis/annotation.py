"""Surprisal, context lengths and predictions, beside the rows that they are of.

`texts` is a pandas or Arrow table, a Path or a list of them, or text itself. With an `output`, rows
are streamed to that file, whose format is `to` or that of its name. Without, they are returned: in
a table like the one given, or else as columns in a dict.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Unpack

import numpy as np

from anygram.corpus import Corpus
from anygram.corpus.options import SourceOptions
from anygram.errors import OptionError, check_integer
from anygram.formats.files import FileName, extension
from anygram.formats.guard import check_output
from anygram.formats.tables.options import EXTENSIONS
from anygram.inference.alignment import Alignment
from anygram.inference.prediction import likeliest
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import Results, collect_rows, write_rows
from anygram.inference.rows.source import RowSource
from anygram.inference.surprisal import bits_of, surprisal_rows
from anygram.inference.windows import BEDGRAPH, window_means, write_bedgraph
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.symbols import BREAK, MAX_CONTEXT, START, Offsets

MOST_PREDICTIONS = 1000  # each takes two columns


def surprisal_table(
    model: Model | FileName,
    texts: Any,
    output: FileName | None = None,
    *,
    by: str = "symbol",
    window: int | None = None,
    entropy: bool = True,
    adapt: str | None = None,
    plot: FileName | None = None,
    to: str | None = None,
    prefix: str = "",
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Any:
    """The rows of `Model.surprisal`; or with `window`, the mean bits of every so many symbols.

    Means are written as bedGraph, unless a table is asked for. With `plot`, which names a picture,
    `window` smooths that and leaves a table's rows alone.
    """
    model, source = _opened(model, texts, output, options, prefix)
    suffix = "" if output is None else extension(output)
    track = to == "bedgraph" or suffix in BEDGRAPH
    if window is not None:
        check_integer("window", window, 1, 2**40)
    elif track:
        raise OptionError("bedGraph holds means over windows; give their size with --window")
    learned, predictor = model.training_text, model.predictor
    means = window is not None and (track or plot is None)
    if means and by != "symbol":
        raise OptionError("windows are counted in symbols; leave out --by or --window")
    results: Results = surprisal_rows(predictor, source, learned, by, adapt, entropy, threads)
    if plot is not None:
        from anygram.analysis.order_plots import save_surprisal

        check_output(plot, source.paths)
        results = list(results)
        save_surprisal(results, window, plot)
    if not means or window is None:
        return _delivered(source, results, output, to, threads)
    batches = source.watched() if learned is None else source
    scored = bits_of(
        predictor, batches if plot is None else [b for b, _ in results], learned, adapt, threads
    )
    results = ((batch, window_means(batch, bits, window)) for batch, bits in scored)
    if output is not None and (track or (to is None and suffix not in EXTENSIONS)):
        return write_bedgraph(results, output)
    return _delivered(source, results, output, to, threads)


def orders_table(
    model: Model | FileName,
    texts: Any,
    output: FileName | None = None,
    *,
    leave_out: bool | None = None,
    corpus: Any = None,
    longest: int = 24,
    to: str | None = None,
    prefix: str = "",
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Any:
    """The rows of `Model.orders`, with the posterior in the columns p0, p1 and so on."""
    model, source = _opened(model, texts, output, options, prefix)
    if corpus is not None:
        corpus = model.tokenizer.corpus(corpus, threads=threads, **options)
    longest = min(check_integer("longest", longest, 1, MAX_CONTEXT), max(model.predictor.reach, 1))
    settings: dict[str, Any] = {"leave_out": leave_out, "corpus": corpus, "longest": longest}
    found = ((batch, model.orders(batch.corpus, threads=threads, **settings)) for batch in source)
    # The header comes first, so input of several batches gets every column that a row may need.
    held = list(islice(found, 2))
    width = held[0][1].posterior.shape[1] if len(held) == 1 else longest + 1

    def results() -> Iterator[tuple[Batch, Added]]:
        for batch, orders in chain(held, found):
            alignment, ids = Alignment(batch), batch.corpus.ids
            part = orders[
                np.flatnonzero((ids != START) & (ids != BREAK)).searchsorted(alignment.firsts)
            ]
            posterior = np.pad(part.posterior, [(0, 0), (0, width - part.posterior.shape[1])])
            columns = {"expected": part.expected, "left_out": part.left_out}
            columns |= {f"p{length}": column for length, column in enumerate(posterior.T)}
            yield batch, alignment.added({n: alignment.spread(c) for n, c in columns.items()})

    return _delivered(source, results(), output, to, threads)


def predict_table(
    model: Model | FileName,
    texts: Any,
    output: FileName | None = None,
    *,
    top: int = 3,
    each: bool = False,
    to: str | None = None,
    prefix: str = "",
    threads: int | None = None,
    **options: Unpack[SourceOptions],
) -> Any:
    """The likeliest symbols to follow each row, as next_1, probability_1, next_2 and so on.

    With `group` there is a row for each sequence, or with `each` for each row of the table.
    """
    model, source = _opened(model, texts, output, options, prefix)
    top = min(check_integer("top", top, 1, MOST_PREDICTIONS), len(model.vocabulary))
    if each and not source.grouped:
        raise OptionError("--each is for a table with a token a row; name --group or --sort")
    symbols = np.array([*model.vocabulary, None], object)
    predictor = model.predictor

    def columns(batch: Batch, corpus: Corpus, positions: Offsets) -> dict[str, Any]:
        ids, chances = likeliest(predictor, corpus.ids, positions, top, threads)
        if batch.absent is not None:
            ids[batch.absent] = BREAK
        found = {}
        for rank, (best, chance) in enumerate(zip(ids.T, chances.T, strict=True), 1):
            found[f"next_{rank}"] = symbols[np.minimum(best, len(symbols) - 1)]
            found[f"probability_{rank}"] = np.where(best == BREAK, np.nan, chance)
        return found

    def added(batch: Batch) -> Added:
        exact = tuple(f"probability_{rank + 1}" for rank in range(top))
        if not each:
            typed = batch.texts()  # a space that ends a context is a part of it
            corpus = batch.tokenizer.texts(iter(typed), trim=False) if typed else batch.corpus
            found = columns(batch, corpus, corpus.rows[1:] - 1)
            return Added(found, with_text=True if batch.rows is None else None, exact=exact)
        alignment = Alignment(batch)
        found = columns(batch, batch.corpus, alignment.lasts + 1)
        return alignment.added({n: alignment.spread(c) for n, c in found.items()}, exact)

    return _delivered(source, ((batch, added(batch)) for batch in source), output, to, threads)


def _opened(
    model: Model | FileName,
    texts: Any,
    output: FileName | None,
    options: SourceOptions,
    prefix: str,
) -> tuple[Model, RowSource]:
    if output is not None:
        check_output(output, [model])
    model = model if isinstance(model, Model) else load(model)
    return model, RowSource(model.tokenizer, texts, options, prefix=prefix)


def _delivered(
    source: RowSource,
    results: Results,
    output: FileName | None,
    to: str | None,
    threads: int | None,
) -> Any:
    if output is None:
        return collect_rows(source, results)
    return write_rows(source, results, output, to, default="csv", threads=threads)
