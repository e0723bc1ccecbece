"""Stochastic phrases: the n-grams that a model most firmly treats as one piece."""

import math
from typing import NamedTuple

import numpy as np

from anygram._core.predict import phrases as kernel
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Tokenizer
from anygram.errors import OptionError, check_integer
from anygram.inference.training_text import TrainingText
from anygram.symbols import BREAK, MAX_CONTEXT, RESERVED

MOST = 10_000_000
SHARED_WORDS, SHARED_LETTERS = 3, 6  # the stretch that makes two phrases overlap
ALIKE = 1.5  # the ratio of counts within which two phrases are about as common
PAGE_CELLS = 1 << 22  # ids of the candidates held at once, unless more phrases are asked for


class Phrase(NamedTuple):
    """`probability` is that the last symbol follows the others, and owes that to all of them."""

    text: str
    probability: float
    occurrences: int  # in the training text
    symbols: tuple[str, ...]


def phrases(
    predictor: Predictor,
    tokenizer: Tokenizer,
    learned: TrainingText | None,
    top: int = 20,
    *,
    min_length: int = 2,
    max_length: int = 12,
    min_count: int = 5,
    unknown: bool = False,
    boundaries: bool = False,
    overlapping: bool = False,
) -> list[Phrase]:
    """The `top` phrases, best first, of those that training saw at least `min_count` times.

    Lengths are in symbols. `unknown` admits <unk>, and `boundaries` admits <s> and </s>. A phrase
    that shares a stretch with a better one is dropped, unless `overlapping`.
    """
    top = check_integer("top", top, 1, MOST)
    min_length = check_integer("min_length", min_length, 2, MAX_CONTEXT)
    max_length = check_integer("max_length", max_length, min_length, MAX_CONTEXT)
    min_count = check_integer("min_count", min_count, 1, 1 << 62)
    tree = predictor.tree
    tallied = tree is not None and tree.layout["tallied"]
    if tree is None or (learned is None and not tallied):
        raise OptionError(
            "phrases come from a context tree that was trained on text;"
            " use the recommended model or a VPYLM"
        )

    # Candidates come in pages, best first. A tree of format 1 has no counts, but has its text.
    found: list[Phrase] = []
    taken = _Taken(SHARED_WORDS if tokenizer.rules.separator else SHARED_LETTERS)
    page, bound = 16 * top + 256, (math.inf, 0)
    while len(found) < top:
        page = min(page, max(top, PAGE_CELLS // max_length))
        masses, cells, counts, rows = kernel.find(
            tree, page, min_length, max_length, min_count * tallied, bool(unknown),
            bool(boundaries), *bound,
        )  # fmt: skip
        lengths = np.count_nonzero(rows != BREAK, axis=1).astype(np.int64)
        if learned is not None and not tallied:
            lasts = np.arange(1, len(rows) + 1, dtype=np.int64) * max_length - 1
            counts = learned.occurrences(rows.ravel(), lasts, lengths)[lengths.cumsum() - 1]
        for i in np.flatnonzero(counts >= min_count):
            symbols = tuple(tokenizer.vocabulary.symbols(rows[i, -lengths[i] :]))
            if overlapping or taken.admit(symbols, int(counts[i])):
                text = joined(tokenizer, symbols)
                found.append(Phrase(text, float(masses[i]), int(counts[i]), symbols))
            if len(found) == top:
                break
        if len(rows) < page:
            break
        page, bound = 8 * page, (masses[-1], cells[-1])
    return found


class _Taken:
    """The stretches of the phrases listed so far."""

    def __init__(self, span: int) -> None:
        self.span = span
        self.counts: dict[tuple[str, ...], list[int]] = {}

    def admit(self, symbols: tuple[str, ...], count: int) -> bool:
        """Takes a phrase, unless it shares a stretch with one.

        A shorter stretch is enough if the two are about as common: they are of one passage.
        """
        long, short = (
            [symbols[i : i + span] for i in range(len(symbols) - span + 1)]
            for span in (self.span, self.span - 1)
        )
        others = (other for stretch in short for other in self.counts.get(stretch, ()))
        if any(map(self.counts.__contains__, long)) or any(
            max(count, other) <= ALIKE * min(count, other) for other in others
        ):
            return False
        for stretch in long + short:
            self.counts.setdefault(stretch, []).append(count)
        return True


def joined(tokenizer: Tokenizer, symbols: tuple[str, ...]) -> str:
    """As text, with ^ for the start of a sequence and $ for its end."""
    opens, closes = symbols[:1] == (RESERVED[1],), symbols[-1:] == (RESERVED[2],)
    inner = tokenizer.join(symbols[opens : len(symbols) - closes])
    return " ".join(["^"] * opens + [inner] * bool(inner) + ["$"] * closes)
