"""pyctcdecode's own search over our models, with no KenLM. `anygram.ctc` needs neither."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import pyctcdecode
from pyctcdecode import language_model as theirs

from anygram import ctc, kenlm
from anygram.ctc import constants as default
from anygram.ctc.decoder import one_model
from anygram.ctc.language_model import Folder
from anygram.ctc.spellings import Spellings
from anygram.errors import OptionError
from anygram.symbols import UNKNOWN

if pyctcdecode is ctc:
    raise ImportError("anygram.ctc stands in for pyctcdecode here; use its build_ctcdecoder")


class _Everything:
    """Keeps pyctcdecode from dropping unigrams whose case is not the model's."""

    def __contains__(self, word: str) -> bool:
        return True


class LanguageModel(theirs.LanguageModel):
    """A model of words, or its file, matched in any case. `unigrams` defaults to all its words."""

    def __init__(
        self,
        model: Any,
        unigrams: Collection[str] | None = None,
        alpha: float = default.DEFAULT_ALPHA,
        beta: float = default.DEFAULT_BETA,
        unk_score_offset: float = default.DEFAULT_UNK_LOGP_OFFSET,
        score_boundary: bool = default.DEFAULT_SCORE_LM_BOUNDARY,
        *,
        labels: Collection[str] = (),
    ) -> None:
        self.scorer = kenlm.Model(model)
        self.spellings = Spellings(self.scorer.model, labels)
        if not self.spellings.words:
            raise OptionError(
                "pyctcdecode scores whole words, and this model's symbols are smaller;"
                " use build_ctcdecoder"
            )
        self.unigrams, self.vocabulary = unigrams, self.scorer.model.vocabulary
        listed = self.spellings.ids.keys() & map(self.spellings.key, unigrams or self.vocabulary)
        weights = alpha, beta, unk_score_offset, score_boundary
        super().__init__(_Everything(), [key.decode() for key in listed], *weights)
        self._kenlm_model = self.scorer

    def get_start_state(self) -> kenlm.State:
        return self.scorer.start(self.score_boundary)

    def score_partial_token(self, partial_token: str) -> float:
        return float(super().score_partial_token(self.spellings.fold(partial_token)))

    def score(self, prev_state: Any, word: str, is_last_word: bool = False) -> tuple[float, Any]:
        symbol = self.spellings.symbol(word)
        exact = word in self.vocabulary
        total, state = self.scorer.step(prev_state, word if exact else self.vocabulary[symbol])
        if symbol == UNKNOWN or self.spellings.fold(word) not in self._unigram_set:
            total += self.unk_score_offset * math.log(10)
        if is_last_word and self.score_boundary:
            total += self.scorer.end(state)
        return self.alpha * total + self.beta, state

    def save_to_dir(self, filepath: Folder, unigram_encoding: str | None = None) -> None:
        ours = ctc.LanguageModel(self.scorer, self.unigrams, *_weights(self))
        ours.save_to_dir(filepath, unigram_encoding)

    @classmethod
    def load_from_dir(cls, filepath: Folder, unigram_encoding: str | None = None) -> Any:
        ours = ctc.LanguageModel.load_from_dir(filepath, unigram_encoding)
        return cls(ours.source, ours.unigrams, *_weights(ours))


class BeamSearchDecoderCTC(pyctcdecode.BeamSearchDecoderCTC):
    """Its folders load again with `load_from_dir`, whatever the model's file."""

    def save_to_dir(self, filepath: Folder) -> None:
        model = self._language_model
        ours = model and ctc.LanguageModel(model.scorer, model.unigrams, *_weights(model))
        ctc.BeamSearchDecoderCTC(ctc.Alphabet.loads(self._alphabet.dumps()), ours).save_to_dir(
            filepath
        )

    @classmethod
    def load_from_dir(cls, filepath: Folder, unigram_encoding: str | None = None) -> Any:
        return _adapted(ctc.BeamSearchDecoderCTC.load_from_dir(filepath, unigram_encoding))


class PieceDecoder(ctc.BeamSearchDecoderCTC, pyctcdecode.BeamSearchDecoderCTC):
    """Our search, for models of characters or subwords, as the type that transformers asks for."""


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: Any = None,
    unigrams: Collection[str] | None = None,
    alpha: float = default.DEFAULT_ALPHA,
    beta: float = default.DEFAULT_BETA,
    unk_score_offset: float = default.DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = default.DEFAULT_SCORE_LM_BOUNDARY,
    *,
    model: Any = None,
    score_boundary: bool = True,
) -> Any:
    """As `anygram.ctc.build_ctcdecoder`. `score_boundary` is `LanguageModel`'s name for a flag."""
    weights = alpha, beta, unk_score_offset, lm_score_boundary and score_boundary
    given = one_model(kenlm_model_path, model)
    return _adapted(ctc.build_ctcdecoder(labels, given, unigrams, *weights))


def _adapted(ours: ctc.BeamSearchDecoderCTC) -> Any:
    alphabet, model = pyctcdecode.Alphabet.loads(ours._alphabet.dumps()), ours.language_model
    if model is None:
        return BeamSearchDecoderCTC(alphabet)
    if not ours.fitting.spellings.words or ours.fitting.wordless:
        return PieceDecoder(ours._alphabet, model)
    adapted = LanguageModel(model.source, model.unigrams, *_weights(model), labels=alphabet.labels)
    return BeamSearchDecoderCTC(alphabet, adapted)


def _weights(model: Any) -> tuple[float, float, float, bool]:
    return model.alpha, model.beta, model.unk_score_offset, model.score_boundary
