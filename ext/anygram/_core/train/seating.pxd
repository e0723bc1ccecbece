"""The Chinese restaurant process, on a histogram of table sizes for each dish.

The process is Teh's (2006); the histogram is from Blunsom, Cohn, Goldwater and Johnson (2009).
"""

from libc.math cimport log
from libc.stdint cimport uint32_t

from anygram._core.common cimport prefetch
from anygram._core.rng cimport Rng, uniform
from anygram._core.train.shard cimport Bin, Dish, Hyper, Restaurant

cdef struct Likelihood:
    # Probabilities are multiplied, and a logarithm is taken only when the product nears underflow.
    double logarithm
    double product


cdef inline void observe(Likelihood* likelihood, double p) noexcept nogil:
    likelihood.product *= max(p, 1e-200)
    if likelihood.product < 1e-100:
        likelihood.logarithm += log(likelihood.product)
        likelihood.product = 1


cdef inline double old_table_weight(const Dish* dish, const Hyper* hyper) noexcept nogil:
    return dish.customers - hyper.discount * dish.tables


cdef inline double new_table_weight(
    const Restaurant* restaurant, const Hyper* hyper
) noexcept nogil:
    """Per unit of the parent's probability of the dish."""
    return hyper.strength + hyper.discount * restaurant.tables


cdef inline void prefetch_beyond(Dish* dishes, Bin* bins, uint32_t index) noexcept nogil:
    """Asks for what a dish leads to: its parent, and its tables."""
    prefetch(dishes + dishes[index].parent)
    prefetch(bins + dishes[index].first_bin)


cdef inline void add_table(Dish* dish, Bin* bins, uint32_t size) noexcept nogil:
    cdef uint32_t i
    for i in range(dish.bins):
        if bins[i].size == size:
            bins[i].tables += 1
            return
    bins[dish.bins] = Bin(size, 1)
    dish.bins += 1


cdef inline uint32_t take_table(
    Dish* dish, Bin* bins, double level, double discount
) noexcept nogil:
    """Takes out the table at a level of the weights (size - discount), and returns its size."""
    cdef uint32_t i = 0, size
    while i + 1 < dish.bins:
        level -= (bins[i].size - discount) * bins[i].tables
        if level < 0:
            break
        i += 1
    size = bins[i].size
    cdef uint32_t emptied = bins[i].tables == 1
    dish.bins -= emptied
    # Field by field: a wide load of what narrow stores have just written would wait for them.
    cdef const Bin* source = bins + (dish.bins if emptied else i)
    bins[i].size, bins[i].tables = source.size, source.tables - 1 + emptied
    return size


cdef inline bint seat(
    Restaurant* restaurant, Dish* dish, Bin* bins, double discount, double old, double new, Rng* rng
) noexcept nogil:
    """Adds a customer, given the weights of old tables and a new one. True if it opens one."""
    cdef double level = uniform(rng) * (old + new)
    cdef bint opens = level >= old
    if opens:
        dish.singles += 1
    else:
        bins, level = bins + dish.first_bin, level - (1 - discount) * dish.singles
        if level < 0 or dish.bins == 0:
            dish.singles -= 1
            add_table(dish, bins, 2)
        else:
            add_table(dish, bins, take_table(dish, bins, level, discount) + 1)
    dish.customers += 1
    dish.tables += opens
    restaurant.customers += 1
    restaurant.tables += opens
    return opens


cdef inline bint unseat(Restaurant* restaurant, Dish* dish, Bin* bins, Rng* rng) noexcept nogil:
    """Removes a customer of the dish at random. True if its table closes."""
    cdef double level = uniform(rng) * dish.customers - dish.singles
    cdef bint closes = level < 0 or dish.bins == 0
    cdef uint32_t size
    if closes:
        dish.singles -= 1
    else:
        size = take_table(dish, bins + dish.first_bin, level, 0)
        if size == 2:
            dish.singles += 1
        else:
            add_table(dish, bins + dish.first_bin, size - 1)
    dish.customers -= 1
    dish.tables -= closes
    restaurant.customers -= 1
    restaurant.tables -= closes
    return closes
