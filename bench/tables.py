"""Scores ten million short rows as CSV and Parquet, beside the same text as plain lines."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from measure import anygram, heading, row
from workbench import Bench

ROWS = 10_000_000
DISTINCT = 200_000  # texts, which are repeated
WORDS = 8  # short rows are the hard case: a table's cost is by the row, and scoring's by the word


def write_tables(corpus: Path, work: Path, rows: int) -> None:
    with open(corpus / "train.txt", encoding="utf-8") as file:
        texts = [" ".join(line.split()[:WORDS]) for line in islice(file, DISTINCT)]
    block = pa.array(texts)
    conditions = pa.array(np.resize(["control", "treated"], len(block)))
    schema = pa.schema({"id": pa.int64(), "condition": pa.string(), "text": pa.string()})
    with (
        open(work / "rows.txt", "w", encoding="utf-8") as lines,
        pa.csv.CSVWriter(work / "rows.csv", schema) as comma,
        pq.ParquetWriter(work / "rows.parquet", schema) as parquet,
    ):
        for first in range(0, rows, len(block)):
            ids = np.arange(first, first + len(block))
            table = pa.table([ids, conditions, block], schema=schema)[: rows - first]
            lines.write("\n".join(texts[: len(table)]) + "\n")
            comma.write_table(table)
            parquet.write_table(table)


def main(bench: Bench) -> None:
    work, model = bench.work, bench.path("kn")
    heading("Scoring tables", "rows", "format", "seconds", "against lines (at most 2)", "peak MB")
    for count in ROWS // 10, ROWS:
        write_tables(bench.folder, work, count)
        runs = {
            kind: anygram("score", model, work / f"rows.{kind}", "-o", work / f"out.{written}")
            for kind, written in (("txt", "tsv"), ("csv", "csv"), ("parquet", "parquet"))
        }
        for kind, run in runs.items():
            ratio = run.seconds / runs["txt"].seconds
            row(f"{count:,}", kind, f"{run.seconds:.2f}", f"{ratio:.2f}", f"{run.megabytes:.0f}")
