"""Turns a shard's mean counts into nodes of the frozen tree."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram._core.common cimport BREAK, SYMBOL_BITS
from anygram._core.predict.nodes cimport NodeWriter
from anygram._core.train.shard cimport Context, Hyper, Shard, Token, own_levels
from anygram._core.predict.tree cimport WEIGHT_CODES, WEIGHT_ONE, Child, Record


@cython.final
cdef class Freezer:
    cdef Shard shard
    cdef NodeWriter writer
    cdef const Hyper* hyper
    cdef const double[:, ::1] sums  # by dish: customers, and tables
    cdef const float[:, ::1] visits  # by context: stops and passes; empty for a fixed order
    cdef const float[::1] survivals
    cdef int64_t[::1] first_survival  # by token
    cdef double scale  # from sums to means
    cdef const uint32_t[::1] prune  # by depth: n-grams seen no more often are dropped
    cdef const uint32_t[:, ::1] grafts  # context, symbol or leaf key, and target; by context
    cdef Py_ssize_t grafts_left
    cdef Child* children  # a stack of the children that await their parent
    cdef uint32_t* parents  # beside each child
    cdef Py_ssize_t waiting
    cdef Record* records
    cdef double* masses  # beside each record, before it is normalised
    cdef double[::1] unigram
    cdef double root_backoff
    cdef bint variable

    cdef inline double survival(self, uint32_t index, int depth) noexcept nogil:
        """The mean number of customers that a token has at one of its own levels."""
        if not self.variable:
            return 1
        depth -= self.shard.tokens[index].dish_depth + 1
        return self.scale * self.survivals[self.first_survival[index] + depth]

    cdef inline void push(self, uint32_t parent, uint32_t key, uint32_t target) noexcept nogil:
        self.children[self.waiting], self.parents[self.waiting] = Child(key, target), parent
        self.waiting += 1

    cdef inline void push_leaves(self, uint32_t index) noexcept nogil:
        """Tokens cut off with the same older symbol are neighbours, and become one leaf."""
        cdef const Context* context = &self.shard.contexts[index]
        cdef const Token* tokens = &self.shard.tokens[0]
        cdef uint32_t i = context.first_token, first, code
        cdef double customers
        while i < context.first_child_token:
            first, customers = i, 0
            if tokens[i].leaf == BREAK or self.prune[context.depth + 1]:
                i += 1
                continue
            while i < context.first_child_token and tokens[i].leaf == tokens[first].leaf:
                if tokens[i].dish == tokens[first].dish:
                    customers += self.survival(i, context.depth + 1)
                i += 1
            # However light, a leaf stays: decoders rely on every short context being there.
            code = <uint32_t>min(sqrt(customers) * <double>WEIGHT_ONE + 1.5, WEIGHT_CODES - 1.0)
            self.push(index, tokens[first].leaf | code << SYMBOL_BITS, tokens[first].position)

    cdef int write(self, uint32_t index) noexcept nogil:
        """Writes a context as a node, and leaves it on the stack in place of its children."""
        cdef const Context* context = &self.shard.contexts[index]
        cdef const Hyper* hyper = self.hyper + context.depth
        cdef const Token* token
        cdef uint32_t i, count = 0, threshold = self.prune[context.depth]
        cdef double customers, total = 0, kept = 0, stop = 0
        for i in range(context.first_dish, context.end_dish):
            customers = self.scale * self.sums[i, 0]
            self.records[count].key = self.shard.dishes[i].symbol
            self.masses[count] = customers - hyper.discount * self.scale * self.sums[i, 1]
            total += customers
            count += self.shard.dishes[i].occurrences > threshold
        for i in range(context.first_token, context.end_token):
            token = &self.shard.tokens[i]
            if token.dish_depth < context.depth:
                customers = self.survival(i, context.depth)
                self.records[count].key = self.shard.dishes[token.dish].symbol
                self.masses[count] = customers * (1 - hyper.discount)
                total += customers
                count += threshold == 0

        # A context that holds less than one customer on average mostly holds one or none.
        cdef double weight = hyper.strength + max(total, 1.0)
        for i in range(count):
            kept += self.masses[i]
            self.records[i].own = <float>(self.masses[i] / weight)
        cdef double backoff = max(weight - kept, 0.0) / weight
        if self.variable:
            stop = self.scale * self.visits[index, 0] + hyper.alpha
            stop /= stop + self.scale * self.visits[index, 1] + hyper.beta
        if context.depth == 0:
            for i in range(count):
                self.unigram[self.records[i].key] = self.masses[i] / weight
            self.root_backoff, count = backoff, 0

        cdef Py_ssize_t first = self.waiting
        while first > 0 and self.parents[first - 1] == index:
            first -= 1
        cdef uint32_t children = self.waiting - first
        self.waiting = first
        if context.depth and children == 0 and count == 0:
            return 0
        cdef int64_t address = self.writer.write(
            self.children + first, children, self.records, count, <float>backoff, <float>stop
        )
        self.push(context.parent, context.symbol, <uint32_t>address)
        return -1 if address < 0 else 0

    cdef int run(self) noexcept nogil:
        cdef Py_ssize_t index, i, level = 0
        if self.variable:
            for i in range(self.shard.tokens.shape[0]):
                self.first_survival[i] = level
                level += own_levels(&self.shard.tokens[i])
        for index in range(self.shard.contexts.shape[0] - 1, max(self.shard.borrowed - 2, -1), -1):
            if self.shard.tokens.shape[0]:
                self.push_leaves(index)
            while self.grafts_left and self.grafts[self.grafts_left - 1, 0] == index:
                self.grafts_left -= 1
                self.push(index, self.grafts[self.grafts_left, 1], self.grafts[self.grafts_left, 2])
            if index >= self.shard.borrowed and self.write(index) < 0:
                return -1
        return 0


def freeze(
    Shard shard, const double[:, ::1] sums, const float[:, ::1] visits, const float[::1] survivals,
    int samples, const double[:, ::1] hyper, const uint32_t[::1] prune,
    const uint32_t[:, ::1] grafts, int64_t origin, double[::1] unigram,
):
    """Returns the cells of a shard's own contexts, the cells that point to them, and a weight.

    If the shard has the root, its own mass goes into `unigram` and the weight is its back-off.
    Addresses begin at `origin`. `grafts` are further children, from shards frozen before.
    """
    cdef Py_ssize_t room = shard.tokens.shape[0] + shard.contexts.shape[0] + grafts.shape[0] + 1
    cdef Py_ssize_t most = shard.tokens.shape[0] + shard.contexts[0].end_dish + 1
    stack = np.empty((room, 2), np.uint32)
    cdef uint32_t[:, ::1] children = stack
    cdef uint32_t[::1] parents = np.empty(room, np.uint32)
    cdef uint32_t[:, ::1] records = np.empty((most, 2), np.uint32)
    cdef double[::1] masses = np.empty(most)
    cdef Freezer freezer = Freezer()
    cdef int status
    freezer.shard, freezer.writer, freezer.unigram = shard, NodeWriter(origin), unigram
    freezer.hyper, freezer.prune = <const Hyper*>&hyper[0, 0], prune
    freezer.sums, freezer.visits, freezer.survivals = sums, visits, survivals
    freezer.scale, freezer.variable = 1.0 / samples, visits.shape[0] > 0
    freezer.first_survival = np.empty(shard.tokens.shape[0], np.int64)
    freezer.grafts, freezer.grafts_left = grafts, grafts.shape[0]
    freezer.children, freezer.parents = <Child*>&children[0, 0], &parents[0]
    freezer.records, freezer.masses = <Record*>&records[0, 0], &masses[0]
    with nogil:
        status = freezer.run()
    if status < 0:
        raise MemoryError
    return freezer.writer.finish(), stack[:freezer.waiting].copy(), freezer.root_backoff
