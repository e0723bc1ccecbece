"""Copies of pipes, for work that reads its input twice."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anygram.errors import AnygramError, FileError
from anygram.formats.files import display_name
from anygram.formats.tables.reading import rereadable
from anygram.training.run.scratch import Scratch

OnMalformed = Callable[[str], object] | None


def with_copies(paths: Sequence[Path], scratch: Scratch) -> tuple[list[Path], dict[str, str]]:
    """The paths with a copy in place of each stream, and the user's name for each copy."""
    copies = [path if rereadable(path) else _copied(path, scratch.folder) for path in paths]
    return copies, {str(a): display_name(b) for a, b in zip(copies, paths, strict=True) if a != b}


@contextmanager
def renaming(aliases: Mapping[str, str], on_malformed: OnMalformed) -> Iterator[OnMalformed]:
    """Has errors, and the callback that is yielded, speak of the user's files and not of copies."""

    def renamed(message: str) -> str:
        for copy, name in aliases.items():
            message = message.replace(copy, name)
        return message

    try:
        yield on_malformed and (lambda message: on_malformed(renamed(message)))
    except AnygramError as error:
        error.args = (renamed(str(error)),)
        raise


def _copied(path: Path, folder: Path) -> Path:
    """A file with the bytes of a stream, and with any extension that it had."""
    copy = folder / f"{os.urandom(6).hex()}{''.join(path.suffixes)}"
    with ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error
        with room_for(copy), open(copy, "wb") as file:
            shutil.copyfileobj(stream, file)
    return copy


@contextmanager
def room_for(path: Path) -> Iterator[None]:
    try:
        yield
    except AnygramError:
        raise
    except OSError as error:
        raise FileError(
            f"cannot write in {path.parent}: {error.strerror}; a second pass keeps the scores, and"
            " a copy of any stream, on disk, so make room or set TMPDIR"
        ) from error
