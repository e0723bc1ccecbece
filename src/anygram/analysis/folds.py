"""K-fold evaluation of any model."""

from typing import Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus, read
from anygram.errors import InputError, OptionError, check_choice, check_integer, check_seed
from anygram.inference.adaptation import probabilities
from anygram.inference.endless import probabilities_without_end
from anygram.inference.scoring import Evaluation, evaluation, logarithm
from anygram.models.base import Model
from anygram.models.trainers import trainer
from anygram.progress import track
from anygram.symbols import END, Array


class CrossValidation(NamedTuple):
    """Figures over all the held-out symbols, then each fold's, and each sequence's fold."""

    perplexity: float
    bits_per_symbol: float
    symbols: int
    folds: list[Evaluation]
    assignment: Array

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
    **options: Any,
) -> CrossValidation:
    """Scores each fold of a corpus's sequences by a model trained on the others.

    `model` is a name such as "kn", a class such as `KneserNey`, or a function from a corpus to a
    model; `options` go to it and to `read`. Every fold has the whole corpus's vocabulary.
    `end=False` leaves </s> out of each distribution and of the count. Sequences with the same value
    in `groups` share a fold. Without `shuffle`, the folds are consecutive blocks.
    """
    if adapt is not None:
        check_choice("adapt", adapt, ("sequence", "document"))
    train, reading = trainer(model, {**options, "threads": threads})
    whole = read(corpus, threads=threads, progress=progress, **reading)
    assignment = assign_folds(sequence_groups(whole, groups), folds, shuffle, seed)
    results, totals = [], np.zeros(4)
    for fold in track(range(folds), "folds", progress, folds):
        trained = train(whole.select(assignment != fold))
        if not isinstance(trained, Model):
            raise OptionError(f"the function must return a trained model, not {trained!r:.60}")
        held = trained.tokenizer.corpus(_documents(whole, assignment == fold))
        sums = _sums(trained, held, adapt, end, threads)
        results.append(evaluation(*sums))
        totals += sums
    total = evaluation(float(totals[0]), float(totals[1]), int(totals[2]), int(totals[3]))
    return CrossValidation(
        total.perplexity, total.bits_per_symbol, total.symbols, results, assignment
    )


def sequence_groups(corpus: Corpus, groups: Any = None) -> Array:
    """A group for each sequence: the one given, or its own. Two strands count as one sequence."""
    strands = 2 if "both_strands" in corpus.tokenizer.options else 1
    count = -(-len(corpus) // strands)
    values = np.arange(count) if groups is None else np.asarray(groups)
    if values.shape != (count,):
        raise InputError(f"groups needs one value for each of the {count:,} sequences")
    return np.repeat(values.astype(str) if values.dtype == object else values, strands)[
        : len(corpus)
    ]


def assign_folds(
    groups: Array, folds: int, shuffle: bool = True, seed: int = 0, strata: Array | None = None
) -> Array:
    """The fold of each item, with groups kept whole and each stratum spread over the folds."""
    folds, seed = check_integer("folds", folds, 2), check_seed(seed)
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    count = len(firsts)
    if count < folds:
        raise InputError(
            f"{folds} folds need as many sequences or groups, and there are {count};"
            " ask for fewer, or cut the text into more lines"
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


def _sums(
    model: Model, corpus: Corpus, adapt: str | None, end: bool, threads: int | None
) -> tuple[float, float, int, int]:
    """The arguments of `evaluation`."""
    score = probabilities if end else probabilities_without_end
    logs = logarithm(score(model.predictor, corpus, adapt, threads))
    unknown = float(logs[corpus.oov].sum())
    logs[corpus.oov] = 0
    uncounted = 0 if end else int(np.count_nonzero(corpus.ids == END))
    return float(logs.sum()), unknown, corpus.symbols - uncounted, len(corpus.oov)
