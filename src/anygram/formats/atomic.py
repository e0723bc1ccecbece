"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anygram.errors import AnygramError, FileError
from anygram.formats.files import FileName
from anygram.formats.guard import EVERYONE, check_output, is_device
from anygram.formats.mapped import discard


@contextmanager
def replacing(path: FileName, *, model: bool = False, mode: int = EVERYONE) -> Iterator[Path]:
    """Yields a scratch path, with the same suffix, that takes the place of `path` on success.

    `model` is that of `check_output`, and the file has no permission that `mode` lacks. A process
    that has the old file mapped keeps the old contents.
    """
    check_output(path, model=model)
    given = Path(path)
    try:
        if is_device(given):
            yield given
            return
        target = Path(os.path.realpath(given))
        scratch = target.with_name(f".{os.urandom(6).hex()}.partial{given.suffix}")
        try:
            replaces = target.exists()
            scratch.touch(0o600 if replaces else mode, exist_ok=False)
            yield scratch
            flush_to_disk(scratch)
            if replaces:
                scratch.chmod(target.stat().st_mode & (mode | 0o700))
            _rename_over(scratch, target)
            with suppress(OSError):  # Windows and some network disks cannot flush a folder
                flush_to_disk(target.parent)
        finally:
            scratch.unlink(missing_ok=True)
    except (AnygramError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(f"cannot write {given}: {error.strerror or error}") from error


def _rename_over(new: Path, old: Path) -> None:
    try:
        os.replace(new, old)
    except PermissionError:
        if sys.platform != "win32":
            raise
        # Windows will move a mapped file aside, but not replace it.
        aside = old.rename(new.with_suffix(".replaced"))
        try:
            new.rename(old)
        except OSError:
            aside.rename(old)
            raise
        discard(aside, old.parent)


def flush_to_disk(path: Path) -> None:
    """Returns once a file's contents, or a folder's names, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
