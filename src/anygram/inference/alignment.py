"""Which place in the input each scored symbol came from."""

from pathlib import Path
from typing import Any

import numpy as np

from anygram.corpus import Corpus, Tokenizer, is_batch
from anygram.symbols import BREAK, START, Array, Offsets


def aligned(
    tokenizer: Tokenizer, texts: Any, threads: int | None, encoding: str | None
) -> tuple[Corpus, Offsets, dict[str, Array]]:
    """Texts as a corpus, its scored positions, and the columns that place them in the input."""
    if isinstance(texts, Path) and not texts.is_file() and (texts.exists() or str(texts) == "-"):
        chunks = tokenizer.rules.read_file(texts, encoding)  # a pipe can be read only once
        texts = b"".join(chunks).splitlines()
    elif is_batch(texts) and hasattr(texts, "__next__"):
        texts = list(texts)
    corpus = tokenizer.texts(texts, threads=threads, encoding=encoding)
    positions = np.flatnonzero((corpus.ids != START) & (corpus.ids != BREAK))
    rows = corpus.rows.searchsorted(positions, "right") - 1
    starts = corpus.offsets.searchsorted(positions) - corpus.offsets.searchsorted(corpus.rows)[rows]
    columns = {
        "sequence": rows,
        "position": positions - corpus.rows[rows] - starts,
        "symbol": tokenizer.spellings(texts, encoding=encoding)[positions],
    }
    return corpus, positions, columns
