"""What each kind of model stores besides its arrays. Files hold these as JSON, by these names."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

import numpy as np

INTERNAL = ("tree", "gate", "order_evidence")  # which would tell a user nothing as they stand
# Numbers that no kernel checks as a model opens: the dimensions they may have, and their range.
NUMBERS = {
    "tokens": ((0,), 0, 1e300),
    "ngrams": ((1,), 0, 1e300),
    "base_weight": ((0,), 0, 1),
    "gate": ((1,), -1e300, 1e300),
    "order_evidence": ((1,), -1e300, 1e300),
    "discounts": ((1, 2), -1e300, 1e300),
    "strengths": ((1,), -1e300, 1e300),
}


def check_numbers(settings: Mapping[str, Any]) -> None:
    """Raises ValueError if a file's settings are damaged."""
    for name, (dimensions, low, high) in NUMBERS.items():
        if name in settings:
            values = np.array(settings[name])
            is_numeric = values.dtype.kind in "iuf" and values.ndim in dimensions
            if not (is_numeric and ((low <= values) & (values <= high)).all()):
                raise ValueError(f"its setting {name} is out of range")


class TreeSettings(TypedDict):
    """Of every context tree."""

    order: int | None
    tree: dict[str, Any]  # the fields of its `Shape`
    tokens: NotRequired[int]  # that it learned
    ngrams: NotRequired[list[int]]  # at each order
    order_evidence: NotRequired[list[float]]  # for a small alphabet: see chain_order.py
    base_weight: NotRequired[float]  # of the part that its first level backs off to
    gate: NotRequired[list[Any]]
    weights: NotRequired[list[float]]  # of the models that were merged into it


class KneserNeySettings(TreeSettings):
    discounts: list[list[float]]  # at each order, for counts of 1, 2 and more
    prune: NotRequired[list[int]]


class PitmanYorSettings(TreeSettings):
    sweeps: int
    seed: int
    discounts: list[float]  # at each depth
    strengths: list[float]
    stop_prior: NotRequired[list[float]]  # if its order varies
    copied: NotRequired[int]  # symbols that were left out as copies


class AggregateSettings(TypedDict):
    """All but `lag` only record how it was trained."""

    lag: int
    classes: int
    iterations: int
    tokens: NotRequired[int]
    smoothing: NotRequired[float]
    power: NotRequired[float]
    init: NotRequired[str]
    restarts: NotRequired[int]
    seed: NotRequired[int]


class RecurrentSettings(TypedDict):
    order: int | None
    width: int
    members: int
    epochs: float
    seed: NotRequired[int]
    tokens: NotRequired[int]


class MixtureSettings(TypedDict):
    weights: list[float]  # one for each part, summing to one


class ClassifierSettings(TypedDict):
    labels: list[Any]
    priors: list[float]
    fragments: bool
    one_strand: NotRequired[bool]


class BinarySettings(TypedDict):
    path: NotRequired[str]  # of the KenLM file that it maps


class ViewSettings(TypedDict):
    gap: int
