"""One training run: its corpus, and the resources that it may use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from anygram.corpus import Corpus, ReadOptions, read
from anygram.errors import OptionError
from anygram.parallel import thread_count
from anygram.progress import track

Item = TypeVar("Item")


class TrainOptions(ReadOptions, total=False):
    """What every trainer takes besides its own settings: how to read, and what to use."""

    threads: int | None
    progress: bool | None


@dataclass
class Job:
    """A corpus, read and ready, and the means to work on it."""

    corpus: Corpus
    threads: int
    progress: bool | None = None

    def track(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
        """Shows progress over the items."""
        return track(items, label, self.progress, total)


@contextmanager
def training_job(source: Any, options: TrainOptions) -> Iterator[Job]:
    """Reads a corpus, and holds the resources to train on it."""
    known = TrainOptions.__annotations__
    if strange := [name for name in options if name not in known]:
        raise OptionError(f"there is no option {strange[0]!r} for this model")
    reading: Any = {
        key: value for key, value in options.items() if key in ReadOptions.__annotations__
    }
    threads, progress = thread_count(options.get("threads")), options.get("progress")
    yield Job(read(source, threads=threads, progress=progress, **reading), threads, progress)
