"""Writing a file so that readers see the old one or the new one, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anygram.errors import AnygramError, FileError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path, with the same suffix, that takes the place of `path` on success.

    A process that has the old file mapped keeps the old contents. A device or a pipe is written
    directly, since renaming over it would destroy it.
    """
    given = Path(path)
    target = Path(os.path.realpath(given))
    scratch = target.with_name(f".{os.urandom(6).hex()}.partial{given.suffix}")
    try:
        if given.exists() and not given.is_file():
            yield given
            return
        try:
            replaces = target.exists()
            scratch.touch(0o600 if replaces else 0o666, exist_ok=False)
            yield scratch
            if replaces:
                scratch.chmod(target.stat().st_mode)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except (AnygramError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(f"cannot write {given}: {error.strerror or error}") from error
