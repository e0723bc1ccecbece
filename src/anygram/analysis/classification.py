"""Classification by a model for each label, with scikit-learn's interface."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from anygram.analysis.folds import assign_folds, sequence_groups
from anygram.analysis.model_options import ClassifierOptions
from anygram.analysis.samples import Samples, as_labels, as_samples, read_samples
from anygram.analysis.scored import span_sums
from anygram.corpus import Corpus
from anygram.corpus.options import SourceOptions, source_part
from anygram.errors import FormatError, InputError, OptionError, check_choice, check_number
from anygram.formats.files import FileName
from anygram.formats.tables.options import is_table
from anygram.inference.adaptation import probabilities
from anygram.inference.endless import probabilities_without_end
from anygram.inference.scoring import logarithm
from anygram.models.base import Model
from anygram.models.kinds import TRAINABLE
from anygram.models.labelled import Labelled
from anygram.models.loading import is_arpa_name, load
from anygram.models.trainers import trainer
from anygram.symbols import BREAK, END, START, UNKNOWN, Array, Floats

PRIORS = ("counts", "uniform")
# These come cut at will into contigs and reads, so their number and their ends say nothing.
FRAGMENTED_UNITS = ("dna", "protein")
_OWN = ("model", "priors", "fragments", "one_strand", "threads")


class Confusion(NamedTuple):
    """How held-out samples were labelled: `counts` has a row for each true label."""

    classes: Array
    counts: Array
    accuracy: float


class Classifier:
    """Trains a model for each label over one vocabulary, and applies Bayes' rule.

    `model` is a name such as "kn", a class such as `KneserNey`, or a function from a corpus to a
    model; `options` go to it and to `read`. `priors` is "counts" for each label's share of the
    samples, "uniform", or a mapping from label to weight. `fragments` says that the texts to
    classify are cut from longer sequences, so that their starts and ends mean nothing. DNA and
    protein default to fragments and uniform priors, and DNA may be of either strand, unless
    `one_strand`.

    The samples are a list or a column of texts, token lists or integer arrays; a list of Paths,
    each file a sample; the sequences of a Corpus; or the rows of a table.
    """

    _estimator_type = "classifier"
    classes_: Array
    class_prior_: Floats
    models_: tuple[Model, ...]

    def __init__(
        self,
        model: Any = "recommended",
        *,
        priors: str | Mapping[Any, float] | None = None,
        fragments: bool | None = None,
        one_strand: bool = False,
        threads: int | None = None,
        **options: Unpack[ClassifierOptions],
    ) -> None:
        self.model, self.priors, self.fragments = model, priors, fragments
        self.one_strand, self.threads = one_strand, threads
        self.options: dict[str, Any] = dict(options)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on the samples X, whose labels y are strings or integers.

        X may also be a table or its files, with y the name of the labels' column; or, without y,
        a mapping from each label to its corpus.
        """
        return self._fit(self._read(X, y))

    def cross_validate(self, X: Any, y: Any = None, folds: int = 10, *, seed: int = 0) -> Confusion:
        """Labels each sequence of what `fit` takes by a classifier of the other folds.

        The folds are stratified, and copies share one. This classifier is left as it is.
        """
        samples = self._read(X, y)
        classes, members = samples.classes, samples.members
        groups = sequence_groups(samples.corpus, threads=self.threads)
        assignment = assign_folds(groups, folds, seed=seed, strata=members)
        for k, label in enumerate(classes.tolist()):
            if np.ptp(assignment[members == k]) == 0:
                raise InputError(
                    f"{label!r} has one sample, copies aside, and folds need two; give it more"
                )
        counts = np.zeros((len(classes), len(classes)), np.int64)
        for fold in range(folds):
            held = assignment == fold
            trained = type(self)(**self.get_params())._fit(samples.select(~held))
            logs = trained.predict_log_proba(samples.corpus.select(held))
            np.add.at(counts, (members[held], logs.argmax(axis=1)), 1)
        return Confusion(classes, counts, float(counts.trace() / counts.sum()))

    def log_likelihood(self, X: Any) -> Floats:
        """log p(sample | label), with a column for each of `classes_`.

        Symbols outside the vocabulary are no evidence and are left out. One Path, not in a list,
        has a sample on each line or in each record.
        """
        tokenizer, samples = self._fitted()[0].tokenizer, X if is_table(X) else as_samples(X)
        files = isinstance(samples, list) and any(isinstance(x, os.PathLike) for x in samples[:1])
        reader = tokenizer.corpus if files else tokenizer.texts
        reading = source_part(self.options) | {"weight": None}
        corpus = reader(samples, threads=self.threads, **reading)
        if isinstance(samples, list) and len(corpus.rows) - 1 != len(samples):
            raise InputError("each sample must be one text or one file; do not mix the two")
        return self._likelihoods(corpus, self.threads)

    def predict_log_proba(self, X: Any) -> Floats:
        """log p(label | sample). A sample that every model finds impossible gets the priors."""
        return self._posteriors(self.log_likelihood(X))

    def predict_proba(self, X: Any) -> Floats:
        """p(label | sample), with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """With two labels, the log odds of the second; with more, `predict_log_proba`."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: Any) -> Array:
        """The likeliest label of each sample."""
        best: Array = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def classify(
        self,
        source: Any,
        output: FileName | None = None,
        *,
        files: bool = False,
        min_probability: float | None = None,
        max_perplexity: float | None = None,
        to: str | None = None,
        prefix: str = "",
        **options: Unpack[SourceOptions],
    ) -> Any:
        """The rows of a table, of Paths or of a list of texts, each with its label and scores.

        They are streamed to `output`, or returned: in the kind of table given, or as columns.
        With `files` there is a row for each whole file. The label is missing where it is less
        probable than `min_probability`, where its model's perplexity is over `max_perplexity`, and
        where no symbol is known.
        """
        from anygram.analysis.labelling import Doubt, Scorer, labelled_rows

        def likelihoods(corpus: Corpus, threads: int | None) -> tuple[Floats, Floats]:
            values = self._likelihoods(corpus, threads)
            return values, self._posteriors(values)

        tokenizer, doubt = self._fitted()[0].tokenizer, Doubt.of(min_probability, max_perplexity)
        scorer = Scorer(tokenizer, self.classes_, self._fragments(), likelihoods, self.threads)
        reading = source_part(self.options) | {"weight": None} | options
        return labelled_rows(scorer, doubt, source, output, files, to, prefix, reading)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the samples that are labelled rightly."""
        predicted = self.predict(X)
        if len(predicted) == 0:
            raise InputError("there is nothing to score; give at least one sample")
        return float(np.average(predicted == as_labels(y, len(predicted)), weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the models, labels and priors as one model file."""
        models = self._fitted()
        if is_arpa_name(path):
            raise OptionError("ARPA holds one model, not a classifier; name the file *.anygram")
        settings = {"labels": self.classes_.tolist(), "priors": self.class_prior_.tolist()}
        stored = settings | {"fragments": self._fragments(), "one_strand": bool(self.one_strand)}
        Labelled(models[0].tokenizer, stored, {}, models).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, verify: bool = True) -> Self:
        """Opens a saved classifier by memory map. The options that trained it are not kept."""
        stored = load(path, verify=verify)
        if not isinstance(stored, Labelled):
            raise FormatError(f"{path} is a model, not a classifier; open it with anygram.load")
        kind = stored.parts[0].kind
        self = cls(
            kind if kind in TRAINABLE else TRAINABLE[0], fragments=stored.settings["fragments"]
        )
        # A file that does not say was saved when only the given strand was scored.
        self.one_strand = stored.settings.get("one_strand", stored.tokenizer.unit == "dna")
        self.classes_, self.models_ = np.array(stored.settings["labels"]), stored.parts
        self.class_prior_ = np.array(stored.settings["priors"], np.float64)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that would make this classifier again."""
        return {name: getattr(self, name) for name in _OWN} | self.options

    def set_params(self, **params: Any) -> Self:
        """Changes any argument, such as `order`. `fit` checks them."""
        for name, value in params.items():
            (vars(self) if name in _OWN else self.options)[name] = value
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(one_d_array=True, string=True),
        )

    def __repr__(self) -> str:
        defaults = Classifier().get_params()
        changed = (
            f"{name}={value.__name__ if isinstance(value, type) else repr(value)}"
            for name, value in self.get_params().items()
            if name not in defaults or value != defaults[name]
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _fitted(self) -> tuple[Model, ...]:
        if not hasattr(self, "models_"):
            raise OptionError("this classifier is not fitted yet; call fit first")
        return self.models_

    def _read(self, X: Any, y: Any) -> Samples:
        return read_samples(X, y, self.threads, trainer(self.model, self.options)[1])

    def _fit(self, samples: Samples) -> Self:
        for name in "fragments", "one_strand":
            if not isinstance(value := getattr(self, name), bool | np.bool_ | None):
                raise OptionError(f"{name} must be True or False, not {value!r:.60}")
        train, _ = trainer(self.model, {**self.options, "threads": self.threads})
        priors, models = self._priors(samples), []
        for k in range(len(samples.classes)):
            models.append(model := train(samples.corpus.select(samples.members == k)))
            if not isinstance(model, Model) or model.tokenizer != samples.corpus.tokenizer:
                raise OptionError("the function must return a model of the corpus that it is given")
        self.classes_, self.class_prior_, self.models_ = samples.classes, priors, tuple(models)
        return self

    def _priors(self, samples: Samples) -> Floats:
        labels, counts, priors = samples.classes.tolist(), samples.counts, self.priors
        if priors is None:
            priors = "uniform" if samples.corpus.tokenizer.unit in FRAGMENTED_UNITS else "counts"
        if isinstance(priors, Mapping):
            if missing := [label for label in labels if label not in priors]:
                raise OptionError(
                    f"priors needs a weight for every label, and lacks {missing[0]!r}"
                )
            counts = np.array([check_number("a prior", priors[k], 1e-100, 1e100) for k in labels])
        elif check_choice("priors", priors, PRIORS) == "uniform":
            counts = np.ones(len(labels))
        return np.asarray(counts / counts.sum())

    def _fragments(self) -> bool:
        if self.fragments is None:
            return self._fitted()[0].tokenizer.unit in FRAGMENTED_UNITS
        return bool(self.fragments)

    def _likelihoods(self, corpus: Corpus, threads: int | None) -> Floats:
        """A row for each row of a corpus. Either strand of DNA is as likely to have been read."""
        given = self._strand_likelihoods(corpus, threads)
        if self.one_strand or corpus.tokenizer.unit != "dna":
            return given
        other = self._strand_likelihoods(_other_strand(corpus), threads)[::-1]
        return np.asarray(np.logaddexp(given, other) - np.log(2))

    def _strand_likelihoods(self, corpus: Corpus, threads: int | None) -> Floats:
        score = probabilities_without_end if self._fragments() else probabilities
        if self._fragments():
            ids = np.where(corpus.ids == START, np.uint32(BREAK), corpus.ids)
            corpus = Corpus.trusted(corpus.tokenizer, ids, corpus.offsets, corpus.rows, corpus.oov)
        result = np.zeros((len(corpus.rows) - 1, len(self.models_)))
        for k, model in enumerate(self.models_):
            logs = logarithm(score(model.predictor, corpus, None, threads))
            logs[corpus.oov] = 0
            result[:, k] = span_sums(logs, corpus.rows)
        return result

    def _posteriors(self, likelihoods: Floats) -> Floats:
        impossible = np.isneginf(likelihoods).all(axis=1, keepdims=True)
        joint: Floats = np.where(impossible, 0, likelihoods) + np.log(self.class_prior_)
        joint -= joint.max(axis=1, keepdims=True)
        joint -= np.log(np.exp(joint).sum(axis=1, keepdims=True))
        return joint


def _other_strand(corpus: Corpus) -> Corpus:
    """The reverse complement of all the DNA, so with the last row first."""
    bases = corpus.tokenizer.ids_of("ACGT")[1:-1]
    pairs = np.arange(len(corpus.vocabulary), dtype=np.uint32)
    pairs[[*bases, START, END, UNKNOWN]] = *bases[::-1], END, START, UNKNOWN
    backward = corpus.ids[::-1]
    ids = np.where(backward == BREAK, backward, pairs.take(backward, mode="clip"))
    offsets, rows = (len(ids) - starts[::-1] for starts in (corpus.offsets, corpus.rows))
    return Corpus.trusted(corpus.tokenizer, ids, offsets, rows, np.flatnonzero(ids == UNKNOWN))
