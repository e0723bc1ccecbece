"""The runs of a corpus that repeat earlier text. `copies.py` judges which of them are copies."""

import math
import os
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from anygram._core.text.scanner import count
from anygram._core.train.repeats import chain_hits, keys_to_hits, sample_windows
from anygram.corpus import Corpus
from anygram.formats.mapped import drop_pages
from anygram.parallel import thread_map
from anygram.symbols import Array, Ids, Offsets

Folder = str | os.PathLike[str] | None

BLOCK = 1 << 20  # ids handled at a time
POSITION_BITS = 31  # as in repeats.pyx
WINDOW_BITS = 52  # about six words: most such windows are new, and most escape a copy's edits
LONGEST_WINDOW = 256
LEAST_BITS = 60  # in a run that is listed
SAMPLED = 1 << 22  # windows, beyond which they are sampled more thinly
# By their own frequencies, a word's letters hold 24 bits and the word 9.5.
SPELLING = {"char": 0.4, "byte": 0.4}


class Repeats(NamedTuple):
    """Runs that repeat earlier text, as columns. They may overlap."""

    start: Offsets
    stop: Offsets
    first_source: Offsets  # the span of the earlier text
    last_source: Offsets
    bits: Offsets  # by the symbols' frequencies, of what was new in the earlier text
    edited: Offsets  # symbols that the earlier text lacks
    number: Offsets

    def where(self, chosen: Array) -> "Repeats":
        return Repeats(*(column[chosen] for column in self))

    def occurrences(self) -> Offsets:
        """How often the corpus has each run's text, or the rarest part of it."""
        firsts, lasts = np.sort(self.first_source), np.sort(self.last_source)
        span = self.last_source - self.first_source
        probes = (self.first_source + span * quarter // 4 for quarter in (1, 2, 3))
        covers = [firsts.searchsorted(at, "right") - lasts.searchsorted(at) for at in probes]
        return np.asarray(np.min(covers, axis=0) + 1)


class RepeatIndex:
    """A corpus's sampled windows that have occurred before, each with its first occurrence.

    Its positions are those of `ids`, the corpus as running text, since a copy may be wrapped
    anew. Where the corpus is mapped from a file, so is all this, from nameless ones in `scratch`.
    """

    def __init__(self, corpus: Corpus, threads: int | None = None, scratch: Folder = None) -> None:
        self.ids, self.offsets = ids, _ = _running(corpus, scratch)
        size = len(corpus.vocabulary)
        shares = np.maximum(count(ids, size), 1) / max(len(ids), 1)
        scale = SPELLING.get(corpus.tokenizer.unit, 1)
        self.information = (scale * -np.log2(shares)).astype(np.float32)
        self.entropy = max(float((shares * self.information).sum()), WINDOW_BITS / LONGEST_WINDOW)
        self.window = math.ceil(WINDOW_BITS / self.entropy)
        self.stride = stride = min(
            max(len(ids) / SAMPLED, self.window / 5, 1), self.window / 2 + 0.5
        )

        def sample(start: int) -> Array:
            return sample_windows(ids, start, min(start + BLOCK, len(ids)), self.window, stride)

        blocks = thread_map(sample, range(0, len(ids), BLOCK), threads)
        keys = joined(blocks, np.uint64, ids, scratch, "r+")
        keys.sort()
        self.hits = keys[: keys_to_hits(keys)]
        self.hits.sort()

    def runs(self, numbers: Ids | None = None) -> Repeats:
        """The runs. `numbers` is filled with the number of each hit's run."""
        numbers = np.zeros(0, np.uint32) if numbers is None else numbers
        rows = chain_hits(self.ids, self.information, self.hits, self.window, LEAST_BITS, numbers)
        drop_pages(self.ids)
        return Repeats(*rows.T.astype(np.int64))

    def repeating(self, starts: Offsets, stops: Offsets) -> float:
        """About what share has occurred before, of the windows that end outside some spans."""
        edges = np.stack([starts, stops + 1]).astype(np.uint64) << np.uint64(POSITION_BITS)
        first, last = self.hits.searchsorted(edges)
        outside = max(len(self.ids) - (stops - starts).sum(), 1)
        return float((len(self.hits) - (last - first).sum()) * self.stride / outside)

    def sources(self, number: Offsets, position: Offsets) -> Offsets:
        """The earlier position that each position repeats, within the run of that number."""
        numbers = np.zeros(len(self.hits), np.uint32)
        self.runs(numbers)
        order = np.argsort(numbers, kind="stable")
        ends, sources = np.divmod(self.hits[order].astype(np.int64), 1 << POSITION_BITS)
        keys = numbers[order].astype(np.int64) << POSITION_BITS | ends
        last = keys.searchsorted((number + 1) << POSITION_BITS) - 1
        hit = np.minimum(keys.searchsorted(number << POSITION_BITS | position), last)
        return np.asarray(np.maximum(position - ends[hit] + sources[hit], 0))


def _running(corpus: Corpus, scratch: Folder) -> tuple[Ids, Offsets]:
    """The ids without each sequence's first and last, and where the sequences then start.

    Among letters, the last becomes a space.
    """
    ids, offsets, vocabulary = corpus.ids, corpus.offsets, corpus.vocabulary
    spaced = corpus.tokenizer.unit in SPELLING and " " in vocabulary

    def blocks() -> Iterator[Ids]:
        for first in range(0, len(ids), BLOCK):
            block, bounds = np.array(ids[first : first + BLOCK]), np.array([first, first + BLOCK])
            kept = np.ones(len(block), bool)
            kept[offsets[slice(*offsets[:-1].searchsorted(bounds))] - first] = False
            ends = offsets[slice(*offsets.searchsorted(bounds + 1))] - 1 - first
            if spaced:
                block[ends] = vocabulary.index(" ")
            else:
                kept[ends] = False
            yield block[kept]

    lengths = np.maximum(np.diff(offsets) - (1 if spaced else 2), 0)
    return joined(blocks(), np.uint32, ids, scratch), np.append(0, np.cumsum(lengths))


def joined(
    parts: Iterable[Array], dtype: type, ids: Ids, scratch: Folder, mode: Literal["r", "r+"] = "r"
) -> Array:
    """Parts that are made from some ids, end to end: in a nameless file if the ids are mapped."""
    if not isinstance(ids, np.memmap):
        return np.concatenate([np.zeros(0, dtype), *parts])
    import tempfile

    with tempfile.TemporaryFile(dir=scratch) as file:
        for part in parts:
            file.write(part.data)
            drop_pages(ids)
        file.flush()
        return np.memmap(file, dtype, mode) if file.tell() else np.zeros(0, dtype)
