"""A language model for pyctcdecode, which then needs no KenLM."""

import math
from collections.abc import Collection
from typing import Any

from pyctcdecode import Alphabet, BeamSearchDecoderCTC, language_model

from anygram import kenlm


class LanguageModel(language_model.LanguageModel):
    """Takes a model or a file, and pyctcdecode's weights. `unigrams` defaults to all words."""

    def __init__(self, model: Any, unigrams: Collection[str] | None = None, **weights: Any) -> None:
        self.scorer = kenlm.Model(model)
        known = list(self.scorer.model.vocabulary) if unigrams is None else unigrams
        super().__init__(self.scorer, known, **weights)

    def get_start_state(self) -> kenlm.State:
        return self.scorer.start(self.score_boundary)

    def score(self, prev_state: Any, word: str, is_last_word: bool = False) -> tuple[float, Any]:
        total, state = self.scorer.step(prev_state, word)
        if word not in (self._unigram_set or self.scorer):
            total += self.unk_score_offset * math.log(10)
        if is_last_word and self.score_boundary:
            total += self.scorer.end(state)
        return self.alpha * total + self.beta, state


def build_ctcdecoder(labels: list[str], model: Any, **options: Any) -> Any:
    """A beam search over the labels. The options are those of `LanguageModel`."""
    return BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), LanguageModel(model, **options))
