"""Copied text, which would teach a model that long matches always go on.

A repeat is a copy if it is too long for chance, unless it is boilerplate. Repeats of a line or
two are real, as in logs and commands, unless many lines come about equally often. Relatives among
DNA and proteins are real too, so there only a whole sequence is a copy. bench/copies.py measures
what the constants trade.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anygram.corpus import Corpus
from anygram.symbols import BREAK, Array, Ids, Offsets
from anygram.training.repeats import BLOCK, Folder, RepeatIndex, Repeats, joined

LONG_BITS, LONG_LINES = 400, 3  # a long run: some fifty words, over several lines,
LONG_LINE_BITS = 2000  # or this much within fewer
MOST_EDITED = 0.25  # of a copy's symbols; a form that is filled in differently has more
# Boilerplate occurs at least so often, and is the commonest so much of the distinct text.
BOILERPLATE_TIMES, BOILERPLATE_SHARE = 5, 0.03
BITS_A_TIME = 10  # text that occurs more often than its bits over this is a formula
# Single lines are copies if they are this share of the text, and nine tenths of them occur at most
# SPREAD times as often as the rarest tenth. Real repeats follow a power law, and spread far wider.
SHORT_SHARE, SPREAD = 0.04, 3
NEGLIGIBLE = 0.01  # a share of copies that does a model no harm
RELATED_UNITS = ("dna", "protein")


class Cleaned(NamedTuple):
    """A corpus without its later copies, and how many symbols those held."""

    corpus: Corpus
    copied: int


def without_copies(
    corpus: Corpus, threads: int | None = None, scratch: Folder = None, *, start: int = 0
) -> Cleaned:
    """Cuts out each later copy from a position on, leaving a break where a sequence is cut.

    A corpus with next to none comes back itself. A mapped one gives one mapped from `scratch`.
    """
    index = RepeatIndex(corpus, threads, scratch)
    copies = _copies(corpus, index.runs(), start)
    starts, stops = _tidied(corpus, *_union(copies.start, copies.stop), index.window)
    starts, stops = _union(np.maximum(starts, start), stops)
    del index
    if (stops - starts).sum() <= NEGLIGIBLE * (len(corpus.ids) - start):
        return Cleaned(corpus, 0)
    cleaned = _cut(corpus, starts, stops, scratch)
    return Cleaned(cleaned, corpus.symbols - cleaned.symbols)


def copy_links(corpus: Corpus, threads: int | None = None) -> tuple[Offsets, Offsets]:
    """Pairs of sequences, of which the first is mostly a copy of the second."""
    index = RepeatIndex(corpus, threads)
    runs, offsets = index.runs(), corpus.offsets
    # A song that is there twice harms no model, but would flatter it from another fold.
    rare = runs.number[runs.occurrences() < BOILERPLATE_TIMES]
    runs = runs.where(np.isin(runs.number, np.append(rare, _copies(corpus, runs).number)))
    first = offsets.searchsorted(runs.start, "right") - 1
    counts = offsets.searchsorted(runs.stop) - first
    run = np.repeat(np.arange(len(counts)), counts)
    sequence = np.arange(len(run)) - (np.cumsum(counts) - counts - first)[run]
    starts = np.maximum(runs.start[run], offsets[sequence])
    stops = np.minimum(runs.stop[run], offsets[sequence + 1])
    sources = index.sources(runs.number[run], (starts + stops) // 2)
    original = offsets.searchsorted(sources, "right") - 1
    lengths = np.diff(offsets)
    mostly = 2 * (stops - starts) > np.minimum(lengths[sequence], lengths[original])
    return sequence[mostly], original[mostly]


def _copies(corpus: Corpus, runs: Repeats, start: int = 0) -> Repeats:
    """The runs that are copies, of those that reach past a position."""
    related = corpus.tokenizer.unit in RELATED_UNITS
    runs = runs.where(runs.edited <= (0 if related else MOST_EDITED) * (runs.stop - runs.start))
    times, lengths = runs.occurrences(), runs.stop - runs.start
    lines = corpus.offsets.searchsorted(runs.stop) - corpus.offsets.searchsorted(runs.start)
    long = (runs.bits >= LONG_LINE_BITS) | ((runs.bits >= LONG_BITS) & (lines >= LONG_LINES))
    counted = runs.stop > start
    unlikely = counted & (runs.bits >= BITS_A_TIME * times)

    distinct = len(corpus.ids) - _covered(runs)
    by_times = np.bincount(times[long], (lengths / (times - 1))[long], minlength=1)
    too_much = np.count_nonzero(np.cumsum(by_times[::-1]) > BOILERPLATE_SHARE * distinct)
    copied = long & unlikely & (times < max(BOILERPLATE_TIMES, SPREAD * too_much))

    line = corpus.offsets.searchsorted((runs.start + runs.stop) // 2, "right")
    whole = lengths >= (1 - MOST_EDITED) * (corpus.offsets[line] - corpus.offsets[line - 1])
    short = counted & whole & ~long & ~_within(runs, runs.where(long))
    rest = len(corpus.ids) - start - _covered(runs.where(copied))
    if lengths[short].sum() > max(SHORT_SHARE * rest, 0):
        mass = np.cumsum(np.bincount(times[short], lengths[short]))
        rare, common = mass.searchsorted([0.1 * mass[-1], 0.9 * mass[-1]])
        if common <= SPREAD * rare:
            copied |= short & unlikely & (times <= SPREAD * common)
    return runs.where(copied)


def _union(starts: Offsets, stops: Offsets) -> tuple[Offsets, Offsets]:
    """Spans in order that do not touch, and cover what the given ones do."""
    filled = starts < stops
    starts, stops = np.sort(starts[filled]), np.sort(stops[filled])
    apart = np.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > stops[:-1]
    return starts[apart[:-1]], stops[apart[1:]]


def _covered(runs: Repeats) -> int:
    starts, stops = _union(runs.start, runs.stop)
    return int((stops - starts).sum())


def _within(runs: Repeats, others: Repeats) -> Array:
    """Whether the middle of each run lies in one of the others."""
    edges = np.column_stack(_union(others.start, others.stop)).ravel()
    return np.asarray(edges.searchsorted((runs.start + runs.stop) // 2, "right") % 2 == 1)


def _tidied(
    corpus: Corpus, starts: Offsets, stops: Offsets, window: int
) -> tuple[Offsets, Offsets]:
    """Moves each edge to the nearer end of its sequence, if that is within two windows."""
    offsets = corpus.offsets
    if corpus.tokenizer.unit in RELATED_UNITS:
        whole = offsets.searchsorted(starts), offsets.searchsorted(stops, "right") - 1
        return offsets[whole[0]], offsets[whole[1]]

    def moved(edges: Offsets) -> Offsets:
        following = offsets.searchsorted(edges).clip(1)
        before, after = offsets[following - 1], offsets[following]
        nearer = np.where((edges - before < after - edges) & (before > 0), before, after)
        return np.where(abs(nearer - edges) <= 2 * window, nearer, edges)

    return moved(starts), moved(stops)


def _cut(corpus: Corpus, starts: Offsets, stops: Offsets, scratch: Folder) -> Corpus:
    """The corpus without some spans. The first id of one that splits a sequence becomes a break."""
    ids, offsets = corpus.ids, corpus.offsets
    splits = ~(np.isin(starts, offsets) & np.isin(stops, offsets))
    breaks, edges = starts[splits], np.column_stack([starts + splits, stops]).ravel()

    def kept() -> Iterator[Ids]:
        for first in range(0, len(ids), BLOCK):
            block = np.array(ids[first : first + BLOCK])
            bounds = first, first + len(block)
            block[breaks[slice(*breaks.searchsorted(bounds))] - first] = BREAK
            low, high = edges.searchsorted(bounds)
            lengths = np.diff(edges[low:high], prepend=bounds[0], append=bounds[1])
            yield block[np.repeat(np.arange(low, high + 1) % 2 == 0, lengths)]

    def survivors(positions: Offsets) -> Offsets:
        spans = np.column_stack([starts, stops]).ravel()
        return positions[spans.searchsorted(positions, "right") % 2 == 0]

    def shifted(positions: Offsets) -> Offsets:
        gone = np.append(0, np.cumsum(stops - starts - splits))
        return np.asarray(positions - gone[stops.searchsorted(positions, "right")])

    left = survivors(offsets)
    rows = np.unique(left[left.searchsorted(corpus.rows)])
    positions = map(shifted, (left, rows, survivors(corpus.oov)))
    return Corpus.trusted(corpus.tokenizer, joined(kept(), np.uint32, ids, scratch), *positions)
