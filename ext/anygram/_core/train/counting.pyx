"""The counts of the models that need no sampling (Chen and Goodman 1998)."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.common cimport START
from anygram._core.train.shard cimport Context, Dish, Shard, Token


def count(Shard shard, bint continuations, int max_depth):
    """Adds each token to its deepest dish.

    With continuations, every dish also has one table, and so sends one customer to its parent:
    that makes Kneser-Ney's count of the distinct symbols that come before an n-gram. Without, only
    whole n-grams count, so a token whose context is cut short by a break does not.
    """
    cdef const Token* token
    cdef Py_ssize_t i
    with nogil:
        for i in range(shard.tokens.shape[0]):
            token = &shard.tokens[i]
            shard.dishes[token.dish].customers += (
                continuations
                or token.span == max_depth
                or shard.contexts[token.context].symbol == START
            )
        if continuations:
            for i in range(shard.contexts[0].end_dish, shard.dishes.shape[0]):
                shard.dishes[i].tables = 1
                shard.dishes[shard.dishes[i].parent].customers += 1


def counts_of_counts(Shard shard, int order):
    """For each depth, how many of the shard's own n-grams have a count of 0 to 4, and of more."""
    result = np.zeros((order + 1, 6), np.int64)
    cdef int64_t[:, ::1] out = result
    cdef int64_t[::1] steps = np.zeros(order + 1, np.int64)
    cdef const Context* context
    cdef const Token* token
    cdef Py_ssize_t index
    cdef uint32_t i
    with nogil:
        for index in range(shard.borrowed, shard.contexts.shape[0]):
            context = &shard.contexts[index]
            for i in range(context.first_dish, context.end_dish):
                out[context.depth, min(shard.dishes[i].customers, 5U)] += 1
        for index in range(shard.tokens.shape[0]):
            token = &shard.tokens[index]
            steps[token.dish_depth + 1] += 1
            steps[token.span + 1] -= 1
    result[:, 1] += np.cumsum(steps)
    return result[:order]


def discounted(Shard shard, const double[:, ::1] discounts):
    """Each dish's customers, and what is taken from them: discounts[depth, min(customers, 3)]."""
    result = np.empty((shard.dishes.shape[0], 2), np.float64)
    cdef double[:, ::1] out = result
    cdef const Context* context
    cdef const Dish* dish
    cdef Py_ssize_t index
    cdef uint32_t i
    with nogil:
        for index in range(shard.contexts.shape[0]):
            context = &shard.contexts[index]
            for i in range(context.first_dish, context.end_dish):
                dish = &shard.dishes[i]
                out[i, 0] = dish.customers
                out[i, 1] = discounts[context.depth, min(dish.customers, 3U)]
    return result
