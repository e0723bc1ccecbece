"""Files that last for one training run."""

import os
import pickle
import shutil
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram.errors import FileError, check_path
from anygram.formats.mapped import FileArray, discard
from anygram.symbols import Array

if TYPE_CHECKING:
    from filelock import BaseFileLock

PREFIX = "anygram-"


class Scratch:
    """A private folder, made when it is first needed, by default among the temporary files.

    It is locked while its run lives, so a later run can tell when it was left by one that died.
    """

    def __init__(self, parent: str | os.PathLike[str] | None = None) -> None:
        self.parent = parent
        self._folder: Path | None = None
        self._lock: BaseFileLock | None = None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            import tempfile

            remove_abandoned(self.parent)
            self._folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=self.parent)).resolve()
            with suppress(NotImplementedError):  # a disk with no locks, where none is ever swept
                self._lock = lock(self._folder)
                (self._folder / _marker()).touch()
        return self._folder

    def remove(self) -> None:
        if self._lock is not None:
            self._lock.release()
        if self._folder is not None:
            remove_folder(self._folder)


def check_scratch(folder: str | os.PathLike[str] | None) -> None:
    """Refuses a place for scratch files that does not exist."""
    if folder is not None and not os.path.isdir(check_path("scratch", folder)):
        raise FileError(f"scratch must be a folder that exists, and {folder} is not")


def lock(folder: Path) -> "BaseFileLock | None":
    """A folder's lock, which lasts no longer than its process, or None if another run has it."""
    from filelock import FileLock, Timeout

    held = FileLock(folder / "lock", timeout=0, thread_local=False)
    try:
        held.acquire()
    except Timeout:
        return None
    return held


def is_private(folder: Path) -> bool:
    """Whether this is a real folder that only this user can change."""
    status = folder.lstat()
    mine = os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)
    return mine and stat.S_ISDIR(status.st_mode)


def remove_abandoned(parent: str | os.PathLike[str] | None) -> None:
    """Removes the scratch folders of this user's runs that were killed on this machine."""
    import tempfile

    for folder in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            if is_private(folder) and (folder / _marker()).exists() and (held := lock(folder)):
                held.release()
                remove_folder(folder)


@cache
def _marker() -> str:
    """Says whose folder it is, since a shared disk's locks may not reach other machines."""
    import platform

    return f"locked-on-{platform.node()}"


def remove_folder(folder: Path) -> None:
    """Removes working files, mapped or not."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # what is left, on Windows, is still mapped
        for path in list(folder.iterdir()):
            discard(path, folder.parent)
        folder.rmdir()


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
    """What this run put in a file of its own scratch folder."""
    with open(path, "rb") as file:
        return pickle.load(file)
