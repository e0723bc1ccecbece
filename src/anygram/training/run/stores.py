"""Where shards are kept between passes."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from anygram.parallel import thread_map
from anygram.training.run.scratch import Scratch, dump, fresh_path, undump
from anygram.training.trees.shard import FIXED, Shard

Result = TypeVar("Result")


class Store(Protocol):
    """Holds shards and runs functions on them. Results come in the shards' order."""

    def fill(self, builders: Iterable[Callable[[], Shard]]) -> None:
        """Makes the shards."""

    def update(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Yields function(shard, *arguments), which may change the shard."""

    def read(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """As `update`, for a function whose changes, kept or not, affect no later result."""

    def drain(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """As `update`, for the last pass: each shard is let go once it is used."""


class _Files(NamedTuple):
    fixed: Path  # written once
    changing: Path


class LocalStore:
    """Runs on threads. Shards stay in memory until they outgrow `budget`, and then all wait on
    disk, where the system's cache keeps as many at hand as it has room for."""

    def __init__(self, threads: int, budget: float, scratch: Scratch) -> None:
        self.threads, self.budget, self.scratch = threads, budget, scratch
        self.spilling = False
        self._slots: dict[int, Shard | _Files] = {}
        self._sizes: dict[int, int] = {}

    def fill(self, builders: Iterable[Callable[[], Shard]]) -> None:
        def build(item: tuple[int, Callable[[], Shard]]) -> None:
            self._put(item[0], item[1]())

        for _ in self._watched(thread_map(build, enumerate(builders), self.threads)):
            pass

    def update(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        def work(slot: int) -> Result:
            shard = self._get(slot)
            result = function(shard, *arguments)
            self._put(slot, shard)
            return result

        return self._watched(thread_map(work, sorted(self._slots), self.threads))

    def read(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return thread_map(
            lambda slot: function(self._get(slot), *arguments), sorted(self._slots), self.threads
        )

    def drain(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        def work(slot: int) -> Result:
            shard, held = self._get(slot), self._slots.pop(slot)
            for path in held if isinstance(held, _Files) else ():
                path.unlink()
            return function(shard, *arguments)

        return thread_map(work, sorted(self._slots), self.threads)

    def _watched(self, results: Iterator[Result]) -> Iterator[Result]:
        for result in results:
            if not self.spilling and sum(self._sizes.copy().values()) > self.budget:
                self._folder, self.spilling = self.scratch.folder, True
            yield result
        for slot, held in self._slots.items() if self.spilling else ():
            if isinstance(held, Shard):
                self._put(slot, held)

    def _get(self, slot: int) -> Shard:
        held = self._slots[slot]
        if isinstance(held, Shard):
            return held
        return Shard(**undump(held.fixed), **undump(held.changing))

    def _put(self, slot: int, shard: Shard) -> None:
        if not self.spilling:
            self._slots[slot], self._sizes[slot] = shard, shard.nbytes
            return
        fields, files = dict(vars(shard)), self._slots.get(slot)
        fixed = {name: fields.pop(name) for name in FIXED}
        if not isinstance(files, _Files):
            files = _Files(dump(fixed, fresh_path(self._folder)), fresh_path(self._folder))
        dump(fields, files.changing)
        self._slots[slot] = files
