"""Arrays that live in files."""

import mmap
import os
import sys
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from anygram.symbols import Array

ALIGNMENT = 64  # a cache line
SMALL = 1 << 25  # a file up to this size is copied, so that nothing done to it later matters


class FileArray(NamedTuple):
    """Stands for a flat array in a file. It is small, so it can be sent where the array cannot."""

    path: Path
    dtype: str

    def mapped(self) -> Array:
        """The whole array, read-only."""
        if self.path.stat().st_size == 0:
            return np.empty(0, self.dtype)
        with open_to_map(self.path) as file:
            return np.memmap(file, self.dtype, "r")


def file_bytes(path: str | os.PathLike[str]) -> memoryview:
    """A file, read-only and aligned: mapped, or copied if it is small."""
    with open_to_map(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > SMALL:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        copy = np.empty(size + ALIGNMENT, np.uint8)
        aligned = copy[-copy.ctypes.data % ALIGNMENT :][:size].data
        return aligned[: file.readinto(aligned)].toreadonly()


def open_to_map(path: str | os.PathLike[str]) -> BufferedReader:
    """Opens a file for reading, so that even on Windows it can be discarded while it is mapped."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        def opener(name: str, flags: int) -> int:
            share_all = 7  # reading, writing and deleting
            handle = _winapi.CreateFile(
                name, _winapi.GENERIC_READ, share_all, 0, _winapi.OPEN_EXISTING, 0, 0
            )
            return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

        return open(os.fspath(path), "rb", opener=opener)
    return open(path, "rb")


def discard(path: Path, folder: Path) -> None:
    """Deletes a file that may be mapped. On Windows it waits in `folder` for its maps to go."""
    if sys.platform == "win32":
        aside = path.rename(folder / f".{os.urandom(6).hex()}.discarded")
        os.close(os.open(aside, os.O_RDONLY | os.O_TEMPORARY))
    else:
        path.unlink()


def opened(array: Array | FileArray) -> Array:
    """An array, or the one that a file holds."""
    return array.mapped() if isinstance(array, FileArray) else array


def stretch(array: Array | FileArray, start: int, stop: int) -> Array:
    """array[start:stop], touching no more of a file than that."""
    if not isinstance(array, FileArray):
        return array[start:stop]
    dtype = np.dtype(array.dtype)
    return np.fromfile(array.path, dtype, stop - start, offset=start * dtype.itemsize)


def nameless(folder: Path) -> BinaryIO:
    """A new file that goes when it is closed and no longer mapped."""
    import tempfile

    return tempfile.TemporaryFile(dir=folder)


def written(file: BinaryIO, dtype: Any) -> Array:
    """Closes a nameless file, and maps what was written to it, to be read and changed."""
    with file:
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+")) if file.tell() else np.empty(0, dtype)


def zeros(size: int, dtype: Any, folder: Path | None) -> Array:
    """Zeros in memory, or in a nameless file in a folder."""
    if folder is None:
        return np.zeros(size, dtype)
    # They are written out, since a full disk would kill a process that filled a hole by its map.
    file, left = nameless(folder), size * np.dtype(dtype).itemsize
    while left:
        left -= file.write(bytes(min(left, 1 << 20)))
    return written(file, dtype)


def drop_pages(array: Array) -> None:
    """Lets go of what has been read of a file's map, so that it counts as free."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and getattr(owner, "mode", None) != "c":
        owner = owner.base
    mapping = getattr(owner, "obj", owner)
    if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)
