"""Random text from any model."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict
from weakref import WeakKeyDictionary

import numpy as np

from anygram._core.predict.generation import Batch, lists_empty_sequence
from anygram._core.predict.predictor import Predictor
from anygram._core.predict.sampling import Rules
from anygram.corpus import Corpus, Tokenizer
from anygram.errors import OptionError, check_integer, check_number, check_seed
from anygram.inference.orders import digit_lines, posteriors
from anygram.inference.training_text import TrainingText
from anygram.parallel import pieces, thread_map
from anygram.symbols import BREAK, END, MAX_CONTEXT, MAX_TOKENS, START, UNKNOWN, Array, Ids, Offsets

MAX_LENGTH = 1000  # symbols, unless the caller asks for more
DRAWS = 1 << 18  # between chances for Ctrl-C
BATCH, RESHAPED_BATCH = 1024, 64  # sequences for one thread
WAVE = 64  # batches held at once
ORDER_WIDTH = 64
# Failures in a row, over so many attempts, after which the options are taken to be impossible.
HOPELESS_FAILURES, HOPELESS_ATTEMPTS = 5000, 16
SUM_TOLERANCE = 1e-4  # an ARPA file's six digits stay well within it


class SamplingOptions(TypedDict, total=False):
    """The options of `Model.generate` that leave the type of its result alone."""

    seed: int | None
    temperature: float
    top_k: int | None
    top_p: float
    min_length: int | None
    max_length: int | None
    whole: bool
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
    min_length: int | None,
    max_length: int | None,
    whole: bool,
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
    context = tokenizer.context(prompt, start)
    if min_length is None:
        min_length = int(len(context) == 1 and max_length != 0 and not _can_be_empty(predictor))
    shortest = check_integer("min_length", min_length, 0, MAX_TOKENS)
    if max_length is None:
        max_length = max(MAX_LENGTH, shortest)
    longest = check_integer("max_length", max_length, shortest, MAX_TOKENS)
    temperature = check_number("temperature", temperature, 0)
    top_p = check_number("top_p", top_p, 0, 1)
    top_k = 0 if top_k is None else min(check_integer("top_k", top_k, 1), len(tokenizer.vocabulary))
    if temperature == 0 or top_p == 0:
        temperature, top_k, top_p = 1, 1, 1
    runs = None
    if learned is not None:
        runs = learned.runs(check_integer("max_copy", max_copy, 1, MAX_CONTEXT) + 1)
    bounded = (temperature != 1 or top_p != 1 or top_k > 0) and _sums_to_one(predictor)
    rules = Rules(predictor, temperature, top_k, top_p, bool(unknown), runs, bounded)
    unit = tokenizer.rules
    given = _prompt_symbols(tokenizer, prompt, context) if tokens else []

    def batch(numbers: Offsets, attempt: int) -> Batch:
        return Batch(rules, context, numbers, seed, attempt, shortest, longest, bool(whole))

    def finish(done: Batch, stream: list[int]) -> tuple[Array, list[Any]]:
        ids, spans, passed = done.result()
        symbols = tokenizer.vocabulary.symbols(ids)
        drawn = [symbols[begin:end] for begin, end in spans.tolist()]
        if tokens:
            return passed, [unit.tokens(given + each) for each in drawn]
        texts = [unit.continued(prompt, each) for each in drawn]
        if unit.name == "prose" and longest:  # matching its marks adds some and drops others
            passed &= np.fromiter(map(bool, texts), bool) | (shortest == 0)
            if runs is not None:
                reread = tokenizer.texts(iter(texts), threads=1)
                skipped = max(len(tokenizer.texts([prompt]).ids) - 1, 1)
                passed &= ~runs.copies(reread.ids, reread.rows, skipped)
        if not orders:
            return passed, texts
        lengths = _orders(predictor, tokenizer, context, ids, spans, [seed, *stream])
        return passed, list(map(Sample, texts, drawn, lengths))

    results = _attempted(total, RESHAPED_BATCH if rules.reshaped else BATCH, batch, finish, threads)
    if results is None:
        faults = [f"did not end within max_length={longest}"] * bool(whole)
        faults += [f"was a copy under max_copy={max_copy}"] * (runs is not None)
        raise OptionError(
            f"each of {HOPELESS_FAILURES:,} sequences {' or '.join(faults) or 'was empty'};"
            " loosen the limits, or draw more freely with a higher temperature"
        )
    return results[0] if count is None else results


def _attempted(
    total: int,
    size: int,
    batch: Callable[[Offsets, int], Batch],
    finish: Callable[[Batch, list[int]], tuple[Array, list[Any]]],
    threads: int | None,
) -> list[Any] | None:
    """Draws each sequence afresh until it passes. None if that looks hopeless."""
    results: list[Any] = [None] * total

    def advance(job: tuple[Offsets, int, Batch]) -> Offsets | None:
        """The numbers of the sequences that failed, once the batch is done."""
        numbers, attempt, going = job
        if not going.advance(DRAWS):
            return None
        passed, drawn = finish(going, [int(numbers[0]), attempt])
        for number, result in zip(numbers.tolist(), drawn, strict=True):
            results[number] = result
        return numbers[~passed]

    for first in range(0, total, WAVE * size):
        pending = np.arange(first, min(total, first + WAVE * size), dtype=np.int64)
        attempt = failures = 0
        while len(pending):
            jobs = [
                (numbers, attempt, batch(numbers, attempt)) for numbers in pieces(pending, size)
            ]
            failed = []
            while jobs:
                outcomes = list(thread_map(advance, jobs, threads))
                failed += [numbers for numbers in outcomes if numbers is not None]
                jobs = [job for job, over in zip(jobs, outcomes, strict=True) if over is None]
            left = np.sort(np.concatenate(failed))
            failures = failures + len(left) if len(left) == len(pending) else 0
            pending, attempt = left, attempt + 1
            if failures >= HOPELESS_FAILURES and attempt >= HOPELESS_ATTEMPTS:
                return None
    return results


def _can_be_empty(predictor: Predictor) -> bool:
    """Whether training had empty sequences. Smoothing alone makes </s> rarer after <s>."""
    if predictor.tree is not None:
        return lists_empty_sequence(predictor.tree)
    ends = np.empty(4)
    predictor.probabilities(np.array([START, END, BREAK, END], np.uint32), 0, ends)
    return bool(ends[1] > 2 * ends[3])


_normalised: WeakKeyDictionary[Predictor, bool] = WeakKeyDictionary()


def _sums_to_one(predictor: Predictor) -> bool:
    """Every trained model does. An imported one may not, if it was edited or quantised."""
    if predictor not in _normalised:
        contexts = [BREAK], [START], [START, min(END + 1, predictor.size - 1)]
        totals = [predictor.distribution(np.array(ids, np.uint32)).sum() for ids in contexts]
        _normalised[predictor] = all(abs(total - 1) < SUM_TOLERANCE for total in totals)
    return _normalised[predictor]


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
    seed: list[int],
) -> list[list[int]]:
    """Draws each symbol's context length given the symbol: the same as drawing them together."""
    lengths = spans[:, 1] - spans[:, 0]
    offsets = np.concatenate([[0], np.cumsum(lengths + len(context))])
    whole = np.concatenate([part for a, b in spans.tolist() for part in (context, ids[a:b])])
    ends = lengths.cumsum()
    positions = np.arange(ends[-1]) + np.repeat(offsets[1:] - ends, lengths)
    corpus = Corpus.trusted(tokenizer, whole, offsets)
    rows = posteriors(predictor, corpus, positions, ORDER_WIDTH, 1)[0].cumsum(axis=1)
    levels = np.random.default_rng(seed).random(len(rows)) * rows[:, -1]
    drawn = np.count_nonzero(rows < levels[:, None], axis=1)
    return [part.tolist() for part in np.split(drawn, ends[:-1])]
