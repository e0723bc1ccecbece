"""Arrays that live in files."""

import mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygram.symbols import Array


class FileArray(NamedTuple):
    """Stands for a flat array in a file. It is small, so it can be sent where the array cannot."""

    path: Path
    dtype: str

    def mapped(self) -> Array:
        """The whole array, read-only."""
        empty = self.path.stat().st_size == 0
        return np.empty(0, self.dtype) if empty else np.memmap(self.path, self.dtype, "r")


def opened(array: Array | FileArray) -> Array:
    """An array, or the one that a file holds."""
    return array.mapped() if isinstance(array, FileArray) else array


def stretch(array: Array | FileArray, start: int, stop: int) -> Array:
    """array[start:stop], touching no more of a file than that."""
    if not isinstance(array, FileArray):
        return array[start:stop]
    dtype = np.dtype(array.dtype)
    return np.fromfile(array.path, dtype, stop - start, offset=start * dtype.itemsize)


def drop_pages(array: Array) -> None:
    """Lets go of what has been read of a scratch file's map, so that it counts as free."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
        owner = owner.base
    if isinstance(owner, np.memmap) and owner.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        owner._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]
