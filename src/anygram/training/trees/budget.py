"""Fits a tree into a number of bytes."""

import math
import re

from anygram.errors import OptionError
from anygram.training.trees.forest import Forest
from anygram.training.trees.freezing import Estimate, Selection, frozen_bytes

USUAL_WORTH, MOST_WORTH = 0.05, 1e12  # nats: where pruning begins to tell, and past any record's
TRIALS = 8
CLOSE, ROUGHLY = 0.98, 0.8  # of the budget
SAMPLED_TOKENS = 1_000_000  # whose shards are enough to judge a rough budget by


def file_bytes(size: str | int) -> int:
    """Bytes, from a number of them or from a size such as "25M", which is 25 million."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(I?)B?", str(size).upper())
    if match is None:
        raise OptionError(f"max_size must be a size such as 25M, not {size!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))


def within(
    forest: Forest, estimate: Estimate, selection: Selection, budget: int, rough: bool = False
) -> Selection:
    """A selection that fits and comes close, by a search for `worth` on logarithmic scales.

    A `rough` budget is no promise, so a sample of the shards will do.
    """
    close = ROUGHLY if rough else CLOSE
    every = (forest.tokens // SAMPLED_TOKENS) | 1 if rough else 1  # odd: bases come in fours

    def size_at(log_worth: float) -> int:
        return frozen_bytes(forest, estimate, selection._replace(worth=math.exp(log_worth)), every)

    low = high = math.log(selection.worth)  # too large a tree, and then one small enough
    too_large = small = size_at(low)
    if small <= budget:
        return selection
    step = max(math.log(small / budget), math.log(USUAL_WORTH) - low, 0.2)
    while small > budget and high < math.log(MOST_WORTH):
        low, too_large, high, step = high, small, high + step, 2 * step
        small = size_at(high)
    for _ in range(TRIALS):
        if small >= close * budget:
            break
        share = math.log(too_large / (budget * (1 + close) / 2)) / math.log(too_large / small)
        trial = low + (high - low) * min(max(share, 0.2), 0.8)
        if (size := size_at(trial)) > budget:
            low, too_large = trial, size
        else:
            high, small = trial, size
    return selection._replace(worth=math.exp(high))
