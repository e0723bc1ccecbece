cimport cython
from libc.stdint cimport uint32_t, uint64_t

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport symbol_t
from anygram._core.predict.cells cimport CODES, Layout

cdef enum Weights:  # what `add_record` is given, and how it is kept
    EXACT  # `own`, as a float
    NARROW  # `own`, rounded to a byte with the rest of its node, so that the node sums to one
    COUNTS  # a code; `own` is the node's scale times its entry in the codebook

cdef struct Header:
    Weights weights
    int depth
    double backoff
    double stop
    double scale  # of COUNTS
    uint64_t occurrences
    double ending  # if the layout is retuned

cdef struct Leaf:
    symbol_t symbol  # that followed
    double customers
    uint32_t position  # if the layout's leaves point into a text
    int length  # of the tail, which is cut to what the layout holds
    const symbol_t* tail  # the older symbols, latest first
    const double* owns  # at its first level and each of the tail, if records replace


@cython.final
cdef class NodeWriter:
    # A node's records and leaves are added just before it is closed. Its children are those
    # closed or grafted since `mark` was read, and it then takes their place.
    cdef Layout layout
    cdef const float[:, ::1] codebook
    cdef float masses[CODES]
    cdef float chances[CODES]
    cdef uint64_t origin  # the address of the first node written
    cdef Buffer cells, children, records, leaves, leaf_bodies, spare, tallies
    cdef bint failed  # memory ran out

    cdef Py_ssize_t mark(self) noexcept nogil
    cdef void graft(self, symbol_t older, uint64_t address) noexcept nogil
    cdef void add_record(self, symbol_t symbol, double weight, uint64_t occurrences) noexcept nogil
    cdef void add_leaf(self, symbol_t older, int depth, const Leaf* leaf) noexcept nogil
    cdef bint is_empty(self, Py_ssize_t mark) noexcept nogil
    cdef void close(self, symbol_t older, Py_ssize_t mark, Header header) noexcept nogil
