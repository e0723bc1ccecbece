"""Scores and selects the rows of files, in one pass or, if rows must be ranked, in two."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from anygram.analysis.collection import COLUMNS, named_files, score_columns
from anygram.analysis.selection.criteria import Columns, Criteria, Fate, SelectionOptions, spooled
from anygram.analysis.selection.ranks import Spool
from anygram.analysis.selection.summary import Summary
from anygram.analysis.streams import OnMalformed, renaming, room_for, with_copies
from anygram.corpus.options import SourceOptions, check_names, check_source, source_part
from anygram.corpus.sources import corpus_files
from anygram.errors import FileError, OptionError, check_path
from anygram.formats.files import FileName
from anygram.formats.guard import check_output
from anygram.inference.rows.batch import Added, Batch
from anygram.inference.rows.output import write_rows
from anygram.inference.rows.source import RowSource
from anygram.models.base import Model
from anygram.models.loading import load
from anygram.progress import track
from anygram.symbols import Array
from anygram.training.run.scratch import Scratch

AGAINST_COLUMNS = ("against_oov", "against_perplexity", "difference")

Stamp = tuple[int, int]  # a file's size and time
Scored = Iterable[tuple[Batch, Columns]]


class ScoreOptions(SelectionOptions, SourceOptions, total=False):
    """The options of `score_file` that hold for each of many files."""

    to: str | None
    scores: bool
    with_text: bool
    prefix: str
    adapt: str | None
    threads: int | None
    progress: bool | None


def score_file(
    model: Model | FileName,
    source: FileName | Iterable[FileName],
    output: FileName = "-",
    *,
    against: Model | FileName | None = None,
    on_malformed: OnMalformed = None,
    **options: Unpack[ScoreOptions],
) -> Summary:
    """Streams the rows of some files to `output`, in order, each with its scores.

    `SelectionOptions` keep only some rows, or put them in buckets: by perplexity, or with `against`
    by the difference in cross-entropy from that model. `to` names the output's format where its
    name does not. With `scores=False`, rows are written as they came. A malformed row raises
    InputError, unless `on_malformed` is given: that gets the message, and the row is left out.
    """
    job, names = Job.of(options, against is not None), named_files(source)
    check_output(check_path("output", output), [model, against, *names])
    models = Models(_opened(model), None if against is None else _opened(against))
    if not job.criteria.ranks:
        return job.write(models, names, output, on_malformed)
    with ExitStack() as stack:
        scratch = Scratch()
        stack.callback(scratch.remove)
        spool = scratch.folder / "scores"
        copies, aliases = with_copies(corpus_files(names), scratch)
        on_malformed = stack.enter_context(renaming(aliases, on_malformed))
        earlier = Earlier(spool, job.spool(models, copies, spool, on_malformed))
        (criteria,) = job.criteria.settled([spool])
        job = replace(job, criteria=criteria, aliases=aliases)
        return job.write(models, copies, output, on_malformed, earlier)


class Models(NamedTuple):
    """The model that scores, and any that it is compared with."""

    model: Model
    against: Model | None

    def columns(self, batch: Batch, adapt: str | None, threads: int | None) -> Columns:
        columns = score_columns(self.model, batch.corpus, batch.absent, adapt, threads)
        if self.against is None:
            return columns
        corpus = batch.corpus_for(self.against.tokenizer)
        other = score_columns(self.against, corpus, batch.absent, adapt, threads)
        # Moore and Lewis (2010), section 2. One divisor serves models that cut the text unalike.
        with np.errstate(all="ignore"):
            bits = (other["log_prob"] - columns["log_prob"]) / columns["symbols"] / np.log(2)
        bits[np.isneginf(columns["log_prob"])] = np.inf
        added = other["oov"], other["perplexity"], bits
        return columns | dict(zip(AGAINST_COLUMNS, added, strict=True))


class Earlier(NamedTuple):
    """The scores from a first pass, and the files' stamps from before it."""

    spool: Spool
    stamps: Sequence[Stamp]


@dataclass(frozen=True)
class Job:
    """Checked options, and the passes that they ask for. It is small, so it can be sent."""

    criteria: Criteria
    source: SourceOptions
    to: str | None = None
    scores: bool = True
    with_text: bool = False
    prefix: str = ""
    adapt: str | None = None
    threads: int | None = None
    progress: bool | None = None
    aliases: Mapping[str, str] | None = None  # the user's name for each copy of a stream

    @classmethod
    def of(cls, options: ScoreOptions, against: bool) -> Self:
        check_names(options, ScoreOptions)
        own: dict[str, Any] = {k: v for k, v in options.items() if k in cls.__dataclass_fields__}
        criteria = Criteria.of(options, against)
        if criteria.bucket_names and not own.get("scores", True):
            raise OptionError("a row's bucket is written with its scores; leave out --no-scores")
        return cls(criteria, check_source(source_part(options)), **own)

    def spool(
        self, models: Models, paths: Sequence[Path], spool: Path, on_malformed: OnMalformed
    ) -> list[Stamp]:
        """The first of two passes, which saves only the scores."""
        stamps = list(map(_stamp, paths))
        with room_for(spool), open(spool, "wb") as file:
            for _, columns in self._scored(models, self._rows(models, paths, on_malformed)):
                fields = [(name, values.dtype) for name, values in columns.items()]
                np.save(file, np.rec.fromarrays(list(columns.values()), fields))
        return stamps

    def write(
        self,
        models: Models,
        paths: Sequence[Path],
        output: FileName,
        on_malformed: OnMalformed,
        earlier: Earlier | None = None,
    ) -> Summary:
        """Writes the rows that the criteria keep, and counts them all."""
        if earlier is not None and (on_malformed or self.source.get("skip_malformed")):
            on_malformed = len  # the first pass has reported them
        source, total = self._rows(models, paths, on_malformed), Summary()

        def chosen() -> Iterator[tuple[Batch, Added]]:
            nonlocal total
            criteria = self.criteria
            for batch, columns in (
                self._scored(models, source) if earlier is None else self._recalled(source, earlier)
            ):
                fates, criteria = criteria.fates(columns)
                faults = 0 if batch.rows is None else len(batch.rows.faults)
                total += Summary.of(criteria, columns, fates, faults)
                yield batch, self._added(source, batch, columns, fates)

        write_rows(source, chosen(), output, self.to, threads=self.threads)
        return total

    def _rows(self, models: Models, paths: Sequence[Path], on_malformed: OnMalformed) -> RowSource:
        names = [*COLUMNS, *AGAINST_COLUMNS * (models.against is not None)]
        names += ["bucket"] * bool(self.criteria.bucket_names)
        return RowSource(
            models.model.tokenizer, list(paths), self.source,
            on_malformed=on_malformed, prefix=self.prefix, reserved=names if self.scores else (),
            aliases=self.aliases,
        )  # fmt: skip

    def _scored(self, models: Models, source: RowSource) -> Scored:
        def score(batch: Batch) -> Columns:
            # A table that had to be held whole is one batch, which then needs all the threads.
            return models.columns(batch, self.adapt, 1 if batch.order is None else self.threads)

        return track(source.map(score, self.threads), "chunks scored", self.progress)

    def _recalled(self, source: RowSource, earlier: Earlier) -> Scored:
        def check(places: slice) -> None:
            for path, stamp in zip(source.paths[places], earlier.stamps[places], strict=True):
                if _stamp(path) != stamp:
                    raise FileError(f"{path} changed while it was being ranked; run again")

        check(slice(None))
        saved = spooled(earlier.spool)
        for batch, _ in track(source.map(len, self.threads), "chunks written", self.progress):
            check(slice(None) if source.grouped else slice(batch.source, batch.source + 1))
            yield batch, next(saved)
        check(slice(None))

    def _added(self, source: RowSource, batch: Batch, columns: Columns, fates: Array) -> Added:
        kept = fates == Fate.KEPT if self.criteria.filters else None
        if not self.scores:
            return Added({}, batch.members(kept), True, True)
        if self.criteria.bucket_names:
            columns = {**columns, "bucket": self.criteria.labels(columns)}
        rows = None if kept is None else np.flatnonzero(kept)
        values = {name: each if rows is None else each[rows] for name, each in columns.items()}
        shown = not source.is_table and (self.with_text or self.criteria.filters)
        return Added(values, rows, with_text=shown or None)


def _opened(model: Model | FileName) -> Model:
    return model if isinstance(model, Model) else load(model)


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
