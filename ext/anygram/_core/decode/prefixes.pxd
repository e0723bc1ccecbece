"""A trie of spellings, which tells a search what an unfinished word may still become."""

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memchr

cdef enum:
    ROOT = 0
    NOWHERE = -1  # the node of a spelling that begins no key

cdef struct Prefix:
    int32_t first  # its children lie together, from here
    int32_t symbol  # of the key that ends here, or -1
    float best  # the greatest value below, among the listed keys if there are any
    uint16_t children
    uint8_t listed  # whether the key that ends here is listed
    uint8_t leads  # whether a listed key ends here or below


cdef class Trie:
    cdef Prefix* nodes  # breadth first
    cdef uint8_t* edges  # the byte that leads to each node


cdef inline int32_t descend(Trie trie, int32_t node, uint8_t byte) noexcept nogil:
    if node == NOWHERE:
        return NOWHERE
    cdef const Prefix* prefix = trie.nodes + node
    cdef const uint8_t* edge = <uint8_t*>memchr(trie.edges + prefix.first, byte, prefix.children)
    return NOWHERE if edge == NULL else <int32_t>(edge - trie.edges)
