"""Our models in transformers: for wav2vec2's processor, and for `generate`, as in Whisper."""

import math
import os
import re
import string
from functools import lru_cache
from typing import Any

import numpy as np

from anygram import ctc
from anygram._core.decode.beams import Search
from anygram._core.decode.fusion import Fusion
from anygram.ctc.fitting import Fitting
from anygram.errors import check_integer
from anygram.symbols import END, RESERVED, START, UNKNOWN, Array

# An apostrophe inside a word stays. U+FFFD is a character whose last byte is yet to come.
_MARKS = (
    re.escape(string.punctuation.replace("'", "")) + "¡«»¿\u2010-\u2027\u3001-\u303f，！？\ufffd"
)
_PUNCTUATION = re.compile(rf"[{_MARKS}]|(?<!\w)'|'(?=\W)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_GOING_ON = math.log(0.1)  # most tokens that could end a word do end it
_WIDTH, _MARGIN = 8, -10.0  # for the ways to cut a text into a model's subwords


def processor_with_lm(name: str | os.PathLike[str], model: Any = None) -> Any:
    """The `Wav2Vec2ProcessorWithLM` of a folder or of a name on the hub, with our decoder.

    It decodes with `model`, or else with the model that was saved with it. Since transformers
    asks for pyctcdecode by name, this calls `anygram.ctc.stand_in`.
    """
    ctc.stand_in()
    import transformers

    name = os.fspath(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if model is not None:
        columns = tokenizer.get_vocab()
        standard = {tokenizer.pad_token: "", tokenizer.word_delimiter_token: " "}
        labels = [standard.get(label, label) for label in sorted(columns, key=columns.get)]
        decoder = ctc.build_ctcdecoder(labels, model)
    elif os.path.isdir(name):
        decoder = ctc.BeamSearchDecoderCTC.load_from_dir(name)
    else:
        decoder = ctc.BeamSearchDecoderCTC.load_from_hf_hub(name)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    return transformers.Wav2Vec2ProcessorWithLM(extractor, tokenizer, decoder)


class LogitsProcessor:
    """Adds `alpha` times a model's log probability to a generator's scores, and `beta` a word.

    A model that was trained with the generator's own tokeniser scores every token. Any other
    scores the text, without its case and punctuation, that each of the `top` tokens would make;
    the rest get the least of those scores. `LanguageModel` explains `unk_score_offset`.

    The weights are light because a generator knows the language already: heavier ones led Whisper
    to invent fluent text for speech that it could not make out.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        alpha: float = 0.1,
        beta: float = 0.5,
        unk_score_offset: float = 0.0,
        top: int = 16,
    ) -> None:
        self.language_model = ctc.LanguageModel(model, None, alpha, beta, unk_score_offset)
        self.tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor has one
        self.top, self.weights = check_integer("top", top, 1), self.language_model.weights()
        self.model = self.language_model.source.model
        self.special = set(self.tokenizer.all_special_ids)
        columns = self.tokenizer.get_vocab()
        self.symbols: Array | None = None  # the model's id for each token, if they share them
        if 2 * len(columns.keys() & self.model.vocabulary[len(RESERVED) :]) > len(columns):
            self.symbols = np.zeros(max(columns.values()) + 1, np.uint32)
            self.symbols[list(columns.values())] = self.model.vocabulary.ids(columns)
            self.special |= set(self.tokenizer.get_added_vocab().values())
        else:
            self.fitting = Fitting(ctc.Alphabet(["", " "], False), self.model)
            self._sentence = lru_cache(maxsize=4096)(self._score_sentence)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        histories = input_ids.tolist()
        if self.symbols is not None:
            rows = [self._by_token(ids, scores.shape[-1], self.symbols) for ids in histories]
            return scores + scores.new_tensor(np.array(rows))
        tokens = scores.topk(min(self.top, scores.shape[-1])).indices
        bonuses = scores.new_tensor(list(map(self._by_text, histories, tokens.tolist())))
        least = bonuses.min(-1, keepdim=True).values.expand_as(scores)
        return scores + least.scatter(-1, tokens, bonuses)

    def _by_token(self, history: list[int], width: int, symbols: Array) -> Array:
        said = [token for token in history if token not in self.special and token < len(symbols)]
        chances = self.model.predictor.distribution(np.array([START, *symbols[said]], np.uint32))
        logs = self.weights[0] * np.log(np.maximum(chances, 1e-99))
        row = np.full(max(width, len(symbols)), logs[UNKNOWN])
        row[: len(symbols)] = logs[symbols]
        row[list(self.special)] = 0  # timestamps and the like are the generator's own affair
        if self.tokenizer.eos_token_id is not None:
            row[self.tokenizer.eos_token_id] = logs[END]
        return row[:width]

    def _by_text(self, history: list[int], tokens: list[int]) -> list[float]:
        """Each token's change to the score of the text, so that the changes add up to it."""
        texts = self.tokenizer.batch_decode(
            [history, *([*history, token] for token in tokens)], skip_special_tokens=True
        )
        ends = [False, *(token == self.tokenizer.eos_token_id for token in tokens)]
        before, *after = map(self._score_text, texts, ends)
        return [score - before for score in after]

    def _score_text(self, text: str, ended: bool) -> float:
        *whole, last = _SENTENCE_END.split(text)
        return sum(self._sentence(one, True) for one in whole) + self._sentence(last, ended)

    def _score_sentence(self, text: str, ended: bool) -> float:
        spoken = _PUNCTUATION.sub(" ", text.replace("’", "'"))
        words = [b" " + self.fitting.key(word) for word in spoken.split()]
        if not words:
            return 0.0
        fusion = Fusion(self.fitting.kernel, *self.weights, None, 0)
        search = Search(fusion, _WIDTH, _MARGIN, -math.inf, True, [START], False)
        search.dictate(words, spoken[-1].isspace())
        whole = search.results(False, 1)[0][-1]  # when to stop is the generator's own affair
        return whole if ended else max(whole, search.score + self.weights[0] * _GOING_ON)
