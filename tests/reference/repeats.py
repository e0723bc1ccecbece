"""Repeats, found by a dictionary of every window."""

import numpy as np


def repeated(ids, window):
    """Whether each position lies in a window that has occurred before."""
    seen, covered = set(), np.zeros(len(ids), bool)
    for start in range(len(ids) - window + 1):
        text = ids[start : start + window].tobytes()
        covered[start : start + window] |= text in seen
        seen.add(text)
    return covered
