"""Builds the trie that prefixes.pxd describes."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free

import numpy as np


@cython.final
cdef class Trie:
    """Takes distinct keys in rising order, each with a symbol, a value and whether it is listed."""

    def __cinit__(
        self,
        list keys not None,
        const int32_t[::1] symbols,
        const double[::1] values,
        const uint8_t[::1] listed,
    ):
        cdef const uint8_t[::1] data = b"".join(keys) + b"\0"
        cdef const int64_t[::1] starts = np.cumsum([0, *map(len, keys)], dtype=np.int64)
        if not len(keys) == symbols.shape[0] == values.shape[0] == listed.shape[0]:
            raise ValueError("each key needs a symbol, a value and a flag")
        if data.shape[0] >= 2**31:
            raise MemoryError
        self.nodes = <Prefix*>calloc(data.shape[0], sizeof(Prefix))
        self.edges = <uint8_t*>calloc(data.shape[0] + 1, 1)
        if self.nodes == NULL or self.edges == NULL:
            raise MemoryError
        # Each node's first key, the key after its last, and its depth.
        cdef int32_t[:, ::1] spans = np.zeros((data.shape[0], 3), np.int32)
        cdef int32_t node = 0, count = 1, key, depth
        cdef uint8_t byte
        cdef Prefix* prefix
        spans[ROOT, 1] = len(keys)
        with nogil:
            while node < count:
                prefix, depth = self.nodes + node, spans[node, 2]
                prefix.first, prefix.symbol, prefix.best = count, -1, -INFINITY
                for key in range(spans[node, 0], spans[node, 1]):
                    if listed[key] > prefix.leads or (
                        listed[key] == prefix.leads and values[key] > prefix.best
                    ):
                        prefix.leads, prefix.best = listed[key], <float>values[key]
                    if starts[key] + depth >= starts[key + 1]:
                        prefix.symbol, prefix.listed = symbols[key], listed[key]
                        continue
                    byte = data[starts[key] + depth]
                    if prefix.children == 0 or self.edges[count - 1] != byte:
                        self.edges[count], spans[count, 0], spans[count, 2] = byte, key, depth + 1
                        prefix.children += 1
                        count += 1
                    spans[count - 1, 1] = key + 1
                node += 1

    def __dealloc__(self):
        free(self.nodes)
        free(self.edges)
