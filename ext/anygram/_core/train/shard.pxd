"""A shard in training: tokens grouped by context, with every count that they can touch.

Contexts are in depth-first order. A context, or a dish in it, that only one token has is not
stored: its counts follow from that token's depth. trees/shard.py has the same layouts as dtypes.
"""

from libc.stdint cimport uint8_t, uint32_t

from anygram._core.common cimport symbol_t

cdef enum:
    UNSEATED = 255  # in place of a token's depth: it will be seated by the next sweep
    HELD_OUT = 254  # in place of a token's depth: sweeps pass it by

cdef struct Token:
    uint32_t position  # in the corpus
    uint32_t dish  # the deepest that is stored
    uint32_t context  # the deepest that is stored
    symbol_t leaf  # the symbol before that context, or BREAK if the token can go no deeper
    uint8_t dish_depth
    uint8_t context_depth
    uint8_t span  # the depth that it could reach
    uint8_t padding

cdef struct Context:
    uint32_t parent
    symbol_t symbol  # the oldest symbol, which the parent lacks
    uint32_t depth
    uint32_t first_token  # its own tokens come first, then those of its children
    uint32_t first_child_token
    uint32_t end_token
    uint32_t first_dish
    uint32_t end_dish

cdef struct Restaurant:
    uint32_t customers
    uint32_t tables
    uint32_t stops  # tokens whose depth is this context's
    uint32_t passes  # tokens that go deeper

cdef struct Dish:
    # One symbol in one restaurant.
    uint32_t parent  # the same symbol in the parent restaurant
    symbol_t symbol
    uint32_t occurrences  # in the corpus
    uint32_t customers
    uint32_t tables
    uint32_t singles  # tables with one customer, which need no bin
    uint32_t first_bin
    uint32_t bins  # in use

cdef struct Bin:
    uint32_t size  # customers at a table
    uint32_t tables  # of that size

cdef struct Hyper:
    # The parameters of one depth; the probability of stopping there is Beta(alpha, beta) a priori.
    double discount
    double strength
    double alpha
    double beta

cdef struct StopPrior:  # of a context, in counts
    double stops
    double visits


cdef class Shard:
    cdef const Token[::1] tokens
    cdef const Context[::1] contexts
    cdef Restaurant[::1] restaurants
    cdef Dish[::1] dishes
    cdef Bin[::1] bins
    cdef const float[::1] endings  # by context: the prior probability that nothing longer matters
    cdef uint8_t[::1] depths  # each token's; one past its context_depth stands for any deeper
    cdef int borrowed  # the first contexts, which are copies of ancestors that other shards share


cdef inline int deepest(const Token* token) noexcept nogil:
    """The greatest depth that the sampler tells apart: the token's leaf, if it has one."""
    return token.context_depth + (token.span > token.context_depth)


cdef inline int own_levels(const Token* token) noexcept nogil:
    """The depths at which a token's dish is its own, its leaf counting as one."""
    return deepest(token) - token.dish_depth


cdef inline StopPrior stop_prior(const Hyper* hyper, double ending) noexcept nogil:
    """Beta(2 alpha ending, 2 beta (1 - ending))."""
    cdef double stops = 2 * hyper.alpha * ending
    return StopPrior(stops, stops + 2 * hyper.beta * (1 - ending))


cdef inline double stop_chance(StopPrior prior, double stops, double visits) noexcept nogil:
    """The posterior mean of q."""
    return (stops + prior.stops) / (visits + prior.visits)
