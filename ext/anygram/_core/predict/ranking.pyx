"""A tree's likeliest next symbols, exactly, without a pass over the vocabulary.

A probability is a sum over p_0 and the path's tables of records. With n such terms, a symbol can
beat the worst of the best so far only if one term is at least an nth of that. Those are scored.
"""

cimport cython
from libc.math cimport log10
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport calloc, free

from anygram._core.common cimport MAX_CONTEXT, is_boundary, symbol_t
from anygram._core.heap cimport Entry, clear, offer, sort_best
from anygram._core.predict.tree cimport Path, Record, Tree, step_records
from anygram._core.predict.weights cimport weigh_any

cdef enum:
    FEW = 20  # a table of up to this many slots is scored whole, and is not one of the terms
    STRIDE = 32  # symbols whose p_0 is found together

cdef double MARGIN = 0.9999  # for rounding in the terms

cdef struct Search:
    const symbol_t* here
    Entry* best
    Py_ssize_t top
    uint8_t* scored  # a bit for each symbol
    double share  # of the worst of the best, that a term must reach
    int status


cdef inline void consider(Tree tree, Search* search, symbol_t symbol) noexcept nogil:
    cdef double p
    if symbol >= tree.size or is_boundary(symbol) or search.scored[symbol >> 3] >> (symbol & 7) & 1:
        return
    search.scored[symbol >> 3] |= 1 << (symbol & 7)
    search.status |= tree.score(search.here, &symbol, 1, &p)
    offer(search.best, search.top, Entry(p, symbol))


cdef inline float least_own(Tree tree, const Search* search, double weight) noexcept nogil:
    cdef double least = search.share * search.best[0].value / weight
    return <float>(log10(least) if tree.logarithmic else least)


@cython.final
cdef class Ranker:
    """`ceilings` fall, and bound p_0 of `symbols` in any context. A base reads only one symbol."""

    cdef Tree tree
    cdef const symbol_t[::1] symbols
    cdef const double[::1] ceilings

    def __init__(self, Tree tree not None, const symbol_t[::1] symbols, const double[::1] ceilings):
        cdef Py_ssize_t i
        if not symbols.shape[0] == ceilings.shape[0] == tree.size:
            raise ValueError("each symbol needs a ceiling")
        for i in range(tree.size):
            if symbols[i] >= tree.size:
                raise ValueError("an id is outside the vocabulary")
        self.tree, self.symbols, self.ceilings = tree, symbols, ceilings

    cdef void scan_floor(self, Search* search, double weight) noexcept nogil:
        cdef symbol_t context[STRIDE + 1]
        cdef double base[STRIDE]
        cdef double p
        cdef Py_ssize_t first = 0, count, i
        for i in range(STRIDE):
            context[i], base[i] = (search.here - 1)[0], 0
        while first < self.tree.size and (
            weight * self.ceilings[first] >= search.share * search.best[0].value
        ):
            count = min(self.tree.size - first, <Py_ssize_t>STRIDE)
            if self.tree.base is not None:
                search.status |= self.tree.base.score(
                    context + 1, &self.symbols[first], count, base
                )
            for i in range(count):
                p = self.tree.unigram[self.symbols[first + i]]
                p += self.tree.base_weight * (base[i] - p)
                if weight * p >= search.share * search.best[0].value:
                    consider(self.tree, search, self.symbols[first + i])
            first += count

    cdef void run(self, Search* search) noexcept nogil:
        cdef Path path
        cdef double weights[MAX_CONTEXT + 1]
        cdef const Record* records
        cdef uint32_t slot, slots
        cdef float least
        cdef int depth, terms = 1
        self.tree.walk(search.here, &path)
        weigh_any(self.tree, &path, weights)
        if not self.tree.logarithmic:  # there a probability is just one of the terms
            for depth in range(1, path.depth + 1):
                step_records(path.steps + depth, &slots)
                terms += slots > FEW
        search.share = MARGIN / terms
        for slot in range(search.top):
            consider(self.tree, search, self.symbols[slot])
        for depth in range(path.depth, 0, -1):
            records = step_records(path.steps + depth, &slots)
            least = least_own(self.tree, search, weights[depth])
            for slot in range(slots):
                if records[slot].own >= least or slots <= FEW:
                    consider(self.tree, search, records[slot].key)
                    least = least_own(self.tree, search, weights[depth])
        self.scan_floor(search, weights[0])

    def best(self, const symbol_t[::1] context, Py_ssize_t top):
        """Lists of the ids and probabilities of up to `top` possible symbols, best first."""
        self.tree.check(context, context.shape[0], context.shape[0])
        if not 1 <= top <= self.tree.size:
            raise ValueError("top is out of range")
        cdef Search search
        cdef Py_ssize_t i, found
        search.best = <Entry*>calloc(top * sizeof(Entry) + self.tree.size // 8 + 1, 1)
        if search.best == NULL:
            raise MemoryError
        search.here, search.top, search.status = &context[0] + context.shape[0], top, 0
        search.scored = <uint8_t*>(search.best + top)
        try:
            with nogil:
                clear(search.best, top)
                self.run(&search)
                found = sort_best(search.best, top)
            if search.status < 0:
                raise MemoryError
            return (
                [search.best[i].key for i in range(found)],
                [search.best[i].value for i in range(found)],
            )
        finally:
            free(search.best)
