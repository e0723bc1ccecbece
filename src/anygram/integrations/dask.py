"""Scoring on Dask, of files on a shared disk or in any store that fsspec reaches."""

import os
import pickle
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from anygram.analysis.collection import COLUMNS, score_texts
from anygram.analysis.selection.files import Earlier, Job, Models, ScoreOptions, renaming
from anygram.analysis.selection.summary import Summary
from anygram.corpus.sources import corpus_files
from anygram.errors import AnygramError, FileError, InputError, OptionError, check_path, require
from anygram.formats.files import FileName, extension
from anygram.formats.guard import check_output
from anygram.formats.mapped import ALIGNMENT, file_bytes
from anygram.formats.tables.options import EXTENSIONS
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.models.parts import permissions_of
from anygram.training.run.cluster import check_shared, connect, connected, results, say_if_idle
from anygram.training.run.scratch import Scratch, fresh_path, remove_folder

_URL = re.compile(r"([a-z][a-z0-9+]+)://?")  # a Path drops the second slash

StorageOptions = Mapping[str, Any] | None


class _Place(NamedTuple):
    """A file or a folder. `store` is an fsspec file system, or None for the local one."""

    path: str
    store: Any = None

    def __str__(self) -> str:
        return self.store.unstrip_protocol(self.path) if self.store else self.path

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def open(self, mode: str) -> Any:
        return self.store.open(self.path, mode) if self.store else open(self.path, mode)


class _Parcel:
    """A model that travels as one string of bytes, so that its arrays arrive aligned.

    Where the workers share a disk, they map the arrays from a file there instead.
    """

    def __init__(
        self, pickled: bytes, path: Path | None = None, spans: Iterable[slice] = ()
    ) -> None:
        self.arguments = pickled, path, spans
        whole = file_bytes(path) if path else b""
        self.model: Model = pickle.loads(pickled, buffers=[whole[span] for span in spans])

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, self.arguments


def score_files(
    model: Model | FileName,
    sources: FileName | Iterable[FileName],
    folder: FileName,
    client: Any,
    *,
    against: Model | FileName | None = None,
    storage_options: StorageOptions = None,
    on_malformed: Callable[[str], object] | None = None,
    **options: Unpack[ScoreOptions],
) -> Summary:
    """Has workers score each file into one of the same name in a folder; plain text gains `.tsv`.

    Takes the options of `anygram.score_file`. A name may be a URL such as s3://crawl/*.jsonl, which
    fsspec opens with `storage_options`; other names must be on a disk that the workers see. Rows
    are ranked among those of all the files.
    """
    job = Job.of(options, against is not None)
    job = replace(job, threads=job.threads or 1, progress=False)
    names = [sources] if isinstance(sources, (str, os.PathLike)) else list(sources)
    inputs = [file for name in names for file in _files(name, storage_options)]
    if not inputs:
        raise InputError("there is nothing to score; name at least one file")
    if os.fspath(folder) == "-":
        raise OptionError("a cluster writes a file for each input; name a folder with -o")
    if options.get("group") is not None and len(inputs) > 1:
        raise OptionError("a cluster scores each file alone, and a group may span files; join them")
    target = _place(folder, storage_options)
    outputs = _outputs(inputs, target, options.get("to"))

    with connected(client) as client, _staging(target) as hidden:
        staging, tolerant = None if hidden.store else Path(hidden.path), on_malformed is not None
        if staging is not None:
            check_shared(client, staging, "name a shared folder, or a URL")
        models = (each for each in (model, against) if each is not None)
        parcels = [_sent(each, client, storage_options, staging) for each in models]
        tasks = [_Task(*f, staging, tolerant, job) for f in zip(inputs, outputs, strict=True)]

        def run(functions: Iterable[Any], *arguments: Any) -> Generator[Any, None, None]:
            futures = [
                client.submit(function, *arguments, key=f"score-{os.urandom(8).hex()}")
                for function in functions
            ]
            try:
                yield from results(futures)
            finally:
                client.cancel(futures)

        def passed(tasks: list[_Task]) -> Iterator[Any]:
            with closing(run(tasks, *parcels)) as done:
                for result, faults in done:
                    for fault in faults if on_malformed is not None else ():
                        on_malformed(fault)  # type: ignore[misc]
                    yield result

        if job.criteria.ranks:
            spools = [hidden._replace(path=f"{hidden.path}/{i}.scores") for i in range(len(tasks))]
            stamps = list(
                passed([t._replace(output=s) for t, s in zip(tasks, spools, strict=True)])
            )
            settled = job.criteria.settled(spools, lambda f, s: run(partial(f, one) for one in s))
            tasks = [
                task._replace(job=replace(job, criteria=criteria), earlier=Earlier(spool, stamp))
                for task, criteria, spool, stamp in zip(tasks, settled, spools, stamps, strict=True)
            ]
        return sum(passed(tasks), Summary())


def fetch_model(name: FileName, storage_options: StorageOptions = None) -> Model:
    """Opens a model, whose name may be a URL."""
    with ExitStack() as stack:
        return load(_fetched(_place(name, storage_options), stack))


def score_dataframe(
    model: Model | FileName, frame: Any, client: Any, field: str = "text", adapt: str | None = None
) -> Any:
    """A lazy Dask dataframe with the columns log_prob, symbols, oov and perplexity added.

    Given an address, it makes that cluster Dask's default, so that the frame is computed there.
    """
    if field not in frame.columns:
        raise InputError(f"there is no column {field!r}; there are {list(frame.columns)}")
    if taken := [name for name in COLUMNS if name in frame.columns]:
        raise InputError(f"a score would replace the column {taken[0]!r}; rename it first")
    client = _default_client(client) if isinstance(client, str) else connect(client)
    say_if_idle(client)
    kinds = dict(zip(COLUMNS, ("float64", "int64", "int64", "float64"), strict=True))
    meta = frame._meta.assign(**dict.fromkeys(COLUMNS, 0)).astype(kinds)
    parcel = require("dask", "dask").delayed(_sent(model, client, None, None))
    return frame.map_partitions(_score_partition, parcel, field, adapt, meta=meta)


@cache
def _default_client(address: str) -> Any:
    return connect(address, default=True)


def _score_partition(frame: Any, parcel: _Parcel, field: str, adapt: str | None) -> Any:
    return frame.assign(**score_texts(parcel.model, frame[field], adapt=adapt, threads=1))


def _sent(
    model: Model | FileName, client: Any, storage_options: StorageOptions, shared: Path | None
) -> Any:
    """A future for a model. The scheduler keeps its bytes, so it outlives every worker."""
    model = model if isinstance(model, Model) else fetch_model(model, storage_options)
    buffers: list[pickle.PickleBuffer] = []
    pickled, path, spans = (
        pickle.dumps(model, 5, buffer_callback=buffers.append if shared else None),
        None,
        [],
    )
    if shared is not None:
        path = fresh_path(shared)
        path.touch(permissions_of(model))
        with open(path, "wb") as file:
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                spans.append(slice(file.tell(), file.tell() + buffer.raw().nbytes))
                file.write(buffer.raw())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Parcel, pickled, path, spans, pure=False)


class _Task(NamedTuple):
    """One pass over one file. It may run twice, or die at any point, and leaves no part behind.

    While the job has ranks to find, the output is a spool of scores, and the result a stamp.
    """

    source: _Place
    output: _Place
    staging: Path | None
    tolerant: bool
    job: Job
    earlier: Earlier | None = None

    def __call__(self, model: _Parcel, against: _Parcel | None = None) -> tuple[Any, list[str]]:
        models = Models(model.model, None if against is None else against.model)
        faults: list[str] = []
        with ExitStack() as stack:
            source = _fetched(self.source, stack)
            result = _new_folder(self.staging, stack) / self.output.name
            paths, report = [Path(source)], faults.append if self.tolerant else None
            with renaming({source: str(self.source)}, report) as on_malformed:
                found = (
                    self.job.spool(models, paths, result, on_malformed)
                    if self.job.criteria.ranks
                    else self.job.write(models, paths, result, on_malformed, self.earlier)
                )
            with _storage_errors("write", self.output):
                if self.output.store:
                    self.output.store.put_file(str(result), self.output.path)
                else:
                    if os.path.exists(self.output.path):
                        shutil.copymode(self.output.path, result)
                    result.replace(self.output.path)
        return found, faults


def _place(name: FileName, storage_options: StorageOptions) -> _Place:
    name = check_path("a file's name", name)
    name = re.sub(r"^file:(?://)?(?:/(?=\w:))?", "", name)  # local, so that the guard sees it
    url = _URL.match(name.replace(os.sep, "/"))
    if url is None or os.path.exists(name):
        return _Place(name if name == "-" else os.path.abspath(os.path.expanduser(name)))
    name = f"{url[1]}://{name[url.end() :].replace(os.sep, '/')}"
    with _storage_errors("open", name):
        store, path = require("fsspec", "dask").core.url_to_fs(name, **storage_options or {})
        store.invalidate_cache()
    return _Place(path, store)


def _files(name: FileName, storage_options: StorageOptions) -> list[_Place]:
    """The files that a name, a pattern or a folder stands for."""
    place = _place(name, storage_options)
    if place.store is None:
        paths = corpus_files(Path(place.path))
        if not all(path.is_file() for path in paths):
            raise InputError("a cluster scores files, not streams")
        return [_Place(str(path)) for path in paths]
    with _storage_errors("read", place):
        listing = place.store.glob if "*" in place.path or "?" in place.path else place.store.find
        found = listing(place.path, detail=True) or place.store.glob(place.path, detail=True)
    if files := [_Place(p, place.store) for p in sorted(found) if found[p]["type"] == "file"]:
        return files
    raise FileError(f"no such file: {str(place)!r}; check the name")


def _result_name(name: str, to: str | None) -> str:
    """A table keeps its name, unless it is converted or is a sheet of a kind that is only read."""
    own = EXTENSIONS.get(extension(name))
    kind = to or own or "tsv"
    if kind == own and (own != "xlsx" or extension(name) == ".xlsx"):
        return name
    return f"{name}.{'txt' if kind == 'text' else kind}"


def _outputs(inputs: list[_Place], folder: _Place, to: str | None) -> list[_Place]:
    """Where each input's result goes, which is never where an input is."""
    names = [_result_name(file.name, to) for file in inputs]
    if len(set(names)) < len(names):
        raise InputError("two files have one name, and so would their results; rename one")
    outputs = [_Place(f"{folder.path.rstrip('/')}/{name}", folder.store) for name in names]
    if clashes := set(map(str, outputs)) & set(map(str, inputs)):
        raise FileError(f"{min(clashes)} is also an input; choose another folder")
    with _storage_errors("make the folder", folder):
        (folder.store or os).makedirs(folder.path, exist_ok=True)
    if folder.store is None:
        # Only the input with an output's own inode can be that output under another name.
        by_inode = {os.stat(file.path).st_ino: file.path for file in inputs if not file.store}
        for path, _ in outputs:
            check_output(path, [os.path.exists(path) and by_inode.get(os.stat(path).st_ino)])
    return outputs


@contextmanager
def _staging(folder: _Place) -> Iterator[_Place]:
    """A hidden folder for scores and unfinished results, on the disk where the results will end."""
    path = f"{folder.path.rstrip('/')}/.{os.urandom(6).hex()}.partial"
    with _storage_errors("write in", folder):
        (folder.store or os).makedirs(path, exist_ok=True)
    try:
        yield _Place(path, folder.store)
    finally:
        if folder.store is None:
            remove_folder(Path(path))
        else:
            with suppress(OSError):  # a store of objects has no empty folders
                folder.store.invalidate_cache()
                folder.store.rm(path, recursive=True)


def _new_folder(staging: Path | None, stack: ExitStack) -> Path:
    if staging is not None:
        return Path(tempfile.mkdtemp(dir=staging))
    scratch = Scratch()
    stack.callback(scratch.remove)
    return scratch.folder


def _fetched(file: _Place, stack: ExitStack) -> str:
    """A local name for a file, which lasts as long as the stack."""
    if file.store is None:
        return file.path
    copy = _new_folder(None, stack) / "fetched" / file.name
    copy.parent.mkdir()
    with _storage_errors("read", file):
        file.store.get_file(file.path, str(copy))
    os.utime(copy, (0, 0))  # so that a second pass does not take its copy for a changed file
    return str(copy)


@contextmanager
def _storage_errors(action: str, place: object) -> Iterator[None]:
    try:
        yield
    except (AnygramError, MemoryError):
        raise
    except Exception as error:  # each store's client has errors of its own
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise FileError(f"cannot {action} {place}: {reason}") from error
