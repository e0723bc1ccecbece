"""Fits a tree into a number of bytes."""

import math
import re

from anygram.errors import OptionError
from anygram.training.trees.forest import Forest
from anygram.training.trees.freezing import Estimate, Selection, frozen_bytes

MOST_WORTH = 1e12  # nats; no record saves as many
TRIALS = 12
CLOSE = 0.98  # of the budget


def file_bytes(size: str | int) -> int:
    """Bytes, from a number of them or from a size such as "25M", which is 25 million."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(I?)B?", str(size).upper())
    if match is None:
        raise OptionError(f"max_size must be a size such as 25M, not {size!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))


def within(forest: Forest, estimate: Estimate, selection: Selection, budget: int) -> Selection:
    """The selection with the least `worth` that fits, by a search on logarithmic scales."""

    def size_at(log_worth: float) -> int:
        return frozen_bytes(forest, estimate, selection._replace(worth=math.exp(log_worth)))

    low, high = math.log(selection.worth), math.log(MOST_WORTH)  # too large, and small enough
    trial, size = low, size_at(low)
    if size <= budget:
        return selection
    for _ in range(TRIALS):
        # Size falls about as the square root of worth, or faster.
        trial += 1.5 * math.log(size / (budget * (1 + CLOSE) / 2))
        trial = trial if low < trial < high else (low + high) / 2
        size = size_at(trial)
        low, high = (trial, high) if size > budget else (low, trial)
        if CLOSE * budget <= size <= budget:
            break
    return selection._replace(worth=math.exp(high))
