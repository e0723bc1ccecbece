"""Any model as an ARPA file."""

import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from anygram.corpus.options import SourceOptions, check_source
from anygram.corpus.sources import corpus_files
from anygram.errors import ApproximationWarning, OptionError
from anygram.formats.files import FileName, extension
from anygram.formats.guard import check_output
from anygram.formats.output import for_terminal, open_output
from anygram.models.backoff import Backoff
from anygram.models.backoff_form import backoff_form
from anygram.models.base import Model
from anygram.models.loading import refuse_kenlm_name
from anygram.models.parts import arrays_of, permissions_of
from anygram.ngrams import arpa_writing
from anygram.training.run.job import OVERHEAD, disk_errors, threads_within
from anygram.training.run.limits import cap_for
from anygram.training.run.scratch import check_scratch

KENLM_ORDER = 6  # the highest that a default build of KenLM reads
GROWTH = 25  # bytes that listing in memory takes for a byte of a model: Kneser-Ney's, and a margin


class Export(NamedTuple):
    """What was written. The perplexities are those of the `text` given, if any."""

    ngrams: tuple[int, ...]  # at each order
    exact: bool
    model_perplexity: float | None = None
    arpa_perplexity: float | None = None
    respelled: bool = False  # whether reading changed a training token, which the file then lacks

    def __str__(self) -> str:
        order = len(self.ngrams)
        notes = [f"{sum(self.ngrams):,} n-grams up to order {order}"]
        notes.append("exact" if self.exact else "an approximation of the model")
        if self.model_perplexity and self.arpa_perplexity:
            change = self.arpa_perplexity / self.model_perplexity - 1
            notes.append(
                f"perplexity {self.arpa_perplexity:.2f} against the model's"
                f" {self.model_perplexity:.2f} ({change:+.1%})"
            )
        if self.respelled:
            notes.append("reading respelled some tokens, which training with --verbatim keeps")
        if order > KENLM_ORDER:
            notes.append(f"a default build of KenLM reads up to order {KENLM_ORDER}")
        return "; ".join(notes)


def export(
    model: Model,
    path: FileName,
    *,
    order: int | None = None,
    text: Any = None,
    extra_bigrams: int | None = None,
    space: str | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    scratch: FileName | None = None,
    **source: Unpack[SourceOptions],
) -> Export:
    """Writes a model as ARPA, compressed if the name says so; "-" is standard output.

    `order` caps the n-grams. `text` is a corpus on which to compare the file with the model;
    without one, an approximation gives an ApproximationWarning. A model with classes or a
    recurrent part lists its most useful unseen n-grams too, or else `extra_bigrams` unseen bigrams.
    `space` spells the symbol " ". N-grams that would not fit in `memory` are sorted in `scratch`.
    """
    check_source(source)
    check_output(path, corpus_files(text), model=True)
    refuse_kenlm_name(path)
    if extension(path) == ".anygram":
        raise OptionError(f"{path} is a model file's name; name an ARPA file *.arpa")
    if not model.exportable:
        raise OptionError(f"ARPA cannot hold a {model.kind}; save it as *.anygram")
    threads, folder = _means(model, threads, memory, scratch)
    spellings = arpa_writing.spellings(model.vocabulary, "<space>" if space is None else space)
    respelled = model.tokenizer.respelled
    if text is not None:
        text = model.tokenizer.corpus(text, threads=threads, **source)
    with open_output(path, model=True, mode=permissions_of(model)) as file:
        with disk_errors():
            tables, exact, is_sorted = backoff_form(model, order, extra_bigrams, threads, folder)
        result = Export(
            tuple(table.size for table in tables), exact and not respelled, respelled=respelled
        )
        if text is not None:
            written = model if exact else Backoff.from_tables(model.tokenizer, [*tables], threads)
            before, after = (each.perplexity(text, threads=threads) for each in (model, written))
            result = result._replace(model_perplexity=before, arpa_perplexity=after)
        for lines in arpa_writing.lines(tables, spellings, threads, is_sorted):
            file.write(for_terminal(lines) if file.isatty() else lines)
    if respelled or (not exact and text is None):
        hint = "" if exact else "; pass text= to measure the loss"
        warnings.warn(f"{path}: {result}{hint}", ApproximationWarning, stacklevel=4)
    return result


def _means(
    model: Model, threads: int | None, memory: str | int | None, scratch: FileName | None
) -> tuple[int, Path | None]:
    """The threads that the cap has room for, and a scratch folder if the n-grams need one."""
    check_scratch(scratch)
    needed = GROWTH * sum(array.nbytes for array in arrays_of(model))
    cap = cap_for(memory, small=needed < OVERHEAD)
    folder = None if OVERHEAD + needed <= cap else Path(scratch or tempfile.gettempdir())
    return threads_within(cap, threads), folder
