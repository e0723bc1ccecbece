"""What every member of a recurrent model learns from, prepared once."""

from typing import NamedTuple

import numpy as np

from anygram._core.recurrent import repeats
from anygram.corpus.pairs import bigram_counts
from anygram.formats.mapped import FileArray
from anygram.parallel import pieces
from anygram.symbols import BREAK, RESERVED, START, Array, Floats, Ids, Offsets
from anygram.training.classes.em import unigram
from anygram.training.recurrent.echo import FITTED, symbol_traits
from anygram.training.recurrent.recipe import Recipe
from anygram.training.run.job import Job

BLOCK = 4096  # tokens taken together when a corpus is sampled
MOST_SYMBOLS = 100_000  # that the networks tell apart, which bounds their time and memory
COUNTED = 1 << 20  # ids counted at a time
# Classes should explain tables, not customers, and a pair seen c times has about c ** TABLES.
TABLES = 0.4


class Lesson(NamedTuple):
    """Small enough to send to each task: the large arrays are as `Job.share` gives them."""

    ids: Array | FileArray  # the text without the held-out blocks, then those; copies are blanked
    weights: Array | FileArray  # of each id, out of 255
    held_from: int  # where the held-out blocks begin
    held: Ids  # the first of those, with no stand-ins
    stand_ins: Ids  # for each symbol, the one that the networks know it as
    pairs: tuple[Array | FileArray, ...]  # the arrays of the first part's BigramCounts
    counts: Floats  # of each stand-in in the first part
    pilot_frequencies: Array  # of each symbol in the corpus without the held-out blocks
    frequencies: Array  # and with them
    traits: Array  # of each symbol, for its echo


def symbol_counts(ids: Ids, size: int) -> Floats:
    """How often each symbol is predicted."""
    counts = np.zeros(size + 1)
    for piece in pieces(ids, max(COUNTED, size)):
        counts += np.bincount(np.minimum(piece, size), minlength=size + 1)
    counts[START] = 0
    return counts[:size]


def prepare(job: Job, ids: Ids, size: int, recipe: Recipe, edges: Offsets | None = None) -> Lesson:
    """The ids from each even edge up to the next are held out, to be learned last."""
    gap = np.array([BREAK], np.uint32)
    blocks = [] if edges is None else edges.reshape(-1, 2).tolist()
    held = np.concatenate([gap[:0], *(part for a, b in blocks for part in (gap, ids[a:b]))])
    taken = _sample(len(ids), recipe.most_tokens)
    parts = []
    for start, stop in taken:
        part = np.concatenate([gap, ids[start:stop]])
        for first, last in blocks:
            part[1:][max(first - start, 0) : max(last - start, 0)] = BREAK
        parts.append(part)
    text = np.concatenate([*parts, held])
    del parts, part
    rest = text[: len(text) - len(held)]
    whole = symbol_counts(ids, size)
    frequencies = unigram(whole - symbol_counts(held, size))
    repeats.blank_copies(text, -np.log(np.where(frequencies > 0, frequencies, 1)))
    held = text[len(rest) :][:FITTED].copy()
    traits, weights = symbol_traits(rest, frequencies), repeats.weights(text, recipe.repeat_power)
    stand_ins = _stand_ins(frequencies)
    for piece in pieces(text, COUNTED) if size > MOST_SYMBOLS else ():
        piece[piece != BREAK] = stand_ins[piece[piece != BREAK]]
    pairs = bigram_counts(rest, min(size, MOST_SYMBOLS), threads=job.threads)
    return Lesson(
        job.share(text),
        job.share(weights),
        len(rest),
        held,
        stand_ins,
        tuple(job.share(array) for array in (pairs**TABLES).arrays()),
        pairs.column_totals(),
        frequencies,
        unigram(whole),
        traits,
    )


def _stand_ins(frequencies: Array) -> Ids:
    """Numbers the most frequent symbols in their own order, and gives the rest the next number."""
    words = len(RESERVED) + np.argsort(-frequencies[len(RESERVED) :], kind="stable")
    known = np.ones(len(frequencies), bool)
    known[words[MOST_SYMBOLS - len(RESERVED) - 1 :]] = False
    return np.where(known, known.cumsum() - 1, MOST_SYMBOLS - 1).astype(np.uint32)


def _sample(length: int, most: int) -> list[tuple[int, int]]:
    """Evenly spaced stretches of about `most` ids in all, or the whole."""
    if length <= most + BLOCK:
        return [(0, length)]
    starts = np.linspace(0, length - BLOCK, max(most // BLOCK, 1)).astype(np.int64).tolist()
    return [(start, start + BLOCK) for start in starts]
