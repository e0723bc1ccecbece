"""Turns a shard's mean counts into nodes of the frozen tree.

With c_w customers at t_w tables, own(w) = (c_w - d t_w) / (strength + c), and the rest backs off
(Teh 2006). A context with a stops and b passes stops with probability
(a + alpha) / (a + b + alpha + beta) (Mochihashi and Sumita 2007).
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t, uint32_t, uint64_t

import numpy as np

from anygram._core.common cimport BREAK, MAX_CONTEXT, START, is_boundary, prefetch, symbol_t
from anygram._core.predict.nodes cimport COUNTS, EXACT, NARROW, Header, Leaf, NodeWriter
from anygram._core.train.shard cimport (
    Context, Dish, Hyper, Shard, Token, own_levels, stop_chance, stop_prior,
)

cdef enum:
    PHRASE_SHARE = 8  # a record's count is kept if it is at least this fraction of its context's
    WELL_KNOWN = 64  # occurrences a record, past which rounding to a byte would be the main error
    AHEAD = 12  # tokens between asking for the text's memory and reading it

cdef struct Selection:  # training/trees/freezing.py explains these
    double worth
    uint32_t rare
    int leaf_depth
    bint rounded

cdef struct Above:
    # What a context needs of those above it.
    double reach  # the probability that a token gets to it
    uint64_t occurrences  # of its parent
    bint after_rare  # its latest symbol is rare


@cython.final
@cython.internal
cdef class Freezer:
    cdef Shard shard
    cdef NodeWriter writer
    cdef const symbol_t[::1] history
    cdef const Hyper* hyper
    cdef Hyper reported  # the stop prior by which a retuned tree reports lengths
    cdef const double[:, ::1] sums  # by dish: customers, and tables
    cdef const float[:, ::1] visits  # by context: stops and passes; empty for a fixed order
    cdef const float[::1] survivals
    cdef int64_t[::1] first_survival  # by token
    cdef double scale  # from sums to means
    cdef const uint32_t[::1] prune  # by depth: n-grams seen no more often are dropped
    cdef Selection selection
    cdef const uint64_t[:, ::1] grafts  # from shards frozen before; see `freeze`
    cdef const int64_t[::1] first_graft  # by context
    cdef uint64_t[:, ::1] loose  # the leaves of the shard's home, which is not written here
    cdef Py_ssize_t loose_count
    cdef double[::1] unigram
    cdef int64_t[::1] ngrams  # by depth
    cdef double root_backoff
    cdef int max_depth
    cdef bint variable, counted

    cdef inline double survival(self, uint32_t index, int depth) noexcept nogil:
        """The mean number of customers that a token has at one of its own levels."""
        if not self.variable:
            return 1
        depth -= self.shard.tokens[index].dish_depth + 1
        return self.scale * self.survivals[self.first_survival[index] + depth]

    cdef inline uint64_t occurrences(self, const Context* context) noexcept nogil:
        cdef uint64_t total = 0
        cdef uint32_t i
        if self.shard.tokens.shape[0] and context.depth >= <uint32_t>self.shard.borrowed:
            return context.end_token - context.first_token
        for i in range(context.first_dish, context.end_dish):  # as all shards have them
            total += self.shard.dishes[i].occurrences
        return total

    cdef inline bint is_rare(self, uint32_t dish, int depth) noexcept nogil:
        if self.shard.dishes[dish].occurrences >= self.selection.rare:
            return False
        for _ in range(depth):
            dish = self.shard.dishes[dish].parent
        return self.shard.dishes[dish].occurrences < self.selection.rare

    cdef inline bint helps(
        self, double own, uint64_t seen, uint64_t context_seen, uint64_t shorter_seen,
        const Above* above,
    ) noexcept nogil:
        """Whether the relative entropy that a record saves, over all its context's tokens, is
        worth its bytes. Without it, the symbol has about its other share of the shorter context."""
        if self.selection.worth == 0:
            return True
        cdef double added = above.reach * own
        cdef double without = (shorter_seen - seen + 0.25) / (above.occurrences + 1.0)
        if context_seen * added * added < 2 * without * self.selection.worth:  # a bound on it
            return False
        return context_seen * (
            (added + without) * log(1 + added / without) - added
        ) >= self.selection.worth

    cdef void add_leaf(
        self, symbol_t older, int depth, uint32_t position, symbol_t symbol, double customers
    ) noexcept nogil:
        cdef symbol_t tail[MAX_CONTEXT]
        cdef const symbol_t* oldest = &self.history[position] - depth
        cdef int length = 0
        cdef int most = min(self.writer.layout.leaf_tail, self.selection.leaf_depth - depth)
        while length < most and not is_boundary(oldest[0]) and (oldest - 1)[0] != BREAK:
            oldest -= 1
            tail[length], length = oldest[0], length + 1
        for most in range(depth, depth + length + 1):
            self.ngrams[most] += 1
        cdef Leaf leaf = Leaf(symbol, customers, position, length, &tail[0], NULL)
        self.writer.add_leaf(older, depth, &leaf)

    cdef void add_leaves(self, uint32_t index, const Above* above) noexcept nogil:
        """Tokens cut off with the same older symbol are neighbours, and become one leaf."""
        cdef const Context* context = &self.shard.contexts[index]
        cdef const Hyper* hyper = self.hyper + context.depth + 1
        cdef const Token* token
        cdef const Dish* dish
        cdef uint32_t i = context.first_token, first
        cdef double customers
        cdef uint64_t* row
        while i < context.first_child_token:
            token, first, customers = &self.shard.tokens[i], i, 0
            if i + AHEAD < self.shard.tokens.shape[0]:
                prefetch(&self.history[token[AHEAD].position] - 4)
            while i < context.first_child_token and self.shard.tokens[i].leaf == token.leaf:
                if self.shard.tokens[i].dish == token.dish and token.leaf != BREAK:
                    customers += self.survival(i, context.depth + 1)
                i += 1
            dish = &self.shard.dishes[token.dish]
            if token.leaf == BREAK:
                continue
            if i == first + 1 and self.is_rare(token.dish, token.dish_depth):
                continue
            if not self.helps(
                customers * (1 - hyper.discount) / (hyper.strength + max(customers, 1.0)), 1, 1,
                dish.occurrences if token.dish_depth == context.depth else 1, above,
            ):
                continue
            if index < <uint32_t>self.shard.borrowed:
                row = &self.loose[self.loose_count, 0]
                row[0], row[1], row[2] = token.leaf, token.position, dish.symbol
                (<double*>row)[3] = customers
                self.loose_count += 1
            else:
                self.add_leaf(token.leaf, context.depth + 1, token.position, dish.symbol, customers)

    cdef void write(
        self, uint32_t index, Py_ssize_t mark, Header header, const Above* above
    ) noexcept nogil:
        cdef const Context* context = &self.shard.contexts[index]
        cdef const Hyper* hyper = self.hyper + context.depth
        cdef const Token* token
        cdef const Dish* dish
        cdef uint32_t i, end, count = 0, threshold = self.prune[context.depth]
        cdef int64_t alone = context.end_token - context.first_token
        cdef double own, customers = 0, kept = 0
        cdef bint ends_phrases = self.variable or header.depth == self.max_depth or (
            context.symbol == START
        )
        for i in range(context.first_dish, context.end_dish):
            customers += self.scale * self.sums[i, 0]
            alone -= self.shard.dishes[i].occurrences
        end = context.first_token  # of the tokens whose dish here is their own
        while alone > 0:
            if self.shard.tokens[end].dish_depth < context.depth:
                customers, alone = customers + self.survival(end, context.depth), alone - 1
            end += 1
        # A context that holds less than one customer on average mostly holds one or none.
        header.scale = 1 / (hyper.strength + max(customers, 1.0))

        for i in range(context.first_dish, context.end_dish):
            dish = &self.shard.dishes[i]
            own = header.scale * self.scale * (self.sums[i, 0] - hyper.discount * self.sums[i, 1])
            if dish.occurrences <= threshold:
                continue
            if context.depth == 0:
                self.unigram[dish.symbol], kept = own, kept + own
                continue
            if dish.occurrences == 1 and above.after_rare and self.is_rare(i, context.depth):
                continue
            if self.helps(
                own, dish.occurrences, header.occurrences,
                self.shard.dishes[dish.parent].occurrences, above,
            ):
                self.writer.add_record(
                    dish.symbol, self.sums[i, 0] if self.counted else own, dish.occurrences * (
                        ends_phrases and dish.occurrences > 1
                        and PHRASE_SHARE * <uint64_t>dish.occurrences >= header.occurrences
                    ),
                )
                kept, count = kept + own, count + 1
        for i in range(context.first_token, end if threshold == 0 else 0):
            token = &self.shard.tokens[i]
            if token.dish_depth >= context.depth:
                continue
            dish = &self.shard.dishes[token.dish]
            own = header.scale * self.survival(i, context.depth) * (1 - hyper.discount)
            if not (above.after_rare and self.is_rare(token.dish, token.dish_depth)) and self.helps(
                own, 1, header.occurrences,
                dish.occurrences if token.dish_depth + 1U == context.depth else 1, above,
            ):
                self.writer.add_record(dish.symbol, 1 if self.counted else own, 0)
                kept, count = kept + own, count + 1

        header.backoff = max(1 - kept, 0.0)
        self.ngrams[context.depth] += count
        if context.depth == 0:
            self.root_backoff = header.backoff
        elif self.writer.is_empty(mark):
            return
        if self.counted:
            header.weights = COUNTS
        elif self.selection.rounded and header.occurrences < WELL_KNOWN * <uint64_t>count:
            header.weights = NARROW
        elif self.selection.rounded and count == 0 and context.depth:
            header.weights = NARROW
        self.writer.close(context.symbol, mark, header)

    cdef Py_ssize_t visit(self, Py_ssize_t index, Above above) noexcept nogil:
        """Writes a context's subtree, and returns the index of the context after it."""
        cdef const Context* context = &self.shard.contexts[index]
        cdef Header header = Header(EXACT, context.depth, 1, 0, 0, self.occurrences(context), 0)
        cdef Py_ssize_t i, child = index + 1, mark = self.writer.mark()
        cdef const uint64_t* graft
        cdef double ending, stops, passes
        if self.variable:
            ending = 0.5 if self.writer.layout.retuned else self.shard.endings[index]
            stops, passes = self.scale * self.visits[index, 0], self.scale * self.visits[index, 1]
            header.stop = stop_chance(
                stop_prior(self.hyper + context.depth, ending), stops, stops + passes
            )
            header.ending = stop_chance(stop_prior(&self.reported, self.shard.endings[index]), 0, 0)
        if context.depth == 1:
            above.after_rare = header.occurrences < self.selection.rare and context.symbol != START
        cdef Above below = Above(
            above.reach * (1 - header.stop), header.occurrences, above.after_rare
        )
        while child < self.shard.contexts.shape[0] and self.shard.contexts[child].parent == index:
            child = self.visit(child, below)
        if self.grafts.shape[0]:
            for i in range(self.first_graft[index], self.first_graft[index + 1]):
                graft = &self.grafts[i, 0]
                if graft[2] == BREAK:
                    self.writer.graft(<symbol_t>graft[0], graft[1])
                else:
                    self.add_leaf(
                        <symbol_t>graft[0], context.depth + 1, <uint32_t>graft[1],
                        <symbol_t>graft[2], (<const double*>graft)[3],
                    )
        if self.shard.tokens.shape[0] and header.depth < self.selection.leaf_depth:
            self.add_leaves(<uint32_t>index, &below)
        if index >= self.shard.borrowed:
            self.write(<uint32_t>index, mark, header, &above)
        return child


def freeze(
    Shard shard, NodeWriter writer, const symbol_t[::1] history, const double[:, ::1] sums,
    const float[:, ::1] visits, const float[::1] survivals, int samples, const double[:, ::1] hyper,
    const uint32_t[::1] prune, Selection selection, int max_depth, tuple reported,
    const uint64_t[:, ::1] grafts, const int64_t[::1] first_graft, double[::1] unigram,
):
    """Writes a shard's own contexts. Returns its home's leaves, n-grams by depth, and a weight.

    If the shard has the root, its own mass goes into `unigram` and the weight is its back-off.
    A leaf, here and in `grafts`, is a row of its older symbol, its position, the symbol that
    followed and the bits of its customers. A grafted node has its address, and then BREAK.
    """
    cdef Freezer freezer = Freezer()
    cdef Py_ssize_t i, level = 0
    loose = np.empty((shard.tokens.shape[0] if shard.borrowed else 0, 4), np.uint64)
    ngrams = np.zeros(MAX_CONTEXT + 1, np.int64)
    freezer.shard, freezer.writer, freezer.history = shard, writer, history
    freezer.hyper, freezer.prune, freezer.selection = <const Hyper*>&hyper[0, 0], prune, selection
    freezer.reported.alpha, freezer.reported.beta = reported
    freezer.sums, freezer.visits, freezer.survivals = sums, visits, survivals
    freezer.scale, freezer.variable = 1.0 / samples, visits.shape[0] > 0
    freezer.counted, freezer.max_depth = writer.codebook is not None, max_depth
    freezer.first_survival = np.empty(shard.tokens.shape[0] * freezer.variable, np.int64)
    freezer.grafts, freezer.first_graft = grafts, first_graft
    freezer.loose, freezer.ngrams, freezer.unigram = loose, ngrams, unigram
    with nogil:
        for i in range(freezer.first_survival.shape[0]):
            freezer.first_survival[i] = level
            level += own_levels(&shard.tokens[i])
        freezer.visit(0, Above(1, 0, False))
    return loose[:freezer.loose_count].copy(), ngrams, freezer.root_backoff
