"""Markov models of any order over words, characters, DNA and music."""

import importlib
from typing import TYPE_CHECKING

from anygram.version import __version__ as __version__

if TYPE_CHECKING:
    from anygram.analysis.annotation import orders_table as orders_table
    from anygram.analysis.annotation import predict_table as predict_table
    from anygram.analysis.annotation import surprisal_table as surprisal_table
    from anygram.analysis.classification import Classifier as Classifier
    from anygram.analysis.collection import score_table as score_table
    from anygram.analysis.collection import score_texts as score_texts
    from anygram.analysis.folds import cross_validate as cross_validate
    from anygram.analysis.selection.files import score_file as score_file
    from anygram.corpus import Corpus as Corpus
    from anygram.corpus import ReadOptions as ReadOptions
    from anygram.corpus import SourceOptions as SourceOptions
    from anygram.corpus import Tokenizer as Tokenizer
    from anygram.corpus import Vocabulary as Vocabulary
    from anygram.corpus import read as read
    from anygram.corpus.midi import save_midi as save_midi
    from anygram.errors import AnygramError as AnygramError
    from anygram.errors import AnygramWarning as AnygramWarning
    from anygram.errors import ApproximationWarning as ApproximationWarning
    from anygram.errors import FileError as FileError
    from anygram.errors import FormatError as FormatError
    from anygram.errors import InputError as InputError
    from anygram.errors import InputWarning as InputWarning
    from anygram.errors import MissingExtraError as MissingExtraError
    from anygram.errors import OptionError as OptionError
    from anygram.inference.generation import Sample as Sample
    from anygram.inference.prediction import Predictions as Predictions
    from anygram.inference.scoring import Evaluation as Evaluation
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
    from anygram.models.recurrent import Recurrent as Recurrent


# Each name is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    "Additive": "models.additive",
    "Aggregate": "models.aggregate",
    "AnygramError": "errors",
    "AnygramWarning": "errors",
    "ApproximationWarning": "errors",
    "Classifier": "analysis.classification",
    "Corpus": "corpus",
    "Decoder": "integrations.decoder",
    "Evaluation": "inference.scoring",
    "FileError": "errors",
    "FormatError": "errors",
    "HPYLM": "models.pitman_yor",
    "InputError": "errors",
    "InputWarning": "errors",
    "KneserNey": "models.kneser_ney",
    "MissingExtraError": "errors",
    "Mixture": "models.mixture",
    "Model": "models.base",
    "OptionError": "errors",
    "Predictions": "inference.prediction",
    "ReadOptions": "corpus",
    "Recurrent": "models.recurrent",
    "Sample": "inference.generation",
    "SourceOptions": "corpus",
    "Tokenizer": "corpus",
    "VPYLM": "models.pitman_yor",
    "Vocabulary": "corpus",
    "cross_validate": "analysis.folds",
    "load": "models.loading",
    "mix": "models.mixing",
    "orders_table": "analysis.annotation",
    "predict_table": "analysis.annotation",
    "prune": "models.pruning",
    "read": "corpus",
    "save_midi": "corpus.midi",
    "score_file": "analysis.selection.files",
    "score_table": "analysis.collection",
    "score_texts": "analysis.collection",
    "surprisal_table": "analysis.annotation",
    "train": "models.recommended",
}

if not TYPE_CHECKING:  # a checker that saw __getattr__ would accept any name
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'anygram' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"anygram.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
