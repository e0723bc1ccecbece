"""Users' rows, each with a classifier's label and scores."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anygram.analysis.scored import span_sums
from anygram.corpus import Corpus, SourceOptions, Tokenizer
from anygram.corpus.sources import corpus_files
from anygram.errors import InputError, check_number
from anygram.formats.files import FileName, display_name
from anygram.formats.guard import check_output
from anygram.formats.tables import arrays
from anygram.formats.tables.writing import output_format, write_columns
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import collect_rows, write_rows
from anygram.inference.rows.source import RowSource
from anygram.symbols import BREAK, END, START, Array, Floats

_OTHER_COLUMNS = ("label", "perplexity", "file", "name")


class Doubt(NamedTuple):
    """The bounds beyond which a sample gets no label."""

    min_probability: float
    max_perplexity: float

    @classmethod
    def of(cls, least: float | None, most: float | None) -> "Doubt":
        return cls(
            0 if least is None else check_number("min_probability", least, 0, 1),
            math.inf if most is None else check_number("max_perplexity", most, 1),
        )


class Scorer(NamedTuple):
    """A classifier, as a function that gives each row's log likelihoods and log probabilities."""

    tokenizer: Tokenizer
    classes: Array
    fragments: bool
    logs: Callable[[Corpus, int | None], tuple[Floats, Floats]]
    threads: int | None

    def probability_names(self) -> list[str]:
        names = map(str, self.classes.tolist())
        return [f"p_{name}" if name in _OTHER_COLUMNS else name for name in names]

    def names(self) -> list[str]:
        likelihoods = (f"log_likelihood_{label}" for label in self.classes.tolist())
        return ["label", *self.probability_names(), *likelihoods, "perplexity"]

    def columns(self, corpus: Corpus, doubt: Doubt, threads: int | None) -> dict[str, Any]:
        likelihoods, posteriors = self.logs(corpus, threads)
        probabilities, best = np.exp(posteriors), posteriors.argmax(axis=1)
        evidence = ~np.isin(corpus.ids, (START, END, BREAK))
        evidence[corpus.oov] = False
        known = span_sums(evidence, corpus.rows)
        ends = 0 if self.fragments else np.diff(corpus.offsets.searchsorted(corpus.rows))
        with np.errstate(all="ignore"):
            nats = -likelihoods[np.arange(len(best)), best] / (known + ends)
            perplexity = np.where(known > 0, np.exp(nats), np.nan)
        sure = probabilities.max(axis=1) >= doubt.min_probability
        chosen = np.ma.array(best, mask=~(sure & (perplexity <= doubt.max_perplexity)))
        labels = arrays.from_numpy(self.classes).take(arrays.from_numpy(chosen))
        values = labels, *probabilities.T, *likelihoods.T, perplexity
        return dict(zip(self.names(), values, strict=True))


def labelled_rows(
    scorer: Scorer, doubt: Doubt, source: Any, output: FileName | None, files: bool,
    to: str | None, prefix: str, options: SourceOptions,
) -> Any:  # fmt: skip
    """Writes the rows to an output, or without one returns them."""
    exact = tuple(scorer.probability_names())
    if files:
        return _labelled_files(scorer, doubt, source, output, to, prefix, options)
    rows = RowSource(scorer.tokenizer, source, options, reserved=scorer.names(), prefix=prefix)

    def label(batch: Batch) -> Added:
        inner = scorer.threads if rows.grouped else 1  # other batches have a thread each
        return Added(scorer.columns(batch.corpus, doubt, inner), exact=exact)

    results = rows.map(label, scorer.threads)
    if output is None:
        return collect_rows(rows, results)
    return write_rows(rows, results, output, to, threads=scorer.threads)


def _labelled_files(
    scorer: Scorer, doubt: Doubt, source: Any, output: FileName | None, to: str | None,
    prefix: str, options: SourceOptions,
) -> Any:  # fmt: skip
    if not (paths := corpus_files(source)):
        raise InputError("files=True labels whole files; give their Paths")
    if output is not None:
        check_output(output, paths)
        to = output_format(output, to, "tsv")

    def whole(path: FileName) -> dict[str, Any]:
        read = scorer.tokenizer.corpus([path], threads=scorer.threads, **options)
        row = np.array([0, len(read.ids)])
        corpus = Corpus.trusted(scorer.tokenizer, read.ids, read.offsets, row, read.oov)
        return scorer.columns(corpus, doubt, scorer.threads)

    found = [arrays.table_of(whole(path)) for path in paths]
    columns = {"file": np.array([display_name(path) for path in paths], object)}
    for name in scorer.names():
        columns[name] = pa.concat_arrays([arrays.plain(table[name]) for table in found])
    columns = {prefix + name: values for name, values in columns.items()}
    if output is None:
        return {name: np.asarray(values) for name, values in columns.items()}
    return write_columns(columns, output, to, tuple(prefix + n for n in scorer.probability_names()))
