"""Where things are in a binary file from KenLM's build_binary, format version 5.

The file has no table of contents: each section's size follows from the header's counts. In order,
the sections are the words' hashes, any bins of quantised values, the unigrams, each higher order,
and the words. Here a damaged file raises ValueError.
"""

import struct
from typing import NamedTuple

import numpy as np

from anygram.symbols import MAX_ORDER, Array

SIGNATURE = b"mmap lm http://kheafield.com/code "
_VERSION = SIGNATURE + b"format version 5\n"
# Known numbers, by which a reader sees that the writer's machine was like its own.
_PREAMBLE = struct.pack("<56s3f3IQ", _VERSION, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_HEADER = struct.Struct("<B3xfIB3xI")  # order, multiplier, kind, has words, the layout's version
_PROBING, _REST, _TRIE, _QUANTISED, _COMPRESSED, _BOTH = range(6)
_HASHED_WORD = np.dtype([("hash", "<u8"), ("id", "<u4")])
_MOST_BIN_BITS = 25


class Unreadable(ValueError):
    """The file may be sound, but is not of a kind that can be read. The text follows its name."""


class Rows(NamedTuple):
    """One order of a trie. The arrays that a layout has no use for are empty."""

    count: int  # type: ignore[assignment]
    bits: tuple[int, int, int, int]  # of a word, a probability, a back-off and a pointer
    packed: Array
    probability_bins: Array
    backoff_bins: Array
    rises: Array


class Layout(NamedTuple):
    """Views of a file's sections. It has either `tables` or `levels`, for the orders from 2."""

    name: str
    ngrams: tuple[int, ...]
    words: int  # how many there are, <unk> among them
    hashes: Array  # of the words after <unk>: sorted for a trie, or else a table with their ids
    unigrams: Array
    tables: list[Array]
    levels: list[Rows]
    strings: Array


def is_binary(head: bytes) -> bool:
    """Whether a file's first bytes are those of one of KenLM's."""
    return head.startswith(SIGNATURE[:8])


class _Cursor:
    def __init__(self, contents: Array, place: int) -> None:
        self.contents, self.place = contents, place

    def take(self, count: int, dtype: str | np.dtype[np.void] = "u1") -> Array:
        start, self.place = self.place, self.place + count * np.dtype(dtype).itemsize
        if self.place > len(self.contents):
            raise ValueError("it is cut short")
        return np.require(self.contents[start : self.place].view(dtype), requirements="A")

    def rest(self) -> Array:
        return self.contents[self.place :]


def layout(contents: Array) -> Layout:
    """Finds the sections of a file, given as bytes, and reads none of the large ones."""
    contents = np.asarray(contents)
    if contents.dtype != np.uint8 or contents.ndim != 1:
        raise ValueError("it is not an array of bytes")
    _check_preamble(contents[: len(_PREAMBLE)].tobytes())
    cursor = _Cursor(contents, len(_PREAMBLE))
    order, multiplier, kind, has_words, version = _HEADER.unpack(cursor.take(_HEADER.size).data)
    if kind > _BOTH or version != (kind >= _TRIE):
        raise _unknown(f"layout {kind}, version {version}")
    if not 2 <= order <= MAX_ORDER:
        raise ValueError(f"its order, {order}, is not from 2 to {MAX_ORDER}")
    counts = tuple(cursor.take(order, "<u8").tolist())
    cursor.take(-cursor.place % 8)
    found = (
        _trie(cursor, counts, kind) if kind >= _TRIE else _probing(cursor, counts, kind, multiplier)
    )
    if not has_words:
        raise Unreadable(
            "holds only the hashes of its words, as build_binary -v leaves it;"
            " build it again without -v, or load its ARPA file"
        )
    return found


def _check_preamble(head: bytes) -> None:
    if head.startswith(SIGNATURE + b"incomplete"):
        raise Unreadable("was left unfinished by build_binary; build it again")
    if _PREAMBLE.startswith(head):  # or a part of it, in a file that will prove to be cut short
        return
    if head.startswith(_VERSION):
        raise Unreadable(
            "has a damaged header, or is from a big-endian or an old 32-bit machine;"
            " copy it again, or load its ARPA file"
        )
    raise _unknown(repr(head[len(SIGNATURE) :].partition(b"\n")[0].decode("latin-1")))


def _unknown(what: str) -> Unreadable:
    return Unreadable(
        f"is damaged, or in a form of KenLM's that cannot be read ({what});"
        " copy it again, or load its ARPA file"
    )


def _probing(cursor: _Cursor, counts: tuple[int, ...], kind: int, multiplier: float) -> Layout:
    def buckets(count: int) -> int:
        # The product is rounded to float32, which shows above 2^24 buckets.
        return max(count + 1, int(np.float32(multiplier) * np.float32(count)))

    if not 1 <= multiplier < 1e9:
        raise ValueError(f"its probing multiplier is {multiplier:g}")
    version, words = cursor.take(2, "<u4").tolist()
    if version:
        raise _unknown(f"vocabulary version {version}")
    hashes = cursor.take(buckets(counts[0]), _HASHED_WORD)
    values = 3 if kind == _REST else 2  # a rest cost serves only a decoder that builds leftwards
    unigrams = cursor.take((counts[0] + 1) * values, "<f4").reshape(-1, values)
    widths = [8 + 4 * values] * (len(counts) - 2) + [12]
    tables = [
        cursor.take(buckets(count) * width).reshape(-1, width)
        for count, width in zip(counts[1:], widths, strict=True)
    ]
    if not 0 < words <= len(unigrams):
        raise ValueError("its words and its unigrams differ in number")
    return Layout("probing", counts, words, hashes, unigrams[:words], tables, [], cursor.rest())


def _trie(cursor: _Cursor, counts: tuple[int, ...], kind: int) -> Layout:
    words = int(cursor.take(1, "<u8")[0]) + 1
    hashes = cursor.take(counts[0], "<u8")[: words - 1]
    if words > counts[0]:
        raise ValueError("its words and its unigrams differ in number")
    name, top = "trie", len(counts) - 1
    probability_bits, backoff_bits = 31, 32
    no_bins = np.empty(0, np.float32)
    bins = [(no_bins, no_bins)] * top
    if kind in (_QUANTISED, _BOTH):
        version, probability_bits, backoff_bits = cursor.take(8)[:3].tolist()
        if version != 2 or max(probability_bits, backoff_bits) > _MOST_BIN_BITS:
            raise _unknown(f"quantisation version {version}")
        name += f", quantised to {probability_bits} and {backoff_bits} bits"
        for level in range(1, top + 1):
            sizes = 2**probability_bits, 2**backoff_bits if level < top else 0
            bins[level - 1] = cursor.take(sizes[0], "<f4"), cursor.take(sizes[1], "<f4")
    unigrams = cursor.take((counts[0] + 2) * 4, "<f4").reshape(-1, 4)[:-1]
    levels = []
    for level in range(1, top + 1):
        rises, pointer_bits = np.empty(0, np.uint64), 0
        if level < top:
            pointer_bits = counts[level + 1].bit_length()
            if kind >= _COMPRESSED:
                rises, pointer_bits = _rises(cursor, counts[level] + 1, counts[level + 1])
        bits = counts[0].bit_length(), probability_bits, backoff_bits * (level < top), pointer_bits
        packed = cursor.take(((counts[level] + 1) * sum(bits) + 7) // 8 + 8)
        levels.append(Rows(counts[level], bits, packed, *bins[level - 1], rises))
    name += ", with compressed pointers" * (kind >= _COMPRESSED)
    return Layout(name, counts, words, hashes, unigrams, [], levels, cursor.rest())


def _rises(cursor: _Cursor, rows: int, children: int) -> tuple[Array, int]:
    """The rows at which a level's pointers pass a power of two, and the bits left in each row.

    The file says only how many high bits may go. As many went as made it smallest.
    """
    start = cursor.place
    version, most = cursor.take(8)[:2].tolist()
    if version:
        raise _unknown(f"pointer compression version {version}")
    whole = children.bit_length()
    gone = min(range(min(whole, most) + 1), key=lambda n: 64 * (children >> (whole - n)) - rows * n)
    padding = -start % 8
    cursor.take(padding)
    rises = cursor.take((children >> (whole - gone)) + 1, "<u8")
    cursor.take(7 - padding)
    return rises, whole - gone
