"""What a run read, kept and dropped."""

from collections import Counter
from dataclasses import dataclass, field, fields
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING

import numpy as np

from anygram.analysis.selection.criteria import Columns, Criteria, Fate, is_foreign
from anygram.symbols import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Scores are counted in narrow bins, fixed beforehand so that counts from anywhere can be added.
BINS_A_UNIT = 200  # to a power of ten of perplexity, or to a bit of difference
FURTHEST = 400  # units from zero
BARS = 60
TAIL = 0.005  # the share of rows at each end that is drawn in the outermost bar

_REASONS = {
    Fate.OOV: "max_oov",
    Fate.BELOW: "min_perplexity",
    Fate.ABOVE: "max_perplexity",
    Fate.UNLIKE: "max_difference",
    Fate.OUTRANKED: "keep_best",
}


@dataclass(frozen=True)
class Summary:
    """Counts for a run. When it filters, rows = kept + null + malformed + all of `dropped`."""

    rows: int = 0
    kept: int = 0
    null: int = 0  # rows with no text to score
    malformed: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by the option that dropped them
    symbols: int = 0
    kept_symbols: int = 0
    kept_oov: int = 0
    foreign: int = 0  # rows ranked last against a second model, as mostly unknown to the first
    buckets: Counter[str] = field(default_factory=Counter)  # of the rows kept
    bins: Counter[tuple[int, bool]] = field(default_factory=Counter, repr=False)  # (bin, kept)
    criteria: Criteria | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, criteria: Criteria, columns: Columns, fates: Array, malformed: int) -> "Summary":
        """For one batch."""
        counts = np.bincount(fates, minlength=len(Fate)).tolist()
        kept, scored = fates == Fate.KEPT, fates != Fate.NULL
        buckets = np.bincount(criteria.buckets(columns)[kept]).tolist()
        foreign = is_foreign(columns) & (criteria.measure == "difference")
        scored &= ~foreign
        bins = np.floor(_position(criteria, criteria.scores(columns)[scored]) * BINS_A_UNIT)
        codes, sizes = np.unique(2 * bins.astype(np.int64) + kept[scored], return_counts=True)
        pairs = zip((codes >> 1).tolist(), (codes & 1 == 1).tolist(), strict=True)
        return cls(
            rows=len(fates) + malformed,
            kept=counts[Fate.KEPT] if criteria.filters else len(fates),
            null=counts[Fate.NULL],
            malformed=malformed,
            dropped=+Counter({reason: counts[fate] for fate, reason in _REASONS.items()}),
            symbols=int(columns["symbols"].sum()),
            kept_symbols=int(columns["symbols"][kept].sum()),
            kept_oov=int(columns["oov"][kept].sum()),
            foreign=int(foreign.sum()),
            buckets=+Counter(dict(zip(criteria.bucket_names, buckets, strict=False))),
            bins=Counter(dict(zip(pairs, sizes.tolist(), strict=True))),
            criteria=criteria,
        )

    def __add__(self, other: "Summary") -> "Summary":
        names = [each.name for each in fields(self) if each.compare]
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        return Summary(**sums, criteria=other.criteria or self.criteria)

    @property
    def cutoffs(self) -> tuple[float, ...]:
        """The scores between the buckets. Pass them as `cutoffs` to label more files alike."""
        return self.criteria.cutoffs if self.criteria else ()

    @property
    def threshold(self) -> float | None:
        """The score at which `keep_best` stopped."""
        return self.criteria.cut.score if self.criteria and self.criteria.cut else None

    def __str__(self) -> str:
        lines = [f"kept {self.kept:,} of {self.rows:,} rows"]
        if self.null:
            kind = "null or empty" if self.criteria and self.criteria.compares else "null"
            lines[0] += f"; {self.null:,} had {kind} text"
        if self.malformed:
            lines[0] += f"; {self.malformed:,} malformed"
        if self.criteria is None:
            return lines[0]
        measure = self.criteria.measure
        if self.criteria.filters and self.symbols:
            unknown = self.kept_oov / max(self.kept_symbols, 1)
            lines.append(
                f"kept {self.kept_symbols:,} of {self.symbols:,} symbols"
                f" ({self.kept_symbols / self.symbols:.1%}); {unknown:.1%} of those are unknown"
            )
        if self.foreign:
            lines.append(f"{self.foreign:,} rank last: the model lacks most of their symbols")
        for reason in filter(self.dropped.get, _REASONS.values()):
            at = f", from a {measure} of {self.threshold:.6g}" if reason == "keep_best" else ""
            lines.append(f"--{reason.replace('_', '-')} dropped {self.dropped[reason]:,}{at}")
        if names := self.criteria.bucket_names:
            sizes = ", ".join(f"{name}: {self.buckets[name]:,}" for name in names)
            cutoffs = ",".join(map(_rounded_down, self.cutoffs))
            lines.append(f"buckets {sizes}; --cutoffs {cutoffs}")
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """A histogram of the scores of the rows kept and dropped, with the cut-offs marked."""
        from anygram.formats.figures import COLOURS, finished, new_figure

        figure, axes = new_figure()
        title = str(self).partition("\n")[0].capitalize()
        title += f"; {self.foreign:,} mostly unknown, not drawn" * bool(self.foreign)
        axes.set(title=title, ylabel="rows")
        axes.yaxis.get_major_locator().set_params(integer=True)
        if self.criteria is None or not self.bins:
            return finished(figure)
        bins, kept, sizes = np.array([(*key, size) for key, size in sorted(self.bins.items())]).T
        inside = abs(bins) < FURTHEST * BINS_A_UNIT
        inside |= ~inside.any()
        rising = sizes[inside].cumsum()
        first, last = bins[inside][rising.searchsorted(np.array([TAIL, 1 - TAIL]) * rising[-1])]
        width = (last - first) // BARS + 1
        bars = (bins.clip(first, last) - first) // width
        edges = (first + width * np.arange(bars.max() + 2)) / BINS_A_UNIT
        label = "difference in cross-entropy, bits a symbol"
        if self.criteria.measure == "perplexity":
            label, edges = "perplexity", 10 ** edges.clip(max=300)
            axes.set_xscale("log")
            if edges[-1] < 1e5:
                axes.xaxis.set_major_formatter("{x:,.6g}")
                few = edges[-1] < 10 * edges[0]
                axes.xaxis.set_minor_formatter("{x:,.6g}" if few else "")
        if (first, last) != (bins[0], bins[-1]):
            label += " (the outer bars hold all beyond them)"
        lower = np.bincount(bars, sizes * kept)
        axes.stairs(lower, edges, fill=True, color=COLOURS[0], label="kept")
        if self.dropped:
            upper = np.bincount(bars, sizes)
            axes.stairs(upper, edges, baseline=lower, fill=True, color="#bbbbbb", label="dropped")
        shown = [cutoff for cutoff in self.cutoffs if edges[0] <= cutoff <= edges[-1]]
        for i, cutoff in enumerate(shown):
            name = None if i else "cut-offs between buckets"
            axes.axvline(cutoff, color=COLOURS[1], linestyle="--", linewidth=1, label=name)
        axes.set_xlabel(label)
        if shown or self.dropped:
            figure.legend(loc="outside lower center", ncols=3, frameon=False)
        return finished(figure)


def _rounded_down(cutoff: float) -> str:
    """Few digits, which leave the row at the cut-off in its bucket."""
    return f"{float(Context(7, ROUND_FLOOR).create_decimal(repr(cutoff))):.7g}"


def _position(criteria: Criteria, scores: Array) -> Array:
    if criteria.measure == "perplexity":
        scores = np.log10(np.maximum(scores, np.finfo(float).tiny))
    return scores.clip(-FURTHEST, FURTHEST)
