"""What a sample of the seating looks like: for inferring hyperparameters, averaging and reports."""

from libc.math cimport log
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from anygram._core.common cimport MAX_CONTEXT
from anygram._core.rng cimport Rng, seeded, uniform
from anygram._core.train.shard cimport HELD_OUT, Bin, Context, Dish, Restaurant, Shard, Token

cdef enum:
    EXACT = 32  # smaller values have a bucket each; larger ones share eight to an octave
    BUCKETS = EXACT + 8 * 28


cdef inline void record(int64_t* histogram, uint32_t value, uint32_t times) noexcept nogil:
    cdef float rounded = <float>value
    cdef uint32_t bits
    memcpy(&bits, &rounded, 4)  # the exponent and three bits of the mantissa name the bucket
    histogram += 2 * (value if value < EXACT else EXACT + (bits >> 20) - 8 * (127 + 5))
    histogram[0] += times
    histogram[1] += <int64_t>value * times


def histograms(Shard shard, int groups):
    """All that the likelihood of discounts and strengths depends on, from a shard's own contexts.

    By depth (the last group takes the deeper ones): restaurants by customers, restaurants by
    tables, and tables by size. A bucket holds a number and the sum of its values.
    """
    result = np.zeros((groups, 3, BUCKETS, 2), np.int64)
    cdef int64_t[:, :, :, ::1] out = result
    cdef const Context* context
    cdef const Restaurant* restaurant
    cdef const Dish* dish
    cdef const Bin* bins
    cdef int64_t* sizes
    cdef Py_ssize_t index
    cdef uint32_t i, j, group
    with nogil:
        for index in range(shard.borrowed, shard.contexts.shape[0]):
            context, restaurant = &shard.contexts[index], &shard.restaurants[index]
            group = min(context.depth, <uint32_t>groups - 1)
            record(&out[group, 0, 0, 0], restaurant.customers, 1)
            record(&out[group, 1, 0, 0], restaurant.tables, 1)
            sizes = &out[group, 2, 0, 0]
            for i in range(context.first_dish, context.end_dish):
                dish = &shard.dishes[i]
                bins = &shard.bins[dish.first_bin]
                record(sizes, 1, dish.singles)
                for j in range(dish.bins):
                    record(sizes, bins[j].size, bins[j].tables)
    return result


def add_counts(Shard shard, double[:, ::1] sums):
    """Adds each dish's customers and tables to their sums over samples."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(shard.dishes.shape[0]):
            sums[i, 0] += shard.dishes[i].customers
            sums[i, 1] += shard.dishes[i].tables


def usage(Shard shard, double tail_pass, uint64_t seed, uint64_t stream):
    """The histogram of the tokens' depths, and the number of the shard's own contexts in use.

    The sampler sums over the depths below a leaf, so here they are drawn from their prior.
    """
    result = np.zeros(MAX_CONTEXT + 1, np.int64)
    cdef int64_t[::1] depths = result
    cdef int64_t nodes = 0
    cdef Rng rng = seeded(seed, stream)
    cdef const Token* token
    cdef Py_ssize_t i
    cdef int depth
    cdef double scale = 1 / log(tail_pass) if tail_pass < 1 else 0
    with nogil:
        for i in range(shard.borrowed, shard.contexts.shape[0]):
            nodes += shard.restaurants[i].customers > 0
        for i in range(shard.tokens.shape[0]):
            token, depth = &shard.tokens[i], shard.depths[i]
            if depth >= HELD_OUT:
                continue
            if tail_pass == 1:
                depth = token.span
            elif depth > token.context_depth:
                depth = <int>min(depth + scale * log(1 - uniform(&rng)), <double>token.span)
            depths[depth] += 1
            nodes += max(0, depth - token.context_depth)
    return result, nodes
