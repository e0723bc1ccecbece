"""Context-tree weighting's evidence, from dictionaries of counts and the gamma function."""

from collections import Counter, defaultdict

import numpy as np
from scipy.special import gammaln

from reference.kneser_ney import events


def successors(ids, order):
    """The counts after each context, oldest symbol first."""
    counts = defaultdict(Counter)
    for _, context, symbol in events(ids, order):
        for start in range(len(context) + 1):
            counts[context[start:]][symbol] += 1
    return counts


def log_split_factor(counts, context, concentration):
    """Of the children's counts: Dirichlet-multinomial around the context's, against multinomial."""
    parent, total = counts[context], 0.0
    if len(parent) < 2:
        return total
    strength = concentration * len(parent)
    for child in (c for u, c in counts.items() if u and u[1:] == context):
        size = child.total()
        total += gammaln(strength) - gammaln(strength + size) + size * np.log(strength)
        for symbol, count in child.items():
            if count > 1:
                prior = strength * (parent[symbol] - 1) / (parent.total() - 1)
                total += gammaln(prior + count) - gammaln(prior) - count * np.log(prior)
    return total
