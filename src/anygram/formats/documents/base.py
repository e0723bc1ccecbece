"""What the formats of a collection share."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.files import FileName, extension
from anygram.formats.atomic import replacing
from anygram.symbols import Array

Columns = dict[str, Array]
_CONTROLS = rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]"


class Rows(NamedTuple):
    """A chunk, parsed."""

    corpus: Corpus  # with a row for every row of the chunk
    source: Any  # what the format needs to write the rows back
    absent: Array | None = None  # marks the rows that have no text
    blank: int = 0  # lines among those that hold no row at all
    faults: Sequence[tuple[int, str]] = ()  # each malformed row's index, and what is wrong


class Format(NamedTuple):
    """How one run reads and writes."""

    tokenizer: Tokenizer
    names: Sequence[str]  # of the columns added
    field: str
    encoding: str | None
    output: FileName
    with_text: bool


class Documents:
    """A format. `parse` and `render` run on many threads at once."""

    def __init__(self, options: Format) -> None:
        self.options = options

    def chunks(self, path: Path) -> Iterator[Any]:
        raise NotImplementedError

    def parse(self, chunk: Any) -> Rows:
        raise NotImplementedError

    def render(self, rows: Rows, columns: Columns, kept: Array) -> Any:
        raise NotImplementedError

    def header(self) -> bytes:
        return b""

    @contextmanager
    def writer(self) -> Iterator[Callable[[Any], object]]:
        """Yields the function that takes each rendered chunk."""
        with open_output(self.options.output) as stream:
            header, terminal = self.header(), stream.isatty()

            def write(data: Any) -> None:
                nonlocal header  # held back, so that unreadable input prints nothing
                for piece in header, data:
                    stream.write(for_terminal(piece) if terminal else piece)
                header = b""

            yield write
            write(b"")


@contextmanager
def open_output(path: FileName) -> Iterator[BinaryIO]:
    """Standard output for '-'; else a file, compressed by its name, that appears when whole."""
    if os.fspath(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(path) as scratch, open(scratch, "wb") as file:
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


def missing_field(field: str, names: Sequence[str]) -> str:
    """Says that a field is not among those that there are."""
    listed = ", ".join(f"{name!r:.60}" for name in names[:20]) + ", ..." * (len(names) > 20)
    return f"there is no field {field!r} (--field chooses among {listed or 'none'})"
