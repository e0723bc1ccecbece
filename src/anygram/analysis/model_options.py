"""The options of calls that train a model several times."""

from collections.abc import Sequence
from typing import Any

from anygram.corpus import ReadOptions


class ModelOptions(ReadOptions, total=False):
    """How to read, and the settings of the chosen model. Each model refuses those of the others."""

    order: int | None
    preset: str  # recommended
    max_size: str | int | None
    valid: Any  # recommended, aggregate
    sweeps: int  # hpylm, vpylm
    stop_prior: tuple[float, float]  # vpylm
    prune: Sequence[int]  # kn
    k: float  # additive
    classes: int  # aggregate
    iterations: int
    smoothing: float
    power: float | None
    init: str | None
    restarts: int
    patience: int | None
    lag: int
    memory: str | int | None


class ClassifierOptions(ModelOptions, total=False):
    """Those, and the two that `cross_validate` has arguments for."""

    seed: int
    progress: bool | None
