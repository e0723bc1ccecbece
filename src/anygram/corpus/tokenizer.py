"""A unit and a vocabulary: all that a model needs to turn input into ids and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import finish
from anygram.corpus.options import SourceOptions, check_source
from anygram.corpus.parts import Integers, Part
from anygram.corpus.sequences import Corpus
from anygram.corpus.sources import Item, corpus_items, parts, text_items
from anygram.corpus.units import MISSING, WORDS, Unit, Words, id_mapping, make_unit
from anygram.corpus.vocabulary import DAMAGED, Vocabulary
from anygram.errors import FormatError, InputError, OptionError
from anygram.parallel import thread_map
from anygram.symbols import BREAK, END, START, Array, Ids, Offsets

_VOCABULARY_ARRAYS = ("data", "offsets", "slots")
_TEXT_UNITS = ("word", "prose", "char")

# Finished ids, and the positions in them of the sequences, the rows and the unknown symbols.
Finished = tuple[Ids, Offsets, Offsets, Offsets]


class Tokenizer:
    """Immutable and thread-safe. Get one from a model or a corpus, or from `for_words`."""

    def __init__(self, rules: Unit, vocabulary: Vocabulary) -> None:
        self.rules = rules
        self.vocabulary = vocabulary
        self._scanner = rules.scanner(vocabulary)
        self._ascii_is_clean = rules.plain and not rules.lowercase

    @classmethod
    def for_words(cls, vocabulary: Iterable[str], *, verbatim: bool = False) -> "Tokenizer":
        """Splits words. `verbatim` is ARPA's rule: ASCII white space only, no normalisation."""
        return cls(Words(verbatim=verbatim), _as_vocabulary(vocabulary))

    def with_vocabulary(self, vocabulary: Iterable[str]) -> "Tokenizer":
        return Tokenizer(self.rules, _as_vocabulary(vocabulary))

    @property
    def unit(self) -> str:
        return self.rules.name

    @property
    def options(self) -> dict[str, bool]:
        """The unit's options that are switched on."""
        return dict(self.rules.options)

    def corpus(
        self, source: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Corpus:
        """A corpus in this vocabulary, with no blank lines and a row for each file or text."""
        if isinstance(source, Corpus):
            return self._adopt(source)
        return assemble(self, self._finished(corpus_items(source), False, threads, options))

    def batches(
        self, source: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Iterator[Corpus]:
        """As `corpus`, a few megabytes at a time. A long file spans several batches."""
        if isinstance(source, Corpus):
            yield self._adopt(source)
            return
        for ids, starts, rows, oov in self._finished(corpus_items(source), False, threads, options):
            if len(ids):
                yield assemble(self, [(ids, starts, rows if len(rows) else starts[:1], oov)])

    def texts(
        self, texts: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Corpus:
        """A row for each text of a batch or line of a file. A blank one is <s> </s>."""
        if isinstance(texts, Corpus):
            corpus = self._adopt(texts)
            return Corpus.trusted(self, corpus.ids, corpus.offsets, None, corpus.oov)
        return assemble(self, self._finished(text_items(texts), True, threads, options))

    def text_batches(
        self, texts: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Iterator[Corpus]:
        """As `texts`, a few megabytes of whole rows at a time."""
        if isinstance(texts, Corpus):
            yield self.texts(texts)
            return
        for piece in self._finished(text_items(texts), True, threads, options):
            if len(piece[0]):
                yield assemble(self, [piece])

    def rows_of(self, part: Part) -> Corpus:
        """As `texts`, for one part and on this thread."""
        return assemble(self, self._finished([part], True, 1, {}))

    def ids_of(self, text: str) -> Ids:
        """The same as texts(text).ids, with the least overhead."""
        if self._ascii_is_clean and text.isascii():
            return self._scanner.text(text)
        if self.rules.plain:
            try:
                return self._scanner.text(self.rules.clean(text))
            except UnicodeError:
                pass  # texts() explains it
        return self.texts(text).ids.copy()

    def context(self, context: Any, start: bool = True) -> Ids:
        """<s>, or a break if not `start`, then the ids of the context's last sequence."""
        if isinstance(context, bytes):
            context = context[max(context.rfind(b"\n"), context.rfind(b"\r")) + 1 :]
        if isinstance(context, str) and not self.rules.wraps:
            before, _, context = context.replace("\r", "\n").rpartition("\n")
            start = start or bool(before)
        if isinstance(context, str) and self.rules.plain and self.rules.mode == WORDS:
            ids = self.ids_of(context)
        else:
            if not hasattr(context, "__len__"):
                raise InputError(f"a context is a string or a list of tokens, not {context!r:.60}")
            (part,) = parts(text_items([context]), self.rules, {})
            self._check_integers(part)
            ids, _ = self.rules.scan(part, self._scanner, True, trim=False)
            starts, _ = finish(ids, None, ids)
            ids, start = ids[starts[-1] :], start or len(starts) > 1
        ids[0] = START if start else BREAK
        return ids[:-1]

    def spellings(self, texts: Any, **options: Unpack[SourceOptions]) -> Array:
        """The symbols of texts(texts).ids as the input had them, in an array of objects.

        A break is the empty string. A Corpus no longer knows the symbols that it found unknown.
        """
        if isinstance(texts, Corpus):
            return _spelled(texts.ids, texts.vocabulary.lexicon)
        found = [np.empty(0, object)]
        cased = self.rules.without("lowercase") if self.rules.lowercase else None
        for part in parts(text_items(texts), self.rules, check_source(options)):
            scanner = self.rules.scanner()
            ids, rows = self.rules.scan(part, scanner, True)
            if cased is not None:
                as_written = cased.scanner()
                same, same_rows = cased.scan(part, as_written, True)
                if len(same) == len(ids) and np.array_equal(rows, same_rows):
                    ids, scanner = same, as_written
            found.append(_spelled(ids & np.uint32(MISSING - 1), scanner.lexicon))
        return np.concatenate(found)

    def decode(self, ids: Array | Sequence[int]) -> str:
        """Ids as a person would write them. Sequences go on separate lines."""
        try:
            values = np.asarray(ids, np.int64)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"ids must be whole numbers, not {ids!r:.60}") from None
        values = values[(values != START) & (values != BREAK)]
        try:
            symbols = self.vocabulary.symbols(values)
        except IndexError as error:
            raise InputError(f"{error}; the vocabulary has {len(self.vocabulary):,}") from None
        stops = np.flatnonzero(values == END).tolist()
        if len(values) and values[-1] != END:
            stops.append(len(values))
        spans = zip([-1, *stops], stops, strict=False)
        return "\n".join(self.rules.join(symbols[after + 1 : stop]) for after, stop in spans)

    def join(self, symbols: Iterable[str]) -> str:
        """Symbols as a person would write them."""
        return self.rules.join(list(symbols))

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a model file stores: a description fit for JSON, and flat arrays."""
        arrays = {name: getattr(self.vocabulary, name) for name in _VOCABULARY_ARRAYS}
        return {"unit": self.unit, "options": self.options}, arrays | self.rules.arrays()

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Tokenizer":
        try:
            vocabulary = Vocabulary.from_arrays(*(arrays[name] for name in _VOCABULARY_ARRAYS))
            stored = {"definition": arrays["definition"]} if "definition" in arrays else {}
            return cls(make_unit(meta["unit"], meta["options"], stored), vocabulary)
        except (KeyError, TypeError, OptionError, InputError) as error:
            raise FormatError(
                f"the model's tokeniser is damaged or from a newer anygram ({error});"
                " copy the model again, or upgrade"
            ) from error

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return self is other or (self.rules == other.rules and self.vocabulary == other.vocabulary)

    def __hash__(self) -> int:
        return hash((self.unit, self.vocabulary))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.rules, self.vocabulary)

    def __repr__(self) -> str:
        described = ", ".join([self.unit, *self.options])
        return f"<Tokenizer: {described}, vocabulary {len(self.vocabulary):,}>"

    def _finished(
        self, items: Iterable[Item], keep_blank: bool, threads: int | None, options: SourceOptions
    ) -> Iterator[Finished]:
        def work(part: Part) -> Finished:
            self._check_integers(part)
            ids, rows = self.rules.scan(part, self._scanner, keep_blank)
            starts, oov = finish(ids, None, ids)
            return ids, starts, rows, oov

        return thread_map(work, parts(items, self.rules, check_source(options or {})), threads)

    def _check_integers(self, part: Part) -> None:
        """Positions in a vocabulary of words would be looked up as numerals, and all be unknown."""
        if isinstance(part, Integers) and len(part.values) and self.unit in _TEXT_UNITS:
            common = self.vocabulary[3:23]
            if common and not any(symbol.lstrip("-").isdigit() for symbol in common):
                raise InputError(
                    f"the model's symbols are of the unit {self.unit}, not integers;"
                    " pass text, tokens or a Corpus"
                )

    def _adopt(self, corpus: Corpus) -> Corpus:
        """A corpus from any tokeniser, with the ids of this one."""
        theirs = corpus.tokenizer
        if theirs is self:
            return corpus
        if theirs == self:
            return Corpus.trusted(self, corpus.ids, corpus.offsets, corpus.rows, corpus.oov)
        if theirs.unit == "word" and self.rules.mode != WORDS:
            symbols = theirs.vocabulary[3:103]
            if any(len(symbol) > 1 and symbol not in self.vocabulary for symbol in symbols):
                raise InputError(
                    f"the corpus was read as words but the model's unit is {self.unit};"
                    " pass the file or the text itself"
                )
        mapping = id_mapping(theirs.vocabulary.lexicon, self.vocabulary)
        if np.flatnonzero(mapping == START).tolist() != [START]:
            raise FormatError(DAMAGED)
        if self.rules.lowercase and not theirs.rules.lowercase:
            found = self.vocabulary.lexicon.ids(list(map(self.rules.spell, theirs.vocabulary[3:])))
            mapping[3:] = np.where((found < 0) | (found == START) | (found == END), MISSING, found)
        ids = np.empty(len(corpus.ids), np.uint32)
        _, oov = finish(corpus.ids, mapping, ids)
        return Corpus.trusted(self, ids, corpus.offsets, corpus.rows, np.union1d(oov, corpus.oov))


def assemble(tokenizer: Tokenizer, pieces: Iterable[Finished], ids: Ids | None = None) -> Corpus:
    """Puts finished pieces end to end. `ids` is given if they already lie so."""
    blocks, size = [], 0
    offsets, rows, oov = [], [], [np.empty(0, np.int64)]
    for block, block_offsets, block_rows, block_oov in pieces:
        blocks.append(block)
        offsets.append(block_offsets + size)
        rows.append(block_rows + size)
        oov.append(block_oov + size)
        size += len(block)
    if ids is None:
        ids = blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0, np.uint32), *blocks])
    end = np.array([size], np.int64)
    return Corpus.trusted(
        tokenizer, ids, *map(np.concatenate, ([*offsets, end], [*rows, end], oov))
    )


def _as_vocabulary(symbols: Iterable[str]) -> Vocabulary:
    return symbols if isinstance(symbols, Vocabulary) else Vocabulary(symbols)


def _spelled(ids: Ids, lexicon: Lexicon) -> Array:
    distinct, places = np.unique(ids, return_inverse=True)
    names = np.full(len(distinct), "", object)
    named = distinct != BREAK
    names[named] = lexicon.spell(distinct[named].astype(np.int64))
    return names[places]
