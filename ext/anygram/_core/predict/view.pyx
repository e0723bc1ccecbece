"""A predictor seen through maps of its symbols, and with a gap before its context.

p(w | h) = shares[w] * p_part(targets[w] | contexts[h], less its latest `gap` symbols).

With maps to classes, it is the class n-gram of Brown et al. (1992).
"""

cimport cython
from libc.stdlib cimport calloc, free, malloc

import numpy as np

from anygram._core.arrays cimport Buffer, append, count_up_to, next_place, open_groups
from anygram._core.common cimport BREAK, MAX_CONTEXT, START, UNKNOWN, is_boundary, symbol_t
from anygram._core.predict.predictor cimport Bare, Predictor, context_length
from anygram._core.rng cimport Rng, uniform

cdef enum:
    BATCH = 1024


cdef void shift(
    const symbol_t* ids, Py_ssize_t count, const symbol_t* contexts, int gap, symbol_t* out
) noexcept nogil:
    """out[i] is the id `gap` before i, mapped, or the latest boundary if that is no further."""
    cdef Py_ssize_t i, since = 0
    cdef symbol_t boundary = BREAK
    for i in range(count):
        if is_boundary(ids[i]):
            boundary, since = ids[i], 0
        else:
            since += 1
        if since <= gap:
            out[i] = boundary
        else:
            out[i] = contexts[ids[i - gap]] if contexts else ids[i - gap]


cdef const symbol_t* checked(
    const symbol_t[::1] table, Py_ssize_t size, Predictor part
) except? NULL:
    if table is None:
        return NULL
    if table.shape[0] != size or np.max(table) >= part.size:
        raise ValueError("a map does not fit the two vocabularies")
    if table[START] != START or np.count_nonzero(np.equal(table, START)) != 1:
        raise ValueError("a map must take <s>, and nothing else, to <s>")
    return &table[0]


@cython.final
cdef class View(Predictor):
    """A class n-gram, a skip n-gram, or a model in a larger vocabulary than its own."""

    def __init__(
        self, Predictor part not None, Py_ssize_t size, const symbol_t[::1] contexts=None,
        const symbol_t[::1] targets=None, const double[::1] shares=None, int gap=0,
    ):
        if not 3 <= size < BREAK or not 0 <= gap < MAX_CONTEXT:
            raise ValueError("the view's size or gap is out of range")
        if (contexts is None and size > part.size) or (targets is None and size != part.size):
            raise ValueError("the view needs a map to its part's vocabulary")
        if (targets is None) != (shares is None) or (shares is not None and len(shares) != size):
            raise ValueError("the view needs a share for each symbol that it maps")
        self.contexts, self.targets = checked(contexts, size, part), checked(targets, size, part)
        self.part, self.size, self.gap = part, size, gap
        self.reach, self.traits = min(max(part.reach, 1) + gap, <int>MAX_CONTEXT), part.traits
        self.arrays = [contexts, targets, shares]
        if targets is not None:
            self.shares = &shares[0]
            group_members(self)

    cdef const symbol_t* inner_context(
        self, const symbol_t* here, Py_ssize_t more, symbol_t* buffer
    ) noexcept nogil:
        cdef Py_ssize_t back = 1
        if self.contexts == NULL and self.targets == NULL and self.gap == 0:
            return here
        while back < MAX_CONTEXT and not is_boundary(here[-back]):
            back += 1
        shift(here - back, back + more, self.contexts, self.gap, buffer + LEAD - back)
        buffer[LEAD - back - 1] = BREAK
        return buffer + LEAD

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef symbol_t buffer[LEAD + BATCH]
        cdef symbol_t mapped[BATCH]
        cdef const symbol_t* inner
        cdef const symbol_t* asked
        cdef Py_ssize_t i, size
        while count > 0:
            size = min(count, <Py_ssize_t>BATCH)
            if is_boundary(symbols[0]):  # it may open the array, with nothing before it to read
                size, out[0] = 1, 1
            else:
                if self.targets:
                    shift(symbols, size, self.targets, 0, mapped)
                inner = self.inner_context(here, size - 1, buffer)
                asked = symbols if self.targets == NULL else mapped
                if self.part.score(inner, asked, size, out) < 0:
                    return -1
                for i in range(size if self.targets else 0):
                    if not is_boundary(symbols[i]):
                        out[i] *= self.shares[symbols[i]]
            here, symbols, out, count = here + size, symbols + size, out + size, count - size
        return 0

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef symbol_t buffer[LEAD]
        cdef const symbol_t* inner = self.inner_context(here, 0, buffer)
        cdef Py_ssize_t symbol
        if self.targets == NULL:
            return self.part.spread(inner, weight, out)
        cdef double* mass = <double*>calloc(self.part.size, sizeof(double))
        if mass == NULL or self.part.spread(inner, weight, mass) < 0:
            free(mass)
            return -1
        for symbol in range(self.size):
            out[symbol] += self.shares[symbol] * mass[self.targets[symbol]]
        free(mass)
        return 0

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef symbol_t buffer[LEAD]
        cdef symbol_t mapped[BATCH]
        cdef const symbol_t* inner = self.inner_context(here, 0, buffer)
        cdef Py_ssize_t i, size
        if self.targets == NULL:
            return self.part.score_each(inner, symbols, count, out)
        while count > 0:
            size = min(count, <Py_ssize_t>BATCH)
            shift(symbols, size, self.targets, 0, mapped)
            if self.part.score_each(inner, mapped, size, out) < 0:
                return -1
            for i in range(size):
                out[i] *= self.shares[symbols[i]]
            symbols, out, count = symbols + size, out + size, count - size
        return 0

    cdef int score_rows(self, Bare bare, double* out) noexcept nogil:
        if self.targets == NULL:
            return Predictor.score_rows(self, bare, out)
        cdef Py_ssize_t i, cells = bare.count * bare.width, count = bare.edges[bare.count]
        cdef symbol_t* mapped = <symbol_t*>malloc((cells + count) * sizeof(symbol_t))
        if mapped == NULL:
            return -1
        shift(bare.rows, cells, self.contexts, self.gap, mapped)
        shift(bare.symbols, count, self.targets, 0, mapped + cells)
        cdef int status = self.part.score_rows(
            Bare(mapped, bare.width, bare.count, bare.edges, mapped + cells), out
        )
        for i in range(count if status == 0 else 0):
            out[i] *= self.shares[bare.symbols[i]]
        free(mapped)
        return status

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        cdef symbol_t buffer[LEAD]
        cdef const symbol_t* inner = self.inner_context(here, 0, buffer)
        if self.targets == NULL:
            return self.part.nominate(inner, least, symbols)
        cdef Buffer targets = Buffer(NULL, 0, 0)
        cdef int status = self.part.nominate(inner, least, &targets)
        cdef symbol_t target, slot
        cdef Py_ssize_t i
        cdef double mass
        for i in range(targets.count if status == 0 else 0):
            target = (<symbol_t*>targets.data)[i]
            if target >= self.part.size or target == START:
                continue
            status |= self.part.score_each(inner, &target, 1, &mass)
            for slot in range(self.firsts[target], self.firsts[target + 1]):
                if mass * self.shares[self.members[slot]] >= least:
                    status |= append(symbols, self.members + slot, 1, sizeof(symbol_t))
        free(targets.data)
        return status

    cdef void describe(self, const symbol_t* here, float* out) noexcept nogil:
        cdef symbol_t buffer[LEAD]
        self.part.describe(self.inner_context(here, 0, buffer), out)

    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil:
        """The part's, counted from the symbol predicted and so across the gap."""
        cdef symbol_t buffer[LEAD + 1]
        cdef double inner[LEAD]
        cdef int k, most = context_length(here, self.reach)
        cdef const symbol_t* context = self.inner_context(here, 0, buffer)
        if context != here:
            buffer[LEAD] = self.targets[here[0]] if self.targets else here[0]
        cdef int longest = self.part.lengths(context, -1, inner)
        for k in range(most + 1):
            posterior[k] = 0
        for k in range(longest + 1):
            posterior[min(k + self.gap, most) if k else 0] += inner[k]
        return most if longest >= 0 else -1

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        cdef symbol_t buffer[LEAD]
        cdef int target = self.part.draw(self.inner_context(here, 0, buffer), rng, depth)
        if target < 0 or self.targets == NULL:
            return target
        cdef symbol_t low = self.firsts[target], high = self.firsts[target + 1]
        if low == high:
            return UNKNOWN
        cdef double level = uniform(rng) * self.totals[high - 1]
        return self.members[low + count_up_to(self.totals + low, high - low - 1, level)]


cdef int group_members(View view) except -1:
    """Sorts the symbols by target, by counting, so that a draw can choose among a target's."""
    cdef symbol_t[::1] firsts = np.zeros(view.part.size + 1, np.uint32)
    cdef symbol_t[::1] members = np.empty(view.size, np.uint32)
    cdef double[::1] totals = np.empty(view.size)
    cdef Py_ssize_t symbol, slot
    for symbol in range(view.size):
        firsts[view.targets[symbol] + 1] += 1
    open_groups(&firsts[1], view.part.size)
    for symbol in range(view.size):
        members[next_place(&firsts[1], view.targets[symbol])] = symbol
    for slot in range(view.size):
        totals[slot] = view.shares[members[slot]]
        if slot > firsts[view.targets[members[slot]]]:
            totals[slot] += totals[slot - 1]
    view.arrays += [firsts, members, totals]
    view.firsts, view.members, view.totals = &firsts[0], &members[0], &totals[0]
    return 0
