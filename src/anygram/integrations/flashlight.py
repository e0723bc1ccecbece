"""A language model for the decoders of flashlight-text, and so of torchaudio."""

import os
from collections.abc import Sequence
from typing import Any

from flashlight.lib.text.decoder import LM, LMState
from flashlight.lib.text.dictionary import Dictionary, create_word_dict, load_words

from anygram import kenlm
from anygram.ctc.spellings import SPACES, Spellings
from anygram.errors import FileError, InputError
from anygram.symbols import UNKNOWN


class LanguageModel(LM):
    """Takes a model or its file. Scores are log10, as flashlight's KenLM gives them.

    `words` names what the decoder's indices stand for: the lexicon's file, or with no lexicon the
    list of tokens, or a flashlight `Dictionary`. Their case is matched to the model's.
    """

    def __init__(self, model: Any, words: str | os.PathLike[str] | Sequence[str] | Any) -> None:
        super().__init__()
        if isinstance(words, str | os.PathLike):
            if not os.path.isfile(words):
                raise FileError(f"there is no lexicon {words}; name its file, or list the tokens")
            words = create_word_dict(load_words(os.fspath(words)))
        if isinstance(words, Dictionary):
            words = [words.get_entry(index) for index in range(words.index_size())]
        self.scorer = kenlm.Model(model)
        vocabulary, spellings = self.scorer.model.vocabulary, Spellings(self.scorer.model, words)
        space = next((space for space in SPACES if space in words), None)

        def symbol(word: str) -> str:
            if spellings.characters and word == space:
                return vocabulary[spellings.symbol(" ")]
            return word if word in vocabulary else vocabulary[spellings.symbol(word)]

        self.symbols = list(map(symbol, words))
        if 2 * self.symbols.count(vocabulary[UNKNOWN]) > len(words) and not (
            spellings.words and any(len(word) > 1 for word in set(self.symbols) - {"<unk>"})
        ):
            raise InputError(
                "the model knows few of these; a lexicon needs a model of words, and tokens a"
                " model of those tokens"
            )
        # Hypotheses merge only if their states are one object.
        self.theirs: dict[kenlm.State, LMState] = {}
        self.ours: dict[LMState, kenlm.State] = {}

    def start(self, start_with_nothing: bool) -> LMState:
        self.theirs, self.ours = {}, {}
        return self._shared(self.scorer.start(not start_with_nothing))

    def score(self, state: LMState, index: int) -> tuple[LMState, float]:
        return self._step(state, self.symbols[index])

    def finish(self, state: LMState) -> tuple[LMState, float]:
        return self._step(state, "</s>")

    def _step(self, state: LMState, symbol: str) -> tuple[LMState, float]:
        after = kenlm.State()
        value = self.scorer.BaseScore(self.ours[state], symbol, after)
        return self._shared(after), value

    def _shared(self, state: kenlm.State) -> LMState:
        if (shared := self.theirs.get(state)) is None:
            shared = self.theirs[state] = LMState()
            self.ours[shared] = state
        return shared
