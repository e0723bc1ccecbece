"""Reading a corpus and learning its vocabulary.

There are three steps, of which the first and last may run anywhere: `scan` gives pieces with
vocabularies of their own, a `Tally` merges those, and `remap` gives the pieces their final ids.
The result does not depend on how the input was divided.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from anygram._core.text.finishing import finish
from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import count
from anygram.corpus.census import census
from anygram.corpus.kinds import file_kind
from anygram.corpus.options import ReadOptions, check_options, source_part, unit_part
from anygram.corpus.parts import Integers, Part, Tokens
from anygram.corpus.sequences import Corpus
from anygram.corpus.sources import (
    corpus_files,
    corpus_items,
    parts,
    watching_for_unspaced,
    with_tables_read,
)
from anygram.corpus.spool import DiskSpool, MemorySpool
from anygram.corpus.tokenizer import Finished, Tokenizer, assemble
from anygram.corpus.units import MISSING, UNITS, Unit, id_mapping, make_unit
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, OptionError, check_integer, check_path
from anygram.formats.files import display_name, text_chunks
from anygram.formats.guard import permissions
from anygram.parallel import thread_map
from anygram.progress import track
from anygram.symbols import MAX_VOCABULARY, RESERVED, UNKNOWN, Array, Ids, Offsets


class Piece(NamedTuple):
    """Some of a corpus, with ids in a vocabulary of its own. It can be pickled."""

    ids: Ids
    rows: Offsets
    vocabulary: Vocabulary
    counts: Array
    respelled: bool = False  # whether reading changed a word, here or in another piece


class Tally:
    """The symbols of many pieces and their total counts."""

    def __init__(self) -> None:
        self.lexicon = Lexicon()
        self.counts = np.zeros(len(RESERVED), np.int64)
        self.respelled = False

    def add(self, vocabulary: Vocabulary, counts: Array, respelled: bool = False) -> Ids:
        """Counts a piece in, and returns the tally's id for each of its symbols."""
        ids = self.lexicon.translate(vocabulary.lexicon)
        if len(self.lexicon) > len(self.counts):
            self.counts = np.concatenate([self.counts, np.zeros(len(self.lexicon), np.int64)])
        self.counts[ids] += counts
        self.respelled |= respelled
        return ids.astype(np.uint32)

    def vocabulary(
        self, min_count: int | None = None, max_vocabulary: int | None = None
    ) -> Vocabulary:
        """The symbols by falling count, and among equals by code point."""
        order = self.lexicon.ranking(self.counts)
        if min_count is not None and min_count > 1:  # an alphabet keeps its unseen symbols
            order = order[self.counts[order] >= min_count]
        kept = Lexicon()
        kept.translate(self.lexicon, order[:max_vocabulary])
        return Vocabulary.from_lexicon(kept)


def scan(
    source: Any, *, threads: int | None = None, **options: Unpack[ReadOptions]
) -> tuple[Unit, Iterator[Piece]]:
    """The unit that a corpus is read in, and its pieces in order."""
    how = source_part(options)
    items = with_tables_read(corpus_items(source), how)
    first = list(islice(items, 1))
    unit = _choose_unit(options, first[0] if first else None)
    found = watching_for_unspaced(parts(chain(first, items), unit, how), unit)
    opening = list(islice(found, 2))
    if not isinstance(options.get("unit"), Unit):
        unit = unit.fitted(opening)
    respelled = False

    def work(part: Part) -> Piece:
        nonlocal respelled
        scanner = unit.scanner()
        ids, rows = unit.scan(unit.for_training(part), scanner, False)
        symbols = unit.alphabet[0] if unit.alphabet else Vocabulary.from_lexicon(scanner.lexicon)
        if not respelled and unit.respells(part):
            respelled = True
        return Piece(ids, rows, symbols, count(ids, len(symbols)), respelled)

    return unit, thread_map(work, chain(iter(opening), found), threads)


def remap(pieces: Iterable[Piece], tokenizer: Tokenizer) -> Corpus:
    """Pieces end to end, with the ids of a tokeniser's vocabulary."""

    def work(piece: Piece) -> Finished:
        ids = np.empty_like(piece.ids)
        mapping = id_mapping(piece.vocabulary.lexicon, tokenizer.vocabulary, tokenizer.speller)
        starts, oov, spelling = finish(piece.ids, mapping, ids)
        return ids, starts, piece.rows, oov, spelling

    return assemble(tokenizer, map(work, pieces))


def read(
    source: Any,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    scratch: Path | None = None,
    **options: Unpack[ReadOptions],
) -> Corpus:
    """Reads a corpus and learns its vocabulary.

    The source is a file, folder or glob, a list of Paths, a table, or an iterable of strings, token
    lists or integer arrays; a Corpus is returned as it is. With `scratch`, a folder, the corpus is
    mapped from files there, and memory holds little more than the vocabulary.
    """
    check_options(options)
    if isinstance(source, Corpus):
        _check_agreement(source, options)
        return source
    unit, pieces = scan(source, threads=threads, **options)
    declared = _declared(options, unit)
    tally = Tally()
    spool = (
        MemorySpool(threads) if scratch is None else DiskSpool(Path(check_path("scratch", scratch)))
    )
    with spool:
        for piece in track(pieces, "reading", progress):
            to_tally = tally.add(piece.vocabulary, piece.counts, piece.respelled)
            spool.append(piece.ids, to_tally, piece.rows)
        if spool.size == 0:
            name = display_name(source) if isinstance(source, (str, os.PathLike)) else "the corpus"
            raise InputError(f"{name} has no usable text; it needs a line that is not blank")
        tokenizer, from_tally = final_tokenizer(tally, unit, options, declared)
        tokenizer.permissions &= permissions([*corpus_files(source), options.get("vocabulary")])
        return spool.corpus(tokenizer, from_tally)


def final_tokenizer(
    tally: Tally, unit: Unit, options: ReadOptions, declared: Vocabulary | None = None
) -> tuple[Tokenizer, Ids]:
    """The tokeniser of a corpus that has been tallied, and its id for each of the tally's."""
    vocabulary = (
        declared
        or _declared(options, unit)
        or tally.vocabulary(options.get("min_count"), options.get("max_vocabulary"))
    )
    mapping = id_mapping(tally.lexicon, vocabulary)
    if isinstance(options.get("vocabulary"), Integral) and (mapping == MISSING).any():
        (stray,) = tally.lexicon.spell(np.flatnonzero(mapping == MISSING)[:1])
        raise InputError(
            f"the id {stray!r:.40} is outside the declared 0 to {vocabulary[-1]};"
            " declare a larger vocabulary"
        )
    spelled = tally.counts[UNKNOWN] > 0 or tally.counts[: len(mapping)][mapping == MISSING].any()
    known = mapping < len(vocabulary)
    counts = np.bincount(mapping[known], tally.counts[: len(mapping)][known])
    tokenizer = Tokenizer(unit, vocabulary, bool(spelled), tally.respelled, census=census(counts))
    return tokenizer, id_mapping(
        tally.lexicon, vocabulary, tokenizer.speller
    ) if spelled else mapping


def _check_agreement(corpus: Corpus, options: ReadOptions) -> None:
    rules, size = corpus.tokenizer.rules, len(corpus.vocabulary)
    conflicts = [
        name for name, on in unit_part(options).items() if on and name not in rules.options
    ]
    if options.get("unit") not in (None, rules.name) and not rules.splits_like(
        _named_unit(options["unit"], {})
    ):
        conflicts.append("unit")
    if (_declared(options, rules) or corpus.vocabulary) != corpus.vocabulary:
        conflicts.append("vocabulary")
    if (options.get("max_vocabulary") or size) < size - len(RESERVED):
        conflicts.append("max_vocabulary")
    least = options.get("min_count") or 1
    if least > 1 and (count(corpus.ids, size)[len(RESERVED) :] < least).any():
        conflicts.append("min_count")
    if conflicts:
        raise OptionError(
            f"{conflicts[0]} conflicts with a corpus that is already read; pass it to read instead"
        )


def _choose_unit(options: ReadOptions, first: Path | Part | None) -> Unit:
    """The unit asked for, or the one that the options or the first of the input imply."""
    flags = unit_part(options)
    unit = options.get("unit")
    if unit is None:
        unit = _implied_unit(options, first)
        if unit != "word":  # the others respell nothing that KenLM could read
            flags.pop("verbatim", None)
    if isinstance(unit, str) and unit == "word" and options.get("separator"):
        flags["separator"] = options["separator"]
    return _named_unit(unit, flags)


def _implied_unit(options: ReadOptions, first: Path | Part | None) -> str:
    kind = file_kind(first, options) if isinstance(first, Path) else None
    if kind == "midi" or options.get("intervals") or options.get("durations"):
        return "midi"
    if kind and isinstance(first, Path):
        from anygram.corpus.biology import unit_of

        return unit_of(first, options)
    if isinstance(first, Integers) or isinstance(options.get("vocabulary"), Integral):
        return "id"
    if isinstance(first, Tokens) and first.tokens and isinstance(first.tokens[0], (tuple, list)):
        return "tuple"
    if options.get("both_strands"):
        return "dna"
    return "char" if options.get("letters27") or options.get("join_lines") else "word"


def _named_unit(unit: Any, flags: dict[str, Any]) -> Unit:
    if isinstance(unit, str) and unit in UNITS:
        return make_unit(unit, flags)
    if isinstance(unit, Unit):
        return unit
    from anygram.corpus.subwords import subword_unit

    return subword_unit(unit, flags)


def _declared(options: ReadOptions, unit: Unit) -> Vocabulary | None:
    given = options.get("vocabulary")
    if given is None or isinstance(given, Vocabulary):
        return given
    if isinstance(given, (str, os.PathLike)):
        given = _listed_symbols(given, options, unit)
    elif not isinstance(given, Iterable):
        size = check_integer("vocabulary", given, 1, MAX_VOCABULARY - len(RESERVED))
        if unit.alphabet is not None:
            raise OptionError(f"the unit {unit.name} declares its own symbols; drop vocabulary")
        return Vocabulary(map(str, range(size)))
    symbols = map(unit.spell, given)
    return Vocabulary(sorted(symbols) if isinstance(given, (set, frozenset)) else symbols)


def _listed_symbols(path: str | os.PathLike[str], options: ReadOptions, unit: Unit) -> list[str]:
    """White space parts the symbols, or only line ends where tokens may hold spaces."""
    text = b"".join(text_chunks(path, options.get("encoding"))).decode()
    if options.get("separator") or options.get("group"):
        symbols = list(filter(None, map(str.strip, text.split("\n"))))
    else:
        numbered = re.fullmatch(r"(?:[ \t]*+\S++[ \t]++[0-9]++\s*\n)++", text)
        if numbered and re.search(r"[^\s0-9-]", text):  # each word with its id or its count
            text = re.sub(r"[ \t][0-9]++[ \t]*\n", "\n", text)
        symbols = re.findall(r"(?a)\S+" if "verbatim" in unit.options else r"\S+", text)
    if unit.name == "char" and re.search(r"(?m)^[^\S\n]+$", text):
        symbols.append(" ")
    if not symbols:
        raise InputError("the vocabulary file is empty; list one symbol a line")
    return symbols
