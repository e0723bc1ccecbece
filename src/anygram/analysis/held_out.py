"""Held-out surprisal, laid on the rows of the input that it came from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from anygram.analysis.scored import Scored, span_sums
from anygram.corpus.sources import corpus_files
from anygram.errors import InputError
from anygram.formats.files import FileName
from anygram.formats.guard import check_output
from anygram.formats.tables import arrays
from anygram.formats.tables.options import TABLE_FORMATS
from anygram.formats.tables.settling import settled
from anygram.formats.tables.writing import Piece, output_format, write_pieces
from anygram.inference.alignment import Alignment, First, Sum
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import collect_rows, joined, write_rows
from anygram.inference.rows.source import RowSource
from anygram.symbols import BREAK, END, START, Array, Floats

Laid = tuple[Batch, Floats, Array]  # a batch, and the bits and the fold of each of its ids


def held_out_rows(
    scored: Scored, assignment: Array, output: FileName | None, by: str, oddest: int | None,
    to: str | None, prefix: str,
) -> Any:  # fmt: skip
    """Reads the input again, and writes its rows to an output, or without one returns them."""
    paths: list[Path] = corpus_files(scored.source)
    source = RowSource(
        scored.corpus.tokenizer, paths or scored.source, scored.options, whole=True, prefix=prefix,
        aliases=scored.aliases,
    )  # fmt: skip

    def added(batch: Batch, bits: Floats, folds: Array) -> Added:
        if by == "sequence":
            return _by_sequence(batch, bits, folds, scored.end)
        return Alignment(batch, by, scored.end).added({"fold": First(folds), "bits": Sum(bits)})

    results = ((laid[0], added(*laid)) for laid in _laid(source, scored, assignment))
    if oddest is not None:
        return _oddest(source, list(results), oddest, output, to)
    if output is None:
        return collect_rows(source, results)
    return write_rows(source, results, output, to)


def _laid(source: RowSource, scored: Scored, assignment: Array) -> Iterator[Laid]:
    """Rows have the corpus's sequences, and blank ones besides, but no second strands."""
    whole, done = scored.corpus, 0
    lengths = np.diff(whole.offsets)
    given = np.ones(len(whole), bool)
    given[1::2] = "both_strands" not in whole.tokenizer.options
    positions = np.flatnonzero(np.repeat(given & (lengths > 2), lengths))
    for batch in source:
        ids, sizes = batch.corpus.ids, np.diff(batch.corpus.offsets)
        filled = np.repeat(sizes > 2, sizes)
        mine = positions[done : (done := done + int(filled.sum()))]
        if not np.array_equal(ids[filled], whole.ids[mine]):
            raise InputError(
                "the input's rows are not the sequences that were scored;"
                " leave it unchanged meanwhile, and give it a sequence a line"
            )
        bits, folds = np.full(len(ids), np.nan), np.ma.masked_all(len(ids), np.int64)
        bits[filled] = scored.bits[mine]
        folds[filled] = assignment[whole.offsets.searchsorted(mine, "right") - 1] + 1
        yield batch, bits, folds


def _by_sequence(batch: Batch, bits: Floats, folds: Array, end: bool) -> Added:
    corpus = batch.corpus
    counted = ~np.isin(corpus.ids, (START, BREAK) if end else (START, BREAK, END)) & ~np.isnan(bits)
    symbols = span_sums(counted, corpus.rows)
    totals = np.where(symbols > 0, span_sums(np.where(counted, bits, 0), corpus.rows), np.nan)
    with np.errstate(all="ignore"):
        perplexity = 2 ** (totals / symbols)
    columns = {
        "sequence": batch.first + np.arange(len(batch)),
        "fold": folds[corpus.rows[:-1]],
        "symbols": symbols.astype(np.int64),
        "bits": totals,
        "perplexity": perplexity,
    }
    if batch.rows is not None:  # its rows name themselves
        del columns["sequence"]
    return Added(columns)


def _oddest(
    source: RowSource, results: list[tuple[Batch, Added]], count: int, output: FileName | None,
    to: str | None,
) -> Any:  # fmt: skip
    perplexity = np.concatenate([added.columns["perplexity"] for _, added in results])
    worst = np.argsort(-perplexity, kind="stable")[: min(count, np.sum(~np.isnan(perplexity)))]
    chosen, kept, first = np.sort(worst), [], 0
    for batch, added in results:
        rows = chosen[slice(*chosen.searchsorted([first, first + len(batch)]))] - first
        columns = {name: values[rows] for name, values in added.columns.items()}
        shown = batch.rows is None and bool(source.paths)
        kept.append((batch, Added(columns, rows, with_text=shown or None)))
        first += len(batch)
    order = chosen.searchsorted(worst)
    if output is None:
        table = collect_rows(source, kept)
        return {n: c[order] for n, c in table.items()} if type(table) is dict else table.take(order)
    check_output(output, source.paths)
    kind = output_format(output, to, next((k for k in source.kinds if k in TABLE_FORMATS), "tsv"))
    tables = settled((joined(source, *each) for each in kept), typed=kind not in ("csv", "tsv"))
    return write_pieces([Piece(arrays.take(pa.concat_tables(list(tables)), order))], output, kind)
