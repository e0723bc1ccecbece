"""The evidence that a longer context predicts differently, by context-tree weighting.

A context u either ends every context that has it as a suffix, or is split by the next older symbol.
If it is split, each child v draws its distribution from a Dirichlet process around u's, p, with a
concentration t. Against all drawing from p itself, a child's counts have the Bayes factor

    B_v = prod_w prod_(j < n_vw) (1 + j / (t p_w))  /  prod_(j < n_v) (1 + j / t).

With prior probability e of ending, a subtree's factor is E_u = e + (1 - e) prod_v B_v E_v, and u
ends with posterior probability e / E_u (Willems, Shtarkov and Tjalkens 1995).
"""

from libc.math cimport exp, log, log1p, sqrt
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.train.shard cimport HELD_OUT, Context, Shard, Token

cdef enum:
    SPREADS = 4

# Concentrations, for each distinct symbol of the context: from children unlike it to nearly alike.
cdef double[SPREADS] CONCENTRATIONS = [0.125, 1, 8, 64]
SPREAD_VALUES = CONCENTRATIONS


cdef inline double log_rise(double start, uint32_t count) noexcept nogil:
    """log prod_(j < count) (1 + j / start): a few terms, and the rest by Stirling's series."""
    cdef double product = 1, step = 1 / start
    cdef uint32_t j
    for j in range(1, min(count, 8U)):
        product *= 1 + j * step
    if count <= 8:
        return log(product)
    cdef double low = start + 8, high = start + count
    return log(product) + (count - 8) * (log(high * step) - 1) + (low - 0.5) * log1p(
        (count - 8) / low
    ) + (1 / high - 1 / low) / 12


def seated(Shard shard):
    """The tokens that are not held out, in each of the shard's own dishes and contexts.

    Ancestors, and copies of them, count all their tokens.
    """
    by_dish = np.array(np.asarray(shard.dishes)["occurrences"])
    by_context = np.zeros(shard.contexts.shape[0], np.uint32)
    cdef uint32_t[::1] dishes = by_dish, contexts = by_context
    cdef const Context* context
    cdef const Token* token
    cdef Py_ssize_t i
    cdef uint32_t index
    with nogil:
        for i in range(shard.contexts.shape[0]):
            context = &shard.contexts[i]
            if i < shard.borrowed or shard.tokens.shape[0] == 0:
                for index in range(context.first_dish, context.end_dish):
                    contexts[i] += dishes[index]
            else:
                contexts[i] = context.end_token - context.first_token
        for i in range(shard.tokens.shape[0]):
            if shard.depths[i] == HELD_OUT:
                token = &shard.tokens[i]
                index = token.dish
                for _ in range(token.dish_depth, shard.borrowed - 1, -1):
                    dishes[index] -= 1
                    index = shard.dishes[index].parent
                index = token.context
                for _ in range(token.context_depth, shard.borrowed - 1, -1):
                    contexts[index] -= 1
                    index = shard.contexts[index].parent
    return by_dish, by_context


def split_factors(
    Shard shard, const uint32_t[::1] dishes, const uint32_t[::1] contexts, int64_t home_symbols
):
    """For each context and concentration, log prod_v B_v over its children in this shard.

    `home_symbols` is the number of distinct symbols in the last borrowed context.
    """
    result = np.zeros((shard.contexts.shape[0], SPREADS), np.float32)
    cdef float[:, ::1] out = result
    cdef int64_t[::1] symbols = np.empty(shard.contexts.shape[0], np.int64)
    cdef const Context* context
    cdef double concentrations[SPREADS]
    cdef double factors[SPREADS]
    cdef double share
    cdef Py_ssize_t i
    cdef uint32_t dish, parent
    cdef int k
    with nogil:
        for i in range(shard.contexts.shape[0]):
            context, symbols[i] = &shard.contexts[i], home_symbols
            if i < shard.borrowed:
                continue
            symbols[i], parent = contexts[i], context.parent
            for dish in range(context.first_dish, context.end_dish):
                symbols[i] -= max(dishes[dish], 1U) - 1
            if i == 0 or contexts[i] < 2 or symbols[parent] < 2:
                continue
            for k in range(SPREADS):
                concentrations[k] = CONCENTRATIONS[k] * symbols[parent]
                factors[k] = -log_rise(concentrations[k], contexts[i])
            for dish in range(context.first_dish, context.end_dish):
                if dishes[dish] > 1:
                    # The chance that another token has this symbol, given that one has.
                    share = (dishes[shard.dishes[dish].parent] - 1.0) / (contexts[parent] - 1.0)
                    for k in range(SPREADS):
                        factors[k] += log_rise(concentrations[k] * share, dishes[dish])
            for k in range(SPREADS):
                out[parent, k] += <float>factors[k]
    return result


def weigh(
    Shard shard, float[::1] endings, const uint32_t[::1] dishes, const uint32_t[::1] sizes,
    const double[::1] prior_odds, const double[::1] vouched, double[::1] subtrees,
):
    """Turns each of the shard's own log factors for a split into the probability of ending there.

    The prior odds of a split are its depth's, times sqrt(2 / size), as under BIC. Symbols that a
    context has only once can show no difference among its children, so where they are many it is
    no surer of ending than its depth has `vouched` for. `subtrees` gets each context's sum of
    log E_v over its children, and may start with those of other shards.
    """
    cdef const Context* context
    cdef Py_ssize_t i
    cdef uint32_t dish
    cdef double odds, evidence, ending, repeats
    with nogil:
        for i in range(shard.contexts.shape[0] - 1, shard.borrowed - 1, -1):
            context, repeats = &shard.contexts[i], 0
            odds = prior_odds[context.depth] * sqrt(2.0 / max(sizes[i], 2U))
            evidence = endings[i] + subtrees[i]
            ending = 1 / (1 + odds * exp(min(evidence, 30.0)))
            for dish in range(context.first_dish, context.end_dish):
                repeats += max(dishes[dish], 1U) - 1
            repeats /= max(sizes[i], 1U)
            repeats *= repeats * repeats * repeats * repeats  # chosen on validation text
            endings[i] = <float>min(ending, max((1 + repeats) / 2, vouched[context.depth]))
            if i and evidence != 0:
                subtrees[shard.contexts[i].parent] += (
                    max(evidence - 30, 0.0) - log(ending * (1 + odds))
                )
