"""One training run: its corpus, and the memory, disk and processors that it may use."""

import errno
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypedDict, TypeVar

import numpy as np

from anygram.corpus import Corpus, ReadOptions, read
from anygram.corpus.options import check_names, split_reading
from anygram.corpus.sources import corpus_files
from anygram.errors import AnygramError, FileError, check_path
from anygram.formats.mapped import FileArray, drop_pages
from anygram.parallel import thread_count, thread_map
from anygram.progress import track
from anygram.symbols import Array
from anygram.training.run.limits import cap_for, check_fits
from anygram.training.run.scratch import Scratch, check_scratch, remove_abandoned, write_array
from anygram.training.run.stores import LocalStore, Store
from anygram.version import __version__

Item = TypeVar("Item")
Result = TypeVar("Result")

OVERHEAD = 100 << 20  # the interpreter, the vocabulary and the ancestors
PER_THREAD = 80 << 20  # a shard at work, and results that wait their turn
SMALL_FILES = 1 << 18  # bytes of input too few to be worth asking how much memory there is
GROWTH = 100  # bytes of memory that a byte of input can take: compressed characters, held twice


class Resources(TypedDict, total=False):
    """What a run may use. None of these changes the model."""

    threads: int | None
    progress: bool | None
    memory: str | int | None  # a cap, such as "1G"; by default, what is available
    scratch: str | os.PathLike[str] | None  # a folder for what does not fit
    checkpoint: str | os.PathLike[str] | None  # a folder from which the run can resume
    client: Any  # a Dask client, or the address of a scheduler


class TrainOptions(ReadOptions, Resources, total=False):
    """What every trainer takes besides its own settings: how to read, and what to use."""


@dataclass
class Job:
    """A corpus, read and ready, and the means to work on it with this machine's threads."""

    corpus: Corpus
    threads: int
    progress: bool | None = None
    cap: float = math.inf
    scratch: Scratch = field(default_factory=Scratch)
    checkpoint: Path | None = None
    _stores: list[LocalStore] = field(default_factory=list)
    _saved: int = 0
    _others: str = ""

    def track(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
        """Shows progress over the items."""
        return track(items, label, self.progress, total)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields function(item) in order. Large arrays go in and out by `share` and `keeper`."""
        return thread_map(function, items, self.threads)

    def share(self, array: Array) -> Array | FileArray:
        """An array in the form in which it is given to a mapped function."""
        return array

    def keeper(self) -> Callable[[Array], Array | FileArray]:
        """What a mapped function does with a result that is of the corpus's size."""
        mapped = (
            isinstance(self.corpus.ids, np.memmap) and self._budget() < self.corpus.ids.nbytes * 8
        )
        return partial(write_array, self.scratch.folder) if mapped else np.asarray

    def blocks(self) -> Any:
        """What EM runs its passes with, or None for threads."""
        return None

    def store(self) -> Store:
        """A place for a new set of shards."""
        store = self._new_store()
        if self.checkpoint is None:
            return store
        from anygram.training.run.checkpoints import Checkpointed

        self._saved += 1
        return Checkpointed(store, self.checkpoint / f"store-{self._saved}{self._others}")

    def depends_on(self, corpus: Corpus) -> None:
        """Ties the checkpoint to a second corpus as well."""
        self._others += _fingerprint(corpus, None)

    def collect(self, parts: Iterable[Array], dtype: Any) -> Array:
        """Parts end to end: in memory, or in a nameless file once shards have gone to disk."""
        if self._spills():
            import tempfile

            with tempfile.TemporaryFile(dir=self.scratch.parent) as file:
                for part in parts:
                    file.write(part.data)
                file.flush()
                return np.memmap(file, dtype, "r")
        waiting = list(parts)[::-1]
        whole, end = np.empty(sum(map(len, waiting)), dtype), 0
        while waiting:  # each part goes as soon as it is copied
            part = waiting.pop()
            whole[end : (end := end + len(part))] = part
        return whole

    def _budget(self) -> float:
        return (self.cap - OVERHEAD - self.threads * PER_THREAD - self.corpus.ids.nbytes) * 0.6

    def _new_store(self) -> Store:
        self._stores.append(LocalStore(self.threads, self._budget(), self.scratch))
        return self._stores[-1]

    def _spills(self) -> bool:
        return any(store.spilling for store in self._stores)


@contextmanager
def training_job(source: Any, options: TrainOptions, recipe: object = None) -> Iterator[Job]:
    """Reads a corpus, and holds the resources to train on it.

    `recipe` is all else that decides the passes over shards, so that no run resumes another's.
    """
    check_names(options, TrainOptions)
    reading: Any = split_reading(options)[0]
    threads, progress = thread_count(options.get("threads")), options.get("progress")
    size, memory, client = _input_bytes(source), options.get("memory"), options.get("client")
    cap = cap_for(memory, small=size < SMALL_FILES)
    threads = threads_within(cap, threads)
    parent = options.get("scratch")
    check_scratch(parent)
    if options.get("checkpoint") is not None:
        check_path("checkpoint", options.get("checkpoint"))
    _tidy(None if parent is None else os.fspath(parent))
    scratch = Scratch(parent)
    with disk_errors(), ExitStack() as stack:
        stack.callback(scratch.remove)
        if client is not None:
            from anygram.training.run.cluster import ClusterJob, connected, read_on_cluster

            client = stack.enter_context(connected(client))
            corpus = read_on_cluster(client, source, scratch.folder, reading)
            job: Job = ClusterJob(corpus, threads, progress, cap, scratch, client=client)
        else:
            folder = scratch.folder if size * GROWTH > cap else None
            corpus = read(source, threads=threads, progress=progress, scratch=folder, **reading)
            job = Job(corpus, threads, progress, cap, scratch)
        if memory is not None and client is None:
            check_fits(corpus, cap, was_read=corpus is not source)
        if (checkpoint := options.get("checkpoint")) is not None:
            from anygram.training.run.checkpoints import claimed

            run = Path(checkpoint).resolve() / f"run-{_fingerprint(corpus, recipe)}"
            job.checkpoint = stack.enter_context(claimed(run))
        yield job


_tidy = cache(remove_abandoned)  # once is enough for the runs that need no scratch folder


def threads_within(cap: float, threads: int | None) -> int:
    """The threads asked for, or as many as half the cap has room for."""
    return int(max(1, min(thread_count(threads), cap / 2 / PER_THREAD)))


def _input_bytes(source: Any) -> float:
    """A rough size, or infinity for a stream."""
    if isinstance(source, Corpus):
        return source.ids.nbytes
    if files := corpus_files(source):
        return sum(path.stat().st_size if path.is_file() else math.inf for path in files)
    if isinstance(source, (list, tuple)):
        return sum(len(item) for item in source[::64] if isinstance(item, Sized)) * min(
            64, len(source)
        )
    return math.inf if isinstance(source, Iterator) else SMALL_FILES


def _fingerprint(corpus: Corpus, recipe: object) -> str:
    described = repr((__version__, recipe, len(corpus.vocabulary), len(corpus.ids))).encode()
    fingerprint = f"{zlib.crc32(described):08x}{zlib.crc32(corpus.ids.data):08x}"
    drop_pages(corpus.ids)
    return fingerprint


@contextmanager
def disk_errors() -> Iterator[None]:
    """Names the remedy when working files find no room."""
    try:
        yield
    except AnygramError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise FileError(
                f"there is no room for working files ({error.strerror});"
                " free some space, or choose another folder with --scratch"
            ) from error
        if error.filename is None:
            raise
        raise FileError(f"cannot use {error.filename}: {error.strerror}") from error
