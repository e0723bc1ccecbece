"""A digest of a text's counts, by which a model that holds no text can tell its own."""

import zlib

import numpy as np

from anygram.symbols import END, Array

FEWEST = 500  # symbols; shorter texts of a small alphabet may have the same counts by chance


def census(counts: Array) -> int:
    """Of how often each id occurs, the reserved ones aside; or 0 for a short text."""
    counts = counts[END + 1 :].astype("<i8")
    return zlib.crc32(np.trim_zeros(counts, "b").tobytes()) if counts.sum() >= FEWEST else 0
