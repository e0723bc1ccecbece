"""The evidence for each order of a Markov chain, taken before any context is pruned.

Each row is drawn from a Dirichlet with a for each of A symbols (Strelioff et al. 2007). Against a
uniform row, a context whose n tokens have w n_w times has the factor prod_w R(n_w, a) / R(n, A a),
where R(n, a) = Gamma(a + n) / (Gamma(a) a^n). What was seen once is not stored, and adds nothing.
"""

import math

import numpy as np

from anygram.symbols import MAX_CHAIN_ORDER, START, Array, Floats
from anygram.training.trees.forest import Forest
from anygram.training.trees.shard import Shard

PSEUDO_COUNTS = np.array([1 / 64, 1 / 16, 1 / 4, 1])  # from nearly certain rows to flat ones
ORDERS = MAX_CHAIN_ORDER + 1

_log_gamma = np.vectorize(math.lgamma, [float])


def order_evidence(forest: Forest) -> list[float]:
    """The log marginal likelihood at each order from 0, less a constant."""
    symbols = forest.text.size - 2  # with the end, but not the start or <unk>
    logs = sum(forest.store.read(_log_factors, symbols), np.zeros((2 * ORDERS, len(PSEUDO_COUNTS))))
    if forest.ancestors is not None:
        logs += _log_factors(forest.ancestors, symbols)
    # A context that opens a sequence has no longer form, so it serves every higher order too.
    by_order = logs[:ORDERS] + logs[ORDERS:].cumsum(axis=0)
    return list(np.logaddexp.reduce(by_order[: forest.max_depth + 1], axis=1).round(3).tolist())


def _log_factors(shard: Shard, symbols: int) -> Floats:
    """A column for each pseudo-count; a row for each depth, and again for opening contexts."""
    contexts = shard.contexts[len(shard.lineage) :]
    contexts = contexts.compress(contexts["depth"] < ORDERS)
    rows = contexts["depth"] + ORDERS * ((contexts["symbol"] == START) & (contexts["depth"] > 0))
    widths = contexts["end_dish"].astype(np.int64) - contexts["first_dish"]
    dishes = np.arange(widths.sum()) + np.repeat(contexts["end_dish"] - widths.cumsum(), widths)
    counts = shard.dishes["occurrences"][dishes]
    sizes = contexts["end_token"] - contexts["first_token"]
    if len(shard.tokens) == 0:  # the ancestors
        sizes = np.add.reduceat(counts, widths.cumsum() - widths, dtype=np.int64)
    own = _log_rises(np.repeat(rows, widths), counts, PSEUDO_COUNTS)
    return own - _log_rises(rows, sizes, symbols * PSEUDO_COUNTS)


def _log_rises(rows: Array, counts: Array, starts: Floats) -> Floats:
    """Each row's sum of log R(count, start)."""
    keys, times = np.unique(counts.astype(np.int64) * 2 * ORDERS + rows, return_counts=True)
    n, row = np.divmod(keys[:, None], 2 * ORDERS)
    sums = np.zeros((2 * ORDERS, len(starts)))
    logs = _log_gamma(starts + n) - _log_gamma(starts) - n * np.log(starts)
    np.add.at(sums, row[:, 0], times[:, None] * logs)
    return sums
