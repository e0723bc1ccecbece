"""What a run keeps, and how it labels the rows."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from numbers import Real
from typing import Self, TypedDict

import numpy as np

from anygram.analysis.selection.ranks import Cut, Mapper, Rank, Spool, batches_in, cuts_at
from anygram.corpus.options import option_names
from anygram.errors import OptionError, check_number
from anygram.symbols import Array

Columns = Mapping[str, Array]

MOST_CUTS = 99
CCNET_BUCKETS = ("head", "middle", "tail")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
_AMOUNT = re.compile(r"(\d+\.?\d*(?:e-?\d{1,2})?|\.\d+) ?([kmbgt%]?)", re.ASCII)


class SelectionOptions(TypedDict, total=False):
    """The options that choose and label rows. docs/selection.md explains them."""

    min_perplexity: float | None
    max_perplexity: float | None
    max_oov: float | str | None
    max_difference: float | None
    keep_best: float | str | None
    buckets: Sequence[float] | None
    cutoffs: Sequence[float] | None


class Fate(IntEnum):
    """What becomes of a row. One that fails several tests is counted under the first."""

    KEPT = 0
    NULL = 1
    OOV = 2
    BELOW = 3
    ABOVE = 4
    UNLIKE = 5
    OUTRANKED = 6


@dataclass(frozen=True)
class Criteria:
    """Checked options. While `ranks` is not empty, `settled` must see all the scores first."""

    measure: str  # the column by which rows are ranked, lowest first
    filters: bool
    min_perplexity: float
    max_perplexity: float
    max_oov: float
    max_difference: float
    best: Rank | None
    percentiles: tuple[float, ...]
    cutoffs: tuple[float, ...]
    cut: Cut | None = None  # where the best rows end

    @classmethod
    def of(cls, options: SelectionOptions, against: bool = False) -> Self:
        own = option_names(SelectionOptions)
        given = {name: v for name, v in options.items() if name in own and v is not None}

        def number(name: str, default: float, least: float) -> float:
            return check_number(name, given[name], least) if name in given else default

        if "max_difference" in given and not against:
            raise OptionError("max_difference compares two models; name the second with --against")
        if "buckets" in given and "cutoffs" in given:
            raise OptionError("give either buckets, which are percentiles, or cutoffs")
        low = number("min_perplexity", 0, 0)
        return cls(
            "difference" if against else "perplexity",
            bool(given.keys() - {"buckets", "cutoffs"}),
            low,
            number("max_perplexity", math.inf, low),
            _oov_share(given.get("max_oov", 1)),
            number("max_difference", math.inf, -math.inf),
            _rank(given["keep_best"]) if "keep_best" in given else None,
            _percentiles(given["buckets"]) if "buckets" in given else (),
            _rising("cutoffs", given["cutoffs"]) if "cutoffs" in given else (),
        )

    @property
    def ranks(self) -> list[Rank]:
        """The places in the order of all the rows whose scores are still to be found."""
        best = [self.best] if self.best is not None and self.cut is None else []
        return [Rank(percentile / 100) for percentile in self.percentiles] + best

    @property
    def bucket_names(self) -> tuple[str, ...]:
        cuts = len(self.percentiles or self.cutoffs)
        numbered = tuple(map(str, range(1, cuts + 2))) if cuts else ()
        return CCNET_BUCKETS if len(numbered) == len(CCNET_BUCKETS) else numbered

    def scores(self, columns: Columns) -> Array:
        """What the rows are ranked by; NaN for one that has no place among the others.

        The smaller of two models gives more to unknown words, so a difference alone would put
        foreign text and noise first. They go last.
        """
        scores = columns[self.measure]
        if self.measure == "difference":
            scores = np.where(is_foreign(columns), np.inf, scores)
        return np.where(columns["symbols"] > 1, scores, np.nan) if self.compares else scores

    @property
    def compares(self) -> bool:
        """Whether rows vie with each other. An empty one, whose only symbol is its end, cannot."""
        return self.best is not None or bool(self.bucket_names) or self.measure == "difference"

    def screen(self, columns: Columns) -> Array:
        """Each row's fate by the tests that need no other row."""
        perplexity, scores = columns["perplexity"], self.scores(columns)
        failures = {
            Fate.NULL: np.isnan(scores),
            Fate.OOV: columns["oov"] / np.maximum(columns["symbols"], 1) > self.max_oov,
            Fate.BELOW: perplexity < self.min_perplexity,
            Fate.ABOVE: perplexity > self.max_perplexity,
            Fate.UNLIKE: scores > self.max_difference,
        }
        return np.select(list(failures.values()), list(map(int, failures))).astype(np.uint8)

    def settled(self, spools: Sequence[Spool], mapper: Mapper = map) -> list[Self]:
        """The criteria for each spool's rows, with the ranks among all the rows found."""
        cuts = cuts_at(self.ranks, spools, self._candidates, mapper)
        cutoffs = self.cutoffs or tuple(cut.score for cut in cuts[: len(self.percentiles)])
        shared = replace(self, percentiles=(), cutoffs=cutoffs)
        if self.best is None:
            return [shared] * len(spools)
        return [replace(shared, cut=Cut(cuts[-1].score, (room,))) for room in cuts[-1].room]

    def _candidates(self, spool: Spool) -> Iterator[tuple[Array, Array]]:
        for columns in spooled(spool):
            passed = self.screen(columns) == Fate.KEPT
            yield self.scores(columns)[passed], columns["symbols"][passed]

    def fates(self, columns: Columns) -> tuple[Array, Self]:
        """Each row's fate, and the criteria for the next rows, which have less room for ties."""
        fates = self.screen(columns)
        if self.best is None or self.cut is None:
            return fates, self
        score, (room,) = self.cut
        scores, passed = self.scores(columns), fates == Fate.KEPT
        tied = passed & (scores == score)
        used = np.cumsum(tied if self.best.symbols is None else tied * columns["symbols"])
        fates[passed & (scores > score) | tied & (used > room)] = Fate.OUTRANKED
        return fates, replace(self, cut=Cut(score, (room - int(used.max(initial=0)),)))

    def buckets(self, columns: Columns) -> Array:
        """The index of each row's bucket. As in CCNet, a score at a cut-off is in the worse."""
        return np.searchsorted(self.cutoffs, self.scores(columns), "right")

    def labels(self, columns: Columns) -> Array:
        """Each row's bucket, as its name or its number from 1. A row with no score has none."""
        buckets, null = self.buckets(columns), np.isnan(self.scores(columns))
        if self.bucket_names == CCNET_BUCKETS:
            return np.array([*CCNET_BUCKETS, None])[np.where(null, -1, buckets)]
        return np.ma.array(buckets + 1, mask=null)


def is_foreign(columns: Columns) -> Array:
    """Marks the rows most of whose symbols are unknown."""
    return 2 * columns["oov"] > columns["symbols"]


def spooled(spool: Spool) -> Iterator[dict[str, Array]]:
    """The columns of each batch in a spool."""
    for records in batches_in(spool):
        yield {name: records[name].copy() for name in records.dtype.names or ()}


def _amount(name: str, value: object) -> tuple[float, str]:
    """A number, and the letter or percent sign that was written after it."""
    if not isinstance(value, str):
        return check_number(name, value, 0), ""
    found = _AMOUNT.fullmatch(value.strip().lower())
    return (float(found[1]), found[2]) if found else (math.nan, "")


def _oov_share(value: object) -> float:
    number, unit = _amount("max_oov", value)
    share = number / 100 if unit == "%" else math.nan if unit else number
    if not share <= 1:
        raise OptionError(f"max_oov is a share of a row's symbols, as 0.1 or 10%, not {value!r}")
    return share


def _rank(value: object) -> Rank:
    number, unit = _amount("keep_best", value)
    if not unit and 0 < number <= 1:
        return Rank(number)
    if unit == "%" and 0 < number <= 100:
        return Rank(number / 100)
    symbols = number * _UNITS.get(unit, 0)
    if not 100 < symbols < 2**62:  # a bare 30 is far likelier to mean 30% than 30 tokens
        raise OptionError(
            "keep_best is a share of the rows, as 0.3 or 30%, or a budget of over 100 tokens,"
            f" as 50M; not {value!r:.60}"
        )
    return Rank(symbols=round(symbols))


def _rising(name: str, values: object) -> tuple[float, ...]:
    values = [values] if isinstance(values, Real) else values
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise OptionError(f"{name} must be a list of numbers, not {values!r:.60}")
    # Cut-offs that a run printed may be equal, or infinite.
    numbers = tuple(
        math.inf if value == math.inf else check_number(f"each of {name}", value, -math.inf)
        for value in values
    )
    if not 0 < len(numbers) <= MOST_CUTS or any(a > b for a, b in pairwise(numbers)):
        raise OptionError(f"{name} must be 1 to {MOST_CUTS} numbers, in rising order")
    return numbers


def _percentiles(values: object) -> tuple[float, ...]:
    numbers = _rising("buckets", values)
    if numbers[0] <= 0 or not 1 <= numbers[-1] < 100:
        raise OptionError("buckets are percentiles, as 30,60; to cut at scores, give --cutoffs")
    return numbers
