"""Builds a shard's contexts and dishes by grouping its tokens on one more symbol at each depth."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

from anygram._core.arrays cimport Buffer, reserve
from anygram._core.common cimport BREAK, START, SURE_LEVELS, is_boundary, prefetch, symbol_t
from anygram._core.train.shard cimport Context, Dish, Token

cdef enum:
    # With no fixed order, repeats would make the index quadratic. Contexts followed by two or more
    # different symbols number fewer than the tokens, and are all kept up to DEEPEST. Those followed
    # by only one are kept for SURE_LEVELS more; past either limit each token has a leaf to itself.
    DEEPEST = 96
    LEAF_SPAN = 32  # how far past its context a token's span is measured, with no fixed order
    AHEAD = 16  # tokens between asking for the corpus's memory and reading it

cdef struct Item:
    uint32_t position
    symbol_t symbol
    uint32_t dish
    uint32_t dish_depth


cdef as_bytes(Buffer* array, Py_ssize_t itemsize):
    result = np.empty(array.count * itemsize, np.uint8)
    cdef uint8_t[::1] out = result
    with nogil:
        memcpy(&out[0], array.data, array.count * itemsize)
    return result


@cython.final
@cython.internal
cdef class Indexer:
    cdef const symbol_t* history
    cdef Token* tokens
    cdef Buffer contexts, dishes
    cdef uint32_t* tally  # by symbol; all zero between uses
    cdef uint32_t* latest_dish  # by symbol
    cdef symbol_t* keys  # by token: the next older symbol of its context
    cdef uint32_t* groups  # by token: scratch for the distinct keys, then the sizes of the children
    cdef int max_depth, borrowed
    cdef uint32_t least  # tokens that a context or dish needs in order to be stored
    cdef bint unbounded

    def __dealloc__(self):
        free(self.contexts.data)
        free(self.dishes.data)

    cdef int grow(
        self, Item* items, Item* spare, uint32_t first, uint32_t end, int depth, uint32_t parent,
        symbol_t symbol, int sure,
    ) noexcept nogil:
        """Adds the context of the items from first to end, and then its descendants."""
        if reserve(&self.contexts, 1, sizeof(Context)) < 0:
            return -1
        if reserve(&self.dishes, end - first, sizeof(Dish)) < 0:
            return -1
        cdef uint32_t index = self.contexts.count, i, size
        cdef Context* context = <Context*>self.contexts.data + index
        self.contexts.count += 1
        context.parent, context.symbol, context.depth = parent, symbol, depth
        context.first_token, context.end_token, context.first_dish = first, end, self.dishes.count
        sure = sure + 1 if self.add_dishes(items + first, end - first, depth) else 0
        context.end_dish = self.dishes.count

        if depth == self.max_depth or (depth > 0 and symbol == START):
            context.first_child_token = end
            for i in range(first, end):
                self.finish(i, items + i, index, depth, BREAK)
            return 0

        cdef uint32_t least = 1 if depth + 1 < self.borrowed else self.least
        cdef uint32_t child = self.group(items, spare, first, end, depth, least)
        if self.unbounded and depth + 1 >= self.borrowed:
            if depth >= DEEPEST or sure > SURE_LEVELS:
                child = end
        context.first_child_token = child
        for i in range(first, child):
            self.finish(i, spare + i, index, depth, self.older(spare + i, depth))
        while child < end:
            size = self.groups[child]
            symbol = self.older(spare + child, depth)
            if self.grow(spare, items, child, child + size, depth + 1, index, symbol, sure) < 0:
                return -1
            child += size
        return 0

    cdef inline symbol_t older(self, const Item* item, int depth) noexcept nogil:
        return self.history[item.position - depth - 1]

    cdef inline bint add_dishes(self, Item* items, uint32_t count, int depth) noexcept nogil:
        """Stores the dishes of a context, and says whether its tokens all have one symbol."""
        cdef uint32_t least = 1 if depth == 0 or depth < self.borrowed else self.least
        cdef uint32_t first = self.dishes.count, made = first, i, occurrences, dish
        cdef Dish* dishes = <Dish*>self.dishes.data
        cdef uint32_t* tally = self.tally
        cdef symbol_t symbol
        for i in range(count):
            tally[items[i].symbol] += 1
        cdef bint sure = tally[items[0].symbol] == count and depth >= self.borrowed
        for i in range(count):
            # Written without branches: a dish that is not wanted is overwritten by the next.
            symbol = items[i].symbol
            occurrences, tally[symbol] = tally[symbol], 0
            dishes[made] = Dish(items[i].dish, symbol, occurrences, 0, 0, 0, 0, 0)
            dish = made if occurrences >= least else self.latest_dish[symbol]
            self.latest_dish[symbol] = dish
            made += occurrences >= least
            items[i].dish_depth = depth if dish >= first else items[i].dish_depth
            items[i].dish = dish if dish >= first else items[i].dish
        self.dishes.count = made
        return sure

    cdef inline uint32_t group(
        self, const Item* items, Item* out, uint32_t first, uint32_t end, int depth, uint32_t least
    ) noexcept nogil:
        """Copies the items, grouped by their next older symbol, with those of no child in front.

        Returns where the children's begin; `groups` holds each child's size at its first item.
        """
        cdef uint32_t* tally = self.tally
        cdef uint32_t* keys = self.keys
        cdef uint32_t* distinct = self.groups + first
        cdef uint32_t i, count = 0, size, front = first, back = end
        cdef symbol_t key
        cdef bint stored
        for i in range(first, end):
            if i + AHEAD < end:
                prefetch(self.history + items[i + AHEAD].position - depth - 1)
            key = self.older(items + i, depth)
            key = 0 if key == BREAK else key + 1
            keys[i], distinct[count] = key, key
            count += tally[key] == 0
            tally[key] += 1
        for i in range(count):
            key = distinct[i]
            size = tally[key]
            stored = (size >= least) & (key != 0)
            back -= size if stored else 0
            tally[key] = back if stored else front
            front += 0 if stored else size
        for i in range(first, end):
            out[tally[keys[i]]] = items[i]
            tally[keys[i]] += 1
        # Children were laid from the back in the order of `distinct`, which `keys` now keeps.
        memcpy(keys + first, distinct, count * sizeof(uint32_t))
        back = front
        for i in range(count, 0, -1):
            key = keys[first + i - 1]
            if tally[key] > front:
                self.groups[back], back = tally[key] - back, tally[key]
            tally[key] = 0
        return front

    cdef inline void finish(
        self, uint32_t index, const Item* item, uint32_t context, int depth, symbol_t leaf
    ) noexcept nogil:
        cdef const symbol_t* here = self.history + item.position
        cdef int span = depth, limit = depth + LEAF_SPAN if self.unbounded else self.max_depth
        if leaf != BREAK:
            span += 1
            while span < limit and not is_boundary(here[-span]) and here[-span - 1] != BREAK:
                span += 1
        self.tokens[index] = Token(
            item.position, item.dish, context, leaf, item.dish_depth, depth, span, 0
        )


def index(
    const symbol_t[::1] history, const symbol_t[::1] symbols, const uint32_t[::1] positions,
    Token[::1] tokens, Py_ssize_t size, int max_depth, bint unbounded, int borrowed, uint32_t least,
):
    """Fills tokens, and returns the bytes of the contexts and of the dishes.

    Ids are below `size`. All the positions share their first `borrowed` contexts, root included.
    """
    cdef uint32_t count = positions.shape[0], i
    cdef uint32_t[:, ::1] by_symbol = np.zeros((2, size + 1), np.uint32)
    cdef uint32_t[:, ::1] by_token = np.empty((2, count), np.uint32)
    cdef uint32_t[:, ::1] buffers = np.empty((2, 4 * <Py_ssize_t>count), np.uint32)
    cdef Item* items = <Item*>&buffers[0, 0]
    cdef Indexer indexer = Indexer()
    cdef int status
    indexer.history, indexer.tokens = &history[0], &tokens[0]
    indexer.tally, indexer.latest_dish = &by_symbol[0, 0], &by_symbol[1, 0]
    indexer.keys, indexer.groups = &by_token[0, 0], &by_token[1, 0]
    indexer.max_depth, indexer.unbounded = max_depth, unbounded
    indexer.borrowed, indexer.least = borrowed, least
    with nogil:
        for i in range(count):
            items[i] = Item(positions[i], symbols[positions[i]], 0, 0)
        status = indexer.grow(items, <Item*>&buffers[1, 0], 0, count, 0, 0, BREAK, 0)
    if status < 0:
        raise MemoryError
    return as_bytes(&indexer.contexts, sizeof(Context)), as_bytes(&indexer.dishes, sizeof(Dish))
