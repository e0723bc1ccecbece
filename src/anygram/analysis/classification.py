"""Classification by a model for each label, with scikit-learn's interface."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from anygram.corpus import Corpus, is_batch, read, remap, scan
from anygram.errors import FormatError, InputError, OptionError, check_choice, check_number
from anygram.inference.adaptation import probabilities
from anygram.inference.endless import probabilities_without_end
from anygram.inference.scoring import logarithm
from anygram.models.base import Model
from anygram.models.labelled import Labelled
from anygram.models.loading import is_arpa_name, load
from anygram.models.trainers import NAMES, trainer
from anygram.symbols import BREAK, START, Array, Floats

_OWN = ("model", "priors", "fragments", "threads")


class Classifier:
    """Trains a model for each label over one vocabulary, and applies Bayes' rule.

    `model` is a name such as "kn", a class such as `KneserNey`, or a function from a corpus to a
    model; `options` go to it and to `read`. `priors` is "counts" for each label's share of the
    samples, "uniform", or a mapping from label to weight. `fragments` says that the texts to
    classify are cut from longer sequences, so that their starts and ends mean nothing.

    The samples are a list or a column of texts, token lists or integer arrays; a list of Paths,
    each file a sample; or the sequences of a Corpus.
    """

    _estimator_type = "classifier"
    classes_: Array
    class_prior_: Floats
    models_: tuple[Model, ...]

    def __init__(
        self,
        model: Any = "recommended",
        *,
        priors: str | Mapping[Any, float] = "counts",
        fragments: bool = False,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        self.model, self.priors, self.fragments, self.threads = model, priors, fragments, threads
        self.options = options

    def fit(self, X: Any, y: Any) -> Self:
        """Trains on the samples X, whose labels y are strings or integers."""
        samples = _samples(X)
        if isinstance(samples, os.PathLike):
            raise InputError("fit takes a sample for each label; pass the file to anygram.read")
        classes, members = np.unique(_labels(y, len(samples)), return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                "there is only one class, or none; give samples of at least two labels"
            )
        priors = self._priors(classes.tolist(), np.bincount(members))
        train, reading = trainer(self.model, {**self.options, "threads": self.threads})
        tokenizer = read(samples, threads=self.threads, progress=False, **reading).tokenizer
        models = []
        for k, label in enumerate(classes.tolist()):
            if isinstance(samples, Corpus):
                corpus = samples.select(members == k)
            else:
                chosen = [samples[i] for i in np.flatnonzero(members == k)]
                how: Any = {"unit": tokenizer.rules, "encoding": reading.get("encoding")}
                corpus = remap(scan(chosen, threads=self.threads, **how)[1], tokenizer)
            if len(corpus) == 0:
                raise InputError(f"every sample of {label!r} is blank; give it text, or drop it")
            models.append(train(corpus))
            if not isinstance(models[-1], Model) or models[-1].tokenizer != tokenizer:
                raise OptionError("the function must return a model of the corpus that it is given")
        self.classes_, self.class_prior_, self.models_ = classes, priors, tuple(models)
        return self

    def log_likelihood(self, X: Any) -> Floats:
        """log p(sample | label), with a column for each of `classes_`.

        Symbols outside the vocabulary are no evidence and are left out. One Path, not in a list,
        has a sample on each line or in each record.
        """
        tokenizer, samples = self._fitted()[0].tokenizer, _samples(X)
        files = isinstance(samples, list) and any(isinstance(x, os.PathLike) for x in samples[:1])
        reader = tokenizer.corpus if files else tokenizer.texts
        corpus = reader(samples, threads=self.threads, encoding=self.options.get("encoding"))
        if isinstance(samples, list) and len(corpus.rows) - 1 != len(samples):
            raise InputError("each sample must be one text or one file; do not mix the two")
        if self.fragments:
            ids = np.where(corpus.ids == START, np.uint32(BREAK), corpus.ids)
            corpus = Corpus.trusted(tokenizer, ids, corpus.offsets, corpus.rows, corpus.oov)
        score = probabilities_without_end if self.fragments else probabilities
        filled = np.diff(corpus.rows) > 0
        result = np.zeros((len(filled), len(self.models_)))
        for k, model in enumerate(self.models_):
            logs = logarithm(score(model.predictor, corpus, None, self.threads))
            logs[corpus.oov] = 0
            result[filled, k] = np.add.reduceat(logs, corpus.rows[:-1][filled])
        return result

    def predict_log_proba(self, X: Any) -> Floats:
        """log p(label | sample). A sample that every model finds impossible gets the priors."""
        joint = self.log_likelihood(X)
        joint[np.isneginf(joint).all(axis=1)] = 0
        joint += np.log(self.class_prior_)
        joint -= joint.max(axis=1, keepdims=True)
        joint -= np.log(np.exp(joint).sum(axis=1, keepdims=True))
        return joint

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the samples that are labelled rightly."""
        predicted = self.predict(X)
        if len(predicted) == 0:
            raise InputError("there is nothing to score; give at least one sample")
        return float(np.average(predicted == _labels(y, len(predicted)), weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the models, labels and priors as one model file."""
        models = self._fitted()
        if is_arpa_name(path):
            raise OptionError("ARPA holds one model, not a classifier; name the file *.anygram")
        settings = {"labels": self.classes_.tolist(), "priors": self.class_prior_.tolist()}
        stored = settings | {"fragments": bool(self.fragments)}
        Labelled(models[0].tokenizer, stored, {}, models).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, verify: bool = True) -> Self:
        """Opens a saved classifier by memory map. The options that trained it are not kept."""
        stored = load(path, verify=verify)
        if not isinstance(stored, Labelled):
            raise FormatError(f"{path} is a model, not a classifier; open it with anygram.load")
        kind = stored.parts[0].kind
        self = cls(kind if kind in NAMES else NAMES[0], fragments=stored.settings["fragments"])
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

    def _priors(self, labels: list[Any], counts: Array) -> Floats:
        if isinstance(self.priors, Mapping):
            if missing := [label for label in labels if label not in self.priors]:
                raise OptionError(
                    f"priors needs a weight for every label, and lacks {missing[0]!r}"
                )
            weights = [check_number("a prior", self.priors[key], 1e-100, 1e100) for key in labels]
            counts = np.array(weights)
        elif check_choice("priors", self.priors, ("counts", "uniform")) == "uniform":
            counts = np.ones(len(labels))
        priors: Floats = counts / counts.sum()
        return priors


def _samples(X: Any) -> Any:
    """A list, a Corpus or a Path."""
    if isinstance(X, (Corpus, os.PathLike)):
        return X
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        raise InputError(
            "a table is not a list of samples; pass the one column that holds the text"
        )
    if not isinstance(X, Iterable) or not (is_batch(X) or isinstance(X, tuple)):
        raise InputError("expected a list of samples; put a single text in a list")
    return X.to_pylist() if hasattr(X, "to_pylist") else list(X)


def _labels(y: Any, count: int) -> Array:
    listed = y.tolist() if hasattr(y, "tolist") else y
    if isinstance(listed, (str, Mapping)) or not isinstance(listed, Iterable):
        raise InputError(f"expected a list of labels, not {y!r:.60}")
    values = list(listed)
    if len(values) != count:
        raise InputError(f"there are {count:,} samples but {len(values):,} labels; give one each")
    if all(isinstance(value, str) for value in values):
        return np.array(values, str)
    if all(isinstance(value, (int, float, np.number, np.bool_)) for value in values):
        labels = np.array(values)
        if labels.dtype.kind in "biu" or all(float(value).is_integer() for value in values):
            return labels
    raise InputError("labels must be all strings or all whole numbers; drop or fill missing ones")
