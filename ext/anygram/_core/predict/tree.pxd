"""The frozen context tree as a predictor, and the path of one context through it."""

cimport cython
from libc.stdint cimport uint64_t

from anygram._core.common cimport MAX_CONTEXT, symbol_t
from anygram._core.predict.cells cimport Cells
from anygram._core.predict.contexts cimport Context, find_own
from anygram._core.predict.predictor cimport Predictor

cdef struct Floor:
    # The shares of a prediction that p_0's two parts have.
    double unigram
    double base

cdef struct Path:
    int depth  # of the longest context found
    Context contexts[MAX_CONTEXT + 1]  # by depth; the root has no records
    # Once weighed: a symbol's probability is its floor, then `combine`d at each depth where it has
    # a record with weights[depth] * own. weights[0] is the mass that backs off to p_0.
    double weights[MAX_CONTEXT + 1]
    Floor floor


@cython.final
cdef class Tree(Predictor):
    cdef Cells cells
    cdef readonly Predictor base  # or None
    cdef readonly double base_weight  # p_0 = (1 - base_weight) * unigram + base_weight * base
    cdef readonly bint gated  # the base is also mixed on top
    cdef readonly bint stops_early  # some context ends before the longest match
    cdef double gate[3]
    cdef readonly double start_log10  # what KenLM's calls give for <s>
    cdef int closed_depth
    cdef const double[::1] unigrams
    cdef const double[::1] unigram_totals
    cdef const uint64_t[::1] firsts  # by symbol: its node at depth 1, or an address too large
    cdef object arrays  # keeps what `cells` points into

    # Finds the contexts of `here` that the tree holds, and asks for their records of `sought`.
    cdef void walk(self, const symbol_t* here, Path* path, symbol_t sought=*) noexcept nogil

    # Sets the weights and the floor for a path cut off at its `depth`.
    cdef void weigh(self, Path* path) noexcept nogil

    # p_0 of a symbol after a context, or -1 if memory ran out.
    cdef double first_level(self, const symbol_t* here, symbol_t symbol) noexcept nogil


cdef inline Floor floor_of(Tree tree, double mass) noexcept nogil:
    return Floor(mass * (1 - tree.base_weight), mass * tree.base_weight)


cdef inline double on_floor(Tree tree, Floor floor, symbol_t symbol, double base) noexcept nogil:
    """A symbol's probability from p_0, given the base's."""
    return floor.unigram * tree.unigrams[symbol] + floor.base * base


cdef inline double combine(Tree tree, double shorter, double weighted_own) noexcept nogil:
    return weighted_own if tree.cells.layout.replaces else shorter + weighted_own


cdef inline double extend(
    Tree tree, const Context* context, symbol_t symbol, double shorter
) noexcept nogil:
    """p_k of a symbol, given p_(k-1)."""
    cdef double own
    if find_own(&tree.cells, context, symbol, &own):
        return combine(tree, context.backoff * shorter, own)
    return context.backoff * shorter
