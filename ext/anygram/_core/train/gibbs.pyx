"""One sweep of the collapsed Gibbs sampler over a shard: each token's depth, then its seat.

With a token taken out, a restaurant of c customers at t tables gives its symbol (Teh 2006)

    p_k = (c_w - d t_w + (strength + d t) p_(k-1)) / (strength + c),

and its depth is k with probability in proportion to p_k q_k prod_(j < k) (1 - q_j), where q is a
context's chance of stopping (Mochihashi and Sumita 2007). It then sits at an old table or a new
one by the two terms of p_k, and a new table sends a customer one level up.
"""

from libc.math cimport log
from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport MAX_CONTEXT, prefetch
from anygram._core.rng cimport Rng, seeded, uniform
from anygram._core.train.seating cimport (
    Likelihood, new_table_weight, observe, old_table_weight, seat, unseat,
)
from anygram._core.train.shard cimport (
    HELD_OUT, UNSEATED, Bin, Context, Dish, Hyper, Restaurant, Shard, Token, deepest, own_levels,
    stop_chance,
)

cdef enum:
    LEVELS = MAX_CONTEXT + 2

cdef struct Chain:
    # One token's restaurants and dishes by depth, and its weights in them with itself left out.
    int known  # how many of `contexts` are those of the previous token
    uint32_t contexts[LEVELS]
    Restaurant* restaurants[LEVELS]
    Dish* dishes[LEVELS]
    const float* endings  # by context
    double old[LEVELS]  # of the dish's tables
    double new[LEVELS]  # of a new table
    double joint[LEVELS]  # p(symbol, depth <= k)

cdef enum FixedOrder:
    FIXED

cdef enum VariableOrder:
    VARIABLE

ctypedef fused Order:  # a switch at compile time, so that each model has its own loops
    FixedOrder
    VariableOrder


cdef inline void locate(
    Chain* chain, const Token* token, const Context* contexts, Restaurant* restaurants, Dish* dishes
) noexcept nogil:
    cdef int depth = token.context_depth
    cdef uint32_t index = token.context
    while depth > 0 and (depth >= chain.known or chain.contexts[depth] != index):
        chain.contexts[depth], chain.restaurants[depth] = index, restaurants + index
        index, depth = contexts[index].parent, depth - 1
    chain.known = token.context_depth + 1
    index = token.dish
    for depth in range(token.dish_depth, -1, -1):
        chain.dishes[depth] = dishes + index
        index = dishes[index].parent


cdef inline void start_chain(Chain* chain, Restaurant* restaurants) noexcept nogil:
    chain.known, chain.contexts[0], chain.restaurants[0] = 1, 0, restaurants


cdef inline void tally(
    Restaurant* restaurant, const Token* token, int level, int depth, int change, Order order
) noexcept nogil:
    """Adds or takes away the counts at one level that follow from a token's depth alone."""
    cdef int alone = change * ((level > token.dish_depth) & (level <= depth))
    restaurant.customers += alone
    restaurant.tables += alone
    if Order is VariableOrder:
        # A token at the end of its span did not choose to stop there.
        restaurant.stops += change * ((level == depth) & (level < token.span))
        restaurant.passes += change * (level < depth)


cdef inline double leave_and_predict(
    Chain* chain, const Token* token, int depth, const Hyper* hyper, double base, Order order
) noexcept nogil:
    """Takes out an unseated token's own counts, and returns the probability of its symbol.

    Here and in `settle`, one loop runs over every level whatever the depth: loops of unlike lengths
    would each cost a mispredicted branch.
    """
    cdef double p = base, joint = 0, reach = 1, stop
    cdef Restaurant* restaurant
    cdef int level
    for level in range(token.context_depth + 1):
        restaurant = chain.restaurants[level]
        tally(restaurant, token, level, depth, -1, order)
        chain.old[level] = (level <= token.dish_depth) * old_table_weight(
            chain.dishes[min(level, <int>token.dish_depth)], hyper + level
        )
        chain.new[level] = new_table_weight(restaurant, hyper + level) * p
        p = (chain.old[level] + chain.new[level]) * (
            1 / (hyper[level].strength + restaurant.customers)
        )
        if Order is VariableOrder:
            stop = reach * stop_chance(
                hyper + level, chain.endings[chain.contexts[level]], restaurant.stops,
                restaurant.passes,
            )
            joint, reach = joint + stop * p, reach - stop
            chain.joint[level] = joint
    if Order is VariableOrder:
        # Deeper restaurants are empty without this token, so they all predict as the last one does.
        p = joint + reach * p
        chain.joint[deepest(token)] = p
    return p


cdef inline int first_depth(
    const Chain* chain, const Token* token, const Hyper* hyper, Rng* rng
) noexcept nogil:
    """A draw from the prior, and below the root unless that is known to end contexts.

    In an empty tree the posterior would keep tokens shallow, for dozens of sweeps.
    """
    cdef int depth = min(<int>(chain.endings[0] <= 0.5), <int>token.span), last = deepest(token)
    while depth < last and uniform(rng) > stop_chance(
        hyper, chain.endings[chain.contexts[depth]], 0, 0
    ):
        depth += 1
    return depth


cdef inline int settle(
    Chain* chain, const Token* token, double total, double drawn, float* visits, float* survivals
) noexcept nogil:
    """Returns the depth at a level in [0, 1) of the posterior, and adds the token's counts there.

    If there are sums from which the means will come, adds the whole posterior to them.
    """
    cdef double scale = 1 / total, reaching = 1, passing
    cdef int level, own, depth = 0
    cdef float* visit
    for level in range(token.context_depth + 1):
        depth += (chain.joint[level] <= drawn * total) & (level < token.span)
        tally(chain.restaurants[level], token, level, depth, 1, VARIABLE)
        if visits:
            passing, own = max(1 - chain.joint[level] * scale, 0.0), level - token.dish_depth
            visit = visits + 2 * <Py_ssize_t>chain.contexts[level]
            visit[0] += <float>((level < token.span) * (reaching - passing))
            visit[1] += <float>passing
            survivals[max(own, 0)] += <float>(((own >= 0) & (level < token.span)) * passing)
            reaching = passing
    return depth


cdef double sweep_tokens(
    Shard shard, const Hyper* hyper, double base, Rng rng, bint measure, float* visits,
    float* survivals, Order order,
) noexcept nogil:
    cdef Chain chain
    cdef const Token* tokens = &shard.tokens[0]
    cdef const Context* contexts = &shard.contexts[0]
    cdef Restaurant* restaurants = &shard.restaurants[0]
    cdef Dish* dishes = &shard.dishes[0]
    cdef Bin* bins = &shard.bins[0]
    cdef uint8_t* depths = &shard.depths[0]
    cdef Token token
    cdef Py_ssize_t i, count = shard.tokens.shape[0]
    cdef int depth, level
    cdef Likelihood likelihood = Likelihood(0, 1)
    cdef double p
    start_chain(&chain, restaurants)
    chain.endings = &shard.endings[0]
    for i in range(count):
        token, depth = tokens[i], depths[i]
        if i + 8 < count:
            prefetch(dishes + tokens[i + 8].dish)
            prefetch(dishes + dishes[tokens[i + 4].dish].parent)
            prefetch(bins + dishes[tokens[i + 4].dish].first_bin)
        if depth == UNSEATED or (Order is VariableOrder and depth != HELD_OUT):
            locate(&chain, &token, contexts, restaurants, dishes)
            if depth == UNSEATED:
                p = leave_and_predict(&chain, &token, -1, hyper, base, order)
                depth = token.context_depth
                if Order is VariableOrder:
                    depth = first_depth(&chain, &token, hyper, &rng)
                for level in range(token.context_depth + 1):
                    tally(chain.restaurants[level], &token, level, depth, 1, order)
                depths[i] = depth
            else:
                level = min(depth, <int>token.dish_depth)
                while unseat(chain.restaurants[level], chain.dishes[level], bins, &rng) and level:
                    level -= 1
                p = max(leave_and_predict(&chain, &token, depth, hyper, base, order), 1e-200)
                depth = depths[i] = settle(&chain, &token, p, uniform(&rng), visits, survivals)

            level = min(depth, <int>token.dish_depth)
            while seat(
                chain.restaurants[level], chain.dishes[level], bins, hyper[level].discount,
                chain.old[level], chain.new[level], &rng
            ) and level:
                level -= 1

            if measure:
                observe(&likelihood, p)
        if Order is VariableOrder:
            survivals += own_levels(&token) if visits else 0
    return likelihood.logarithm + log(likelihood.product)


def sweep(
    Shard shard, const double[:, ::1] hyper, double base, bint variable, uint64_t seed,
    uint64_t stream, float[:, ::1] visits=None, float[::1] survivals=None, bint measure=True,
):
    """Resamples every token. If asked to measure, returns their leave-one-out log probability.

    With a fixed order it only seats new tokens, and by_dish.pyx goes on from there.
    With a variable order, each token's posterior is added to `visits` (stops and passes by
    context) and to `survivals` (the chance that it reaches each of its own levels), if given.
    """
    cdef const Hyper* rows = <const Hyper*>&hyper[0, 0]
    cdef float* visit_sums = NULL
    cdef float* survival_sums = NULL
    cdef Rng rng = seeded(seed, stream)
    cdef double result
    if visits is not None:
        visit_sums, survival_sums = &visits[0, 0], &survivals[0]
    with nogil:
        if variable:
            result = sweep_tokens(
                shard, rows, base, rng, measure, visit_sums, survival_sums, VARIABLE
            )
        else:
            result = sweep_tokens(shard, rows, base, rng, measure, NULL, NULL, FIXED)
    return result


def trace(Shard shard, int levels, const uint32_t[::1] dishes, const uint32_t[::1] contexts):
    """The positions of the held-out tokens, and the counts that predict them.

    Counts are by token and depth: the dish's customers and tables, then the restaurant's
    customers, tables, stops and passes; and the occurrences of the dish and
    of the context, of which the last two arguments have all.
    """
    cdef Py_ssize_t[::1] held = np.flatnonzero(np.asarray(shard.depths) == HELD_OUT)
    positions = np.empty(held.shape[0], np.int64)
    counts = np.zeros((held.shape[0], levels, 8), np.float32)
    cdef float[:, :, ::1] out = counts
    cdef long long[::1] where = positions
    cdef Chain chain
    cdef const Token* token
    cdef const Restaurant* restaurant
    cdef Py_ssize_t i
    cdef int level
    start_chain(&chain, &shard.restaurants[0])
    for i in range(held.shape[0]):
        token = &shard.tokens[held[i]]
        where[i] = token.position
        locate(&chain, token, &shard.contexts[0], &shard.restaurants[0], &shard.dishes[0])
        for level in range(min(levels, token.context_depth + 1)):
            restaurant = chain.restaurants[level]
            if level <= token.dish_depth:
                out[i, level, 0] = chain.dishes[level].customers
                out[i, level, 1] = chain.dishes[level].tables
                out[i, level, 6] = dishes[chain.dishes[level] - &shard.dishes[0]]
            out[i, level, 2], out[i, level, 3] = restaurant.customers, restaurant.tables
            out[i, level, 4], out[i, level, 5] = restaurant.stops, restaurant.passes
            out[i, level, 7] = contexts[chain.contexts[level]]
    return positions, counts
