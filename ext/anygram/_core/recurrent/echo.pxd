"""A symbol that has just been used is likelier to come again (Kuhn and De Mori, 1990).

Each symbol of the context echoes with the weight

    e = appetites[the latest symbol] * strengths[that symbol] * fading[its age],

and p(w) = (the members' p(w) + the sum of e where the symbol is w) / (1 + the sum of all e).
"""

from cython cimport floating
from libc.math cimport frexp, ldexp
from libc.stdint cimport uint32_t
from libc.string cimport memset

from anygram._core.common cimport MAX_CONTEXT, is_boundary, symbol_t
from anygram._core.lanes cimport dot
from anygram._core.predict.predictor cimport context_length


cdef enum:
    BLOCK = 8  # symbols compared at once; no vector has more lanes
    CAPACITY = 2 * MAX_CONTEXT

cdef struct Echo:
    const float* strengths
    const float* appetites
    float fading[MAX_CONTEXT + BLOCK]  # oldest first, and then zeros
    uint32_t ticks[MAX_CONTEXT + BLOCK]  # the same in whole numbers, whose sums vectorise
    double tick

cdef struct Window:  # the context is the last `length` of the `count` symbols held
    int length
    int count
    float appetite
    symbol_t symbols[CAPACITY + BLOCK]
    float strengths[CAPACITY + BLOCK]


cdef inline void set_fading(Echo* echo, const float* fading) noexcept nogil:
    """Takes a weight for each age from 1 to MAX_CONTEXT."""
    cdef double total = 0
    cdef int k, exponent
    for k in range(MAX_CONTEXT):
        total += fading[k]
    frexp(total, &exponent)
    echo.tick = ldexp(1, exponent - 24)  # so that a float holds any number of ticks exactly
    for k in range(MAX_CONTEXT):
        echo.ticks[k] = <uint32_t>(fading[<int>MAX_CONTEXT - 1 - k] / echo.tick + 0.5)
        echo.fading[k] = <float>(echo.ticks[k] * echo.tick)


cdef inline void take(const Echo* echo, Window* window, symbol_t symbol) noexcept nogil:
    window.symbols[window.count], window.strengths[window.count] = symbol, echo.strengths[symbol]
    window.count, window.appetite = window.count + 1, echo.appetites[symbol]
    window.symbols[window.count + BLOCK - 1] = 0
    window.strengths[window.count + BLOCK - 1] = 0


cdef inline int open_window(
    const Echo* echo, Window* window, const symbol_t* here, int reach
) noexcept nogil:
    """Reads a context afresh, and returns its length."""
    cdef int back
    memset(window.symbols, 0, BLOCK * sizeof(symbol_t))
    memset(window.strengths, 0, BLOCK * sizeof(float))
    window.length, window.count = context_length(here, reach), 0
    for back in range(window.length, 0, -1):
        take(echo, window, here[-back])
    return window.length


cdef inline int slide(
    const Echo* echo, Window* window, const symbol_t* here, int reach
) noexcept nogil:
    """As `open_window`, for a window that is empty or that was last given here - 1."""
    if window.length == 0 or window.count == CAPACITY or is_boundary((here - 1)[0]):
        return open_window(echo, window, here, reach)
    take(echo, window, (here - 1)[0])
    window.length = min(window.length + 1, reach)
    return window.length


cdef inline double echoed(
    const Echo* echo, const Window* window, symbol_t symbol, double probability
) noexcept nogil:
    """A symbol's probability, given the members'."""
    cdef int first = window.count - window.length, k
    cdef const float* fading = echo.fading + <int>MAX_CONTEXT - window.length
    cdef const symbol_t* symbols = window.symbols + first
    cdef const uint32_t* ticks = echo.ticks + <int>MAX_CONTEXT - window.length
    cdef uint32_t own = 0
    for k in range((window.length + BLOCK - 1) // BLOCK * BLOCK):
        own += ticks[k] & -<uint32_t>(symbols[k] == symbol)
    if own:
        probability += own * echo.tick * window.appetite * echo.strengths[symbol]
    return probability / (
        1 + <double>window.appetite * dot(window.strengths + first, fading, window.length)
    )


cdef inline double echo_of(const Echo* echo, const Window* window, int k) noexcept nogil:
    """The weight of the context's symbol k, counted from the oldest."""
    return (
        <double>window.appetite * window.strengths[window.count - window.length + k]
        * echo.fading[<int>MAX_CONTEXT - window.length + k]
    )


cdef inline double add_echo(
    const Echo* echo, const Window* window, double weight, floating* out, Py_ssize_t stride
) noexcept nogil:
    """Adds the echo's part of a weighted distribution, and returns the weight that is left."""
    cdef double total = 1
    cdef symbol_t symbol
    cdef int k
    for k in range(window.length):
        total += echo_of(echo, window, k)
    weight /= total
    for k in range(window.length):
        symbol = window.symbols[window.count - window.length + k]
        out[symbol * stride] += <floating>(weight * echo_of(echo, window, k))
    return weight
