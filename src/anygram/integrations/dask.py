"""Scoring on Dask. The model goes to each worker once, whatever the number of tasks."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from anygram.analysis.collection import COLUMNS, Summary, score_file, score_texts
from anygram.corpus.sources import corpus_files
from anygram.errors import FileError, InputError, OptionError
from anygram.formats.files import FileName, extension
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.training.run.cluster import connected, results

ROWS_KEPT = (".jsonl", ".ndjson", ".json", ".parquet", ".pq")


def score_files(
    model: Model | FileName,
    sources: FileName | Iterable[FileName],
    folder: FileName,
    client: Any,
    *,
    on_malformed: Callable[[str], object] | None = None,
    **options: Any,
) -> Summary:
    """Has workers score each file into one of the same name in a folder; plain text gains `.tsv`.

    Takes the options of `anygram.score_file`. Workers must see the files and the folder.
    """
    names = [sources] if isinstance(sources, (str, os.PathLike)) else sources
    paths = [path.absolute() for path in corpus_files(list(map(Path, names)))]
    if not paths or not all(path.is_file() for path in paths):
        raise InputError("a cluster scores files; name at least one, and no stream")
    if os.fspath(folder) == "-":
        raise OptionError("a cluster writes a file for each input; name a folder with -o")
    outputs = [
        Path(folder, path.name + ("" if extension(path) in ROWS_KEPT else ".tsv")).absolute()
        for path in paths
    ]
    if len(set(outputs)) < len(outputs):
        raise InputError("two files have one name, and so would their results; rename one")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error

    options = {**options, "threads": options.get("threads") or 1, "progress": False}
    total = Summary()
    with connected(client) as client:
        shared, tolerant = _broadcast(model, client), on_malformed is not None
        tasks = [
            client.submit(_score_file, shared, path, output, tolerant, options, pure=False)
            for path, output in zip(paths, outputs, strict=True)
        ]
        for summary, faults in results(tasks):
            total = Summary(*(a + b for a, b in zip(total, summary, strict=True)))
            for fault in faults if on_malformed is not None else ():
                on_malformed(fault)  # type: ignore[misc]
    return total


def score_dataframe(
    model: Model | FileName, frame: Any, client: Any, field: str = "text", adapt: str | None = None
) -> Any:
    """A lazy Dask dataframe with the columns log_prob, symbols, oov and perplexity added."""
    if field not in frame.columns:
        raise InputError(f"there is no column {field!r}; there are {list(frame.columns)}")
    import dask

    kinds = dict(zip(COLUMNS, ("float64", "int64", "int64", "float64"), strict=True))
    meta = frame._meta.assign(**dict.fromkeys(COLUMNS, 0)).astype(kinds)
    shared = dask.delayed(_broadcast(model, client))
    return frame.map_partitions(_score_partition, shared, field, adapt, meta=meta)


def _broadcast(model: Model | FileName, client: Any) -> Any:
    return client.scatter(
        model if isinstance(model, Model) else load(model), broadcast=True, hash=False
    )


def _score_file(
    model: Model, path: Path, output: Path, tolerant: bool, options: dict[str, Any]
) -> tuple[Summary, list[str]]:
    faults: list[str] = []
    on_malformed = faults.append if tolerant else None
    return score_file(model, path, output, on_malformed=on_malformed, **options), faults


def _score_partition(frame: Any, model: Model, field: str, adapt: str | None) -> Any:
    return frame.assign(**score_texts(model, frame[field], adapt=adapt, threads=1))
