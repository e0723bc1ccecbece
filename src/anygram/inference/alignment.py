"""Which place in the input each scored symbol came from."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus, Tokenizer
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Integers, Lines, Tokens
from anygram.corpus.tokenizer import concatenated
from anygram.errors import InputError, check_choice
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.source import RowSource
from anygram.symbols import BREAK, END, START, Array, Offsets

LEVELS = ("symbol", "word")
_UNSCORED = ("<s>", "</s>", "-", ".", "~")  # markers and alignment gaps, which a unit may drop
_LAST_SPACE = 0x3000


class Sum(NamedTuple):
    """A value for each id of a corpus, to add up over a row's symbols; marks combine by `or`."""

    values: Array


class First(NamedTuple):
    """A value for each id of a corpus, of which a row takes its first symbol's."""

    values: Array


class Alignment:
    """The rows that a batch's symbols make: one each, one a word, or those of a long table.

    The end of a sequence is a row by symbol, and a part of the last word by word, unless not
    `ends`. `positions` has the symbols' places in the corpus, and `bins` the row of each.
    """

    def __init__(self, batch: Batch, by: str = "symbol", ends: bool = True) -> None:
        self.batch, self.by = batch, check_choice("by", by, LEVELS)
        self.merges = by == "word" or batch.order is not None
        ids = batch.corpus.ids
        ends = ends and (by == "word" or batch.order is None)
        self.positions = np.flatnonzero((ids != START) & (ids != BREAK) & ((ids != END) | ends))
        self._leading: dict[str, Any] = {}
        self._trailing: dict[str, Any] = {}
        self._rows: Offsets | None = None
        self.bins: Offsets
        if batch.order is not None:
            self._by_member(batch.order)
        elif by == "word":
            self._by_word()
        else:
            self._by_symbol()
        if self.merges:
            self.positions, self.bins = self.positions[self.bins >= 0], self.bins[self.bins >= 0]
        self._opens = np.flatnonzero(np.diff(self.bins, prepend=-1))

    @property
    def firsts(self) -> Offsets:
        """The position of each row's first symbol."""
        return self.positions[self._opens]

    @property
    def lasts(self) -> Offsets:
        """The position of each row's last symbol."""
        return self.positions[np.append(self._opens, len(self.bins))[1:] - 1]

    def spread(self, values: Array) -> Array:
        """Values that go with `firsts`, as a column. A row with no symbols has none."""
        if values.dtype.kind in "fO":
            column = np.full(self.count, np.nan if values.dtype.kind == "f" else None, values.dtype)
        else:
            column = np.zeros(self.count, values.dtype)
        column[self.bins[self._opens]] = values
        if len(values) == self.count or values.dtype.kind not in "iu":
            return column
        return np.ma.array(column, mask=np.bincount(self.bins, minlength=self.count) == 0)

    def added(self, columns: dict[str, Any], exact: tuple[str, ...] = ()) -> Added:
        """Columns, each a Sum, a First or already spread, with those that place the rows."""
        values = {name: self._column(column) for name, column in columns.items()}
        grouped = self.batch.order is not None
        return Added(self._leading | values | self._trailing, self._rows, grouped, grouped, exact)

    def _column(self, column: Any) -> Any:
        if isinstance(column, First) or (isinstance(column, Sum) and not self.merges):
            return self.spread(column.values[self.firsts])
        if not isinstance(column, Sum):
            return column
        values = column.values[self.positions]
        add = np.logical_or if values.dtype == bool else np.add
        return self.spread(add.reduceat(values, self._opens))

    def _corpus_rows(self) -> Offsets:
        return self.batch.corpus.rows.searchsorted(self.positions, "right") - 1

    def _by_symbol(self) -> None:
        batch, corpus, positions = self.batch, self.batch.corpus, self.positions
        self.count, self.bins = len(positions), np.arange(len(positions))
        self._leading = _places(corpus, positions) | {"symbol": spellings(batch)[positions]}
        self._rows = self._leading["sequence"]
        self._leading["sequence"] = self._rows + batch.first
        # A tune was not typed, and offsets would be taken for its notes' times.
        if batch.tokenizer.unit != "midi" and (texts := batch.texts()) is not None:
            starts, stops = batch.tokenizer.spans(texts)
            self._trailing = {"start": starts[positions], "end": stops[positions]}

    def _by_word(self) -> None:
        batch, texts = self.batch, self.batch.texts()
        if texts is not None:
            words, starts, stops, ends = typed_words(texts, batch.tokenizer.rules.separator)
            self.bins = self._into_spans(texts, stops, ends)
            self._trailing = {"start": starts, "end": stops}
        elif isinstance(batch.part, Tokens | Integers):
            words, ends = np.array(list(map(str, batch.part[0])), object), batch.part.ends
            self.bins = self._into_tokens(words, ends)
        else:
            raise InputError("words need the text as it was typed; give that, in UTF-8")
        self.count, sizes = len(words), np.diff(ends, prepend=0)
        self._rows = rows = np.repeat(np.arange(len(ends)), sizes)
        self._leading = {
            "sequence": rows + batch.first,
            "position": np.arange(len(rows)) - (ends - sizes)[rows],
            "word": words,
        }

    def _by_member(self, order: Offsets) -> None:
        batch = self.batch
        assert batch.rows is not None and isinstance(batch.part, Tokens | Integers)
        tokens, ends = batch.part[0], batch.part.ends
        if (texts := batch.texts()) is not None:  # the tokens, with a space after each
            stops = np.cumsum(np.fromiter(map(len, tokens), np.int64, len(tokens)) + 1)
            sizes = np.diff(ends, prepend=0)
            stops -= np.repeat(np.append(0, stops)[ends - sizes], sizes) + 1
            found = self._into_spans(texts, stops, ends)
        else:
            found = self._into_tokens(tokens, ends)
        self.count, self.bins = len(batch.rows), np.append(order, -1)[found]

    def _into_spans(self, texts: list[str], stops: Offsets, ends: Offsets) -> Offsets:
        """The word of each symbol, from where words stop in their texts; -1 in a text with none.

        A space goes to the word after it, as subword tokenisers have it.
        """
        starts, finishes = (at[self.positions] for at in self.batch.tokenizer.spans(texts))
        starts -= (self.batch.corpus.ids[self.positions] == END) & (finishes > 0)
        bases = np.cumsum([0, *map(len, texts)]) + np.arange(len(texts) + 1)
        sizes, rows = np.diff(ends, prepend=0), self._corpus_rows()
        found = (stops + np.repeat(bases[:-1], sizes)).searchsorted(starts + bases[rows], "right")
        found = np.maximum.accumulate(np.minimum(found, ends[rows] - 1))
        return np.where(sizes[rows] > 0, found, -1)

    def _into_tokens(self, tokens: Any, ends: Offsets) -> Offsets:
        """The token of each symbol, where the text came already cut."""
        corpus, rows = self.batch.corpus, self._corpus_rows()
        inner = np.append(0, np.cumsum((corpus.ids != START) & (corpus.ids != END)))
        counts, sizes = np.diff(inner[corpus.rows]), np.diff(ends, prepend=0)
        places = np.arange(len(tokens))
        if np.array_equal(counts, np.maximum(sizes - 1, 0)):  # a symbol is a step between tokens
            places = np.delete(places, (ends - sizes)[sizes > 0])
        elif not np.array_equal(counts, sizes):
            places = places[~np.isin(np.asarray(tokens, object), _UNSCORED)]
            if not np.array_equal(counts, np.diff(places.searchsorted(ends), prepend=0)):
                raise InputError(
                    f"the unit {corpus.tokenizer.unit} does not take each token as one symbol;"
                    " give each sequence as one text"
                )
        return np.where(counts[rows] > 0, np.append(-1, places)[inner[self.positions + 1]], -1)


def spellings(batch: Batch) -> Array:
    """The symbols of a batch's corpus, as the input had them."""
    part = batch.part
    if (texts := batch.texts()) is not None:
        return batch.tokenizer.spellings(texts)
    if isinstance(part, Tokens | Integers):
        bounds = np.append(0, part.ends).tolist()
        return batch.tokenizer.spellings(
            list(map(part[0].__getitem__, map(slice, bounds, bounds[1:])))
        )
    if isinstance(part, Lines):
        return batch.tokenizer.spellings(part.data.split(b"\n")[:-1])
    return batch.tokenizer.spellings(part if isinstance(part, Corpus) else part.texts)


def typed_words(texts: list[str], separator: str) -> tuple[Array, Offsets, Offsets, Offsets]:
    """The words, their offsets in their texts, and where each text's words stop.

    A word lies between white space; or, if there is another separator, between those.
    """
    typed = joined = "\n".join(texts)
    if separator.strip(" "):
        joined = joined.replace(separator, "\n" * len(separator))
        joined = re.sub(r"(?<=\S) +(?=\S)", lambda inner: "_" * len(inner[0]), joined)
    points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    inside = ~_spaces()[np.minimum(points, _LAST_SPACE + 1)]
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    bases = np.cumsum([0, *map(len, texts)]) + np.arange(len(texts) + 1)
    ends = edges[::2].searchsorted(bases[1:])
    shifts = np.repeat(bases[:-1], np.diff(ends, prepend=0))
    words = map(typed.__getitem__, map(slice, edges[::2].tolist(), edges[1::2].tolist()))
    return np.fromiter(words, object), edges[::2] - shifts, edges[1::2] - shifts, ends


@cache
def _spaces() -> Array:
    return np.array([chr(point).isspace() for point in range(_LAST_SPACE + 2)])


def aligned(
    tokenizer: Tokenizer,
    texts: Any,
    threads: int | None,
    options: SourceOptions,
) -> tuple[Corpus, Offsets, dict[str, Array]]:
    """Texts as one corpus, its scored positions, and the columns that place them in the input."""
    batches = [batch for batch, _ in RowSource(tokenizer, texts, options).map(_read, threads)]
    corpora = [batch.corpus for batch in batches]
    corpus = concatenated(tokenizer, corpora)
    positions = np.flatnonzero((corpus.ids != START) & (corpus.ids != BREAK))
    symbols = np.concatenate(list(map(spellings, batches)))[positions]
    return corpus, positions, _places(corpus, positions) | {"symbol": symbols}


def _read(batch: Batch) -> Corpus:
    return batch.corpus


def _places(corpus: Corpus, positions: Offsets) -> dict[str, Array]:
    rows = corpus.rows.searchsorted(positions, "right") - 1
    starts = corpus.offsets.searchsorted(positions) - corpus.offsets.searchsorted(corpus.rows)[rows]
    return {"sequence": rows, "position": positions - corpus.rows[rows] - starts}
