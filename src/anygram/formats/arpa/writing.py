"""Writes any model as ARPA, in the form that the strictest readers take."""

import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from anygram._core.arpa import compose
from anygram._core.ngrams import group
from anygram.corpus import Vocabulary
from anygram.corpus.files import FileName
from anygram.errors import InputError, OptionError
from anygram.formats.output import for_terminal, open_output
from anygram.models.backoff import Backoff
from anygram.models.base import Model
from anygram.ngrams.fitting import backoff_form
from anygram.ngrams.tables import Table, Tables, columns, pieces
from anygram.parallel import thread_count, thread_map
from anygram.symbols import Array, Ids

KENLM_ORDER = 6  # the highest that a default build of KenLM reads
_SEPARATOR = re.compile("[\0\t-\r ]")


class ApproximationWarning(UserWarning):
    """An ARPA file does not score quite as the model that it was written from."""


class Export(NamedTuple):
    """What was written. The perplexities are those of the `text` given, if any."""

    ngrams: tuple[int, ...]  # at each order
    exact: bool
    model_perplexity: float | None = None
    arpa_perplexity: float | None = None

    def __str__(self) -> str:
        order = len(self.ngrams)
        notes = [f"{sum(self.ngrams):,} n-grams up to order {order}"]
        notes.append("exact" if self.exact else "an approximation of the model")
        if self.model_perplexity and self.arpa_perplexity:
            change = self.arpa_perplexity / self.model_perplexity - 1
            notes.append(
                f"perplexity {self.arpa_perplexity:.2f} against the model's"
                f" {self.model_perplexity:.2f} ({change:+.1%})"
            )
        if order > KENLM_ORDER:
            notes.append(f"a default build of KenLM reads up to order {KENLM_ORDER}")
        return "; ".join(notes)


def export(
    model: Model,
    path: FileName,
    *,
    order: int | None = None,
    text: Any = None,
    extra_bigrams: int | None = None,
    space: str = "<space>",
    threads: int | None = None,
    encoding: str | None = None,
    **unknown: Any,
) -> Export:
    """Writes a model as ARPA, compressed if the name says so; "-" is standard output.

    `order` caps the n-grams. `text` is a corpus on which to compare the file with the model;
    without one, an approximation gives an ApproximationWarning. `extra_bigrams` is how many unseen
    bigrams to list for a model that uses word classes. `space` spells the symbol " ".
    """
    if unknown:
        raise OptionError(f"there is no option {next(iter(unknown))!r} for writing ARPA")
    threads = thread_count(threads)
    spellings = _spellings(model.vocabulary, space)
    if text is not None:
        text = model.tokenizer.corpus(text, threads=threads, encoding=encoding)
    with open_output(path) as file:
        tables, exact = backoff_form(model, order, extra_bigrams, threads)
        result = Export(tuple(table.size for table in tables), exact)
        if text is not None:
            written = model if exact else Backoff.from_tables(model.tokenizer, tables, threads)
            before, after = (each.perplexity(text, threads=threads) for each in (model, written))
            result = result._replace(model_perplexity=before, arpa_perplexity=after)
        for lines in _lines(tables, spellings, threads):
            file.write(for_terminal(lines) if file.isatty() else lines)
    if not exact and text is None:
        message = f"{path} is an approximation of the model; pass text= to measure the loss"
        warnings.warn(message, ApproximationWarning, stacklevel=3)
    return result


def _spellings(vocabulary: Vocabulary, space: str) -> Vocabulary:
    """The symbols, respelled where a reader would split one or take it for <unk>."""
    if not isinstance(space, str) or not space or _SEPARATOR.search(space):
        raise OptionError(f"space must be a symbol with no white space, such as |, not {space!r}")
    if not (vocabulary.data <= ord(" ")).any() and "<UNK>" not in vocabulary:
        return vocabulary

    def escape(found: re.Match[str]) -> str:
        return space if found[0] == " " else f"<U+{ord(found[0]):04X}>"

    symbols = [
        "<U+003C>UNK>" if symbol == "<UNK>" else _SEPARATOR.sub(escape, symbol)
        for symbol in vocabulary
    ]
    spellings = Vocabulary(symbols)
    if len(spellings) < len(symbols):
        clash = symbols[int(np.argmax(spellings.ids(symbols) != np.arange(len(symbols))))]
        raise InputError(f"two symbols would both be written {clash!r}; choose another --space")
    return spellings


def _lines(tables: Tables, spellings: Vocabulary, threads: int) -> Iterator[Any]:
    """The file, in pieces. Each section is sorted in the order of the unigrams."""
    if len(tables) == 1:  # KenLM reads no file of order 1
        tables = [tables[0], Table(*(column[:0] for column in tables[0]))]
    levels = range(len(tables))
    counts = (b"ngram %d=%d\n" % (level + 1, tables[level].size) for level in levels)
    yield b"\\data\\\n" + b"".join(counts)

    ordered, ranks = tables[:1], tables[0].word

    def work(item: tuple[int, slice, Ids]) -> Array:
        level, rows, sources = item
        table = tables[level]
        backoff = table.backoff.take(sources) if level + 1 < len(tables) else None
        words = columns(ordered, level, rows)
        return compose(words, table.probability.take(sources), backoff, spellings.lexicon)

    def sort(level: int) -> Ids:
        """Extends `ordered`, and returns the row that each of its n-grams came from."""
        nonlocal ranks
        if level == 0:
            return ranks
        contexts, words, sources = _sorted(tables[level], ranks, len(spellings))
        ordered.append(tables[level]._replace(context=contexts, word=words))
        if level + 1 < len(tables):
            ranks = np.empty(len(sources), np.uint32)
            ranks[sources] = np.arange(len(sources), dtype=np.uint32)
        return sources

    with ThreadPoolExecutor(1) as ahead:  # sorts the higher orders while the lower are written
        for level, sources in enumerate((ahead.map if threads > 1 else map)(sort, levels)):
            yield b"\n\\%d-grams:\n" % (level + 1)
            items = ((level, rows, sources[rows]) for rows in pieces(len(sources)))
            yield from (lines.data for lines in thread_map(work, items, threads))
    yield b"\n\\end\\\n"


def _sorted(table: Table, ranks: Ids, symbols: int) -> tuple[Ids, Ids, Ids]:
    """The rank of the context, the word and the row of each n-gram, by two counting sorts."""

    def owners(starts: Ids) -> Ids:
        return np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))

    rows = np.arange(table.size, dtype=np.uint32)
    starts, cells = group(table.word, symbols, ranks.take(table.context), rows)
    starts, cells = group(cells[:, 0], len(ranks), owners(starts), cells[:, 1])
    return owners(starts), cells[:, 0].copy(), cells[:, 1].copy()
