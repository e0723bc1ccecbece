"""Reads the ARPA dialects that the common toolkits write."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import NamedTuple

import numpy as np

from anygram._core.text.arpa import Fault, measure_section, parse
from anygram._core.text.lexicon import Lexicon
from anygram.corpus import Vocabulary, open_binary, text_chunks
from anygram.errors import FormatError, InputError
from anygram.formats import native
from anygram.formats.files import FileName, display_name
from anygram.ngrams.tables import Index, Tables, fill_blanks
from anygram.parallel import thread_map
from anygram.symbols import END, MAX_ORDER, RESERVED, START, UNKNOWN, Array, Ids

MISSING_UNKNOWN = -100  # KenLM's log probability for <unk> in a file that lists none
MAX_PREAMBLE = 1 << 20  # bytes before \data\
_DATA = re.compile(rb"^[ \t]*\\data\\[ \t]*\n", re.MULTILINE | re.IGNORECASE)
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})", re.IGNORECASE)
_FAULTS = {
    Fault.PROBABILITY: "the line does not begin with a log probability",
    Fault.POSITIVE: "a log probability is above zero",
    Fault.SHORT: "the line has too few words for its section",
    Fault.STRANGER: "a word is not among the unigrams",
    Fault.BACKOFF: "the words must be followed by one back-off weight or by nothing",
}


class _Block(NamedTuple):
    """Some n-grams of one section."""

    words: Ids
    probability: Array
    backoff: Array
    lines: Array


def read(path: FileName, *, threads: int | None = None) -> tuple[Vocabulary, Tables]:
    """The words and n-grams of an ARPA file, plain or compressed."""
    with closing(_from_header(path)) as chunks:
        return _Reader(display_name(path), chunks, threads).read()


def _from_header(path: FileName) -> Generator[bytes, None, None]:
    """The file's lines, with those up to \\data\\ left blank."""
    name, head = display_name(path), b""
    chunks = text_chunks(path, strict=False)
    try:
        for chunk in chunks:
            head += chunk[:MAX_PREAMBLE]
            if found := _DATA.search(head):
                blanks = b"\n" * head.count(b"\n", 0, found.end())
                yield from chain([blanks + head[found.end() :] + chunk[MAX_PREAMBLE:]], chunks)
                return
            if len(head) >= MAX_PREAMBLE:
                break
        head = head.removesuffix(b"\n")
    except InputError:  # the text reader refuses binary models, in words meant for a corpus
        if head or not os.path.isfile(path):
            raise
        with open_binary(path) as file:
            head = file.read(64)
    raise _not_arpa(name, head)


def _not_arpa(name: str, head: bytes) -> FormatError:
    if head.startswith(b"mmap lm "):
        return FormatError(
            f"{name} is a KenLM binary file, which only KenLM can read;"
            " load the ARPA file that it was built from"
        )
    if native.is_native(head):
        return FormatError(f"{name} is a compressed model, which cannot be mapped; unpack it")
    if not head:
        return FormatError(f"{name} is empty; copy or train the model again")
    if b"\0" in head[:8] and len(head) < 10:
        return native.damaged(name, "it is cut short")
    remedy = "name a model file" if b"\0" in head else "to model a text, run anygram train on it"
    return FormatError(f"{name} is neither a model nor ARPA (it has no \\data\\ line); {remedy}")


class _Reader:
    def __init__(self, name: str, chunks: Iterator[bytes], threads: int | None) -> None:
        self.name, self.chunks, self.threads = name, chunks, threads
        self.pending = b""  # whole lines, read but not yet used
        self.line = 0  # lines used
        self.lexicon = Lexicon()

    def read(self) -> tuple[Vocabulary, Tables]:
        counts = self.header()
        self.expect(rb"\1-grams:")
        unigrams = list(self.section(1, counts[0]))
        vocabulary, ids, index = self.start(unigrams, len(counts))
        for level, count in enumerate(counts[1:], 1):
            heading = rb"\%d-grams:" % (level + 1)
            if count == 0 and self.peek().lower() != heading:
                continue
            self.expect(heading)
            for block in self.section(level + 1, count):
                first = index.sizes[level]
                # The header is believed only as far as the n-grams already read bear it out.
                if count <= 8 * sum(index.sizes):
                    index.reserve(level, count)
                rows = index.add(block.words if ids is None else ids[block.words])
                if index.sizes[level] - first < len(rows):
                    self.refuse_repeats(rows, block.lines, first)
                table = index[level]
                table.probability[first:], table.backoff[first:] = block.probability, block.backoff
        self.expect(b"\\end\\")
        if self.peek():
            raise self.error(self.line + 1, "there is more after \\end\\")
        tables = index.tables()
        fill_blanks(tables)
        return vocabulary, tables

    def header(self) -> list[int]:
        counts: list[int] = []
        while (found := _COUNT.fullmatch(self.peek())) and int(found[1]) == len(counts) + 1:
            if len(counts) == MAX_ORDER:
                raise self.error(self.line + 1, f"the order is above the limit of {MAX_ORDER}")
            counts.append(int(found[2]))
            self.advance()
        if not counts or not self.peek().startswith(b"\\"):
            raise self.unexpected(f"ngram {len(counts) + 1}=COUNT")
        if counts[0] == 0:
            raise self.error(self.line, "the header lists no unigrams")
        return counts

    def start(self, blocks: list[_Block], order: int) -> tuple[Vocabulary, Ids | None, Index]:
        """The vocabulary, its id for each of the lexicon's if they differ, and the unigrams."""
        words, probability, backoff, lines = map(np.concatenate, zip(*blocks, strict=True))
        words = words[:, 0]
        self.refuse_repeats(words, lines, 0)
        vocabulary, ids = Vocabulary.from_lexicon(self.lexicon), None
        capitals = self.lexicon.id_of("<UNK>")
        if capitals >= 0 and UNKNOWN not in words:
            symbols = vocabulary[:]
            vocabulary = Vocabulary(symbols[len(RESERVED) : capitals] + symbols[capitals + 1 :])
            ids = vocabulary.ids(symbols)
            words = ids[words]
        index = Index(len(vocabulary), order)
        table = index[0]
        table.probability[[UNKNOWN, START]] = MISSING_UNKNOWN, -99
        table.probability[words], table.backoff[words] = probability, backoff
        if END not in words:
            table.probability[END] = table.probability[UNKNOWN]
        return vocabulary, ids, index

    def section(self, order: int, count: int) -> Iterator[_Block]:
        """Parses the lines up to the next marker, and checks their number against the header."""

        def work(item: tuple[bytes, int, int]) -> tuple[_Block, int]:
            text, first, size = item
            words, probability, backoff, lines, listed, fault, line = parse(
                text, order, size, self.lexicon
            )
            if fault:
                shown = _shown(text.split(b"\n")[line])
                cut = "; or the file is cut short" if line == size - 1 else ""
                raise self.error(first + line, f"{_FAULTS[fault]} ({shown}){cut}")
            if order == 1:
                try:
                    text.decode()
                except UnicodeDecodeError as error:
                    line = first + text.count(b"\n", 0, error.start)
                    raise self.error(line, "a word is not UTF-8", "convert it with iconv") from None
            return _Block(words, probability, backoff, lines + np.int64(first)), listed

        total = 0
        for block, listed in thread_map(work, self.body(), self.threads if order > 1 else 1):
            total += listed
            yield block
        if not self.peek():
            raise self.unexpected("\\end\\")
        if total != count:
            raise self.error(
                self.line + 1, f"{total:,} {order}-grams end here, but the header says {count:,}"
            )

    def body(self) -> Iterator[tuple[bytes, int, int]]:
        """Yields text up to the next marker, with its first line's number and its line count."""
        while self.peek()[:1] not in (b"", b"\\"):
            stop, size = measure_section(self.pending)
            text, self.pending = self.pending[:stop], self.pending[stop:]
            first = self.line + 1
            self.line += size
            yield text, first, size

    def peek(self) -> bytes:
        """The next line that is not blank, or nothing at the end of the file."""
        while True:
            rest = self.pending.lstrip(b" \t\n")
            self.line += self.pending.count(b"\n", 0, len(self.pending) - len(rest))
            self.pending = rest or next(self.chunks, b"")
            if rest or not self.pending:
                return rest[: rest.find(b"\n")].rstrip(b" \t")

    def advance(self) -> None:
        self.pending = self.pending.partition(b"\n")[2]
        self.line += 1

    def expect(self, marker: bytes) -> None:
        if self.peek().lower() != marker:
            raise self.unexpected(marker.decode())
        self.advance()

    def refuse_repeats(self, rows: Ids, lines: Array, first_new: int) -> None:
        repeated = np.ones(len(rows), bool)
        repeated[np.unique(rows, return_index=True)[1]] = False
        repeated |= rows < first_new
        if repeated.any():
            raise self.error(lines[repeated.argmax()], "this n-gram has been listed before")

    def unexpected(self, wanted: str) -> FormatError:
        if found := self.peek():
            return self.error(self.line + 1, f"expected {wanted} but found {_shown(found)}")
        return self.error(self.line, f"the file is cut short before {wanted}", "copy it again")

    def error(self, line: int, cause: str, remedy: str = "mend or rebuild the file") -> FormatError:
        return FormatError(f"{self.name}, line {line}: {cause}; {remedy}")


def _shown(line: bytes) -> str:
    return repr(" ".join(line[:80].decode(errors="replace").split())).replace("\\\\", "\\")
