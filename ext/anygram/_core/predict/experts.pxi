# What the short-term model remembers, and how a gate and a context's followers learn.

cdef struct Follower:
    symbol_t symbol
    float weight

cdef struct Context:
    int64_t seen  # the clock when it last occurred
    uint32_t check  # more bits of its hash
    int size  # followers
    float count  # occurrences, the earlier ones fading
    float surprise  # the frozen model's mean at those occurrences, in nats
    Follower followers[FOLLOWERS]

cdef struct Symbol:
    int64_t seen
    double weights[CACHES]  # as they were when it was seen
    float habit  # how much better than expected the caches have done after it

cdef struct Expert:
    float weights[FEATURES]
    float squares[FEATURES]  # of past gradients, which slow the learning
    float features[FEATURES]
    float mood  # recent gradients
    double gate  # zero if it has nothing to say
    double total  # of its symbols' weights
    double own  # q_k of the symbol last asked about
    double below  # p_(k-1) of that symbol


cdef inline void descend(Expert* expert, float gradient, const Constants* constants) noexcept nogil:
    """A step of AdaGrad, which forgets slowly so that it never stops learning."""
    cdef int j
    cdef float step
    for j in range(FEATURES):
        step = gradient * expert.features[j]
        expert.squares[j] = scales.squares_retention * expert.squares[j] + step * step + TINY
        expert.weights[j] += constants.rate * step / sqrtf(constants.inertia + expert.squares[j])


cdef inline void follow(
    Context* context, symbol_t symbol, float weight, float retention
) noexcept nogil:
    """Fades a context's followers, and adds weight to one."""
    cdef Follower* followers = context.followers
    cdef int j, found = -1, lightest = 0
    for j in range(context.size):
        followers[j].weight = max(followers[j].weight * retention, TINY)
        found = j if followers[j].symbol == symbol else found
        lightest = j if followers[j].weight < followers[lightest].weight else lightest
    if found < 0:
        found = context.size if context.size < FOLLOWERS else lightest
        context.size = max(context.size, found + 1)
        followers[found] = Follower(symbol, 0)
    followers[found].weight += weight
