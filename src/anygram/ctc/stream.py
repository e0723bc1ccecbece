"""One utterance's search, and what it finds."""

import threading
from typing import Any, NamedTuple

import numpy as np

from anygram._core.decode.beams import Search
from anygram._core.decode.stepping import State
from anygram.errors import InputError
from anygram.symbols import Array

Spans = list[tuple[str, tuple[int, int]]]


class Word(NamedTuple):
    """`end` is the frame after its last. `confidence`, from 0 to 1, is the acoustic model's."""

    text: str
    start: int
    end: int
    confidence: float


class Beam(NamedTuple):
    """`logit_score` is the acoustic log probability; `lm_score` adds all else to it."""

    text: str
    last_lm_state: State | None
    text_frames: Spans
    logit_score: float
    lm_score: float


class Stream:
    """Takes logits in any chunks, and finds what one call on all of them would.

    Each result is as if the speech ended now, and asking for one does not end it.
    """

    def __init__(self, search: Search, labels: int, scores_end: bool, has_model: bool) -> None:
        self._search, self._labels = search, labels
        self._scores_end, self._has_model = scores_end, has_model
        self._lock = threading.Lock()

    def feed(self, logits: Any) -> "Stream":
        """Reads logits, log probabilities or probabilities: a row a frame, a column a label."""
        rows = as_matrix(logits, self._labels)
        feed = self._search.feed64 if rows.itemsize == 8 else self._search.feed32
        with self._lock:
            unusable = feed(rows)
        if unusable >= 0:
            raise InputError(
                f"frame {unusable} of the logits holds NaN or infinity; check the audio, and"
                " whether the acoustic model overflows in half precision"
            )
        return self

    def text(self) -> str:
        """The best transcript."""
        return " ".join(self._results(1)[0][0])

    def words(self) -> list[Word]:
        """The best transcript's words, with their frames and confidences."""
        words, spans, confidences, *_ = self._results(1)[0]
        found = zip(words, spans, confidences, strict=True)
        return [Word(word, start, end, confidence) for word, (start, end), confidence in found]

    def beams(self) -> list[Beam]:
        """The transcripts still in the beam, the best first."""
        return [
            Beam(
                " ".join(words),
                State.of(context) if self._has_model else None,
                list(zip(words, spans, strict=True)),
                acoustic,
                score,
            )
            for words, spans, _, context, acoustic, score in self._results(2**31 - 1)
        ]

    def _results(self, most: int) -> list[Any]:
        with self._lock:
            return self._search.results(self._scores_end, most)


def as_matrix(logits: Any, labels: int) -> Array:
    """Contiguous rows of single or double precision."""
    if hasattr(logits, "detach"):  # a tensor, perhaps on a GPU or in a type that NumPy lacks
        logits = logits.detach().cpu().float()
    try:
        rows = np.asarray(logits)
    except ValueError:
        raise InputError("the rows of the logits differ in length; pass one utterance") from None
    if rows.dtype.kind not in "fiub":
        raise InputError(f"logits must be an array of numbers, not {logits!r:.60}")
    if rows.shape == (0,):
        rows = rows.reshape(0, labels)
    if rows.ndim != 2 or rows.shape[1] != labels:
        remedy = "give a label for each column, in order"
        if rows.ndim == 3:
            remedy = "pass one utterance, or use decode_batch"
        elif rows.ndim == 2 and len(rows) == labels:
            remedy = "transpose them"
        raise InputError(
            f"logits must have the shape (frames, {labels}), the blank's column included,"
            f" not {rows.shape}; {remedy}"
        )
    kind = np.float64 if rows.itemsize >= 8 else np.float32
    return np.ascontiguousarray(rows, kind) if rows.flags.aligned else rows.astype(kind, "C")
