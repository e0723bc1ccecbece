"""The kenlm module's interface: `import anygram.kenlm as kenlm`. Scores are log10."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from anygram._core.decode.stepping import State
from anygram.errors import FileError, FormatError
from anygram.integrations import standing_in
from anygram.integrations.decoder import Decoder
from anygram.integrations.sources import Source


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
    """An ARPA file, a KenLM binary, an anygram file, or a model in memory."""

    _charges_spelling = False

    def __init__(self, path: Any, config: Config | None = None) -> None:
        lazy = config is not None and config.load_method == LoadMethod.LAZY
        try:
            self.source = Source(path, verify=not lazy)
        except FormatError as error:  # scripts catch OSError
            raise FileError(str(error)) from error
        self.path = os.fsencode(self.source.path)
        super().__init__(self.source.model)

    def perplexity(self, sentence: str | bytes) -> float:
        encoded = sentence if isinstance(sentence, bytes) else sentence.encode()
        return float(10.0 ** (-self.score(encoded) / (len(encoded.split()) + 1)))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Yields each word's log probability, n-gram length, and whether it is unknown."""
        state, words, splitter = self.start(bos), _words(sentence), self._splitter
        if splitter is not None and splitter.sentence(" ".join(words)) is not None:
            for word in words:
                yield self._symbols(state, splitter.word(word, state, whole=True), state)
            words = []
        for word in words + ["</s>"] * bool(eos):
            yield self._full(state, word, state)

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        return FullScoreReturn(*self._full(in_state, word, out_state))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source,)

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"


LanguageModel = Model


def stand_in() -> None:
    """Makes `import kenlm` give this module, here and in child processes."""
    standing_in.stand_in("kenlm")


def _words(sentence: str | bytes) -> list[str]:
    """Splits at ASCII white space alone."""
    if isinstance(sentence, str):
        if sentence.isprintable():
            return sentence.split()
        sentence = sentence.encode()
    return [word.decode(errors="replace") for word in sentence.split()]


if __name__ == "__main__":
    standing_in.run("anygram.kenlm", "kenlm")
