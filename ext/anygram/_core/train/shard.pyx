"""The kernels' view of a shard's arrays."""


cdef class Shard:
    def __init__(self, tokens, contexts, restaurants, dishes, bins, depths, endings, int borrowed):
        self.tokens, self.contexts, self.restaurants = tokens, contexts, restaurants
        self.dishes, self.bins, self.depths = dishes, bins, depths
        self.endings, self.borrowed = endings, borrowed
