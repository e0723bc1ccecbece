"""A unit and a vocabulary: all that a model needs to turn input into ids and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from anygram._core.text.finishing import finish
from anygram._core.text.lexicon import Lexicon
from anygram._core.text.spelling import Speller
from anygram.corpus.options import SourceOptions, check_source
from anygram.corpus.parts import Integers, Part, Texts
from anygram.corpus.plain import ARPA_SPACE, Words
from anygram.corpus.sequences import Corpus
from anygram.corpus.sources import (
    corpus_items,
    parts,
    text_items,
    warn_if_split,
    watching_for_unspaced,
)
from anygram.corpus.units import MISSING, WORDS, Unit, as_strings, id_mapping, make_unit
from anygram.corpus.vocabulary import DAMAGED, Vocabulary
from anygram.errors import FormatError, InputError, OptionError, check_integer
from anygram.formats.guard import EVERYONE
from anygram.parallel import thread_map
from anygram.symbols import BREAK, END, RESERVED, START, Array, Floats, Ids, Offsets

_VOCABULARY_ARRAYS = ("data", "offsets", "slots")
_TEXT_UNITS = ("word", "prose", "char")
_FACTS = ("spelled", "respelled")
# Options that leave the symbols comparable.
RECONCILED = frozenset({"lowercase", "verbatim", "both_strands", "separator", "join_lines"})

# Finished ids; the positions in them of the sequences, the rows and the unknown symbols; and the
# nats that spell those.
Finished = tuple[Ids, Offsets, Offsets, Offsets, Floats]


class Tokenizer:
    """Immutable and thread-safe. Get one from a model or a corpus, or from `for_words`.

    It knows four things of the training text. `spelled`: it had <unk>, so an unknown symbol must
    also pay for its spelling. `respelled`: reading changed one of its words, where KenLM would not.
    `permissions`: the widest file mode that would show it to nobody new. `census`: the `census` of
    its symbols, or 0.
    """

    def __init__(
        self,
        rules: Unit,
        vocabulary: Vocabulary,
        spelled: bool = False,
        respelled: bool = False,
        permissions: int = EVERYONE,
        census: int = 0,
    ) -> None:
        self.rules = rules
        self.vocabulary = vocabulary
        self.spelled, self.respelled, self.permissions = spelled, respelled, permissions
        self.census = census
        self.speller = Speller(vocabulary.lexicon) if spelled else None
        self._scanner = rules.scanner(vocabulary, self.speller)
        self._quick = rules.plain and not rules.ccnet
        if "verbatim" in rules.options:  # tokens with spaces in them need respelling
            spaces = vocabulary.data.tobytes().count(ARPA_SPACE.encode())
            self._quick &= spaces <= (ARPA_SPACE in vocabulary)
        self._ascii_is_clean = self._quick and not rules.lowercase

    @classmethod
    def for_words(cls, vocabulary: Iterable[str], *, verbatim: bool = False) -> "Tokenizer":
        """Splits words. `verbatim` is ARPA's rule: ASCII white space only, no normalisation."""
        return cls(Words(verbatim=verbatim), _as_vocabulary(vocabulary))

    def with_rules(self, rules: Unit) -> "Tokenizer":
        return self if rules is self.rules else Tokenizer(rules, self.vocabulary, *self._known())

    def _known(self) -> tuple[bool, bool, int, int]:
        return self.spelled, self.respelled, self.permissions, self.census

    def attach(self, tokenizer: Any = None, *, normalize: str | None = None) -> "Tokenizer":
        """The same vocabulary, reached through a subword tokeniser, a normaliser, or both."""
        changed = {} if normalize is None else {"normalize": normalize}
        if tokenizer is None:
            return self.with_rules(self.rules.but(**changed) if changed else self.rules)
        from anygram.corpus.subwords import subword_unit

        kept = {name: on for name, on in self.options.items() if name in Unit.flags}
        rules = subword_unit(tokenizer, kept | changed, "tokenizer")
        pieces = rules.alphabet[0]
        shared = np.count_nonzero(self.vocabulary.ids(pieces) > END)
        if 2 * shared < min(len(pieces), len(self.vocabulary)) - len(RESERVED):
            raise OptionError(
                f"the model knows only {shared:,} of this tokeniser's pieces;"
                " give the tokeniser that its training text was cut with"
            )
        return self.with_rules(rules)

    @property
    def unit(self) -> str:
        return self.rules.name

    @property
    def options(self) -> dict[str, bool | str]:
        """The unit's options that are set."""
        return dict(self.rules.options)

    def corpus(
        self, source: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Corpus:
        """A corpus in this vocabulary, with no blank lines and a row for each file or text."""
        check_source(options)
        if isinstance(source, Corpus):
            return self._adopt(source)
        return assemble(self, self._read(source, False, threads, options))

    def batches(
        self, source: Any, *, threads: int | None = None, **options: Unpack[SourceOptions]
    ) -> Iterator[Corpus]:
        """As `corpus`, a few megabytes at a time. A long file spans several batches."""
        check_source(options)
        if isinstance(source, Corpus):
            yield self._adopt(source)
            return
        for ids, starts, rows, oov, spelling in self._read(source, False, threads, options):
            if len(ids):
                rows = rows if len(rows) else starts[:1]
                yield assemble(self, [(ids, starts, rows, oov, spelling)])

    def texts(
        self,
        texts: Any,
        *,
        threads: int | None = None,
        trim: bool = True,
        **options: Unpack[SourceOptions],
    ) -> Corpus:
        """A row for each text of a batch or line of a file. A blank one is <s> </s>.

        Without `trim`, the spaces that end a line are kept, as contexts of characters need.
        """
        check_source(options)
        if isinstance(texts, Corpus):
            own = self._adopt(texts)
            return Corpus.trusted(self, own.ids, own.offsets, None, own.oov, own.spelling)
        return assemble(self, self._read(texts, True, threads, options, trim))

    def rows_of(self, part: Part) -> Corpus:
        """As `texts`, for one part and on this thread."""
        return assemble(self, [self._finished(part, True)])

    def reading(self, options: SourceOptions) -> "Tokenizer":
        """The tokeniser that splits at the options' separator, if they name one for words."""
        separator = options.get("separator")
        if separator and "separator" in self.rules.flags and separator != self.rules.separator:
            return self.with_rules(self.rules.but(separator=separator))
        return self

    def ids_of(self, text: str | tuple[Any, ...]) -> Ids:
        """The same as texts(text).ids, for a string or a tuple, with the least overhead."""
        return self.ids_and_spelling(text)[0]

    def ids_and_spelling(self, text: str | tuple[Any, ...]) -> tuple[Ids, float]:
        """As `ids_of`, with the nats that its unknown symbols pay for their spellings."""
        try:
            if self._ascii_is_clean and (isinstance(text, tuple) or text.isascii()):
                found = self._scanner.text(text)
            else:
                found = None
            if found is not None or (self._quick and (found := self._cleaned(text))):
                return found
        except (UnicodeError, TypeError):
            pass  # texts() mends or explains it
        corpus = self.texts(text)
        return corpus.ids.copy(), float(corpus.spelling.sum())

    def _cleaned(self, text: str | tuple[Any, ...]) -> tuple[Ids, float] | None:
        if isinstance(text, str):
            return self._scanner.text(self.rules.clean(text))
        if self.rules.alphabet is not None:
            return None
        tokens = tuple(self.rules.clean("\n".join(text)).split("\n"))
        return self._scanner.text(tokens, True) if len(tokens) == len(text) else None

    def context(self, context: Any, start: bool = True) -> Ids:
        """<s>, or a break if not `start`, then the ids of the context's last sequence."""
        if isinstance(context, bytes):
            context = context[max(context.rfind(b"\n"), context.rfind(b"\r")) + 1 :]
        if isinstance(context, str) and not self.rules.wraps:
            before, _, context = context.replace("\r", "\n").rpartition("\n")
            start = start or bool(before)
        if isinstance(context, str) and self._quick and self.rules.mode == WORDS:
            ids = self.ids_of(context)
        else:
            if not hasattr(context, "__len__"):
                raise InputError(f"a context is a string or a list of tokens, not {context!r:.60}")
            (part,) = parts(text_items([context]), self.rules, {})
            self._check_integers(part)
            ids, _ = self.rules.scan(part, self._scanner, True, trim=False)
            starts = finish(ids, None, ids)[0]
            ids, start = ids[starts[-1] :], start or len(starts) > 1
        ids[0] = START if start else BREAK
        return ids[:-1]

    def spellings(self, texts: Any, **options: Unpack[SourceOptions]) -> Array:
        """The symbols of texts(texts).ids as the input had them, in an array of objects.

        A break is the empty string. A Corpus no longer knows the symbols that it found unknown.
        """
        if isinstance(texts, Corpus):
            return _spelled(texts.ids, texts.vocabulary.lexicon)
        reader = self.reading(check_source(options))
        found = [np.empty(0, object)]
        rules = reader.rules
        cased = rules.without("lowercase") if rules.lowercase else None
        for part in parts(text_items(texts), rules, options | {"weight": None}):
            scanner = rules.spelling_scanner(self.vocabulary)
            ids, rows = rules.scan(part, scanner, True)
            if cased is not None:
                as_written = cased.spelling_scanner(self.vocabulary)
                same, same_rows = cased.scan(part, as_written, True)
                if len(same) == len(ids) and np.array_equal(rows, same_rows):
                    ids, scanner = same, as_written
            found.append(_spelled(ids & np.uint32(MISSING - 1), scanner.lexicon))
        return np.concatenate(found)

    def spans(self, texts: Sequence[str]) -> tuple[Offsets, Offsets]:
        """For each of texts(texts).ids, where it starts and stops in its text, in characters.

        <s> is empty at the start of its sequence, and </s> and a break after the symbol before.
        """
        from anygram.corpus.spans import find

        found = [(np.empty(0, np.int64), np.empty(0, np.int64))]
        for part in text_items(texts):
            if not isinstance(part, Texts):
                raise InputError("only strings have character offsets; pass a list of them")
            scanner = self.rules.spelling_scanner(self.vocabulary)
            ids, rows = self.rules.scan(part, scanner, True)
            found.append(find(self.rules, as_strings(part.texts), ids, rows, scanner.lexicon))
        starts, stops = map(np.concatenate, zip(*found, strict=True))
        return starts, stops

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
        meta = {"unit": self.unit, "options": self.options, "version": self.rules.version}
        facts = {name: True for name in _FACTS if getattr(self, name)}
        meta |= {"census": self.census} if self.census else {}
        return meta | facts, arrays | self.rules.arrays()

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Tokenizer":
        try:
            vocabulary = Vocabulary.from_arrays(*(arrays[name] for name in _VOCABULARY_ARRAYS))
            stored = {"definition": arrays["definition"]} if "definition" in arrays else {}
            rules = make_unit(meta["unit"], meta["options"], stored, meta.get("version", 1))
            spelled, respelled = (meta.get(name) is True for name in _FACTS)
            census = check_integer("census", meta.get("census", 0), 0)
            return cls(rules, vocabulary, spelled, respelled, census=census)
        except (AttributeError, KeyError, TypeError, OptionError, InputError) as error:
            raise FormatError(
                f"the model's tokeniser is damaged or from a newer anygram ({error});"
                " copy the model again, or upgrade"
            ) from error

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return self is other or (
            (self.rules, self.spelled) == (other.rules, other.spelled)
            and self.vocabulary == other.vocabulary
        )

    def __hash__(self) -> int:
        return hash((self.unit, self.vocabulary))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.rules, self.vocabulary, *self._known())

    def __repr__(self) -> str:
        described = ", ".join([self.unit, *self.options])
        return f"<Tokenizer: {described}, vocabulary {len(self.vocabulary):,}>"

    def _read(
        self,
        source: Any,
        keep_blank: bool,
        threads: int | None,
        options: SourceOptions,
        trim: bool = True,
    ) -> Iterator[Finished]:
        reader = self.reading(options)
        warn_if_split(source, reader.rules)
        if keep_blank:  # a row stays one row, whatever its weight
            found = parts(text_items(source), reader.rules, options | {"weight": None})
        else:
            found = parts(corpus_items(source), reader.rules, options)
            found = watching_for_unspaced(found, reader.rules)
        return thread_map(lambda part: reader._finished(part, keep_blank, trim), found, threads)

    def _finished(self, part: Part, keep_blank: bool, trim: bool = True) -> Finished:
        self._check_integers(part)
        ids, rows = self.rules.scan(part, self._scanner, keep_blank, trim)
        starts, oov, spelling = finish(ids, None, ids)
        return ids, starts, rows, oov, spelling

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
            held = corpus.offsets, corpus.rows, corpus.oov, corpus.spelling
            return Corpus.trusted(self, corpus.ids, *held)
        if not self._can_adopt(theirs):
            raise InputError(
                f"the corpus was read by {theirs!r}, but the model reads by {self!r};"
                " pass the file or the text itself"
            )
        mapping = id_mapping(theirs.vocabulary.lexicon, self.vocabulary, self.speller)
        if np.flatnonzero(mapping == START).tolist() != [START]:
            raise FormatError(DAMAGED)
        if self.rules.lowercase and not theirs.rules.lowercase:
            found = self._scanner.ids(list(map(self.rules.spell, theirs.vocabulary[3:])))
            mapping[3:] = np.where((found == START) | (found == END), MISSING, found)
        ids = np.empty(len(corpus.ids), np.uint32)
        _, lacking, costs = finish(corpus.ids, mapping, ids)
        oov, firsts = np.unique(np.append(lacking, corpus.oov), return_index=True)
        spelling = np.append(costs, corpus.spelling)[firsts]
        return Corpus.trusted(self, ids, corpus.offsets, corpus.rows, oov, spelling)

    def _can_adopt(self, theirs: "Tokenizer") -> bool:
        if self.rules.splits_like(theirs.rules):
            return self.options.keys() ^ theirs.options.keys() <= RECONCILED
        if "verbatim" not in self.options:
            return False
        # ARPA does not say what its symbols are, so they must show that they are the corpus's.
        common = self.vocabulary[3:103]
        if theirs.rules.mode != WORDS:
            return all(len(symbol) == 1 or symbol[0] == "<" for symbol in common)
        return any(symbol in theirs.vocabulary for symbol in common)


def assemble(tokenizer: Tokenizer, pieces: Iterable[Finished], ids: Ids | None = None) -> Corpus:
    """Puts finished pieces end to end. `ids` is given if they already lie so."""
    blocks, size = [], 0
    offsets, rows, oov, spelling = [], [], [np.empty(0, np.int64)], [np.empty(0)]
    for block, block_offsets, block_rows, block_oov, block_spelling in pieces:
        blocks.append(block)
        offsets.append(block_offsets + size)
        rows.append(block_rows + size)
        oov.append(block_oov + size)
        spelling.append(block_spelling)
        size += len(block)
    if ids is None:
        ids = blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0, np.uint32), *blocks])
    end = np.array([size], np.int64)
    columns: Any = [*offsets, end], [*rows, end], oov, spelling
    return Corpus.trusted(tokenizer, ids, *map(np.concatenate, columns))


def concatenated(tokenizer: Tokenizer, corpora: Iterable[Corpus]) -> Corpus:
    """Corpora of one tokeniser, end to end."""
    pieces = ((c.ids, c.offsets[:-1], c.rows[:-1], c.oov, c.spelling) for c in corpora)
    return assemble(tokenizer, pieces)


def _as_vocabulary(symbols: Iterable[str]) -> Vocabulary:
    return symbols if isinstance(symbols, Vocabulary) else Vocabulary(symbols)


def _spelled(ids: Ids, lexicon: Lexicon) -> Array:
    distinct, places = np.unique(ids, return_inverse=True)
    names = np.full(len(distinct), "", object)
    named = distinct != BREAK
    names[named] = lexicon.spell(distinct[named].astype(np.int64))
    return names[places]
