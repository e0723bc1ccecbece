"""Parquet, a batch at a time, with the schema kept and the scores as further columns."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from anygram.analysis.documents.base import Columns, Documents, Rows, missing_field
from anygram.errors import FileError, InputError, OptionError, require
from anygram.formats.files import display_name
from anygram.formats.output import open_output
from anygram.symbols import Array

pa = require("pyarrow", "parquet")
pq = require("pyarrow.parquet", "parquet")

BATCH_BYTES = 1 << 23
BATCH_ROWS = 1 << 14  # a dictionary-encoded column is far larger than the file says
CODECS = ("SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4")


class Parquet(Documents):
    schema: Any = None  # of the first file
    codec = "NONE"

    def chunks(self, path: Path) -> Iterator[Any]:
        name = display_name(path)
        if os.fspath(path) == "-":
            raise OptionError("Parquet cannot be read from standard input; name the file")
        try:
            with (
                open(path, "rb") as stream,
                pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as file,
            ):
                yield from self._batches(file, name)
        except OSError as error:
            raise FileError(f"cannot read {name}: {error.strerror or error}") from error
        except pa.ArrowException as error:
            raise InputError(f"{name} is not readable Parquet ({error}); copy it again") from error

    def _batches(self, file: Any, name: str) -> Iterator[Any]:
        schema = file.schema_arrow
        if self.schema is None:
            self.schema = schema
        elif not schema.equals(self.schema):
            raise InputError(f"{name} has other columns than the first file; score it by itself")
        empty = schema.empty_table()
        try:
            self._texts(empty)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if file.metadata.num_rows == 0:
            yield empty
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            if group.column(0).compression in CODECS:
                self.codec = group.column(0).compression
            size = min(1 + BATCH_BYTES * group.num_rows // (group.total_byte_size + 1), BATCH_ROWS)
            for batch in file.iter_batches(size, [index], use_threads=False):
                yield pa.Table.from_batches([batch], schema)

    def _texts(self, table: Any) -> Any:
        field = self.options.field
        while field not in table.column_names:
            if not any(pa.types.is_struct(kind) for kind in table.schema.types):
                raise InputError(missing_field(field, table.column_names))
            table = table.flatten()
        column = table.column(table.schema.get_all_field_indices(field)[-1])
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if str(kind) not in ("string", "large_string", "string_view", "null"):
            raise InputError(f"the field {field!r} holds {kind}; choose one of text with --field")
        return column.cast(pa.large_string())

    def parse(self, chunk: Any) -> Rows:
        column = self._texts(chunk)
        try:
            texts = column.fill_null("").to_pylist()
        except UnicodeDecodeError as error:
            raise InputError(f"the field {self.options.field!r} is not UTF-8; mend it") from error
        absent = np.asarray(column.is_null(), bool)
        return Rows(self.options.tokenizer.texts(texts, threads=1), chunk, absent)

    def render(self, rows: Rows, columns: Columns, kept: Array) -> Any:
        table = rows.source
        table = table.select(
            [i for i, name in enumerate(table.column_names) if name not in columns]
        )
        for name, values in columns.items():
            table = table.append_column(name, pa.array(values, mask=np.isnan(values)))
        return table if kept.all() else table.filter(pa.array(kept))

    @contextmanager
    def writer(self) -> Iterator[Callable[[Any], object]]:
        if os.fspath(self.options.output) == "-" and sys.stdout.isatty():
            raise OptionError("Parquet is not for a terminal; name a file with -o")
        with open_output(self.options.output) as stream, ExitStack() as stack:
            file = None

            def write(table: Any) -> None:
                nonlocal file
                file = file or stack.enter_context(
                    pq.ParquetWriter(stream, table.schema, compression=self.codec)
                )
                if table.num_rows:
                    file.write_table(table)

            yield write
