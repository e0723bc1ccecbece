"""Where shards are kept between passes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from anygram.parallel import thread_map
from anygram.training.shard import Shard

Result = TypeVar("Result")


class Store:
    """Holds shards in memory, and runs a function on each with threads. Results come in order."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.shards: list[Shard] = []

    def fill(self, builders: Iterable[Callable[[], Shard]]) -> None:
        """Makes the shards."""
        self.shards = list(thread_map(lambda build: build(), builders, self.threads))

    def update(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Yields function(shard, *arguments), which may change the shard."""
        return thread_map(lambda shard: function(shard, *arguments), self.shards, self.threads)

    def drain(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """As `update`, for the last pass: each shard is let go once it is used."""
        shards = (self.shards.pop(0) for _ in range(len(self.shards)))
        return thread_map(lambda shard: function(shard, *arguments), shards, self.threads)
