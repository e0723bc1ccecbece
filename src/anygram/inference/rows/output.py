"""Rows with their new columns: streamed to a file, or gathered in memory."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from anygram._core.text.rows import Style, compose
from anygram.corpus.kinds import KINDS
from anygram.corpus.parts import Lines
from anygram.errors import OptionError
from anygram.formats.files import FileName, extension
from anygram.formats.guard import check_output
from anygram.formats.tables import arrays
from anygram.formats.tables.jsonl import JsonRows
from anygram.formats.tables.options import EXTENSIONS, TABLE_FORMATS, is_table, taken_name
from anygram.formats.tables.settling import settled
from anygram.formats.tables.writing import Piece, output_format, render, write_pieces
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.records import record_lines
from anygram.inference.rows.source import RowSource
from anygram.parallel import thread_map
from anygram.symbols import Offsets

Results = Iterable[tuple[Batch, Added]]


def write_rows(
    source: RowSource,
    results: Results,
    output: FileName = "-",
    to: str | None = None,
    *,
    default: str | None = None,
    threads: int | None = None,
) -> None:
    """Writes each batch's rows beside their new columns, in constant memory.

    The format is `to`, or that of the output's name, or `default`, or that of the input. Scored
    records can also be written as FASTA or FASTQ, which have no room for the scores.
    """
    check_output(output, source.paths)
    named = KINDS.get(extension(output))
    output_format(output, to, "tsv")  # so that a wrong name is refused before the work
    results = iter(results)
    first = batch, added = next(results)
    if named == "midi" or (named and (to or not _only_scores(added))):
        raise OptionError(f"these rows cannot be written as {named.upper()}; try -o scores.tsv")
    as_they_came = not (added.columns or to or extension(output) in EXTENSIONS)
    if named is None and as_they_came and batch.records is not None:
        named = "fastq" if batch.records.qualities else "fasta"
    sniffed = "jsonl" if isinstance(batch.rows, JsonRows) else "tsv"
    kind = next((kind for kind in source.kinds if kind in TABLE_FORMATS), sniffed)
    format = output_format(output, to, default or kind)

    def work(result: tuple[Batch, Added]) -> Piece:
        batch, added = result
        rows = batch.rows
        if named is not None:
            return Piece(lines=record_lines(batch.records, added.rows, named))
        if (
            format == "jsonl"
            and isinstance(rows, JsonRows)
            and not _drops_text(source, batch, added)
        ):
            exact = tuple(source.prefix + name for name in added.exact)
            chosen = _table_rows(batch, added)
            return Piece(lines=rows.spliced(_new(source, batch, added), chosen, exact))
        if rows is None and as_they_came:
            spans = arrays.line_spans(_text_lines(batch), added.rows)
            return Piece(
                lines=compose(len(spans[1]), [(Style.VERBATIM, *spans)], [b"", b"\n"], 9)[0]
            )
        return render(joined(source, batch, added), format)

    write_pieces(thread_map(work, chain([first], results), threads), output, format)


def collect_rows(source: RowSource, results: Results) -> Any:
    """All the rows: a pandas or Arrow table if one was given, and otherwise columns in a dict."""
    if hasattr(source.given, "iloc") and is_table(source.given):
        return _frame(source, results)
    if is_table(source.given):
        return pa.concat_tables([arrays.unmarked(joined(source, *each)) for each in results])
    carried, new = [], []
    for batch, added in results:
        if batch.rows is not None:
            carried.append(_carried(source, batch, added))
        new.append(_new(source, batch, added))
    columns = {}
    if carried and carried[0].num_columns:
        table = pa.concat_tables(settled(carried, typed=True))
        columns = dict(zip(table.column_names, map(np.asarray, table.columns), strict=True))
    return columns | _concatenated(new)


def joined(source: RowSource, batch: Batch, added: Added) -> Any:
    """A batch's rows beside their new columns, as an Arrow table."""
    columns = _new(source, batch, added)
    base = None if batch.rows is None else _carried(source, batch, added)
    exact = tuple(source.prefix + name for name in added.exact)
    return arrays.table_of(columns, base, (*exact, "text"))


def _only_scores(added: Added) -> bool:
    """Whether the new columns are a row's scores, which may have served only to choose it."""
    return not added.columns or "perplexity" in added.columns


def _table_rows(batch: Batch, added: Added) -> Offsets | None:
    leaders = None if added.members else batch.leaders()
    if leaders is None:
        return added.rows
    return leaders if added.rows is None else leaders[added.rows]


def _drops_text(source: RowSource, batch: Batch, added: Added) -> bool:
    if added.with_text is None:  # a sequence's first row would show only its first token
        return not source.is_table or (batch.order is not None and not added.members)
    return not added.with_text


def _carried(source: RowSource, batch: Batch, added: Added) -> Any:
    assert batch.rows is not None
    table = batch.rows.table
    if _drops_text(source, batch, added) and batch.field in table.column_names:
        table = table.drop_columns(batch.field)
    for name in _new(source, batch, added):
        if name in table.column_names:
            raise taken_name(batch.rows.source, name)
    rows = _table_rows(batch, added)
    return table if rows is None or not table.num_columns else arrays.take(table, rows)


def _new(source: RowSource, batch: Batch, added: Added) -> dict[str, Any]:
    columns = added.columns
    if batch.file is not None and columns:
        count = len(next(iter(columns.values())))
        columns = {"file": pa.repeat(batch.file, count)} | columns
    columns = {source.prefix + name: values for name, values in columns.items()}
    if added.with_text and not source.is_table:
        lines = _text_lines(batch).decode(errors="replace").encode()
        columns["text"] = arrays.from_lines(lines, added.rows)
    return columns


def _text_lines(batch: Batch) -> bytes:
    """Rows that are no table's, a line each."""
    if isinstance(batch.part, Lines):
        return batch.part.data
    rows = np.split(batch.corpus.ids, batch.corpus.rows[1:])[:-1]
    texts = batch.texts() or list(map(batch.tokenizer.decode, rows))
    return "".join(text.replace("\n", "\r") + "\n" for text in texts).encode(errors="replace")


def _concatenated(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    def whole(values: list[Any]) -> Any:
        if any(map(np.ma.is_masked, values)):
            return np.asarray(pa.chunked_array(list(map(arrays.from_numpy, values))))
        return (
            np.asarray(values[0])
            if len(values) == 1
            else np.concatenate([*map(np.asarray, values)])
        )

    return {name: whole([piece[name] for piece in pieces]) for name in pieces[0]}


def _frame(source: RowSource, results: Results) -> Any:
    """The user's own frame gives the rows, so that its index and its types are kept."""
    frame, chosen, new, first, dropped = source.given, [], [], 0, None
    for batch, added in results:
        assert batch.rows is not None
        rows = _table_rows(batch, added)
        chosen.append(first + (np.arange(len(batch.rows)) if rows is None else rows))
        new.append(_new(source, batch, added))
        first += len(batch.rows)
        dropped = batch.field if _drops_text(source, batch, added) else None
    kept = [index for index, name in enumerate(frame.columns) if str(name) != dropped]
    for name in set(new[0]) & set(frame.columns[kept]):
        raise taken_name("the table", name)
    return frame.iloc[np.concatenate(chosen), kept].assign(**_concatenated(new))
