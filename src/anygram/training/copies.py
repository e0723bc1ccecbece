"""Copied text, which would teach a model that long matches always go on.

A repeat is a copy if it is too long for chance, unless it is boilerplate. Repeats of a line or
two are real, as in logs and commands, unless many lines come about equally often. Relatives among
DNA and proteins are real too, so there only a whole sequence is a copy, and in a protein
family none is. bench/copies.py measures what the constants trade.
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
# Boilerplate, such as a licence or a stack trace, occurs at least so often, holds under so many
# bits, and is the commonest so much of the distinct text.
BOILERPLATE_TIMES, BOILERPLATE_BITS, BOILERPLATE_SHARE = 5, 20_000, 0.03
# Logs and code repeat this share of their windows, copies aside. More of them is boilerplate, and
# so is all that occurs more often than once for every so many of its bits.
FORMULAIC, FORMULAIC_SHARE, BITS_A_TIME = 0.15, 0.75, 30
# Text that is mostly templates, as licences and generated code are, keeps them. It repeats this
# share of its other windows, twice what prose does, and this share of its long runs have edits.
TEMPLATED, VARIED_SHARE = 0.09, 0.25
# Single lines are copies if they are this share of the text, and nine tenths of them occur at most
# SPREAD times as often as the rarest tenth. Real repeats follow a power law, and spread far wider.
SHORT_SHARE, SPREAD, MOST_LINE_COPIES = 0.04, 3, 20
SHREDDED_SHARE = 0.25  # from which parts of lines count too; folk songs share half as much
NEGLIGIBLE = 0.01  # a share of copies that does a model no harm
GOLDEN = 0.6180339887498949  # its multiples fall evenly from 0 to 1
RELATED_UNITS = ("dna", "protein")


class Cleaned(NamedTuple):
    """A corpus without its later copies, and how many symbols those held."""

    corpus: Corpus
    copied: int


def without_copies(
    corpus: Corpus, threads: int | None = None, scratch: Folder = None, *, start: int = 0
) -> Cleaned:
    """Cuts out each later copy from a sequence's start on, leaving a break in a line that is cut.

    A corpus with next to none comes back itself. A mapped one gives one mapped from `scratch`.
    """
    index = RepeatIndex(corpus, threads, scratch)
    related = corpus.tokenizer.unit in RELATED_UNITS
    first = int(index.offsets[corpus.offsets.searchsorted(start)])
    copies = _copies(index, index.runs(), related, first)
    protein = corpus.tokenizer.unit == "protein"
    if protein and index.repeating(*_union(copies.start, copies.stop)) > FORMULAIC:
        return Cleaned(corpus, 0)  # in a family, an identical sequence is the nearest relative
    starts, stops = _tidied(index, *_union(copies.start, copies.stop), related)
    starts, stops = _union(np.maximum(starts, first), stops)
    starts, stops = (_in_corpus(edges, index.offsets, corpus.offsets) for edges in (starts, stops))
    del index
    if (stops - starts).sum() <= NEGLIGIBLE * (len(corpus.ids) - start):
        return Cleaned(corpus, 0)
    cleaned = _cut(corpus, starts, stops, scratch)
    return Cleaned(cleaned, corpus.symbols - cleaned.symbols)


def copy_links(corpus: Corpus, threads: int | None = None) -> tuple[Offsets, Offsets]:
    """Pairs of sequences, of which the first is mostly a copy of the second."""
    index = RepeatIndex(corpus, threads)
    runs, offsets = index.runs(), index.offsets
    copies = _copies(index, runs, corpus.tokenizer.unit in RELATED_UNITS)
    chosen = np.isin(runs.number, copies.number)
    if index.repeating(*_union(copies.start, copies.stop)) <= FORMULAIC:
        # A song that is there twice harms no model, but would flatter it from another fold.
        chosen |= runs.occurrences() < BOILERPLATE_TIMES
    runs = runs.where(chosen)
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


def _copies(index: RepeatIndex, runs: Repeats, related: bool, start: int = 0) -> Repeats:
    """The runs that are copies, of those that reach past a position."""
    offsets, size = index.offsets, len(index.ids)
    runs = runs.where(runs.edited <= (0 if related else MOST_EDITED) * (runs.stop - runs.start))
    times, lengths = runs.occurrences(), runs.stop - runs.start
    lines = offsets.searchsorted(runs.stop) - offsets.searchsorted(runs.start)
    long = (runs.bits >= LONG_LINE_BITS) | ((runs.bits >= LONG_BITS) & (lines >= LONG_LINES))
    counted = runs.stop > start

    line = offsets.searchsorted((runs.start + runs.stop) // 2, "right")
    whole = lengths >= (1 - MOST_EDITED) * (offsets[line] - offsets[line - 1])
    if related:  # relatives share long runs, and only a whole record is a copy
        long &= whole
    short = counted & ~long & ~_within(runs, runs.where(long))
    rest = size - start - _covered(runs.where(long & counted))
    if _covered(runs.where(short)) < SHREDDED_SHARE * rest:
        short &= whole
    short &= whole | (not related)
    short &= times <= _most_copies(times[short], lengths[short], rest)

    new = size - _covered(runs)
    # Where most text is new, a line that recurs is a slogan or a footer, and no sign of a log.
    recurs = whole & ~long & (runs.edited == 0) & (times >= BOILERPLATE_TIMES)
    recurs &= 2 * new > size and not related
    repeating = index.repeating(*_union(*runs.where(long | short | recurs)[:2]))
    if repeating > TEMPLATED and 2 * new < size and _are_templates(runs.where(long), times[long]):
        return runs.where(counted & long & (runs.bits >= BOILERPLATE_BITS))
    formulaic = repeating > FORMULAIC
    room = FORMULAIC_SHARE * new
    if not formulaic:
        room = min(new / 2, max(BOILERPLATE_SHARE * new, BOILERPLATE_BITS / index.entropy))
    distinct = np.bincount(times[long], (lengths / (times - 1))[long], minlength=1)
    usual = int(np.count_nonzero(np.cumsum(distinct[::-1]) > room)) - 1
    boilerplate = (times >= max(BOILERPLATE_TIMES, SPREAD * usual)) & (runs.bits < BOILERPLATE_BITS)
    copied = counted & (short | (long & ~boilerplate))
    if not formulaic:  # the square root of its copies teaches it well, and leaves the rest be
        thinned = (long & boilerplate) | recurs
        copied |= counted & thinned & (np.cumsum(thinned) * GOLDEN % 1 >= times**-0.5)
    return runs.where(copied & (runs.bits >= BITS_A_TIME * times if formulaic else True))


def _are_templates(runs: Repeats, times: Offsets) -> bool:
    """Whether long runs are often filled in anew, and come neither equally often nor exactly."""
    lengths = runs.stop - runs.start
    varied = lengths[runs.edited > 0].sum() > VARIED_SHARE * lengths.sum()
    return bool(varied) and _most_copies(times, lengths, 0) == 0


def _most_copies(times: Offsets, lengths: Offsets, size: int) -> int:
    """How often a single line may occur and be a copy: never, where repeats look real."""
    if lengths.sum() <= max(SHORT_SHARE * size, 0):
        return 0
    mass = np.cumsum(np.bincount(times, lengths))
    rare, common = mass.searchsorted([0.1 * mass[-1], 0.9 * mass[-1]]).tolist()
    return int(SPREAD * common) if common <= min(SPREAD * rare, MOST_LINE_COPIES) else 0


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
    index: RepeatIndex, starts: Offsets, stops: Offsets, related: bool
) -> tuple[Offsets, Offsets]:
    """Moves each edge to the nearer end of its sequence, if that is within two windows."""
    offsets = index.offsets
    if related:
        whole = offsets.searchsorted(starts), offsets.searchsorted(stops, "right") - 1
        return offsets[whole[0]], offsets[whole[1]]

    def moved(edges: Offsets) -> Offsets:
        following = offsets.searchsorted(edges).clip(1)
        before, after = offsets[following - 1], offsets[following]
        nearer = np.where((edges - before < after - edges) & (before > 0), before, after)
        return np.where(abs(nearer - edges) <= 2 * index.window, nearer, edges)

    return moved(starts), moved(stops)


def _in_corpus(edges: Offsets, running: Offsets, offsets: Offsets) -> Offsets:
    """Positions in running text as those in the corpus, given where sequences start in both."""
    sequence = running.searchsorted(edges, "right") - 1
    within = edges - running[sequence]
    return np.asarray(offsets[sequence] + within + (within > 0))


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
    return Corpus.trusted(
        corpus.tokenizer, joined(kept(), np.uint32, ids, scratch), shifted(left), shifted(rows),
        shifted(survivors(corpus.oov)),
    )  # fmt: skip
