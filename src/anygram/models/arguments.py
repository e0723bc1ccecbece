"""The types of what a model's calls take and give."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from anygram.corpus import Corpus
from anygram.symbols import Array

Text = str | bytes | tuple[Any, ...]  # one text; so is a 1-D array of integers
Texts = os.PathLike[str] | Corpus | Iterable[Any]  # a batch, or a table
Context = Text | Sequence[str] | Sequence[int] | Array  # text, or its tokens
Ranking = list[tuple[str, float]]  # symbols and their probabilities, best first
Adapt = Literal["sequence", "document"] | None
By = Literal["symbol", "word"]
