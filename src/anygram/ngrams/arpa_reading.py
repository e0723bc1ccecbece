"""Reads the ARPA dialects that the common toolkits write."""

import os
import re
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from anygram._core.text.arpa import Fault, measure_section, parse
from anygram._core.text.lexicon import Lexicon
from anygram.corpus import Vocabulary, open_binary, text_chunks
from anygram.errors import FormatError, InputError, InputWarning
from anygram.formats import kenlm, native
from anygram.formats.files import FileName, display_name
from anygram.ngrams.index import Batch, Finder, Index
from anygram.ngrams.tables import Tables, fill_blanks
from anygram.parallel import thread_map
from anygram.symbols import END, MAX_ORDER, RESERVED, START, UNKNOWN, Array, Ids

MISSING_UNKNOWN = -100  # KenLM's log probability for <unk> in a file that lists none
MAX_PREAMBLE = 1 << 20  # bytes before \data\
_DATA = re.compile(rb"^[ \t]*\\data\\[ \t]*\n", re.MULTILINE | re.IGNORECASE)
_IRSTLM = re.compile(rb"\s*(?:[iq]ARPA|Q?blmtI?)\s")
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})", re.IGNORECASE)
_FAULTS = {
    Fault.PROBABILITY: "the line does not begin with a log probability",
    Fault.SHORT: "the line has too few words for its section",
    Fault.STRANGER: "a word is not among the unigrams",
    Fault.BACKOFF: "the words must be followed by one back-off weight or by nothing",
}

Found = TypeVar("Found")


class _Block(NamedTuple):
    """Some n-grams of one section."""

    words: Ids
    probability: Array
    backoff: Array
    lines: Array


def read(path: FileName, *, threads: int | None = None) -> tuple[Vocabulary, Tables]:
    """The words and n-grams of an ARPA file, plain or compressed."""
    with closing(_from_header(path)) as chunks:
        reader = _Reader(display_name(path), chunks, threads)
        vocabulary, tables = reader.read()
    if reader.slips:
        slips = "; ".join(f"line {line}: {slip}" for slip, line in reader.slips.items())
        warnings.warn(f"{reader.name}, {slips}", InputWarning, stacklevel=5)
    return vocabulary, tables


def _from_header(path: FileName) -> Generator[bytes, None, None]:
    """The file's lines, with those up to \\data\\ left blank."""
    name, head = display_name(path), b""
    chunks = text_chunks(path, strict=False)
    try:
        for chunk in chunks:
            head += chunk[:MAX_PREAMBLE]
            if _IRSTLM.match(head):
                raise FormatError(
                    f"{name} is in a format of IRSTLM's own, not ARPA;"
                    " convert it with: compile-lm --text=yes IN OUT.arpa"
                )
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
    if kenlm.is_binary(head):
        return FormatError(
            f"{name} is a compressed or piped KenLM binary, which cannot be mapped;"
            " unpack it into a file"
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
        self.slips: dict[str, int] = {}  # each kind of slip, and a line that has it

    def read(self) -> tuple[Vocabulary, Tables]:
        counts = self.header()
        self.expect(rb"\1-grams:")
        unigrams = [block for block, _ in self.section(1, counts[0], lambda words: None)]
        vocabulary, ids, index = self.start(unigrams, len(counts))
        for level, count in enumerate(counts[1:], 1):
            heading = rb"\%d-grams:" % (level + 1)
            if count == 0 and self.peek().lower() != heading:
                continue
            self.expect(heading)
            find = partial(_batch, index.finder(), ids)
            for block, batch in self.section(level + 1, count, find):
                first = index.sizes[level]
                # The header is believed only as far as the n-grams already read bear it out.
                if count <= 8 * sum(index.sizes):
                    index.reserve(level, count, self.threads)
                rows = index.add_batch(batch)[1]
                if index.sizes[level] - first < len(rows):
                    block = self.without_repeats(block, rows, first)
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
        if not sum(len(block.words) for block in blocks):
            raise self.error(self.line, "there are no unigrams")
        whole = _Block(*map(np.concatenate, zip(*blocks, strict=True)))
        words, probability, backoff, _ = self.without_repeats(whole, whole.words[:, 0], 0)
        words = words[:, 0]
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

    def section(
        self, order: int, count: int, find: Callable[[Ids], Found]
    ) -> Iterator[tuple[_Block, Found]]:
        """Parses the lines up to the next marker, and checks their number against the header.

        The thread that parses a block gives its words to `find`.
        """

        def work(item: tuple[bytes, int, int]) -> tuple[_Block, Found, int, int]:
            text, first, size = item
            words, probability, backoff, lines, listed, capitals, fault, line = parse(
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
            block = _Block(words, probability, backoff, lines + np.int64(first))
            return block, find(words), listed, 0 if capitals < 0 else first + capitals

        total = positives = 0
        threads = self.threads if order > 1 else 1
        for block, found, listed, capitals in thread_map(work, self.body(), threads):
            total += listed
            if capitals:
                self.slips.setdefault("<UNK> is read as <unk>", capitals)
            if block.probability.max(initial=0) > 0:
                above = block.probability > 0
                line, positives = int(block.lines[above.argmax()]), positives + int(above.sum())
                self.slips.setdefault("a log probability above zero is read as zero", line)
                block.probability[above] = 0
            yield block, found
        if order == 1 and 2 * positives > total:
            raise self.error(line, "most unigrams are above zero, so these are not logarithms")
        if not self.peek():
            raise self.unexpected("\\end\\")
        counted = f"{total:,} {order}-grams end here, but the header says {count:,}"
        if total > count:
            raise self.error(self.line + 1, counted)
        if total < count:
            self.slips[counted] = self.line + 1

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

    def without_repeats(self, block: _Block, rows: Ids, first_new: int) -> _Block:
        """The first listing of each n-gram, which is the one that KenLM finds."""
        kept = np.zeros(len(rows), bool)
        kept[np.unique(rows, return_index=True)[1]] = True
        kept &= rows >= first_new
        if not kept.all():
            line = int(block.lines[kept.argmin()])
            self.slips.setdefault("an n-gram that is listed again keeps its first values", line)
        return _Block(*(column[kept] for column in block))

    def unexpected(self, wanted: str) -> FormatError:
        if found := self.peek():
            return self.error(self.line + 1, f"expected {wanted} but found {_shown(found)}")
        return self.error(self.line, f"the file is cut short before {wanted}", "copy it again")

    def error(self, line: int, cause: str, remedy: str = "mend or rebuild the file") -> FormatError:
        return FormatError(f"{self.name}, line {line}: {cause}; {remedy}")


def _batch(finder: Finder, ids: Ids | None, words: Ids) -> Batch:
    words = words if ids is None else ids[words]
    return finder.batch(words[:, :-1], slice(None), words[:, -1])


def _shown(line: bytes) -> str:
    return repr(" ".join(line[:80].decode(errors="replace").split())).replace("\\\\", "\\")
