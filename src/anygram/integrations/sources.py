"""Models that remember their file, so that pickling or saving one need not write it out."""

import os
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from anygram.errors import check_path
from anygram.formats.atomic import replacing
from anygram.models.base import Model
from anygram.models.loading import load

Stamp = tuple[int, int, int]

# A forked worker inherits these, and so finds its parent's models already loaded.
_open: "WeakValueDictionary[tuple[str, Stamp], Model]" = WeakValueDictionary()


class Source:
    """A model, given as itself, as a file, or as a `Model` of either kenlm module."""

    model: Model
    path: str = ""  # absolute; empty for a model that was given in memory
    stamp: Stamp | None = None

    def __init__(self, given: Any, verify: bool = True) -> None:
        given = getattr(given, "source", given)
        if isinstance(given, Source):
            vars(self).update(vars(given))
        elif isinstance(given, Model):
            self.model = given
        else:
            name = given if isinstance(given, os.PathLike) else getattr(given, "path", given)
            name = check_path("the model", os.fsdecode(name) if isinstance(name, bytes) else name)
            self.path, self.stamp = os.path.abspath(name), _stamp(name)
            self.model = load(name, verify=verify)
            if self.stamp is not None:
                _open[self.path, self.stamp] = self.model

    @property
    def on_disk(self) -> bool:
        """Whether the file is still the one that was read."""
        return self.stamp is not None and self.stamp == _stamp(self.path)

    @property
    def name(self) -> str:
        """Of the file that `save` writes."""
        return os.path.basename(self.path) if self.on_disk else "model.anygram"

    def save(self, folder: Path) -> None:
        target = folder / self.name
        if not self.on_disk:
            self.model.save(target)
        elif not (target.exists() and target.samefile(self.path)):
            with replacing(target) as scratch:
                shutil.copyfile(self.path, scratch)
                shutil.copymode(self.path, scratch)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.on_disk:
            return _reopened, (self.path, self.stamp)
        return Source, (self.model,), {"path": self.path}


def _stamp(path: str) -> Stamp | None:
    """Changes when a file does. A pipe has none, since it cannot be read again."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=4)  # a pool unpickles its function again for every task
def _reopened(path: str, stamp: Stamp) -> Source:
    model = _open.get((path, stamp))
    source = Source(path if model is None else model)
    if model is not None:
        source.path, source.stamp = path, stamp
    return source
