"""A sweep of the Gibbs sampler for a fixed order, dish by dish.

With a fixed order a token never moves, so it is only a customer of its deepest stored dish, and
that dish's customers are alike. They are reseated in a row, and the parent's probability is found
again only when a table opens or closes. gibbs.pyx has the equations, and seats the tokens first.
"""

from libc.math cimport log
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport MAX_CONTEXT, prefetch
from anygram._core.rng cimport Rng, seeded
from anygram._core.train.seating cimport (
    Likelihood, new_table_weight, observe, old_table_weight, prefetch_beyond, seat, unseat,
)
from anygram._core.train.shard cimport Bin, Context, Dish, Hyper, Restaurant, Shard

cdef enum:
    AHEAD = 6  # dishes between asking for memory and reading it

cdef struct Line:
    # A dish and the same symbol's in each shorter context.
    Restaurant* restaurants[MAX_CONTEXT + 1]
    Dish* dishes[MAX_CONTEXT + 1]
    double shorter[MAX_CONTEXT + 2]  # p_(k-1) at k, and the base at 0


cdef inline double probability(const Line* line, const Hyper* hyper, int level) noexcept nogil:
    cdef const Restaurant* restaurant = line.restaurants[level]
    return (
        old_table_weight(line.dishes[level], hyper + level)
        + new_table_weight(restaurant, hyper + level) * line.shorter[level]
    ) * (1 / (hyper[level].strength + restaurant.customers))


cdef inline void reseat(
    Line* line, int depth, uint32_t customers, const Hyper* hyper, Bin* bins, Rng* rng,
    Likelihood* likelihood,
) noexcept nogil:
    cdef int level, changed = 0  # the shortest context whose counts are newer than `shorter`
    for _ in range(customers):
        level = depth
        while unseat(line.restaurants[level], line.dishes[level], bins, rng) and level:
            level -= 1
        for level in range(min(level, changed), depth):
            line.shorter[level + 1] = probability(line, hyper, level)
        if likelihood:
            observe(likelihood, probability(line, hyper, depth))
        changed = depth
        while seat(
            line.restaurants[changed], line.dishes[changed], bins, hyper[changed].discount,
            old_table_weight(line.dishes[changed], hyper + changed),
            new_table_weight(line.restaurants[changed], hyper + changed) * line.shorter[changed],
            rng,
        ) and changed:
            changed -= 1


def sweep(
    Shard shard, const double[:, ::1] hyper, double base, uint64_t seed, uint64_t stream,
    bint measure,
):
    """If asked to measure, returns the tokens' leave-one-out log probability."""
    cdef uint32_t[::1] direct = np.zeros(shard.dishes.shape[0], np.uint32)
    cdef const Hyper* rows = <const Hyper*>&hyper[0, 0]
    cdef const Hyper* row
    cdef const Context* context
    cdef Dish* dishes = &shard.dishes[0]
    cdef Restaurant* restaurant
    cdef Likelihood one, likelihood = Likelihood(0, 1)
    cdef Rng rng = seeded(seed, stream)
    cdef Line line
    cdef Py_ssize_t index
    cdef uint32_t dish, parent, alone
    cdef int level
    line.shorter[0] = base
    with nogil:
        for index in range(shard.tokens.shape[0]):
            direct[shard.tokens[index].dish] += 1
        for index in range(shard.contexts.shape[0]):
            context, restaurant = &shard.contexts[index], &shard.restaurants[index]
            line.restaurants[context.depth], alone = restaurant, restaurant.customers
            for dish in range(context.first_dish, context.end_dish):
                if dish + 2 * AHEAD < shard.dishes.shape[0]:
                    prefetch(dishes + dishes[dish + 2 * AHEAD].parent)
                    prefetch_beyond(dishes, &shard.bins[0], dishes[dish + AHEAD].parent)
                parent, alone = dish, alone - dishes[dish].customers
                for level in range(context.depth, -1, -1):
                    line.dishes[level], parent = dishes + parent, dishes[parent].parent
                if index >= shard.borrowed:
                    reseat(
                        &line, context.depth, direct[dish], rows, &shard.bins[0], &rng,
                        &likelihood if measure else NULL,
                    )
                elif direct[dish]:  # the ancestors are seated again anyway, so one speaks for all
                    one = Likelihood(0, 1)
                    reseat(&line, context.depth, 1, rows, &shard.bins[0], &rng, &one)
                    likelihood.logarithm += direct[dish] * (one.logarithm + log(one.product))
            if measure and alone and index >= shard.borrowed:
                # Without itself, a token whose dish is its own only backs off from here.
                row = rows + context.depth
                likelihood.logarithm += alone * log(
                    (new_table_weight(restaurant, row) - row.discount)
                    / (row.strength + restaurant.customers - 1)
                )
    return likelihood.logarithm + log(likelihood.product)
