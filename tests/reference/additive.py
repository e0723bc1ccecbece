"""Add-k smoothing, from a table of n-grams."""

from collections import defaultdict

import numpy as np

from anygram.symbols import START
from reference.kneser_ney import events, uniform


class Additive:
    def __init__(self, ids, size, order, k):
        self.size, self.k = size, k
        self.counts = defaultdict(lambda: np.zeros(size))
        for _, context, symbol in events(ids, order):
            if len(context) == order - 1 or START in context:  # not cut short by a break
                self.counts[context][symbol] += 1

    def distribution(self, context):
        if context not in self.counts:
            return uniform(self.size)
        smoothed = self.counts[context] + self.k
        smoothed[START] = 0
        return smoothed / smoothed.sum()
