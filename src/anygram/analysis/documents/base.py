"""What the formats of a collection share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from anygram.corpus import Corpus, Tokenizer
from anygram.formats.files import FileName
from anygram.formats.output import for_terminal, open_output
from anygram.symbols import Array

Columns = dict[str, Array]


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


def missing_field(field: str, names: Sequence[str]) -> str:
    """Says that a field is not among those that there are."""
    listed = ", ".join(f"{name!r:.60}" for name in names[:20]) + ", ..." * (len(names) > 20)
    return f"there is no field {field!r} (--field chooses among {listed or 'none'})"
