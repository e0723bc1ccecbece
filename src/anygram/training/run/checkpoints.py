"""Lets a long run resume where it stopped.

Training is a fixed series of passes over shards. So a checkpoint is a copy of the shards after some
pass, and a journal of what each pass until then returned. A resumed run starts from the top, is
answered from the journal, and so rebuilds the rest of its state exactly.
"""

import itertools
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from anygram.errors import FormatError
from anygram.formats.atomic import replacing
from anygram.training.run.scratch import dump, undump
from anygram.training.run.stores import Store
from anygram.training.trees.shard import Shard

Result = TypeVar("Result")

WORK_PER_SAVE = 8  # times as long as saving took, before it is done again


class Checkpointed:
    """A store that saves itself to a folder now and then, and starts from what it finds there."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder, self.passes = store, folder, 0
        folder.mkdir(exist_ok=True)
        latest = folder / "latest"
        self.resumed, *self.numbers = map(
            int, latest.read_text().split() if latest.exists() else [0]
        )
        self.saved, self.due = self.resumed, 0.0

    def fill(self, builders: Iterable[Callable[[], Shard]]) -> None:
        if self.resumed:
            paths = [self.folder / f"shards-{self.resumed}" / str(n) for n in self.numbers]
            builders = [partial(_restore, path) for path in paths]
        self.store.fill(builders)

    def update(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        self.passes += 1
        journal = self.folder / f"pass-{self.passes}"
        if self.passes <= self.resumed:
            yield from itertools.islice(_entries(journal), len(self.numbers))
            return
        with open(journal, "wb") as file:
            for result in self.store.update(function, *arguments):
                pickle.dump(result, file, protocol=5)
                yield result
        if time.monotonic() >= self.due:
            self._save()

    read = update  # a resumed run needs these answers too

    def drain(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return self.store.drain(function, *arguments)

    def _save(self) -> None:
        began, copies = time.monotonic(), self.folder / f"shards-{self.passes}"
        copies.mkdir(exist_ok=True)
        numbers = list(self.store.read(_copy, copies))
        with replacing(self.folder / "latest") as path:
            path.write_text(" ".join(map(str, [self.passes, *numbers])))
        if self.saved != self.resumed:  # a cluster may yet rebuild a lost shard from that one
            shutil.rmtree(self.folder / f"shards-{self.saved}")
        self.saved = self.passes
        self.due = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - began)


def _copy(shard: Shard, folder: Path) -> int:
    dump(shard, folder / str(shard.number))
    return shard.number


def _restore(path: Path) -> Shard:
    try:
        shard: Shard = undump(path)
    except (EOFError, pickle.UnpicklingError, FileNotFoundError) as error:
        raise _damaged(path.parents[2]) from error
    return shard


def _entries(journal: Path) -> Iterator[Any]:
    try:
        with open(journal, "rb") as file:
            while True:
                yield pickle.load(file)
    except (EOFError, pickle.UnpicklingError, FileNotFoundError) as error:
        raise _damaged(journal.parents[1]) from error


def _damaged(folder: Path) -> FormatError:
    return FormatError(f"the checkpoint in {folder} is damaged; delete it to start afresh")
