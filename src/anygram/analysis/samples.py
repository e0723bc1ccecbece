"""Labelled samples in any form, read as one corpus with a label for each sequence."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus, ReadOptions, Tally, is_batch, read, remap, scan
from anygram.corpus.options import check_options
from anygram.corpus.reading import final_tokenizer
from anygram.corpus.sources import corpus_files
from anygram.errors import InputError
from anygram.formats.files import display_name
from anygram.formats.guard import permissions
from anygram.formats.tables.options import TableOptions, is_table
from anygram.symbols import Array


class Samples(NamedTuple):
    """A corpus, its labels in order, each sequence's place among them, and each one's samples."""

    corpus: Corpus
    classes: Array
    members: Array
    counts: Array

    def select(self, mask: Array) -> "Samples":
        counts = np.bincount(self.members[mask], minlength=len(self.classes))
        return Samples(self.corpus.select(mask), self.classes, self.members[mask], counts)


def read_samples(X: Any, y: Any, threads: int | None, reading: ReadOptions) -> Samples:
    """Reads what `Classifier.fit` takes."""
    check_options(reading)
    if y is None and isinstance(X, Mapping):
        classes = _classes(as_labels(list(X), len(X)))[0]
        return _read(classes, [X[label] for label in classes.tolist()], threads, reading)
    if isinstance(y, str) and (is_table(X) or corpus_files(X)):
        labels, tables, reading = _split_tables(corpus_files(X) or [X], y, reading)
        found = _read(_classes(labels)[0], tables, threads, reading)
        found.corpus.tokenizer.permissions &= permissions(corpus_files(X))
        return found
    samples = as_samples(X)
    if isinstance(samples, os.PathLike):
        raise InputError("fit takes a sample for each label; pass the file to anygram.read")
    classes, members = _classes(as_labels(y, len(samples)))
    counts = np.bincount(members)
    if isinstance(samples, Corpus):
        return Samples(read(samples, **reading), classes, members, counts)
    listed = np.fromiter(samples, object, len(samples))
    sources = [listed[members == k].tolist() for k in range(len(classes))]
    return _read(classes, sources, threads, reading)._replace(counts=counts)


def as_samples(X: Any) -> Any:
    """A list, a Corpus or a Path."""
    if isinstance(X, (Corpus, os.PathLike)):
        return X
    if isinstance(X, Mapping) or is_table(X):
        raise InputError(
            "a table is not a list of samples; pass the one column that holds the text,"
            " or give the name of the labels' column as y"
        )
    if not isinstance(X, Iterable) or not (is_batch(X) or isinstance(X, tuple)):
        raise InputError("expected a list of samples; put a single text in a list")
    return X.to_pylist() if hasattr(X, "to_pylist") else list(X)


def as_labels(y: Any, count: int) -> Array:
    """So many labels, all strings or all whole numbers."""
    listed = y.to_pylist() if hasattr(y, "to_pylist") else y.tolist() if hasattr(y, "tolist") else y
    if isinstance(listed, (str, Mapping)) or not isinstance(listed, Iterable):
        raise InputError(f"expected a list of labels, not {y!r:.60}")
    values = list(listed)
    if len(values) != count:
        raise InputError(f"there are {count:,} samples but {len(values):,} labels; give one each")
    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        return np.array(values, str)
    if all(issubclass(kind, (int, float, np.number, np.bool_)) for kind in kinds):
        labels = np.array(values)
        if labels.dtype.kind in "biu" or all(float(value).is_integer() for value in set(values)):
            return labels
    raise InputError("labels must be all strings or all whole numbers; drop or fill missing ones")


def _classes(labels: Array) -> tuple[Array, Array]:
    classes, members = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("there is only one class, or none; give samples of at least two labels")
    return classes, members


def _read(
    classes: Array, sources: Sequence[Any], threads: int | None, reading: ReadOptions
) -> Samples:
    """A source for each label, each read once, so that it may be a pipe."""
    units, pieces, ends, tally = [], [], [0], Tally()
    for label, source in zip(classes.tolist(), sources, strict=True):
        unit, parts = scan(source, threads=threads, **reading)
        ends.append(ends[-1])
        for piece in parts:
            tally.add(piece.vocabulary, piece.counts, piece.respelled)
            pieces.append(piece)
            ends[-1] += len(piece.ids)
        if ends[-1] == ends[-2]:
            where = "".join(f" in {display_name(path)}" for path in corpus_files(source)[:1])
            raise InputError(f"every sample of {label!r}{where} is blank; give it text, or drop it")
        units.append(unit)
        if not unit.splits_like(units[0]):
            raise InputError(
                f"{label!r} looks like {unit.name} and {classes.tolist()[0]!r} like"
                f" {units[0].name}; name the unit"
            )
    corpus = remap(pieces, final_tokenizer(tally, units[0], reading)[0])
    corpus.tokenizer.permissions &= permissions([p for each in sources for p in corpus_files(each)])
    counts = np.diff(corpus.offsets.searchsorted(ends))
    return Samples(corpus, classes, np.repeat(np.arange(len(classes)), counts), counts)


def _split_tables(
    sources: Sequence[Any], column: str, reading: ReadOptions
) -> tuple[Array, list[Any], ReadOptions]:
    """The labels in a column, in order; the rows of each; and the options to read those with."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from anygram.formats.tables import arrays
    from anygram.formats.tables.reading import read_rows
    from anygram.formats.tables.rows import Rows
    from anygram.formats.tables.settling import settled

    # A named column makes a table of a file whatever its extension.
    options = TableOptions.of({**reading, "field": reading.get("field") or column})
    batches, labels = [], []
    for rows in (parse() for source in sources for parse in read_rows(source, options)):
        options.report(rows.faults)
        values = rows.column(column, "label")
        names = pc.utf8_trim_whitespace(arrays.as_text(values))
        filled = (arrays.to_numpy(pc.binary_length(names)) > 0) & ~arrays.nulls(values)
        rows.check(filled, values, column, "a label")
        labels.append(as_labels(names if arrays.is_text(values.type) else values, len(values)))
        batches.append(rows.table)
    table = pa.concat_tables(list(settled(batches, typed=False)))
    others = table.drop_columns([name for name in table.column_names if name == column])
    field = reading.get("field") or Rows(others, rows.source, rows.place).text_field(options)
    classes, members = np.unique(np.concatenate(labels), return_inverse=True)
    if keys := rows.names(options.group):
        whole = Rows(table, rows.source, rows.place)
        named = {f"key {i}": whole.column(key, "group") for i, key in enumerate(keys)}
        groups = pa.table({**named, "label": members}).group_by(list(named))
        counts = groups.aggregate([("label", "count_distinct")])["label_count_distinct"]
        if (arrays.to_numpy(counts) > 1).any():
            raise InputError(f"{rows.source}: a group has two values of {column!r}; give it one")
    tables = [arrays.take(table, np.flatnonzero(members == k)) for k in range(len(classes))]
    return classes, tables, {**reading, "field": field, "format": None}
