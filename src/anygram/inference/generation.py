"""Random text from any model."""

import os
from typing import Any, NamedTuple, TypedDict

import numpy as np

from anygram._core.predict.generation import Batch, Rules
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Corpus, Tokenizer
from anygram.errors import OptionError, check_integer, check_number, check_seed
from anygram.inference.orders import digit_lines, posteriors
from anygram.inference.training_text import TrainingText
from anygram.parallel import thread_map
from anygram.symbols import BREAK, MAX_CONTEXT, MAX_TOKENS, UNKNOWN, Ids, Offsets

MAX_LENGTH = 1000  # symbols, unless the caller asks for more
DRAWS = 1 << 18  # between chances for Ctrl-C
BATCH, RESHAPED_BATCH = 1024, 16  # sequences for one thread
WAVE = 64  # batches held at once
ORDER_WIDTH = 64


class SamplingOptions(TypedDict, total=False):
    """The options of `Model.generate` that leave the type of its result alone."""

    seed: int | None
    temperature: float
    top_k: int | None
    top_p: float
    min_length: int
    max_length: int | None
    max_copy: int | None
    corpus: Any
    unknown: bool
    start: bool
    threads: int | None


class Sample(NamedTuple):
    """A text, the symbols in it that were drawn, and the context length that gave each."""

    text: str
    symbols: list[str]
    orders: list[int]

    def digits(self, width: int = 78) -> str:
        """The symbols, with each one's context length beneath it."""
        return digit_lines(self.symbols, self.orders, width)


def generate(
    predictor: Predictor,
    tokenizer: Tokenizer,
    learned: TrainingText | None,
    prompt: Any,
    *,
    count: int | None,
    seed: int | None,
    temperature: float,
    top_k: int | None,
    top_p: float,
    min_length: int,
    max_length: int | None,
    max_copy: int | None,
    unknown: bool,
    orders: bool,
    tokens: bool,
    start: bool,
    threads: int | None,
) -> Any:
    """See `Model.generate`. `learned` is needed with `max_copy`."""
    if orders and tokens:
        raise OptionError("give orders or tokens, not both; a Sample has its symbols too")
    total = 1 if count is None else check_integer("count", count, 0, MAX_TOKENS)
    seed = int.from_bytes(os.urandom(7)) if seed is None else check_seed(seed)
    min_length = check_integer("min_length", min_length, 0, MAX_TOKENS)
    if max_length is None:
        max_length = max(MAX_LENGTH, min_length)
    max_length = check_integer("max_length", max_length, min_length, MAX_TOKENS)
    temperature = check_number("temperature", temperature, 0)
    top_p = check_number("top_p", top_p, 0, 1)
    top_k = 0 if top_k is None else min(check_integer("top_k", top_k, 1), len(tokenizer.vocabulary))
    if temperature == 0 or top_p == 0:
        temperature, top_k, top_p = 1, 1, 1
    context = tokenizer.context(prompt, start)
    runs = None
    if learned is not None:
        runs = learned.runs(check_integer("max_copy", max_copy, 1, MAX_CONTEXT) + 1)
    rules = Rules(
        predictor, context, seed, min_length, max_length, temperature, top_k, top_p,
        bool(unknown), runs,
    )  # fmt: skip
    writer = _Writer(tokenizer, prompt, context)
    given = _prompt_symbols(tokenizer, prompt, context) if tokens else []
    size = RESHAPED_BATCH if rules.reshaped else BATCH

    def advance(job: tuple[int, Batch]) -> tuple[int, list[Any] | None]:
        first, batch = job
        if not batch.advance(DRAWS):
            return first, None
        ids, spans = batch.result()
        symbols = tokenizer.vocabulary.symbols(ids)
        drawn = [symbols[begin:end] for begin, end in spans.tolist()]
        if tokens:
            return first, [given + each for each in drawn] if given else drawn
        if not orders:
            return first, writer.texts(drawn)
        lengths = _orders(predictor, tokenizer, context, ids, spans, seed, first)
        return first, list(map(Sample, writer.texts(drawn), drawn, lengths))

    results: list[Any] = [None] * total
    for wave in range(0, total, WAVE * size):
        firsts = range(wave, min(total, wave + WAVE * size), size)
        going = {first: Batch(rules, first, min(size, total - first)) for first in firsts}
        while going:
            for first, done in thread_map(advance, list(going.items()), threads):
                if done is not None:
                    results[first : first + len(done)] = done
                    del going[first]
    return results[0] if count is None else results


class _Writer:
    """Puts continuations after a prompt, which stays as the user wrote it."""

    def __init__(self, tokenizer: Tokenizer, prompt: Any, context: Ids) -> None:
        self.join = tokenizer.rules.join
        separator = " " * (" " in self.join(["1", "2"]))  # whether joining brings its own spaces
        if isinstance(prompt, bytes):
            prompt = prompt.decode(errors="replace")
        elif not isinstance(prompt, str):
            prompt = self.join([str(token) for token in prompt])
        last = context[1:][-2:]  # enough to settle the spacing
        self.tail = tokenizer.vocabulary.symbols(last[last < len(tokenizer.vocabulary)])
        self.skip = len(self.join(self.tail))
        self.prompt = prompt.rstrip() if separator and self.tail else prompt
        if prompt and not self.tail and not prompt[-1].isspace():
            self.prompt += separator

    def texts(self, drawn: list[list[str]]) -> list[str]:
        if not self.prompt:
            return list(map(self.join, drawn))
        return [self.prompt + self.join(self.tail + symbols)[self.skip :] for symbols in drawn]


def _prompt_symbols(tokenizer: Tokenizer, prompt: Any, context: Ids) -> list[str]:
    """The symbols of the prompt's last sequence, with unknown ones as they were written."""
    ids = context[1:][context[1:] != BREAK]
    symbols = tokenizer.vocabulary.symbols(ids)
    if UNKNOWN in ids:
        written = tokenizer.spellings([prompt])[:-1]
        for back in len(ids) - np.flatnonzero(ids == UNKNOWN):
            symbols[-back] = written[-back] if back < len(written) else symbols[-back]
    return symbols


def _orders(
    predictor: Predictor,
    tokenizer: Tokenizer,
    context: Ids,
    ids: Ids,
    spans: Offsets,
    seed: int,
    first: int,
) -> list[list[int]]:
    """Draws each symbol's context length given the symbol: the same as drawing them together."""
    lengths = spans[:, 1] - spans[:, 0]
    offsets = np.concatenate([[0], np.cumsum(lengths + len(context))])
    whole = np.concatenate([part for a, b in spans.tolist() for part in (context, ids[a:b])])
    ends = lengths.cumsum()
    positions = np.arange(ends[-1]) + np.repeat(offsets[1:] - ends, lengths)
    corpus = Corpus.trusted(tokenizer, whole, offsets)
    rows = posteriors(predictor, corpus, positions, ORDER_WIDTH, 1)[0].cumsum(axis=1)
    levels = np.random.default_rng([seed, first]).random(len(rows)) * rows[:, -1]
    drawn = np.count_nonzero(rows < levels[:, None], axis=1)
    return [part.tolist() for part in np.split(drawn, ends[:-1])]
