"""The Pitman-Yor models as Teh (2006) and Mochihashi and Sumita (2007) define them.

`hyper[depth]` is (discount, strength, alpha, beta). A context is a tuple, oldest symbol first.
"""

from collections import Counter, defaultdict
from functools import cache
from itertools import product
from math import factorial, prod
from typing import NamedTuple

import numpy as np

from reference.kneser_ney import suffixes, uniform


class Counts(NamedTuple):
    dishes: dict  # context -> symbol -> (customers, tables)
    stops: Counter  # by context
    passes: Counter


def distribution(counts, hyper, size, context, variable):
    """The next symbol's probabilities, summed over the depths if the order is variable."""
    p, mixed, reach = uniform(size), 0, 1
    for depth, suffix in enumerate(suffixes(context)):
        discount, strength, alpha, beta = hyper[depth]
        row, own = counts.dishes.get(suffix, {}), np.zeros(size)
        # A mean of less than one customer is a restaurant that has one for part of the time.
        total = max(1, sum(customers for customers, _ in row.values()))
        for symbol, (customers, tables) in row.items():
            own[symbol] = (customers - discount * tables) / (strength + total)
        p = own + (1 - own.sum()) * p
        if variable:
            stops, passes = counts.stops[suffix], counts.passes[suffix]
            stop = (stops + alpha) / (stops + passes + alpha + beta)
            mixed, reach = mixed + reach * stop * p, reach * (1 - stop)
    return mixed + reach * p


def rising(start, count, step=1):
    return prod(start + i * step for i in range(count))


def seating_probability(sizes, discount, strength):
    """The probability of one given seating at tables of these sizes."""
    opened = rising(strength + discount, len(sizes) - 1, discount)
    joined = prod(rising(1 - discount, size - 1) for size in sizes)
    return opened * joined / rising(strength + 1, sum(sizes) - 1)


def visits(tokens, depths):
    """Stops and passes by context. A token that has no longer context has no choice to make."""
    stops, passes = Counter(), Counter()
    for (context, _), depth in zip(tokens, depths, strict=True):
        passes.update(suffixes(context)[:depth])
        stops[suffixes(context)[depth]] += depth < len(context)
    return stops, passes


def depths_probability(tokens, depths, hyper):
    """With each context's Beta-distributed probability of stopping integrated out."""
    stops, passes = visits(tokens, depths)
    result = 1
    for context in stops.keys() | passes.keys():
        (*_, alpha, beta), a, b = hyper[len(context)], stops[context], passes[context]
        result *= rising(alpha, a) * rising(beta, b) / rising(alpha + beta, a + b)
    return result


@cache
def partitions(count, least=1):
    """The rising tuples that sum to the count."""
    if count == 0:
        return [()]
    firsts = range(least, count + 1)
    return [(first, *rest) for first in firsts for rest in partitions(count - first, first)]


@cache
def ways(sizes):
    """How many seatings of distinct customers have tables of these sizes."""
    return factorial(sum(sizes)) // prod(map(factorial, [*sizes, *Counter(sizes).values()]))


def seatings(customers, depth, hyper, base):
    """Yields each seating from a depth up to the root, with its joint probability with the text.

    `customers` counts by (context, symbol). A seating is a list of (context, symbol, sizes).
    """
    dishes = [dish for dish in customers if len(dish[0]) == depth]
    for choice in product(*(partitions(customers[dish]) for dish in dishes)):
        seated = [(*dish, sizes) for dish, sizes in zip(dishes, choice, strict=True)]
        restaurants, sent = defaultdict(tuple), Counter()
        for context, symbol, sizes in seated:
            restaurants[context] += sizes
            sent[context[1:], symbol] += len(sizes)
        weight = prod(map(ways, choice))
        weight *= prod(seating_probability(s, *hyper[depth][:2]) for s in restaurants.values())
        if depth == 0:
            yield seated, weight * base ** sent.total()
        else:
            for above, rest in seatings(customers + sent, depth - 1, hyper, base):
                yield seated + above, weight * rest


def joint(tokens, hyper, base, variable):
    """Yields depths, a seating and p(symbols, depths, seating), for (context, symbol) tokens."""
    spans = [len(context) for context, _ in tokens]
    for depths in product(*(range(0 if variable else span, span + 1) for span in spans)):
        prior = depths_probability(tokens, depths, hyper) if variable else 1
        customers = Counter(
            (suffixes(context)[depth], symbol)
            for (context, symbol), depth in zip(tokens, depths, strict=True)
        )
        for seating, weight in seatings(customers, max(depths), hyper, base):
            yield depths, seating, prior * weight
