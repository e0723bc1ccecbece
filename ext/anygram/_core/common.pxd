"""Symbol ids and limits that every kernel shares. anygram/symbols.py repeats them for Python."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

ctypedef uint32_t symbol_t

cdef enum:
    UNKNOWN = 0
    START = 1
    END = 2
    SYMBOL_BITS = 26
    BREAK = 0x3FFFFFF  # not a symbol: never predicted, and no context reaches across it
    MAX_ORDER = 64
    SURE_LEVELS = 8  # a tree with no fixed order holds every context up to one longer than this
    MAX_CONTEXT = 255  # no model looks further back


cdef extern from "portable.h" nogil:
    void prefetch "anygram_prefetch" (const void* address)
    int lowest_bit "anygram_lowest_bit" (uint64_t bits)
    uint32_t match_sixteen "anygram_match_sixteen" (const uint8_t* keys, uint32_t key, int size)


cdef inline bint is_boundary(symbol_t symbol) noexcept nogil:
    """Whether a position is context only. Every array of ids begins with such a position."""
    return symbol == START or symbol == BREAK
