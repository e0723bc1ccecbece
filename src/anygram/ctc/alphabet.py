"""An acoustic model's labels, in the one form that pyctcdecode saves them in."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from anygram.errors import FormatError, InputError

BPE_TOKEN = "▁"
UNK_TOKEN = "⁇"
UNK_BPE_TOKEN = "▁⁇▁"
BLANK_TOKEN_PTN = re.compile(r"(?i)[<\[]pad[>\]]\Z")
UNK_TOKEN_PTN = re.compile(r"(?i)[<\[]unk[>\]]\Z")
SPECIAL = re.compile(r"[<\[].+[>\]]\Z")
_NAMED_BLANK = re.compile(r"(?i)[<\[](blank|blk)[>\]]\Z")  # as ESPnet, WeNet and icefall have it


class Label(NamedTuple):
    text: str
    opens: bool  # a word ends before it
    closes: bool  # a word ends after it


class Alphabet:
    """The blank is "". A word ends at " ", or with subwords before a label that begins with ▁."""

    def __init__(self, labels: Iterable[str], is_bpe: bool) -> None:
        self._labels, self.is_bpe = _strings(labels), is_bpe
        if "" not in self._labels:
            raise InputError('the labels lack the blank, ""; use Alphabet.build_alphabet')

    @property
    def labels(self) -> list[str]:
        return list(self._labels)

    @classmethod
    def build_alphabet(cls, labels: Iterable[str] | Mapping[str, int]) -> "Alphabet":
        """From the labels in the order of the logits' columns, or a mapping to those columns.

        It understands |, <pad>, <blank>, _, <unk> and ##. With no blank, the last column is one.
        """
        given = _strings(labels)
        if repeated := [label for label, count in Counter(given).items() if count > 1]:
            raise InputError(f"the label {repeated[0]!r} is listed twice; list each column once")
        wordpiece = any(label.startswith("##") for label in given)
        is_bpe = wordpiece or any(label.startswith(BPE_TOKEN) for label in given)
        if is_bpe and any(" " in label for label in given):
            raise InputError("subword labels cannot hold a space; mark a word's start with ▁")
        found = [_standard(label, is_bpe, wordpiece) for label in given]
        blanks = list(filter(_NAMED_BLANK.match, found)) + ["_"] * (not is_bpe)
        for standard, others in ("", blanks), (" ", ["|"] * (not is_bpe)):
            for other in others:
                if standard not in found and other in found:
                    found[found.index(other)] = standard
        return cls(found if "" in found else [*found, ""], is_bpe)

    def parsed(self) -> list[Label]:
        """What each label adds to a text."""
        mark = BPE_TOKEN if self.is_bpe else None
        return [
            Label(label.strip(mark), label.lstrip(mark) != label, label.rstrip(mark) != label)
            for label in self._labels
        ]

    def dumps(self) -> str:
        return json.dumps({"labels": self._labels, "is_bpe": self.is_bpe})

    @classmethod
    def loads(cls, s: str) -> "Alphabet":
        try:
            return cls(**json.loads(s))
        except (TypeError, ValueError) as error:
            raise FormatError(f"the alphabet is damaged ({error}); save it again") from error


def _strings(labels: Iterable[str] | Mapping[str, int]) -> list[str]:
    if isinstance(labels, Mapping):
        if set(labels.values()) != set(range(len(labels))):
            raise InputError("a mapping of labels must number the columns from 0, with no gaps")
        labels = sorted(labels, key=labels.__getitem__)
    found = list(labels) if isinstance(labels, Iterable) else []
    if not found or not all(isinstance(label, str) for label in found):
        raise InputError(f"labels must be a list of strings, one a column, not {labels!r:.60}")
    return list(map(str, found))


def _standard(label: str, is_bpe: bool, wordpiece: bool) -> str:
    if BLANK_TOKEN_PTN.match(label):
        return ""
    if UNK_TOKEN_PTN.match(label):
        return UNK_BPE_TOKEN if is_bpe else UNK_TOKEN
    if not wordpiece or label in ("", BPE_TOKEN, UNK_BPE_TOKEN) or SPECIAL.match(label):
        return label
    return label[2:] if label.startswith("##") else BPE_TOKEN + label
