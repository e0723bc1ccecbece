"""Scores every document of a collection: a column in memory, or files of any size."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygram.analysis.documents.base import Columns, Documents, Format
from anygram.analysis.documents.jsonl import JsonLines
from anygram.analysis.documents.lines import TextLines
from anygram.corpus import Corpus, is_batch
from anygram.corpus.sources import corpus_items
from anygram.corpus.units import FORMATS as RECORD_FORMATS
from anygram.errors import InputError, OptionError, check_choice, check_number, check_path
from anygram.formats.files import FileName, display_name, extension
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.parallel import thread_map
from anygram.progress import track
from anygram.symbols import BREAK, Array

COLUMNS = ("log_prob", "symbols", "oov", "perplexity")
FORMATS = ("text", "jsonl", "parquet")
_EXTENSIONS = (
    dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
    | dict.fromkeys([".parquet", ".pq"], "parquet")
    | dict.fromkeys([".csv", ".tsv"], "table")
)


class Summary(NamedTuple):
    """Counts of rows: all that were read, those written, those with null text, those skipped."""

    rows: int = 0
    kept: int = 0
    null: int = 0
    malformed: int = 0


def score_texts(
    model: Model | FileName, texts: Any, *, adapt: str | None = None, threads: int | None = None
) -> Columns:
    """The columns log_prob, symbols, oov and perplexity for a list, Series or Arrow array of texts.

    A missing text has no symbols, and NaN for its log probability and perplexity.
    """
    model = model if isinstance(model, Model) else load(model)
    absent = None
    if hasattr(texts, "to_pylist") and not hasattr(texts, "columns"):
        texts = texts.to_pylist()
    if not is_batch(texts):
        raise InputError("score_texts takes a list or a column of texts; put one text in a list")
    if hasattr(texts, "isna") and not hasattr(texts, "columns"):
        texts = texts.to_numpy(object, na_value=None)
    if isinstance(texts, (list, Iterator)) or getattr(texts, "dtype", None) == np.dtype(object):
        texts = list(texts)
        missing = [text is None or (type(text) is float and text != text) for text in texts]
        if any(missing):
            absent = np.array(missing)
            texts = ["" if gone else text for text, gone in zip(texts, missing, strict=True)]
    return _columns(model, model.tokenizer.texts(texts, threads=threads), absent, adapt, threads)


def score_file(
    model: Model | FileName,
    source: FileName | Iterable[FileName],
    output: FileName = "-",
    *,
    field: str | None = None,
    format: str | None = None,
    min_perplexity: float | None = None,
    max_perplexity: float | None = None,
    scores: bool = True,
    with_text: bool = False,
    prefix: str = "",
    on_malformed: Callable[[str], object] | None = None,
    adapt: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Summary:
    """Streams text, JSON Lines or Parquet to `output`, in order, with each row's scores.

    `field` names the text, "text" by default, with dots for nested names. Thresholds keep only the
    rows within them. Without `scores`, rows are written as they came. A malformed row raises
    InputError, unless `on_malformed` is given: that gets the message, and the row is left out.
    """
    filters = min_perplexity is not None or max_perplexity is not None
    low = 0 if min_perplexity is None else check_number("min_perplexity", min_perplexity, 0)
    high = (
        math.inf if max_perplexity is None else check_number("max_perplexity", max_perplexity, low)
    )
    sources = source if isinstance(source, Iterable) and not isinstance(source, str) else [source]
    named = [Path(check_path("source", name)) for name in sources]
    paths = [path for path in corpus_items(named) if isinstance(path, Path)]
    check_path("output", output)
    kind = _format_of(paths, output, format, field)
    field = "text" if field is None else field
    if not all(isinstance(text, str) and text.isprintable() for text in (prefix, field)):
        raise OptionError("the field and the prefix must be printable text")
    names = [prefix + name for name in COLUMNS] if scores else []
    if {field, field.partition(".")[0]} & set(names):
        raise OptionError(f"a score would replace the field {field!r}; name them with --prefix")
    if kind == "text" and scores and not (with_text or filters) and _is_among(output, paths):
        raise OptionError(f"scores alone would replace the text in {output}; name another output")
    loaded = model if isinstance(model, Model) else load(model)
    documents = _documents(kind)(
        Format(loaded.tokenizer, names, field, encoding, output, bool(with_text) or filters)
    )

    def chunks() -> Iterator[tuple[Path, bool, Any]]:
        for path in paths:
            for number, chunk in enumerate(documents.chunks(path)):
                if number == 0 and kind == "text" and format is None:
                    _refuse_other_formats(chunk, path)
                yield path, number == 0, chunk

    def work(item: tuple[Path, bool, Any]) -> tuple[Any, ...]:
        rows = documents.parse(item[2])
        columns = _columns(loaded, rows.corpus, rows.absent, adapt, 1)
        perplexity = columns["perplexity"]
        kept = (low <= perplexity) & (perplexity <= high) | (not filters)
        kept[[row for row, _ in rows.faults]] = False
        absent = 0 if rows.absent is None else np.count_nonzero(rows.absent)
        counts = Summary(
            len(kept) - rows.blank,
            int(np.count_nonzero(kept)) - (0 if filters else rows.blank),
            int(absent) - rows.blank - len(rows.faults),
            len(rows.faults),
        )
        rendered = documents.render(rows, dict(zip(names, columns.values(), strict=False)), kept)
        return *item[:2], len(kept), rows.faults, counts, rendered

    total, line = Summary(), 0
    with documents.writer() as write:
        results = track(thread_map(work, chunks(), threads), "chunks scored", progress)
        for path, opens_file, lines, faults, counts, rendered in results:
            line = 0 if opens_file else line
            for row, cause in faults:
                message = f"{display_name(path)}, line {line + row + 1}: {cause}"
                if on_malformed is None:
                    raise InputError(f"{message}; mend it, or go on with --skip-malformed")
                on_malformed(message)
            write(rendered)
            line += lines
            total = Summary(*(a + b for a, b in zip(total, counts, strict=True)))
        if total.malformed and total.malformed == total.rows and _is_among(output, paths):
            raise InputError(f"every row is malformed, so {output} is left as it was")
    return total


def _columns(
    model: Model, corpus: Corpus, absent: Array | None, adapt: str | None, threads: int | None
) -> Columns:
    def by_row(positions: Array) -> Array:
        return np.diff(positions.searchsorted(corpus.rows)).astype(np.int64)

    log_prob = model.score_rows(corpus, adapt, threads)
    unscored = by_row(corpus.offsets[:-1]) + by_row(np.flatnonzero(corpus.ids == BREAK))
    symbols = np.diff(corpus.rows) - unscored
    if absent is not None:
        log_prob[absent], symbols[absent] = np.nan, 0
    with np.errstate(all="ignore"):
        perplexity = np.exp(-log_prob / symbols)
    return dict(zip(COLUMNS, (log_prob, symbols, by_row(corpus.oov), perplexity), strict=True))


def _format_of(paths: list[Path], output: FileName, format: str | None, field: str | None) -> str:
    if not paths:
        raise InputError("there is nothing to score; name at least one file")
    unnamed = "text" if field is None else "jsonl"
    kinds = {_EXTENSIONS.get(extension(path), unnamed) for path in paths}
    if format is not None:
        kinds = {check_choice("format", format, FORMATS)}
    if "table" in kinds:
        raise OptionError(
            "CSV and TSV are not read as tables; convert them to JSON Lines or Parquet,"
            " or score whole lines with --format text"
        )
    if len(kinds) > 1:
        raise OptionError(f"the files mix {' and '.join(sorted(kinds))}; score each kind by itself")
    (kind,) = kinds
    if kind == "text" and field is not None:
        raise OptionError("plain text has no fields; leave out --field")
    if records := RECORD_FORMATS.get(extension(output)):
        raise OptionError(f"{records} is read but not written; try -o scores.tsv")
    written = "table" if kind == "text" else kind
    if _EXTENSIONS.get(extension(output), written) != written:
        example = "scores.tsv" if kind == "text" else f"scored.{kind}"
        raise OptionError(f"{kind} is not converted to {extension(output)}; try -o {example}")
    return kind


def _documents(kind: str) -> type[Documents]:
    if kind == "parquet":
        from anygram.analysis.documents.parquet import Parquet

        return Parquet
    return JsonLines if kind == "jsonl" else TextLines


def _is_among(output: FileName, paths: list[Path]) -> bool:
    return os.path.isfile(output) and any(p.is_file() and p.samefile(output) for p in paths)


def _refuse_other_formats(chunk: bytes, path: Path) -> None:
    """JSON from a pipe has no extension, and would be scored with its keys and braces."""
    first = chunk.lstrip().partition(b"\n")[0]
    try:
        if not first.startswith(b"{") or not json.loads(first):
            return
    except (ValueError, RecursionError):
        return
    raise InputError(f"{display_name(path)} looks like JSON Lines; say --format jsonl or text")
