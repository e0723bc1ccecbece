"""FASTA and FASTQ records as rows, and back."""

from typing import Any

import numpy as np

from anygram._core.text.rows import Style, compose
from anygram.corpus.biology import Records
from anygram.errors import OptionError
from anygram.formats.tables import arrays
from anygram.formats.tables.rows import Rows
from anygram.symbols import Offsets

_LABELS = {"fasta": [b">", b"\n", b"\n"], "fastq": [b"@", b"\n", b"\n+\n", b"\n"]}


def named_rows(records: Records, source: str) -> Rows:
    names = arrays.from_lines(records.names.decode(errors="replace").encode())
    return Rows(arrays.table_of({"name": names}, exact=("name",)), source, "record {}".format)


def record_lines(records: Records | None, rows: Offsets | None, kind: str) -> Any:
    """Some records, by default all, as FASTA or FASTQ with each sequence on one line."""
    if records is None:
        raise OptionError(f"only records can be written as {kind.upper()}; try -o scores.tsv")
    if kind == "fastq" and records.names and not records.qualities:
        raise OptionError("FASTA has no qualities to write as FASTQ; end the name in .fa")
    chosen = np.arange(records.names.count(b"\n")) if rows is None else rows
    labels = _LABELS[kind]
    columns = [
        (Style.VERBATIM, *arrays.line_spans(part, chosen)) for part in records[: len(labels) - 1]
    ]
    return compose(len(chosen), columns, labels, ord("\t"))[0]
