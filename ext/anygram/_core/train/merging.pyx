"""Keeps the ancestors that shards share in step.

A shard sweeps with its own copy of its ancestors. What it reports is the change in their direct
customers: those that are tokens, or tables of its own restaurants. The ancestors are then seated
once for all shards, so that a table is never counted twice.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from anygram._core.rng cimport Rng, seeded
from anygram._core.train.seating cimport new_table_weight, old_table_weight, seat, unseat
from anygram._core.train.shard cimport Bin, Context, Dish, Hyper, Restaurant, Shard


def borrow(Shard shard, Shard ancestors, const uint32_t[::1] lineage, const uint32_t[::1] links):
    """Copies the ancestors' seating into a shard. `lineage` and `links` match the two up."""
    cdef Py_ssize_t i
    cdef Dish* copy
    cdef const Dish* dish
    with nogil:
        for i in range(lineage.shape[0]):
            shard.restaurants[i] = ancestors.restaurants[lineage[i]]
        for i in range(links.shape[0]):
            copy, dish = &shard.dishes[i], &ancestors.dishes[links[i]]
            copy.customers, copy.tables, copy.bins = dish.customers, dish.tables, dish.bins
            copy.singles = dish.singles
            if dish.bins:
                memcpy(
                    &shard.bins[copy.first_bin], &ancestors.bins[dish.first_bin],
                    dish.bins * sizeof(Bin),
                )


def changes(Shard shard, Shard ancestors, const uint32_t[::1] links):
    """How the direct customers of each borrowed dish have changed since `borrow`."""
    result = np.zeros(links.shape[0], np.int32)
    cdef int32_t[::1] change = result
    cdef Py_ssize_t i
    cdef const Dish* copy
    cdef const Dish* dish
    with nogil:
        for i in range(links.shape[0]):
            copy, dish = &shard.dishes[i], &ancestors.dishes[links[i]]
            change[i] += <int32_t>(copy.customers - dish.customers)
            if i >= shard.contexts[0].end_dish:
                change[copy.parent] -= <int32_t>(copy.tables - dish.tables)
    return result


def add_changes(int64_t[::1] direct, const uint32_t[::1] links, const int32_t[::1] change):
    """Adds a shard's changes to the ancestors' direct customers."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(links.shape[0]):
            direct[links[i]] += change[i]


cdef double parent_probability(
    Shard ancestors, const Context* context, const Dish* dish, const Hyper* hyper, double base
) noexcept nogil:
    if context.depth == 0:
        return base
    cdef const Restaurant* restaurant = &ancestors.restaurants[context.parent]
    context, dish = &ancestors.contexts[context.parent], &ancestors.dishes[dish.parent]
    cdef const Hyper* row = hyper + context.depth
    base = parent_probability(ancestors, context, dish, hyper, base)
    return (old_table_weight(dish, row) + new_table_weight(restaurant, row) * base) / (
        row.strength + restaurant.customers
    )


def reseat(
    Shard ancestors, const int64_t[::1] direct, const double[:, ::1] hyper, double base,
    uint64_t seed, uint64_t stream,
):
    """Brings each dish to its right number of customers, deepest first, and stirs its tables."""
    cdef int64_t[::1] wanted = np.array(direct)
    cdef const Hyper* rows = <const Hyper*>&hyper[0, 0]
    cdef const Hyper* row
    cdef const Context* context
    cdef Restaurant* restaurant
    cdef Dish* dish
    cdef Bin* bins = &ancestors.bins[0]
    cdef Rng rng = seeded(seed, stream)
    cdef Py_ssize_t index
    cdef int64_t i, stirs
    cdef double below
    with nogil:
        for index in range(ancestors.contexts.shape[0] - 1, -1, -1):
            context, restaurant = &ancestors.contexts[index], &ancestors.restaurants[index]
            row = rows + context.depth
            # Rare symbols first: a common one seated in an empty restaurant would get too few
            # tables, and would take many sweeps to open more.
            for i in range(<int64_t>context.end_dish - 1, <int64_t>context.first_dish - 1, -1):
                dish = &ancestors.dishes[i]
                stirs = min(2 + wanted[i] // 8, wanted[i] - 1, 1024)
                below = parent_probability(ancestors, context, dish, rows, base) if stirs > 0 else 1
                while dish.customers != wanted[i] or stirs > 0:
                    if dish.customers < wanted[i]:
                        seat(
                            restaurant, dish, bins, row.discount, old_table_weight(dish, row),
                            new_table_weight(restaurant, row) * below, &rng,
                        )
                    else:
                        stirs -= dish.customers == wanted[i]
                        unseat(restaurant, dish, bins, &rng)
                if context.depth:
                    wanted[dish.parent] += dish.tables


def find_dishes(Shard ancestors, uint32_t ancestor, const uint32_t[::1] symbols):
    """The index of each symbol's dish in an ancestor that has them all, in order of symbol."""
    result = np.empty(symbols.shape[0], np.uint32)
    cdef uint32_t[::1] found = result
    cdef const Context* context = &ancestors.contexts[ancestor]
    cdef const Dish* dishes = &ancestors.dishes[context.first_dish]
    cdef int64_t total = context.end_dish - context.first_dish, first, count, half
    cdef int64_t missing = dishes[total - 1].symbol + 1 - total  # few, at the root
    cdef Py_ssize_t i
    with nogil:
        for i in range(symbols.shape[0]):
            first = max(0, symbols[i] - missing)
            count = min(total, <int64_t>symbols[i] + 1) - first
            while count > 1:  # `count_up_to` cannot stride over the dishes' other fields
                half = count >> 1
                first += half if dishes[first + half].symbol <= symbols[i] else 0
                count -= half
            found[i] = context.first_dish + first
    return result
