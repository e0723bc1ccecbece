"""A batch of rows beside the corpus that a tokeniser makes of them."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.biology import Records
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Lines, Part, Texts, Tokens
from anygram.corpus.sources import shaped
from anygram.formats.tables.cells import TextCells
from anygram.formats.tables.rows import Rows
from anygram.symbols import Array, Offsets


@dataclasses.dataclass
class Batch:
    """Each row of `corpus` is a row of `rows`; or, if there is an `order`, a group of them."""

    tokenizer: Tokenizer
    options: SourceOptions  # those that `part` has still to be shaped by
    part: Part | Corpus
    rows: Rows | None = None  # a table's rows or a file's records; plain text has none
    field: str | None = None  # their column of text
    absent: Array | None = None  # marks the corpus's rows whose text is null
    order: Offsets | None = None  # with a token a row: the row of each token
    ends: Offsets | None = None  # and where each sequence stops in `order`
    file: str | None = None  # where there are several
    source: int = 0  # which of the files it is from
    first: int = 0  # the rows of the corpus before it in its file; set only by iteration
    records: Records | None = None
    _corpus: Corpus | None = None

    @property
    def corpus(self) -> Corpus:
        """Made when it is first asked for."""
        if self._corpus is None:
            self._corpus = self.corpus_for(self.tokenizer)
        return self._corpus

    def corpus_for(self, tokenizer: Tokenizer) -> Corpus:
        if isinstance(self.part, Corpus):
            return tokenizer.texts(self.part)
        tokenizer = tokenizer.reading(self.options)
        return tokenizer.rows_of(shaped(self.part, tokenizer.rules, self.options))

    def __len__(self) -> int:
        part = self.part
        if self._corpus is not None or isinstance(part, Corpus):
            return len(self.corpus.rows) - 1
        if isinstance(part, Lines):
            return part.data.count(b"\n")
        return len(part.texts if isinstance(part, Texts) else part.ends)

    def texts(self) -> list[str] | None:
        """Each row of the corpus as it was typed, unless it came already cut into tokens."""
        part = self.part
        if isinstance(part, Corpus):
            return None
        part = shaped(part, self.tokenizer.rules, self.options)
        if isinstance(part, Tokens) and self.tokenizer.rules.wraps:  # running text cuts any token
            part = part.joined()
        if isinstance(part, Lines):
            return TextCells(part.data).texts() if _is_utf8(part.data) else None
        if isinstance(part, Texts) and all(isinstance(text, str) for text in part.texts[:1]):
            return part.texts
        return None

    def leaders(self) -> Offsets | None:
        """With a token a row, the first row of each sequence."""
        if self.order is None or self.ends is None:
            return None
        return self.order[np.append(0, self.ends)[:-1]]

    def members(self, kept: Array | None) -> Offsets | None:
        """The table's rows that make up the marked rows of the corpus; None stands for all."""
        if kept is None:
            return None
        if self.order is None or self.ends is None:
            return np.flatnonzero(kept)
        return np.sort(self.order[np.repeat(kept, np.diff(self.ends, prepend=0))])


class Added(NamedTuple):
    """New columns for a batch, and which of its rows they go beside.

    By default there is a value for each row of the corpus. `rows` gives instead the corpus's row
    for each value, to keep some rows or to repeat them. With `members`, `rows` counts the table's
    own rows, which differ from the corpus's only when there is a token a row.
    """

    columns: dict[str, Any]  # NumPy or Arrow arrays; NaN and masked values are missing
    rows: Offsets | None = None
    members: bool = False
    with_text: bool | None = None  # by default a table keeps its text, and other input does not
    exact: tuple[str, ...] = ()  # columns of floats that are not to be written to six places


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
