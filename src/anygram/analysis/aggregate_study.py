"""The classic study of the aggregate model: its data, baselines, learning curves and sizes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from anygram.corpus import Tokenizer
from anygram.corpus.matrices import Words
from anygram.corpus.options import source_part
from anygram.corpus.pairs import BigramCounts
from anygram.errors import InputError, OptionError, check_integer
from anygram.models.additive import Additive
from anygram.models.aggregate import Aggregate
from anygram.models.pairs import Pairs, held_out_pairs, training_pairs
from anygram.progress import track
from anygram.symbols import END, START, UNKNOWN, Array, Floats
from anygram.training.classes.em import MAX_CLASSES, SMOOTHING
from anygram.training.classes.em_start import STARTS
from anygram.training.run.job import TrainOptions

SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
RANK = 31  # of the common word that the study asks for
SAMPLES, LONGEST_SAMPLE = 8, 1000


class Data(NamedTuple):
    """Training and test counts in one vocabulary."""

    tokenizer: Tokenizer
    train: BigramCounts
    test: BigramCounts

    @property
    def training(self) -> Pairs:
        return Pairs(self.tokenizer, self.train)

    @property
    def scorable(self) -> BigramCounts:
        """The test pairs whose second word training saw. Any other has no unsmoothed score."""
        return self.test.select(self.train.column_totals()[self.test.columns] > 0)


class Facts(NamedTuple):
    """About the training or the test set. Words include unknown ones, but no start or end."""

    sentences: int
    words: int
    mean_length: float
    unknown_fraction: float
    pairs: int  # distinct
    unshared_pairs: int  # those that the other set lacks
    ranked_word: str | None  # the 31st most common, if there are so many


class Perplexities(NamedTuple):
    train: float
    test: float


class Curves(NamedTuple):
    """Perplexities with a row for each run, and a column for each iteration from 0."""

    train: Floats
    test: Floats


class Study(NamedTuple):
    """All that the report shows. EM is the textbook's unless a field says otherwise."""

    facts: tuple[Facts, Facts]  # training, test
    unscored: int  # test tokens that training never saw, left out of every perplexity
    baselines: dict[str, Perplexities]
    model: Aggregate  # its history has the test set as `valid`
    samples: list[str]
    sizes: dict[int, Perplexities]
    regularised_sizes: dict[int, Perplexities]  # with the default smoothing
    restarts: dict[str, Curves]  # by initialisation


def read_data(
    train: Any, test: Any, words: Words | None = None, **options: Unpack[TrainOptions]
) -> Data:
    """Counts two corpora, or reads two matrices of counts that `words` names."""
    tokenizer, counts = training_pairs(train, words, options)
    held = held_out_pairs(test, tokenizer, 1, options.get("threads"), **source_part(options))
    for name, found in ("training", counts), ("test", held):
        if found.column_totals()[END] == 0:
            raise InputError(f"the {name} set has no sentence that ends; give one that has")
    return Data(tokenizer, counts, held)


def data_facts(data: Data) -> tuple[Facts, Facts]:
    """The facts about the training set and the test set."""
    union = len((data.train + data.test).counts)

    def facts(counts: BigramCounts, other: BigramCounts) -> Facts:
        totals = counts.column_totals()
        sentences = totals[END]
        totals[[START, END]] = 0
        words = totals.sum()
        ranked = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        return Facts(
            round(sentences),
            round(words),
            float(words / sentences),
            float(totals[UNKNOWN] / words) if words else 0.0,
            len(counts.counts),
            union - len(other.counts),
            data.tokenizer.vocabulary[ranked[RANK - 1]] if len(ranked) >= RANK else None,
        )

    return facts(data.train, data.test), facts(data.test, data.train)


def baselines(data: Data) -> dict[str, Perplexities]:
    """The unigram and the bigram, by maximum likelihood and with plus-one smoothing."""
    found = {}
    for order, name in (1, "unigram"), (2, "bigram"):
        for k, prefix in (0, "unsmoothed"), (1, "plus-one"):
            model = Additive.train(data.training, order=order, k=k)
            found[f"{prefix} {name}"] = Perplexities(
                model.perplexity(data.train), model.perplexity(data.scorable)
            )
    return found


class Training(TypedDict, total=False):
    """Those options of `Aggregate.train` that an experiment does not vary."""

    iterations: int
    smoothing: float
    power: float | None
    init: "str | Aggregate | tuple[Array, Array] | None"
    threads: int | None


def monitored(
    data: Data, classes: int | None = None, seed: int = 0, **settings: Unpack[Training]
) -> Aggregate:
    """`Aggregate.train`, with the test perplexity recorded as `valid` but never acted on."""
    settings.setdefault("smoothing", 0)
    return Aggregate.train(
        data.training,
        classes,
        valid=data.test,
        patience=None,
        seed=seed,
        progress=False,
        **settings,
    )


def by_size(
    data: Data, sizes: Sequence[int] = SIZES, seed: int = 0, **settings: Unpack[Training]
) -> dict[int, Perplexities]:
    """The final perplexities for each number of classes. Settings go to `monitored`."""
    histories = {size: monitored(data, size, seed, **settings).history for size in sizes}
    return {
        size: Perplexities(float(history["train"][-1]), float(history["valid"][-1]))
        for size, history in histories.items()
    }


def restart_curves(
    data: Data,
    restarts: int = 10,
    seed: int = 0,
    classes: int | None = None,
    **settings: Unpack[Training],
) -> Curves:
    """The learning curves from so many seeds. Settings, such as `init`, go to `monitored`."""
    seeds = range(seed, seed + check_integer("restarts", restarts, 1, 10_000))
    histories = [monitored(data, classes, each, **settings).history for each in seeds]
    return Curves(*(np.array([run[name] for run in histories]) for name in ("train", "valid")))


def study(
    data: Data,
    *,
    classes: int = 32,
    iterations: int = 30,
    restarts: int = 10,
    sizes: Sequence[int] = SIZES,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Runs every experiment, with `restarts` runs from each kind of initialisation."""
    check_integer("iterations", iterations, 1)
    check_integer("restarts", restarts, 1, 10_000)
    if len(sizes) == 0:
        raise OptionError("sizes is empty; list at least one number of classes")
    sizes = sorted({check_integer("classes", size, 1, MAX_CLASSES) for size in sizes})
    shared: Any = {"iterations": iterations, "seed": seed, "threads": threads}
    model = monitored(data, classes=classes, **shared)
    textbook: dict[int, Perplexities] = {}
    regularised: dict[int, Perplexities] = {}
    for size in track(sizes, "sizes", progress):
        textbook |= by_size(data, [size], **shared)
        regularised |= by_size(data, [size], smoothing=SMOOTHING, **shared)
    inits = track(sorted(STARTS, reverse=True), "restarts", progress)
    return Study(
        data_facts(data),
        round(data.test.total - data.scorable.total),
        baselines(data),
        model,
        [
            model.generate(seed=seed + i, unknown=True, min_length=0, max_length=LONGEST_SAMPLE)
            for i in range(SAMPLES)
        ],
        textbook,
        regularised,
        {
            init: restart_curves(data, restarts, classes=classes, init=init, **shared)
            for init in inits
        },
    )
