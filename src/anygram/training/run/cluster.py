"""Training on Dask: the same passes, run by workers that share a scratch folder with the client.

Every task's result is decided by files and by earlier tasks, so Dask can rebuild what a lost worker
held, and the model is the one that threads would have given.
"""

import itertools
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from anygram.corpus import Corpus, Tokenizer, Vocabulary, read
from anygram.corpus.reading import Piece, Tally, check_options, final_tokenizer, remap, scan
from anygram.corpus.sequences import check_length
from anygram.corpus.sources import corpus_files
from anygram.errors import AnygramError, FileError, InputError, OptionError, require
from anygram.formats.guard import permissions
from anygram.formats.mapped import FileArray
from anygram.symbols import Array, Offsets
from anygram.training.run.job import Job
from anygram.training.run.scratch import dump, fresh_path, undump, write_array
from anygram.training.run.stores import Store
from anygram.training.trees.shard import Shard

Item = TypeVar("Item")
Result = TypeVar("Result")

BOX_SHARDS = 8  # at most, in one task: Dask spends milliseconds on each, and a shard takes tens


def connect(client: Any, default: bool = False) -> Any:
    """A Dask client as it is, or a new one for a scheduler's address."""
    distributed = require("distributed", "dask")
    if isinstance(client, distributed.Client):
        return client
    if not isinstance(client, str):
        raise OptionError(f"client must be a Dask Client or a scheduler's address, not {client!r}")
    try:
        return distributed.Client(client, set_as_default=default, timeout=10)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot reach a Dask scheduler at {client}; check the address") from error


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """The same for one block, which begins when the cluster has a worker."""
    opened = connect(client)
    try:
        if say_if_idle(opened):
            # Waiting on a task, and not on the workers, makes an adaptive cluster start some.
            opened.submit(int, pure=False).result()
        yield opened
    except require("distributed", "dask").KilledWorker as error:
        raise AnygramError(
            "one task was running each time that a worker died; give the workers more memory"
        ) from error
    finally:
        if opened is not client:
            opened.close()


def say_if_idle(client: Any) -> bool:
    """Whether a cluster has no workers yet, as when they wait in a batch queue."""
    if idle := not client.nthreads():
        logging.getLogger("anygram").warning("the cluster has no workers yet; waiting for one")
    return idle


def check_shared(client: Any, folder: Path, remedy: str) -> None:
    """Refuses a new folder that some worker does not see. One that dies meanwhile is no matter."""
    if not all(client.run(os.path.isdir, str(folder), on_error="ignore").values()):
        raise FileError(f"a worker cannot see {folder.parent}; {remedy}")


def results(futures: list[Any]) -> Iterator[Any]:
    """The futures' results in order, each let go once it is fetched."""
    futures.reverse()
    while futures:
        yield futures.pop().result()


def shipped(client: Any, value: object, folder: Path) -> Any:
    """A future for a value that many tasks need. Unlike a scattered one, it outlives any worker."""
    return client.submit(undump, dump(value, fresh_path(folder)))


@dataclass
class ClusterJob(Job):
    """A job whose work is done by a Dask client's workers."""

    client: Any = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return results(self.client.map(function, list(items), pure=False))

    def share(self, array: Array) -> Array | FileArray:
        if array is self.corpus.ids and getattr(array, "filename", None):
            path = Path(array.filename)  # type: ignore[attr-defined]
            if path.parent == self.scratch.folder:
                return FileArray(path, array.dtype.str)
        return write_array(self.scratch.folder, array)

    def keeper(self) -> Callable[[Array], Array | FileArray]:
        return partial(write_array, self.scratch.folder)

    def blocks(self) -> Any:
        from anygram.training.run.cluster_em import RemoteBlocks

        return partial(RemoteBlocks, self.client, self.scratch.folder)

    def _new_store(self) -> Store:
        return ClusterStore(self.client, self.scratch.folder)

    def _spills(self) -> bool:
        return True


class _Box:
    """Holds shards for the one pass that changes them in place, and says how to make them again.

    Dask may run a task twice. The second run finds the box empty, and replays the shards' past.
    """

    def __init__(self, shards: list[Shard], past: tuple[Path, ...]) -> None:
        self.shards, self.past = shards, past
        self.lock = threading.Lock()

    @contextmanager
    def opened(self, take: bool) -> Iterator[list[Shard]]:
        with self.lock:
            shards = self.shards or self._replayed()
            self.shards = [] if take else shards
            yield shards

    def _replayed(self) -> list[Shard]:
        box = _build(self.past[0])
        for call in self.past[1:]:
            box, _ = _update(box, call)
        return box.shards

    def __reduce__(self) -> tuple[Any, ...]:
        with self.lock:  # as bytes, so that no pass changes them on the way and they arrive aligned
            return _unboxed, (pickle.dumps(self.shards, 5), self.past)

    def __sizeof__(self) -> int:
        return sum(shard.nbytes for shard in self.shards)


def _unboxed(pickled: bytes, past: tuple[Path, ...]) -> _Box:
    return _Box(pickle.loads(pickled), past)


class ClusterStore:
    """Each box of shards is a future, and stays with one worker for as long as that one lives."""

    def __init__(self, client: Any, folder: Path) -> None:
        self.client, self.folder = client, folder
        self.boxes: list[Any] = []

    def fill(self, builders: Iterable[Callable[[], Shard]]) -> None:
        waiting, threads = list(builders), max(sum(self.client.nthreads().values()), 1)
        turns = max(-(-len(waiting) // (threads * BOX_SHARDS)), 2)
        count = min(turns * threads, len(waiting))
        cuts = itertools.pairwise(len(waiting) * k // count for k in range(count + 1))
        self.boxes = [
            submit(_build, dump(waiting[start:stop], fresh_path(self.folder)))
            for (start, stop), submit in zip(cuts, self._turns(), strict=False)
        ]

    def update(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        pairs = self._run(_update, function, arguments)
        self.boxes = self.client.map(itemgetter(0), pairs)
        return itertools.chain.from_iterable(results(self.client.map(itemgetter(1), pairs)))

    def read(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return itertools.chain.from_iterable(results(self._run(_read, function, arguments)))

    def drain(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        found = results(self._run(partial(_read, take=True), function, arguments))
        self.boxes = []
        return itertools.chain.from_iterable(found)

    def _run(self, task: Any, function: Any, arguments: tuple[Any, ...]) -> list[Any]:
        call = dump((function, arguments), fresh_path(self.folder))
        turns = zip(self.boxes, self._turns(), strict=False)
        return [submit(task, box, call) for box, submit in turns]

    def _turns(self) -> Iterator[Callable[..., Any]]:
        """For each box in turn, a way to submit a task to the worker that holds it."""
        holders = self.client.who_has(self.boxes) if self.boxes else {}
        homes = (holders.get(box.key) or None for box in self.boxes)
        names: list[Any] = [[name] for name in sorted(self.client.nthreads())]
        workers = itertools.cycle(names or [None])
        for home in itertools.chain(homes, workers):
            yield partial(
                self.client.submit, workers=home, allow_other_workers=bool(home), pure=False
            )


def _build(builders: Path) -> _Box:
    return _Box([build() for build in undump(builders)], (builders,))


def _update(box: _Box, call: Path) -> tuple[_Box, list[Any]]:
    function, arguments = _call(call)
    with box.opened(take=True) as shards:
        return _Box(shards, (*box.past, call)), [function(shard, *arguments) for shard in shards]


def _read(box: _Box, call: Path, take: bool = False) -> list[Any]:
    function, arguments = _call(call)
    with box.opened(take) as shards:
        return [function(shard, *arguments) for shard in shards]


_call = lru_cache(1)(undump)  # every shard of a pass is given the same one


def read_on_cluster(client: Any, source: Any, folder: Path, options: Any) -> Corpus:
    """Workers scan the files, the client merges their vocabularies, and workers write the ids."""
    check_shared(client, folder, "set scratch (--scratch) to a shared folder")
    files = corpus_files(source)
    spanning = options.get("group") or options.get("sort")  # a group may lie in several files
    if spanning or not files or not all(path.is_file() for path in files):
        return read(source, scratch=folder, **options)
    check_options(options)
    files = [path.absolute() for path in files]
    unit = client.submit(_unit_of, files[0], options, pure=False).result()
    tally, scanned = Tally(), []
    scans = client.map(_scan_file, files, folder=folder, options={**options, "unit": unit})
    for vocabulary, counts, respelled, pieces, length in results(scans):
        tally.add(vocabulary, counts, respelled)
        scanned.append((pieces, length))
    starts = np.cumsum([0, *(length for _, length in scanned)])
    if starts[-1] == 0:
        raise InputError("the corpus has no usable text; it needs a line that is not blank")

    check_length(int(starts[-1]))
    tokenizer, _ = final_tokenizer(tally, unit, options)
    tokenizer.permissions &= permissions([*files, options.get("vocabulary")])
    ids = FileArray(fresh_path(folder), "<u4")
    ids.path.touch()
    shared = shipped(client, tokenizer, folder)
    writes = [
        client.submit(_write_ids, pieces, shared, ids.path, int(start))
        for (pieces, _), start in zip(scanned, starts, strict=False)
    ]
    offsets = np.concatenate([*results(writes), starts[-1:]])
    return Corpus.trusted(tokenizer, ids.mapped(), offsets)


def _unit_of(path: Path, options: Any) -> Any:
    return scan(path, threads=1, **options)[0]


def _scan_file(
    path: Path, folder: Path, options: Any
) -> tuple[Vocabulary, Array, bool, list[Path], int]:
    tally, pieces, length = Tally(), [], 0
    for piece in scan(path, threads=1, **options)[1]:
        tally.add(piece.vocabulary, piece.counts, piece.respelled)
        pieces.append(dump(piece, fresh_path(folder)))
        length += len(piece.ids)
    vocabulary = Vocabulary.from_lexicon(tally.lexicon)
    return vocabulary, tally.counts[: len(vocabulary)], tally.respelled, pieces, length


def _write_ids(pieces: list[Path], tokenizer: Tokenizer, path: Path, start: int) -> Offsets:
    """Writes a file's ids into their place in the corpus, and returns its sequences' starts."""
    offsets = [np.zeros(0, np.int64)]
    with open(path, "r+b") as file:
        file.seek(4 * start)
        for name in pieces:
            piece: Piece = undump(name)
            corpus = remap([piece], tokenizer)
            file.write(corpus.ids.data)
            offsets.append(corpus.offsets[:-1] + start)
            start += len(corpus.ids)
    return np.concatenate(offsets)
