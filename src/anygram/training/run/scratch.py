"""Files that last for one training run."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from anygram.formats.mapped import FileArray
from anygram.symbols import Array


class Scratch:
    """A private folder, made when it is first needed, by default among the temporary files."""

    def __init__(self, parent: str | os.PathLike[str] | None = None) -> None:
        self.parent = parent
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            import tempfile

            self._folder = Path(tempfile.mkdtemp(prefix="anygram-", dir=self.parent)).resolve()
        return self._folder

    def remove(self) -> None:
        if self._folder is not None:
            import shutil

            shutil.rmtree(self._folder, ignore_errors=True)


def fresh_path(folder: Path) -> Path:
    """A name that no other process will choose."""
    return folder / os.urandom(12).hex()


def write_array(folder: Path, array: Array) -> FileArray:
    """Puts a flat array in a new file."""
    path = fresh_path(folder)
    with open(path, "wb") as file:
        file.write(np.ascontiguousarray(array).data)
    return FileArray(path, array.dtype.str)


def dump(value: object, path: Path) -> Path:
    """Pickles to a file. One that exists is written over in place, which reuses its pages."""
    with open(path, "r+b" if path.exists() else "wb") as file:
        pickle.dump(value, file, protocol=5)
    return path


def undump(path: Path) -> Any:
    """What this run, or the one that it resumes, put in a file."""
    with open(path, "rb") as file:
        return pickle.load(file)
