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
    Likelihood, new_table_weight, observe, old_table_weight, prefetch_beyond, seat, unseat,
)
from anygram._core.train.shard cimport (
    HELD_OUT, UNSEATED, Bin, Context, Dish, Hyper, Restaurant, Shard, StopPrior, Token, deepest,
    own_levels, stop_chance, stop_prior,
)

cdef enum:
    LEVELS = MAX_CONTEXT + 2
    LINES = 64  # symbols whose latest dishes are remembered

cdef struct Line:  # of one symbol's dishes, by depth
    int known
    Dish* dishes[LEVELS]

cdef struct Chain:
    # One token's restaurants and dishes by depth, and its weights in them with itself left out.
    int known  # how many of `contexts` are those of the previous token
    uint32_t contexts[LEVELS]
    Restaurant* restaurants[LEVELS]
    StopPrior priors[LEVELS]
    Dish** dishes  # one of `lines`
    Line* lines
    const float* endings  # by context
    const Hyper* hyper
    double old[LEVELS]  # of the dish's tables
    double new[LEVELS]  # of a new table
    double joint[LEVELS]  # p(symbol, depth <= k)

# A token's counts at a level that it does not reach, that it stops at, and that it passes; and
# then the same where its dish is its own.
cdef Restaurant[7] COUNTS
COUNTS[1], COUNTS[2] = Restaurant(0, 0, 1, 0), Restaurant(0, 0, 0, 1)
COUNTS[5], COUNTS[6] = Restaurant(1, 1, 1, 0), Restaurant(1, 1, 0, 1)
cdef Dish NO_DISH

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
        chain.priors[depth] = stop_prior(chain.hyper + depth, chain.endings[index])
        index, depth = contexts[index].parent, depth - 1
    chain.known = token.context_depth + 1
    cdef Dish* dish = dishes + token.dish
    cdef Line* line = chain.lines + dish.symbol % LINES
    depth = token.dish_depth
    while depth >= 0 and (depth >= line.known or line.dishes[depth] != dish):
        line.dishes[depth], dish, depth = dish, dishes + dish.parent, depth - 1
    line.known, chain.dishes = token.dish_depth + 1, line.dishes


cdef start_chain(Chain* chain, Shard shard, const double[:, ::1] hyper):
    """Returns the arrays that it points into."""
    cdef uint8_t[::1] lines = np.zeros(LINES * sizeof(Line), np.uint8)
    chain.known, chain.contexts[0], chain.restaurants[0] = 1, 0, &shard.restaurants[0]
    chain.endings, chain.hyper = &shard.endings[0], <const Hyper*>&hyper[0, 0]
    chain.priors[0], chain.lines = stop_prior(chain.hyper, chain.endings[0]), <Line*>&lines[0]
    return lines, hyper


cdef inline void tally(
    Restaurant* restaurant, const Token* token, int level, int depth, int change, Order order
) noexcept nogil:
    """Adds or takes away the counts at one level that follow from a token's depth alone."""
    cdef int role = (level <= depth) + (level < depth) + 4 * (level > token.dish_depth)
    cdef Restaurant counts = COUNTS[role], now = restaurant[0]
    now.customers += change * counts.customers
    now.tables += change * counts.tables
    if Order is VariableOrder:
        now.stops += change * counts.stops
        now.passes += change * counts.passes
    restaurant[0] = now


cdef inline void unchosen(Chain* chain, const Token* token, int depth, int change) noexcept nogil:
    """Undoes a stop that `tally` counts: a token at the end of its span did not choose it."""
    chain.restaurants[token.context_depth].stops += change * (
        (depth == token.span) & (depth == token.context_depth)
    )


cdef inline double leave_and_predict(
    Chain* chain, const Token* token, int depth, const Hyper* hyper, double base, Order order
) noexcept nogil:
    """Takes out an unseated token's own counts, and returns the probability of its symbol.

    Here and in `settle`, one loop runs over every level whatever the depth: loops of unlike lengths
    would each cost a mispredicted branch.
    """
    cdef double p = base, joint = 0, reach = 1, stop
    cdef Restaurant* restaurant
    cdef const Dish* dish
    cdef int level
    if Order is VariableOrder:
        unchosen(chain, token, depth, 1)
    for level in range(token.context_depth + 1):
        restaurant = chain.restaurants[level]
        tally(restaurant, token, level, depth, -1, order)
        dish = chain.dishes[level] if level <= token.dish_depth else &NO_DISH
        chain.old[level] = old_table_weight(dish, hyper + level)
        chain.new[level] = new_table_weight(restaurant, hyper + level) * p
        p = (chain.old[level] + chain.new[level]) * (
            1 / (hyper[level].strength + restaurant.customers)
        )
        if Order is VariableOrder:
            stop = reach * stop_chance(
                chain.priors[level], restaurant.stops, restaurant.stops + restaurant.passes
            )
            joint, reach = joint + stop * p, reach - stop
            chain.joint[level] = joint
    if Order is VariableOrder:
        # Deeper restaurants are empty without this token, so they all predict as the last one does.
        p = joint + reach * p
        chain.joint[deepest(token)] = p
    return p


cdef inline int first_depth(const Chain* chain, const Token* token, Rng* rng) noexcept nogil:
    """A draw from the prior, and below the root unless that is known to end contexts.

    In an empty tree the posterior would keep tokens shallow, for dozens of sweeps.
    """
    cdef int depth = min(<int>(chain.endings[0] <= 0.5), <int>token.span), last = deepest(token)
    cdef double level = uniform(rng), passing = 1
    while depth < last:
        passing *= 1 - stop_chance(chain.priors[depth], 0, 0)
        if passing <= level:
            break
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
    drawn *= total
    for level in range(token.context_depth + 1):
        depth += (chain.joint[level] <= drawn) & (level < token.span)
        tally(chain.restaurants[level], token, level, depth, 1, VARIABLE)
        if visits:
            passing, own = max(1 - chain.joint[level] * scale, 0.0), level - token.dish_depth
            visit = visits + 2 * <Py_ssize_t>chain.contexts[level]
            visit[0] += <float>((level < token.span) * (reaching - passing))
            visit[1] += <float>passing
            survivals[max(own, 0)] += <float>(((own >= 0) & (level < token.span)) * passing)
            reaching = passing
    unchosen(chain, token, depth, -1)
    return depth


cdef double sweep_tokens(
    Shard shard, Chain chain, double base, Rng rng, bint measure, bint moves, float* visits,
    float* survivals, Order order,
) noexcept nogil:
    cdef const Hyper* hyper = chain.hyper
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
    for i in range(count):
        token, depth = tokens[i], depths[i]
        if i + 8 < count:
            prefetch(dishes + tokens[i + 8].dish)
            prefetch_beyond(dishes, bins, tokens[i + 4].dish)
            prefetch_beyond(dishes, bins, dishes[tokens[i + 2].dish].parent)
        if depth == UNSEATED or (Order is VariableOrder and moves and depth != HELD_OUT):
            locate(&chain, &token, contexts, restaurants, dishes)
            if depth == UNSEATED:
                p = leave_and_predict(&chain, &token, -1, hyper, base, order)
                depth = token.context_depth
                if Order is VariableOrder:
                    depth = first_depth(&chain, &token, &rng)
                for level in range(token.context_depth + 1):
                    tally(chain.restaurants[level], &token, level, depth, 1, order)
                if Order is VariableOrder:
                    unchosen(&chain, &token, depth, -1)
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
    bint moves=True,
):
    """Resamples every token. If asked to measure, returns their leave-one-out log probability.

    It only seats new tokens if nothing `moves`, or with a fixed order, where by_dish.pyx goes on.
    With a variable order, each token's posterior is added to `visits` (stops and passes by
    context) and to `survivals` (the chance that it reaches each of its own levels), if given.
    """
    cdef Chain chain
    _held = start_chain(&chain, shard, hyper)
    cdef float* visit_sums = NULL
    cdef float* survival_sums = NULL
    cdef Rng rng = seeded(seed, stream)
    cdef double result
    if visits is not None:
        visit_sums, survival_sums = &visits[0, 0], &survivals[0]
    with nogil:
        if variable:
            result = sweep_tokens(
                shard, chain, base, rng, measure, moves, visit_sums, survival_sums, VARIABLE
            )
        else:
            result = sweep_tokens(shard, chain, base, rng, measure, moves, NULL, NULL, FIXED)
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
    _held = start_chain(&chain, shard, np.ones((LEVELS, 4)))
    with nogil:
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
