"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), from tables of n-grams."""

from collections import Counter, defaultdict

import numpy as np

from anygram.symbols import BREAK, START


def context_at(ids, position, order):
    """The symbols before a position, oldest first: back to <s>, a break or the order's limit."""
    context = ()
    while (order is None or len(context) < order - 1) and context[:1] != (START,):
        older = ids[position - len(context) - 1]
        if older == BREAK:
            break
        context = (older, *context)
    return context


def events(ids, order):
    """The position, the context and the symbol of everything that is predicted."""
    ids = list(map(int, ids))
    predicted = [i for i, symbol in enumerate(ids) if symbol not in (START, BREAK)]
    return [(i, context_at(ids, i, order), ids[i]) for i in predicted]


def suffixes(context):
    """The context's last 0, 1, 2 ... symbols."""
    return [context[start:] for start in range(len(context), -1, -1)]


def uniform(size):
    """The same probability for every symbol but <s>."""
    return (np.arange(size) != START) / (size - 1)


class KneserNey:
    def __init__(self, ids, size, order, prune=(0,)):
        self.size, self.prune = size, prune
        self.occurrences = Counter()
        # An n-gram that cannot be extended has its own count; others count their extensions.
        self.counts = defaultdict(Counter)
        for _, context, symbol in events(ids, order):
            self.counts[context][symbol] += 1
            self.occurrences.update((suffix, symbol) for suffix in suffixes(context))
        for context, symbol in self.occurrences:
            if context:
                self.counts[context[1:]][symbol] += 1
        self.discounts = [self._discounts(depth) for depth in range(order)]

    def _discounts(self, depth):
        rows = [row for context, row in self.counts.items() if len(context) == depth]
        n = Counter(count for row in rows for count in row.values())
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            discounts = [c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3)]
            if min(discounts) > 0:
                return discounts
        return [0.5, 1.0, 1.5]

    def distribution(self, context):
        p = uniform(self.size)
        for depth, suffix in enumerate(suffixes(context)):
            row, own = self.counts.get(suffix, {}), np.zeros(self.size)
            for symbol, count in row.items():
                if self.occurrences[suffix, symbol] > self.prune[min(depth, len(self.prune) - 1)]:
                    discount = self.discounts[depth][min(count, 3) - 1]
                    own[symbol] = (count - discount) / sum(row.values())
            p = own + (1 - own.sum()) * p
        return p
