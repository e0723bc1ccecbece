"""Parquet, a batch at a time, with its schema and compression kept."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.rows import Parse, Rows, counted

BATCH_BYTES = 1 << 22
BATCH_ROWS = 1 << 15  # a dictionary-encoded column is far larger than the file says
CODECS = ("SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4")
STORAGE = b"anygram:parquet"  # marks a schema with the options that write it as it was stored
NANOSECOND_REACH = 2**63 // 1000  # in microseconds


def read_parquet(stream: BinaryIO, source: str) -> Iterator[Parse]:
    try:
        file = pq.ParquetFile(stream)
        old_times = [column.path for column in file.schema if column.physical_type == "INT96"]
        opened = partial(pq.ParquetFile, stream, buffer_size=1 << 20, pre_buffer=False)
        file = opened(coerce_int96_timestamp_unit="us")
        if old_times and _within_nanoseconds(file, old_times):
            file = opened()
        schema, row = None, 1
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            size = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(size, 1), BATCH_ROWS)
            for batch in file.iter_batches(size, [index], use_threads=False):
                if schema is None:  # only now: pyarrow aborts if asked about a damaged column
                    codec = group.column(0).compression if group.num_columns else None
                    schema = _marked(file.schema_arrow, codec, bool(old_times))
                table = pa.Table.from_batches([batch], schema)
                yield partial(Rows, table, source, counted("row", row))
                row += len(batch)
        if row <= file.metadata.num_rows:
            raise pa.ArrowInvalid(f"it has {row - 1:,} of its {file.metadata.num_rows:,} rows")
        if schema is None:
            empty = _marked(file.schema_arrow, None, bool(old_times)).empty_table()
            yield partial(Rows, empty, source, str)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split())[:160]
        raise InputError(f"{source} is not readable Parquet ({reason}); copy it again") from error


def _marked(schema: Any, codec: str | None, old_times: bool) -> Any:
    storage = {
        "compression": codec if codec in CODECS else "NONE",
        "use_deprecated_int96_timestamps": old_times,
    }
    return schema.with_metadata((schema.metadata or {}) | {STORAGE: json.dumps(storage)})


def _within_nanoseconds(file: Any, paths: list[str]) -> bool:
    """Whether INT96 times fit Arrow's finest unit, which spans only the years 1678 to 2261."""
    for batch in file.iter_batches(columns=paths, use_threads=False):
        for column in batch.columns:
            if not pa.types.is_timestamp(column.type):
                return False
            if (pc.max(pc.abs(column.cast(pa.int64()))).as_py() or 0) >= NANOSECOND_REACH:
                return False
    return True


def write_parquet(stream: BinaryIO, first: Any, rest: Iterable[Any]) -> None:
    storage = json.loads(arrays.marked(first.schema, STORAGE) or "{}")
    first = arrays.unmarked(first)
    try:
        writer = pq.ParquetWriter(stream, first.schema, **storage)
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold a column ({error}); write JSON Lines") from None
    with writer as file:
        held, size = [first], first.nbytes
        for table in map(arrays.unmarked, rest):
            if size >= BATCH_BYTES:  # a strict filter would otherwise leave tiny row groups
                file.write_table(pa.concat_tables(held))
                held, size = [], 0
            held.append(table)
            size += table.nbytes + 1024
        file.write_table(pa.concat_tables(held))
