"""A tokenised corpus."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from anygram.corpus.vocabulary import Vocabulary, read_only
from anygram.errors import InputError
from anygram.symbols import BREAK, MAX_TOKENS, START, Array, Floats, Ids, Offsets

if TYPE_CHECKING:
    from anygram.corpus.tokenizer import Tokenizer

BLOCK = 1 << 20  # ids handled at a time where memory must stay bounded


class Corpus:
    """Immutable sequences of symbol ids, and the tokeniser that made them.

    `ids` holds every sequence as <s> w1 .. wn </s>. `offsets` has the start of each sequence and
    `rows` that of each text or file, both followed by the end. `oov` has the positions of the
    symbols that the vocabulary lacks, and `spelling` the nats that each pays for its letters.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        ids: Ids,
        offsets: Offsets,
        rows: Offsets | None = None,
        oov: Offsets | None = None,
        spelling: Floats | None = None,
    ) -> None:
        self._hold(tokenizer, ids, offsets, rows, oov, spelling)
        self._check()

    @classmethod
    def trusted(
        cls,
        tokenizer: "Tokenizer",
        ids: Ids,
        offsets: Offsets,
        rows: Offsets | None = None,
        oov: Offsets | None = None,
        spelling: Floats | None = None,
    ) -> "Corpus":
        """As the constructor, without its pass over arrays that are known to be in range."""
        self = cls.__new__(cls)
        self._hold(tokenizer, ids, offsets, rows, oov, spelling)
        return self

    def _hold(
        self, tokenizer: "Tokenizer", ids: Any, offsets: Any, rows: Any, oov: Any, spelling: Any
    ) -> None:
        self.tokenizer = tokenizer
        self.ids: Ids = _flat(ids, np.uint32)
        self.offsets: Offsets = _flat(offsets, np.int64)
        self.rows: Offsets = self.offsets if rows is None else _flat(rows, np.int64)
        self.oov: Offsets = _flat(() if oov is None else oov, np.int64)
        priced = spelling is not None and tokenizer.spelled
        self.spelling: Floats = _flat(spelling if priced else np.zeros(len(self.oov)), np.float64)

    def _check(self) -> None:
        """Kernels index by these arrays without checking them."""
        size, known = len(self.ids), len(self.vocabulary)
        for start in range(0, size, BLOCK):
            block = self.ids[start : start + BLOCK]
            if block.max() >= known and ((block >= known) & (block != BREAK)).any():
                raise InputError(f"an id is out of range: the vocabulary has {known:,} symbols")
        if not (
            all(array.ndim == 1 for array in (self.ids, self.offsets, self.rows, self.oov))
            and all(
                len(starts)
                and starts[0] == 0
                and starts[-1] == size
                and np.all(np.diff(starts) >= 0)
                for starts in (self.offsets, self.rows)
            )
            and (size == 0 or self.ids[0] in (START, BREAK))
            and self.spelling.shape == self.oov.shape
            and np.all((self.oov >= 0) & (self.oov < size))
        ):
            raise InputError(
                "ids must begin with <s>, and offsets and rows must rise from 0 to their number;"
                " to make a corpus of your own ids, pass them to read"
            )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.tokenizer.vocabulary

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def breaks(self) -> int:
        """The number of positions that are not scored and that cut the context."""
        starts = range(0, len(self.ids), BLOCK)
        return sum(int(np.count_nonzero(self.ids[i : i + BLOCK] == BREAK)) for i in starts)

    @property
    def symbols(self) -> int:
        """The number of scored positions, the end of each sequence included."""
        return len(self.ids) - len(self) - self.breaks

    def select(self, indices: Array | Sequence[int] | slice) -> "Corpus":
        """The sequences at some indices, a slice or a mask, in that order, each its own row."""
        chosen: Any = indices
        if not isinstance(indices, slice):
            chosen = np.asarray(indices) if len(indices) else slice(0)
        try:
            starts, stops = self.offsets[:-1][chosen], self.offsets[1:][chosen]
        except IndexError as error:
            raise InputError(f"cannot select from {len(self):,} sequences: {error}") from error
        positions, offsets = ranges(starts, stops)
        unknown, bounds = ranges(self.oov.searchsorted(starts), self.oov.searchsorted(stops))
        oov = self.oov[unknown] + np.repeat(offsets[:-1] - starts, np.diff(bounds))
        return Corpus.trusted(
            self.tokenizer, self.ids[positions], offsets, None, oov, self.spelling[unknown]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Corpus.trusted, (
            self.tokenizer,
            self.ids,
            self.offsets,
            self.rows,
            self.oov,
            self.spelling,
        )

    def __repr__(self) -> str:
        return (
            f"<Corpus of {len(self):,} sequences, {self.symbols:,} symbols,"
            f" unit {self.tokenizer.unit}, vocabulary {len(self.vocabulary):,}>"
        )


def check_length(tokens: float) -> None:
    """Refuses a corpus whose positions the kernels cannot number."""
    if tokens > MAX_TOKENS:
        raise InputError(
            f"a corpus holds at most {MAX_TOKENS:,} tokens; train on parts, and mix the models"
        )


def _flat(values: Any, kind: type) -> Array:
    return read_only(np.asanyarray(values, kind, order="C"))


def ranges(starts: Offsets, stops: Offsets) -> tuple[Offsets, Offsets]:
    """The ranges end to end, and where each begins."""
    lengths = stops - starts
    bounds = np.concatenate(([0], np.cumsum(lengths)))
    values = np.repeat(starts - bounds[:-1], lengths)
    values += np.arange(len(values))
    return values, bounds
