"""Mean surprisal over windows of each sequence, as a table or a genome browser's track."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram._core.text.rows import Style, compose
from anygram.errors import OptionError
from anygram.formats.files import FileName
from anygram.formats.tables import arrays
from anygram.formats.tables.writing import Piece, write_pieces
from anygram.inference.rows.batch import Added, Batch
from anygram.symbols import BREAK, END, START, Floats

BEDGRAPH = (".bedgraph", ".bg", ".bdg")


def window_means(batch: Batch, bits: Floats, window: int) -> Added:
    """Windows run from symbol `start` to before `end`. One with nothing scored has no row."""
    corpus = batch.corpus
    positions = np.flatnonzero((corpus.ids != START) & (corpus.ids != END))
    edges = positions.searchsorted(corpus.rows)
    lengths = np.diff(edges)
    counts = -(-lengths // window)
    rows = np.repeat(np.arange(len(lengths)), counts)
    starts = (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) * window
    scored = corpus.ids[positions] != BREAK
    sums, sizes = (
        np.add.reduceat(values, edges[rows] + starts, dtype=np.float64)
        for values in (np.where(scored, bits[positions], 0), scored)
    )
    rows, starts, means = rows[sizes > 0], starts[sizes > 0], sums[sizes > 0] / sizes[sizes > 0]
    columns = {
        "sequence": rows + batch.first,
        "start": starts,
        "end": np.minimum(starts + window, lengths[rows]),
        "bits": means,
    }
    return Added(columns, rows, with_text=False)


def write_bedgraph(results: Iterable[tuple[Batch, Added]], output: FileName) -> None:
    """A line for each window: the sequence's name, the start, the end and the mean."""

    def piece(batch: Batch, added: Added) -> Piece:
        columns = added.columns
        cells: list[Any] = [(Style.VERBATIM, *arrays.spans(_names(batch, added)))]
        cells += [(Style.WHOLE, columns["start"]), (Style.WHOLE, columns["end"])]
        cells.append((Style.ROUNDED, columns["bits"]))
        labels = [b"", b"\t", b"\t", b"\t", b"\n"]
        return Piece(lines=compose(len(columns["bits"]), cells, labels, ord("\t"))[0])

    write_pieces((piece(*each) for each in results), output, "tsv")


def _names(batch: Batch, added: Added) -> Any:
    """A browser knows a record by the first word of its name. Unnamed rows go by number."""
    if batch.rows is None or "name" not in batch.rows.table.column_names:
        if batch.file is not None:
            raise OptionError("a track of several files needs named records; write a table")
        return arrays.from_numpy(added.columns["sequence"]).cast(pa.string())
    names = pc.replace_substring_regex(arrays.as_text(batch.rows.column("name")), r"(?s)\s.*", "")
    leaders = batch.leaders()
    return names.take(arrays.from_numpy(added.rows if leaders is None else leaders[added.rows]))
