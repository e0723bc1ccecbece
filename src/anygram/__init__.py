"""Markov models of any order over words, characters, DNA and music."""

import importlib
from typing import TYPE_CHECKING, Any

from anygram.version import __version__ as __version__

if TYPE_CHECKING:
    from anygram.analysis.classification import Classifier as Classifier
    from anygram.analysis.collection import score_file as score_file
    from anygram.analysis.collection import score_texts as score_texts
    from anygram.analysis.folds import cross_validate as cross_validate
    from anygram.corpus import Corpus as Corpus
    from anygram.corpus import read as read
    from anygram.errors import AnygramError as AnygramError
    from anygram.integrations.decoder import Decoder as Decoder
    from anygram.models.additive import Additive as Additive
    from anygram.models.aggregate import Aggregate as Aggregate
    from anygram.models.base import Model as Model
    from anygram.models.kneser_ney import KneserNey as KneserNey
    from anygram.models.loading import load as load
    from anygram.models.mixing import mix as mix
    from anygram.models.mixture import Mixture as Mixture
    from anygram.models.pitman_yor import HPYLM as HPYLM
    from anygram.models.pitman_yor import VPYLM as VPYLM
    from anygram.models.pruning import prune as prune
    from anygram.models.recommended import train as train


# Each name is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    "Additive": "models.additive",
    "Aggregate": "models.aggregate",
    "AnygramError": "errors",
    "Classifier": "analysis.classification",
    "Corpus": "corpus",
    "Decoder": "integrations.decoder",
    "HPYLM": "models.pitman_yor",
    "KneserNey": "models.kneser_ney",
    "Mixture": "models.mixture",
    "Model": "models.base",
    "VPYLM": "models.pitman_yor",
    "cross_validate": "analysis.folds",
    "load": "models.loading",
    "mix": "models.mixing",
    "prune": "models.pruning",
    "read": "corpus",
    "score_file": "analysis.collection",
    "score_texts": "analysis.collection",
    "train": "models.recommended",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anygram' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"anygram.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
