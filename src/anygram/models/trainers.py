"""Training for callers that are told which model to use."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from anygram.corpus import Corpus
from anygram.corpus.options import option_names, split_reading
from anygram.corpus.sources import corpus_files
from anygram.errors import OptionError, check_choice
from anygram.formats.files import FileName
from anygram.models.base import Model
from anygram.models.export import Export, export
from anygram.models.kinds import TRAINABLE, model_class
from anygram.models.loading import is_arpa_name
from anygram.models.saving import Rounding, check_destination
from anygram.training.run.job import TrainOptions


class Trained(NamedTuple):
    """A model, and what saving it reported."""

    model: Model
    written: Export | Rounding | None


def options_of(model: str) -> set[str]:
    """The options that a kind of model is trained with."""
    train = model_class(check_choice("model", model, TRAINABLE)).train
    return {*inspect.signature(train).parameters, *option_names(TrainOptions)}


def train_file(
    corpus: Any,
    path: FileName,
    model: str = TRAINABLE[0],
    options: Mapping[str, Any] | None = None,
    *,
    keep_text: bool | None = None,
    quantize: int | None = None,
) -> Trained:
    """Trains a kind of model into a file, which is checked first.

    ARPA holds no tokeniser, so words that go into it are kept verbatim, as `lmplz` keeps them.
    """
    options = dict(options or {})
    inputs = [*corpus_files(corpus), *map(options.get, ("valid", "vocabulary", "words"))]
    check_destination(path, *inputs, keep_text=keep_text, quantize=quantize)
    if options.get("max_size") is not None and (keep_text or is_arpa_name(path)):
        raise OptionError("max_size is the size of a model file with no text; for ARPA, use prune")
    if is_arpa_name(path) and _reads_plain_words(options):
        options.setdefault("verbatim", True)
    trained = model_class(check_choice("model", model, TRAINABLE)).train(corpus, **options)
    if is_arpa_name(path):
        resources: dict[str, Any] = {
            name: options.get(name) for name in ("threads", "memory", "scratch")
        }
        return Trained(trained, export(trained, path, **resources))
    return Trained(trained, trained.save(path, keep_text, quantize, threads=options.get("threads")))


def notes(model: Model, written: Export | Rounding | None = None) -> Iterator[str]:
    """What a user should know of a run: what it left out, and what it fell back on."""
    info = model.info()
    if copied := info.get("copied"):
        share = copied / (copied + info["tokens"])
        yield f"left out {copied:,} symbols ({share:.0%}) that copy earlier text"
    yield from model.remarks()
    if written is not None:
        yield str(written)


def _reads_plain_words(options: Mapping[str, Any]) -> bool:
    changes = options.get("lowercase") or options.get("normalize")
    return options.get("unit") in (None, "word") and not changes


def trainer(model: Any, options: Mapping[str, Any]) -> tuple[Callable[[Corpus], Model], Any]:
    """A function that trains a model with its options, and the options that are for reading.

    The model is one of TRAINABLE, a class such as `KneserNey`, or a function of a corpus.
    """
    reading, given = split_reading(
        {name: value for name, value in options.items() if value is not None}
    )
    if isinstance(model, str):
        model = model_class(check_choice("model", model, TRAINABLE))
    if isinstance(model, type) and hasattr(model, "train"):
        return partial(model.train, **{"progress": False, **given}), reading
    if isinstance(model, type) or not callable(model):
        raise OptionError(
            "model must say what to train: a name such as 'kn', a class such as anygram.KneserNey,"
            f" or a function of a corpus, not {model!r:.60}"
        )
    given.pop("threads", None)
    return partial(model, **given), reading
