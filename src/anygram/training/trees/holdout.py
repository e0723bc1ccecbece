"""Text set aside to tune on."""

from typing import NamedTuple

import numpy as np

from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus
from anygram.symbols import BREAK, START, Floats, Ids, Offsets
from anygram.training.copies import without_copies

BLOCKS = 24  # few and long, since text right beside the training text is too easy
SHORTEST = 120  # tokens in a block
MOST = 60_000  # tokens held out of a corpus
MOST_GIVEN = 200_000  # tokens used of a text given for the purpose
FRACTION = 12
FEWEST = 240  # tokens worth tuning on


class Split(NamedTuple):
    """Ids, of which those from each even edge up to the next are held out."""

    ids: Ids
    edges: Offsets

    @classmethod
    def within(cls, ids: Ids, blocks: int = BLOCKS) -> "Split | None":
        """Evenly spaced blocks of a corpus, or None if it is too small to spare them."""
        held = min(len(ids) // FRACTION, MOST)
        return cls(ids, _blocks(len(ids), held, blocks)) if held >= FEWEST else None

    @classmethod
    def beside(cls, ids: Ids, valid: Ids) -> "Split":
        """A corpus followed by other text to tune on."""
        if len(valid) > MOST_GIVEN:
            valid = cls(valid, _blocks(len(valid), MOST_GIVEN)).held_out()
        return cls(np.concatenate([ids, valid]), np.array([len(ids), len(ids) + len(valid)]))

    @classmethod
    def given(cls, corpus: Corpus, valid: Corpus, threads: int | None = None) -> "Split | None":
        """As `beside`, without what `valid` copies. If that leaves too little, as `within`."""
        both, start = cls.beside(corpus.ids, valid.ids), len(corpus.ids)
        opens = start + np.flatnonzero(both.ids[start:] == START)
        offsets = np.concatenate([corpus.offsets[:-1], opens, [len(both.ids)]])
        whole = Corpus.trusted(corpus.tokenizer, both.ids, offsets)
        ids = without_copies(whole, threads, start=start).corpus.ids
        if len(ids) - start < FEWEST:
            return cls.within(corpus.ids)
        return cls(ids, np.array([start, len(ids)]))

    def held_out(self, lead: int = 0) -> Ids:
        """The held-out blocks, each after a break and the `lead` ids before it."""
        gap = np.array([BREAK], np.uint32)
        blocks = [self.ids[start - lead : stop] for start, stop in self.edges.reshape(-1, 2)]
        return np.concatenate([part for block in blocks for part in (gap, block)])

    def rest(self) -> Ids:
        """The ids with breaks in place of the held-out ones."""
        ids = np.array(self.ids)
        for start, stop in self.edges.reshape(-1, 2):
            ids[start:stop] = BREAK
        return ids

    def probabilities(self, predictor: Predictor, positions: Offsets) -> Floats:
        """What a model gives to the tokens at some held-out positions."""
        starts, stops = self.edges.reshape(-1, 2).T
        ends = np.cumsum(stops - starts)
        values = np.empty(ends[-1])
        for start, block in zip(starts, np.split(values, ends[:-1]), strict=True):
            predictor.probabilities(self.ids, start, block)
        blocks = np.searchsorted(stops, positions, "right")
        return values[ends[blocks] - (stops[blocks] - positions)]


def _blocks(length: int, held: int, most: int = BLOCKS) -> Offsets:
    blocks = min(max(held // SHORTEST, 1), most)
    size = held // blocks
    starts = (2 * np.arange(blocks) + 1) * length // (2 * blocks) - size // 2
    return np.column_stack([np.maximum(starts, 1), starts + size]).ravel()
