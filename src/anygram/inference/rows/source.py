"""Whatever users give a model, as batches of rows."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from anygram._core.text.scanner import count
from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.biology import Records, Residues, records
from anygram.corpus.census import census
from anygram.corpus.kinds import file_kind
from anygram.corpus.options import SourceOptions, check_source
from anygram.corpus.parts import Lines
from anygram.corpus.sources import corpus_files, is_tabular, part_of, parts, text_items
from anygram.errors import OptionError
from anygram.formats.files import display_name
from anygram.formats.notices import warn
from anygram.formats.output import printable
from anygram.formats.tables import arrays
from anygram.formats.tables.options import TableOptions, is_table, listed, table_format, taken_name
from anygram.formats.tables.reading import read_rows, rereadable, with_field
from anygram.formats.tables.rows import Parse, Rows
from anygram.formats.tables.sequences import Grouped, can_reread, read_groups
from anygram.inference.rows.batch import Batch
from anygram.inference.rows.records import named_rows
from anygram.parallel import thread_map

APART = "lm_"

Result = TypeVar("Result")
Task = Callable[[], Batch]


class RowSource:
    """A table in memory; a Path or a list of them; or texts, as `Tokenizer.texts` takes them.

    Files can be read again and again. `on_malformed` is told of each row that is left out, and
    without it or `skip_malformed` the first is an error. `whole` keeps a table that has a token a
    row in one batch. `reserved` names the columns to come, which saves JSON Lines a second scan.
    `aliases` has the user's name for each file that is a copy of a stream.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        source: Any,
        options: SourceOptions,
        *,
        on_malformed: Callable[[str], object] | None = None,
        whole: bool = False,
        reserved: Sequence[str] = (),
        prefix: str = "",
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        if not (isinstance(prefix, str) and prefix.isprintable()):
            raise OptionError(f"prefix must be printable text, not {prefix!r:.60}")
        self.given, self.whole, self.prefix = source, whole, prefix
        self.aliases = aliases or {}
        self.options = check_source(options)
        self.tokenizer = tokenizer.reading(options)
        if on_malformed is not None:
            self.options = {**options, "skip_malformed": True}
        self.paths: list[Path] = [] if isinstance(source, str) else corpus_files(source)
        added = [*reserved, "file"] if reserved and len(self.paths) > 1 else reserved
        self.table = TableOptions.of(
            {**options, "on_malformed": on_malformed, "reserved": [prefix + n for n in added]}
        )
        if options.get("weight") is not None:
            raise OptionError("weights count in training and evaluation; leave out --weight")
        self.kinds = [
            table_format(path, self.table) if is_tabular(path, options) else None
            for path in self.paths
        ]
        self.is_table = is_table(source) or any(self.kinds)
        if self.is_table and not all(self.kinds):
            raise OptionError("the files mix tables and plain text; give each kind by itself")
        if self.table.names_columns and not self.is_table:
            raise OptionError("only tables have columns; leave out --field, --group and --sort")
        if reserved and not prefix and (taken := self._namesakes(added)):
            self.prefix = APART
            self.table = dataclasses.replace(self.table, reserved=[APART + n for n in added])
            warn(f"the table keeps its own {listed(taken)}; the new columns begin with {APART}")
        self.grouped = self.table.group is not None or self.table.sort is not None

    def _namesakes(self, names: Sequence[str]) -> list[str]:
        """Parquet columns with these names, unless one holds floats, as an earlier score would."""
        fields = []
        for path, kind in zip(self.paths, self.kinds, strict=True):
            if kind == "parquet" and rereadable(path):
                schema = next(read_rows(path, self.table))().table.schema
                fields += [field for field in schema if field.name in names]
        if any(pa.types.is_floating(field.type) for field in fields):
            return []
        return sorted({field.name for field in fields})

    def __iter__(self) -> Iterator[Batch]:
        """The batches in order, each with its place in its file."""
        source = first = 0
        for batch, _ in self.map(lambda batch: batch.corpus, 1):
            batch.first = first = first if batch.source == source else 0
            source, first = batch.source, first + len(batch)
            yield batch

    def watched(self) -> Iterator[Batch]:
        """The batches, and then a warning if together they are the tokeniser's training text."""
        size = len(self.tokenizer.vocabulary)
        counts = np.zeros(size, np.int64)
        for batch in self:
            counts += count(batch.corpus.ids, size)
            yield batch
        if census(counts) == self.tokenizer.census != 0:
            warn(
                "this is the model's training text, where surprisal is too low;"
                " `anygram folds` gives each symbol's under a model that did not see it"
            )

    def map(
        self, function: Callable[[Batch], Result], threads: int | None
    ) -> Iterator[tuple[Batch, Result]]:
        """The batches in order, each parsed and given to a function on one of many threads."""

        def work(task: Task) -> tuple[Batch, Result]:
            batch = task()
            return batch, function(batch)

        for batch, result in thread_map(work, self._tasks(), threads):
            if batch.rows is not None and not self.grouped:
                self.table.report(batch.rows.faults)
            yield batch, result

    def _tasks(self) -> Iterator[Task]:
        if self.grouped:
            yield from self._groups()
            return
        for index, source in enumerate(self.paths or [self.given]):
            make = partial(Batch, self.tokenizer, file=self._name(source), source=index)
            if self.is_table:
                batches, chosen = with_field(read_rows(source, self.table), self.table)
                yield from (partial(self._of_rows, make, b, str(chosen.field)) for b in batches)
            elif isinstance(source, Corpus):
                yield partial(make, {}, source)
            elif (
                self.paths
                and isinstance(self.tokenizer.rules, Residues)
                and file_kind(source, self.options) != "midi"
            ):
                found = records(source, self.options)
                for batch in chain([next(found, Records(b"", b"", b""))], found):
                    yield partial(self._of_records, make, batch, display_name(source))
            else:
                read = parts(text_items(source), self.tokenizer.rules, self.options)
                yield from (
                    partial(make, {}, p) for p in chain([next(read, Lines(b"", True))], read)
                )

    def _of_records(self, make: Callable[..., Batch], found: Records, source: str) -> Batch:
        part = Lines(found.sequences, False)
        if found.sequences and not found.names:  # a bare sequence on each line
            return make(self.options, part)
        return make(self.options, part, named_rows(found, source), records=found)

    def _name(self, source: Any) -> str | None:
        if len(self.paths) < 2:
            return None
        return printable(self.aliases.get(str(source)) or display_name(source))

    def _of_rows(self, make: Callable[..., Batch], parse: Parse, field: str) -> Batch:
        rows = parse()
        cells = rows.cells(field)
        return make(self.options, part_of(cells), rows, rows.name_of(field), cells.absent)

    def _groups(self) -> Iterator[Task]:
        sources = self.paths or [self.given]

        def opened() -> Iterator[Parse]:
            for source in sources:
                for parse in read_rows(source, self.table):
                    yield partial(self._named, parse, self._name(source))

        for grouped in read_groups(opened, can_reread(sources), self.table, self.whole):
            yield partial(self._of_groups, grouped)

    def _named(self, parse: Parse, name: str | None) -> Rows:
        """A sequence may span files, so here each row holds the name of its own."""
        rows, column = parse(), self.prefix + "file"
        if name is None:
            return rows
        if column in rows.table.column_names:
            raise taken_name(rows.source, column)
        table = arrays.table_of({column: pa.repeat(name, len(rows))}, rows.table)
        return Rows(table, rows.source, rows.place, rows.faults)

    def _of_groups(self, grouped: Grouped) -> Batch:
        rows, cells, order, field = grouped
        part, field = part_of(cells), rows.name_of(field)
        return Batch(self.tokenizer, self.options, part, rows, field, None, order, cells.ends)
