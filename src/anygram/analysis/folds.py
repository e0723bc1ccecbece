"""K-fold evaluation of any model."""

import dataclasses
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Literal, Unpack

import numpy as np

from anygram.analysis.model_options import ModelOptions
from anygram.analysis.scored import Scored
from anygram.analysis.streams import renaming, with_copies
from anygram.corpus import Corpus, read
from anygram.corpus.options import source_part
from anygram.corpus.sources import corpus_files
from anygram.errors import InputError, OptionError, check_choice, check_integer, check_seed
from anygram.formats.files import FileName
from anygram.inference.adaptation import probabilities
from anygram.inference.endless import probabilities_without_end
from anygram.inference.scoring import Evaluation, evaluation, logarithm
from anygram.models.base import Model
from anygram.models.trainers import trainer
from anygram.progress import track
from anygram.symbols import END, Array, Floats
from anygram.training.copies import copy_links
from anygram.training.run.scratch import Scratch

ROW_KINDS = ("symbol", "word", "sequence")


@dataclasses.dataclass(frozen=True, eq=False)
class CrossValidation:
    """Figures over all the held-out symbols, then each fold's, and each sequence's fold."""

    perplexity: float
    bits_per_symbol: float
    symbols: int
    folds: list[Evaluation]
    assignment: Array
    _scored: Scored

    def surprisal(
        self,
        output: FileName | None = None,
        *,
        by: Literal["symbol", "word", "sequence"] | None = None,
        oddest: int | None = None,
        to: str | None = None,
        prefix: str = "",
    ) -> Any:
        """The input's rows with their `fold`, and `bits` under the model that did not see them.

        They are written to `output`, or returned: in the kind of table given, or as columns.
        There is a row for each symbol, unless `by` says otherwise. `oddest` gives only so many
        sequences, those of the highest perplexity, from the worst.
        """
        from anygram.analysis.held_out import held_out_rows

        kind = row_kind(by, oddest)
        return held_out_rows(self._scored, self.assignment, output, kind, oddest, to, prefix)

    def __repr__(self) -> str:
        return (
            f"<CrossValidation in {len(self.folds)} folds: perplexity {self.perplexity:.3f},"
            f" {self.bits_per_symbol:.4f} bits for each of {self.symbols:,} symbols>"
        )


def cross_validate(
    corpus: Any,
    model: Any = "recommended",
    folds: int = 10,
    *,
    adapt: str | None = None,
    end: bool = True,
    groups: Any = None,
    shuffle: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> CrossValidation:
    """Scores each fold of a corpus's sequences by a model trained on the others.

    `model` is a name such as "kn", a class such as `KneserNey`, or a function from a corpus to a
    model; `options` go to it and to `read`. Every fold has the whole corpus's vocabulary.
    `end=False` leaves </s> out of each distribution and of the count. Copies share a fold, as do
    sequences with the same value in `groups`. Without `shuffle`, the folds are consecutive blocks.
    """
    if adapt is not None:
        check_choice("adapt", adapt, ("sequence", "document"))
    train, reading = trainer(model, {**options, "threads": threads})
    source = list(corpus) if isinstance(corpus, Iterator) else corpus
    scratch = Scratch()
    with ExitStack() as stack:
        stack.callback(scratch.remove)
        copies, aliases = with_copies(corpus_files(source), scratch)
        source = copies if aliases else source  # `surprisal` reads the rows again
        with renaming(aliases, None):
            whole = read(source, threads=threads, progress=progress, **reading)
        weakref.finalize(whole, stack.pop_all().close)
    assignment = assign_folds(sequence_groups(whole, groups, threads), folds, shuffle, seed)
    score = probabilities if end else probabilities_without_end
    results, totals, bits = [], np.zeros(4), np.zeros(len(whole.ids))
    for fold in track(range(folds), "folds", progress, folds):
        trained = train(whole.select(assignment != fold))
        if not isinstance(trained, Model):
            raise OptionError(f"the function must return a trained model, not {trained!r:.60}")
        held = trained.tokenizer.corpus(_documents(whole, assignment == fold))
        logs = logarithm(score(trained.predictor, held, adapt, threads))
        bits[np.repeat(assignment == fold, np.diff(whole.offsets))] = 0 - logs / np.log(2)
        sums = _sums(logs, held, end)
        results.append(evaluation(*sums))
        totals += sums
    total = evaluation(float(totals[0]), float(totals[1]), int(totals[2]), int(totals[3]))
    scored = Scored(source, source_part(options), whole, bits, end, aliases)
    return CrossValidation(
        total.perplexity, total.bits_per_symbol, total.symbols, results, assignment, scored
    )


def row_kind(by: str | None, oddest: int | None) -> str:
    """What a row of held-out surprisal stands for."""
    if oddest is None:
        return check_choice("by", by or ROW_KINDS[0], ROW_KINDS)
    check_integer("oddest", oddest, 1)
    if by not in (None, "sequence"):
        raise OptionError("oddest gives a row for each sequence; leave out by")
    return "sequence"


def sequence_groups(corpus: Corpus, groups: Any = None, threads: int | None = None) -> Array:
    """A group for each sequence, which it shares with its copies, its other strand and its like."""
    strands = 2 if "both_strands" in corpus.tokenizer.options else 1
    count = -(-len(corpus) // strands)
    values = np.arange(count) if groups is None else np.asarray(groups)
    if values.shape != (count,):
        raise InputError(f"groups needs one value for each of the {count:,} sequences")
    _, codes = np.unique(
        values.astype(str) if values.dtype == object else values, return_inverse=True
    )
    codes = np.repeat(codes, strands)[: len(corpus)]
    later, earlier = copy_links(corpus, threads)
    if len(later) == 0:
        return codes
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(later)), (codes[later], codes[earlier])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1][codes])


def assign_folds(
    groups: Array, folds: int, shuffle: bool = True, seed: int = 0, strata: Array | None = None
) -> Array:
    """The fold of each item, with groups kept whole and each stratum spread over the folds."""
    folds, seed = check_integer("folds", folds, 2), check_seed(seed)
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    count = len(firsts)
    if count < folds:
        raise InputError(
            f"{folds} folds need as many sequences or groups, and there are {count},"
            " copies aside; ask for fewer, or cut the text into more lines"
        )
    # The legacy generator's stream is the same in every version of NumPy.
    shuffled = np.random.RandomState(divmod(seed, 1 << 32)).permutation(count)
    order = shuffled if shuffle else np.argsort(firsts)
    fold = np.empty(count, np.int64)
    if strata is None:
        fold[order] = np.arange(count) * folds // count
    else:
        fold[order[np.argsort(strata[firsts][order], kind="stable")]] = np.arange(count) % folds
    return fold[members]


def _documents(corpus: Corpus, mask: Array) -> Corpus:
    """Some of the sequences, with those of one text or file still in one row."""
    chosen = corpus.select(mask)
    rows = corpus.rows.searchsorted(corpus.offsets[:-1][mask], "right")
    opens = np.append(np.diff(rows, prepend=-1) > 0, True)
    return Corpus.trusted(
        chosen.tokenizer, chosen.ids, chosen.offsets, chosen.offsets[opens], chosen.oov
    )


def _sums(logs: Floats, corpus: Corpus, end: bool) -> tuple[float, float, int, int]:
    """The arguments of `evaluation`."""
    known = float(np.delete(logs, corpus.oov).sum())
    uncounted = 0 if end else int(np.count_nonzero(corpus.ids == END))
    return known, float(logs[corpus.oov].sum()), corpus.symbols - uncounted, len(corpus.oov)
