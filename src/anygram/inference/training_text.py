"""The text that a model learned, for the few calls that need more than its predictions."""

import math
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from anygram._core.predict import recall
from anygram.corpus import Corpus, Tokenizer, Vocabulary
from anygram.errors import InputError, OptionError
from anygram.parallel import pieces
from anygram.symbols import BREAK, END, MAX_CONTEXT, Array, Ids, Offsets

TELLING_BITS = 100  # a run that takes this many bits to spell is not in a text by chance
SOUGHT_AT_ONCE = 1 << 17  # sequences, in one pass over the text


class TrainingText:
    """Ids in the narrowest type whose largest value is free to stand for a break."""

    def __init__(self, ids: Array) -> None:
        self.ids = ids
        self._runs: recall.Runs | None = None

    def occurrences(self, ids: Ids, lasts: Offsets, lengths: Offsets) -> Ids:
        """How often it has the 1, 2... lengths[i] ids that end at each lasts[i], end to end."""
        return recall.occurrences(self.ids, ids, lasts, lengths)

    def runs(self, length: int) -> recall.Runs:
        """Its runs of so many symbols. The latest asked for are kept."""
        runs = self._runs
        if runs is None or runs.length != length:
            runs = self._runs = recall.Runs(self.ids, length)
        return runs

    def holds(self, corpus: Corpus) -> Array:
        """For each sequence, whether it is one of this text's, or a telling part of one."""
        lasts, lengths = corpus.offsets[1:] - 1, np.diff(corpus.offsets)
        telling = (lengths - 2) * math.log2(len(corpus.vocabulary)) >= TELLING_BITS
        lasts = lasts - (telling & (corpus.ids[lasts] == END))
        lengths = np.minimum(lengths - 2 * telling, MAX_CONTEXT)
        found = np.zeros(len(lengths), bool)
        for piece in pieces(np.arange(len(lengths)), SOUGHT_AT_ONCE):
            counts = self.occurrences(corpus.ids, lasts[piece], lengths[piece])
            found[piece] = counts[lengths[piece].cumsum() - 1] > 0
        return found


# So that many calls with one Corpus index it once.
_given: WeakKeyDictionary[Corpus, tuple[Tokenizer, TrainingText]] = WeakKeyDictionary()


def given(tokenizer: Tokenizer, corpus: Any, threads: int | None = None) -> TrainingText:
    """The training text of a model that lacks it, from the corpus that the user names."""
    if isinstance(corpus, Corpus) and (kept := _given.get(corpus)) and kept[0] is tokenizer:
        return kept[1]
    ids = tokenizer.corpus(corpus, threads=threads).ids
    if len(ids) == 0:
        raise InputError("corpus is empty; give the text that the model was trained on")
    text = TrainingText(ids)
    if isinstance(corpus, Corpus):
        _given[corpus] = tokenizer, text
    return text


def joined(
    vocabulary: Vocabulary, texts: Iterable[tuple[Vocabulary, TrainingText]]
) -> TrainingText:
    """Several texts end to end, in a vocabulary that has all their symbols."""
    blocks = []
    for own, text in texts:
        table = np.append(vocabulary.ids(own), np.uint32(BREAK))
        blocks.append(table.take(text.ids, mode="clip"))  # a break is past the last symbol
    return TrainingText(np.concatenate(blocks))


def missing(option: str) -> OptionError:
    """The error for an option that cannot work without the training text."""
    return OptionError(
        f"{option} needs the training text, which this model does not hold; pass it as corpus="
        " (--corpus), or save the model with keep_text=True (train --keep-text)"
    )
