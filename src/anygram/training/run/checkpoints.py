"""Lets a long run resume where it stopped.

Training is a fixed series of passes over shards. So a checkpoint is a copy of the shards after some
pass, and a journal of what each pass until then returned. A resumed run starts from the top, is
answered from the journal, and so rebuilds the rest of its state exactly.
"""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from anygram.errors import FileError, FormatError
from anygram.formats import native
from anygram.formats.atomic import flush_to_disk, replacing
from anygram.symbols import Array
from anygram.training.run.scratch import is_private, lock
from anygram.training.run.stores import Store
from anygram.training.trees.shard import Shard

Result = TypeVar("Result")

WORK_PER_SAVE = 8  # times as long as saving took, before it is done again


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Holds one run's folder against any other, and deletes it if the run finishes."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not is_private(folder):
        raise FileError(f"others can change the checkpoint in {folder}; delete it, or name another")
    held = lock(folder)
    if held is None:
        raise FileError(
            f"a like run is using the checkpoint in {folder}; wait for it, or name another folder"
        )
    try:
        yield folder
        for store in folder.glob("store-*"):
            shutil.rmtree(store)
    finally:
        held.release()
    shutil.rmtree(folder, ignore_errors=True)


class Checkpointed:
    """A store that saves itself to a folder now and then, and starts from what it finds there."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder, self.passes = store, folder, 0
        folder.mkdir(exist_ok=True)
        latest = folder / "latest"
        state: tuple[int, list[int]] = _read(latest) if latest.exists() else (0, [])
        self.resumed, self.numbers = state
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
            yield from (_read(journal / str(index)) for index in range(len(self.numbers)))
            return
        journal.mkdir(exist_ok=True)
        for index, result in enumerate(self.store.update(function, *arguments)):
            _write(journal / str(index), result)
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
        for folder in (
            copies,
            *(self.folder / f"pass-{n + 1}" for n in range(self.saved, self.passes)),
        ):
            for path in folder.iterdir():
                flush_to_disk(path)
        with replacing(self.folder / "latest", model=True) as path:
            _write(path, (self.passes, numbers))
        if self.saved != self.resumed:  # a cluster may yet rebuild a lost shard from that one
            shutil.rmtree(self.folder / f"shards-{self.saved}")
        self.saved = self.passes
        self.due = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - began)


def _copy(shard: Shard, folder: Path) -> int:
    _write(folder / str(shard.number), vars(shard))
    return shard.number


def _restore(path: Path) -> Shard:
    return Shard(**_read(path))


def _write(path: Path, value: Any) -> None:
    """Stores arrays, numbers and collections of them in a model file's container: no code."""
    arrays: dict[str, Array] = {}

    def packed(item: Any) -> Any:
        if isinstance(item, (np.ndarray, np.generic)):
            name = str(len(arrays))
            arrays[name] = np.ascontiguousarray(item).reshape(-1).view(np.uint8)
            layout = name, np.lib.format.dtype_to_descr(item.dtype), item.shape
            return {"array" if isinstance(item, np.ndarray) else "scalar": layout}
        if type(item) is dict:
            return {"dict": {name: packed(part) for name, part in item.items()}}
        if type(item) in (list, tuple):
            return {type(item).__name__: [packed(part) for part in item]}
        if isinstance(item, int | float | str | None):
            return item
        raise TypeError(f"a checkpoint cannot hold a {type(item).__name__}")

    with open(path, "wb") as file:
        native.write_to(file, packed(value), arrays)


def _read(path: Path) -> Any:
    def unpacked(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        ((form, content),) = item.items()
        if form == "dict":
            return {name: unpacked(part) for name, part in content.items()}
        if form in ("list", "tuple"):
            return (list if form == "list" else tuple)(map(unpacked, content))
        name, described, shape = content
        fields: Any = described if isinstance(described, str) else list(map(tuple, described))
        array = arrays[name].copy().view(np.lib.format.descr_to_dtype(fields)).reshape(shape)
        return array if form == "array" else array[()]

    try:
        description, arrays, _ = native.read(path)
        return unpacked(description)
    except (FileNotFoundError, *native.MALFORMED) as error:
        run = next(folder for folder in path.parents if folder.name.startswith("run-"))
        raise FormatError(
            f"the checkpoint in {run} is damaged; delete it to start afresh"
        ) from error
