"""Where results go: a file, perhaps compressed, or a terminal that users' text must not drive."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from anygram.formats.atomic import replacing
from anygram.formats.files import FileName, extension
from anygram.formats.guard import EVERYONE

_CONTROLS = rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]"


@contextmanager
def open_output(path: FileName, *, model: bool = False, mode: int = EVERYONE) -> Iterator[BinaryIO]:
    """Standard output for '-'; else a file, compressed by its name, that appears when whole."""
    if os.fspath(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(path, model=model, mode=mode) as scratch, open(scratch, "wb") as file:
        suffix = Path(path).suffix.lower()
        if suffix == extension(path):
            yield file
            return
        from xopen import xopen

        with xopen(file, "wb", threads=0, format=suffix[1:]) as packed:
            yield packed


def for_terminal(data: Any) -> bytes:
    """UTF-8 with its control characters spelled out, but for tabs and line feeds."""
    return re.sub(_CONTROLS, lambda control: b"\\u%04x" % control[0][-1], data)


def printable(text: object) -> str:
    """Text with its control characters spelled out."""
    shown = str(text)
    if shown.isprintable():
        return shown
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown)
