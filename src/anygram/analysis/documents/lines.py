"""Plain text, FASTA and MIDI in; a table of scores out."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anygram._core.text.rows import compose
from anygram.analysis.documents.base import Columns, Documents, Rows
from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.parts import Lines
from anygram.corpus.tokenizer import assemble
from anygram.formats.files import extension
from anygram.symbols import Array

_FORMULA = re.compile(rb"^(?=[ \t]*[=+\-@]|\t)", re.MULTILINE)


class TextLines(Documents):
    """A row is whatever the model's unit reads as one: a line, a paragraph, a record or a tune."""

    @property
    def separator(self) -> bytes:
        return b"," if extension(self.options.output) == ".csv" else b"\t"

    def chunks(self, path: Path) -> Iterator[bytes]:
        return filter(None, self.options.tokenizer.rules.read_file(path, self.options.encoding))

    def parse(self, chunk: bytes) -> Rows:
        return Rows(corpus_of_lines(self.options.tokenizer, chunk), chunk)

    def header(self) -> bytes:
        if not self.options.names:
            return b""
        names = [*self.options.names, *["text"] * self.options.with_text]
        return self.separator.join(self._cells("\n".join([*names, ""]).encode())) + b"\n"

    def render(self, rows: Rows, columns: Columns, kept: Array) -> memoryview:
        labels = [b"", *[self.separator] * len(columns)]
        if not columns:
            texts = rows.source.split(b"\n")[:-1]
        elif self.options.with_text:
            texts = self._cells(rows.source)
        else:
            texts, labels[-1] = [], b""
        ends = np.cumsum(list(map(len, texts)) or np.zeros(len(kept)), dtype=np.int64)
        return compose(
            b"".join(texts), ends, kept.view(np.uint8), [*columns.values()], labels, False
        )

    def _cells(self, lines: bytes) -> list[bytes]:
        """Lines quoted as CSV needs, with an apostrophe before what a spreadsheet would run."""
        separator = self.separator[0]
        return [
            b'"%s"' % line.replace(b'"', b'""') if separator in line or ord('"') in line else line
            for line in _FORMULA.sub(b"'", lines).split(b"\n")[:-1]
        ]


def corpus_of_lines(tokenizer: Tokenizer, lines: bytes) -> Corpus:
    """A row for each line feed, with no string made on the way."""
    return assemble(tokenizer, tokenizer._finished([Lines(lines, False)], True, 1, None))
