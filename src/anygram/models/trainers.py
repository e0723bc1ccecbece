"""Training for callers that are told which model to use, and train it several times."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from anygram.corpus import Corpus, ReadOptions
from anygram.errors import OptionError, check_choice
from anygram.models.base import Model
from anygram.models.loading import model_class

NAMES = ("recommended", "vpylm", "hpylm", "kn", "additive", "aggregate")


def trainer(model: Any, options: Mapping[str, Any]) -> tuple[Callable[[Corpus], Model], Any]:
    """A function that trains a model with its options, and the options that are for reading.

    The model is one of NAMES, a class such as `KneserNey`, or a function of a corpus.
    """
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: given.pop(name) for name in ReadOptions.__annotations__ if name in given}
    if isinstance(model, str):
        model = model_class(check_choice("model", model, NAMES))
    if isinstance(model, type) and hasattr(model, "train"):
        return partial(model.train, **{"progress": False, **given}), reading
    if isinstance(model, type) or not callable(model):
        raise OptionError(
            "model must say what to train: a name such as 'kn', a class such as anygram.KneserNey,"
            f" or a function of a corpus, not {model!r:.60}"
        )
    given.pop("threads", None)
    return partial(model, **given), reading
