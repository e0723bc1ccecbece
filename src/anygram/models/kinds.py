"""The one registry of kinds of model."""

import importlib
from typing import Any, NamedTuple


class Kind(NamedTuple):
    place: str  # its module in this package, and its class
    trainable: bool = False  # whether `--model` may name it


# The only classes that a file can name. The first is the default.
KINDS = {
    "recommended": Kind("recommended.Recommended", trainable=True),
    "vpylm": Kind("pitman_yor.VPYLM", trainable=True),
    "hpylm": Kind("pitman_yor.HPYLM", trainable=True),
    "kn": Kind("kneser_ney.KneserNey", trainable=True),
    "additive": Kind("additive.Additive", trainable=True),
    "aggregate": Kind("aggregate.Aggregate", trainable=True),
    "recurrent": Kind("recurrent.Recurrent", trainable=True),
    "backoff": Kind("backoff.Backoff"),
    "classifier": Kind("labelled.Labelled"),
    "kenlm": Kind("kenlm_binary.KenLMBinary"),
    "mixture": Kind("mixture.Mixture"),
    "view": Kind("view.View"),
}
TRAINABLE = tuple(name for name, kind in KINDS.items() if kind.trainable)


def model_class(kind: str) -> Any:
    """The class of a kind of model, imported only now."""
    module, name = KINDS[kind].place.split(".")
    return getattr(importlib.import_module(f"anygram.models.{module}"), name)
