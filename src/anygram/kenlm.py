"""The kenlm module's interface: `import anygram.kenlm as kenlm`. Scores are log10."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from anygram._core.decode.stepping import State
from anygram.errors import FileError, FormatError
from anygram.integrations.decoder import Decoder
from anygram.models import base
from anygram.models.loading import load


class LoadMethod:
    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    ALL, EXPENSIVE, NONE = range(3)


@dataclass
class Config:
    """Only `LoadMethod.LAZY` changes anything: it skips a model file's checksum."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


class Model(Decoder):
    """An ARPA file, an anygram file, or a model in memory."""

    def __init__(self, path: Any, config: Config | None = None) -> None:
        self.path = b""
        if not isinstance(path, base.Model):
            self.path = os.path.abspath(os.fsencode(path))
            lazy = config is not None and config.load_method == LoadMethod.LAZY
            try:
                path = load(os.fsdecode(path), verify=not lazy)
            except FormatError as error:  # scripts catch OSError
                raise FileError(str(error)) from error
        super().__init__(path)

    def perplexity(self, sentence: str | bytes) -> float:
        encoded = sentence if isinstance(sentence, bytes) else sentence.encode()
        return float(10.0 ** (-self.score(encoded) / (len(encoded.split()) + 1)))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Yields each word's log probability, n-gram length, and whether it is unknown."""
        state = self.start(bos)
        for word in _words(sentence) + ["</s>"] * bool(eos):
            yield self._full(state, word, state)

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        return FullScoreReturn(*self._full(in_state, word, out_state))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,), {"path": self.path}

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"


LanguageModel = Model


def _words(sentence: str | bytes) -> list[str]:
    """Splits at ASCII white space alone."""
    if isinstance(sentence, str):
        if sentence.isprintable():
            return sentence.split()
        sentence = sentence.encode()
    return [word.decode(errors="replace") for word in sentence.split()]
