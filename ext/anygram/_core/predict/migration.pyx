"""Reads a tree of format 1, and writes it again with every number as it was.

That tree is an array of 8-byte cells. A node is a header of two cells, a table of children and a
table of records; an unused slot has the key BREAK.
"""

cimport cython
from libc.math cimport exp
from libc.stdint cimport int64_t, uint32_t, uint64_t

from anygram._core.common cimport BREAK, SYMBOL_BITS, symbol_t
from anygram._core.predict.nodes cimport EXACT, Header, Leaf, NodeWriter

cdef struct Node:
    uint32_t children
    uint32_t records
    float backoff
    float stop

cdef struct Child:
    uint32_t key  # a symbol; above SYMBOL_BITS, a leaf's code c, for ((c - 1) / 48) ** 2 customers
    uint32_t target  # a node's distance before its parent, in pairs of cells; a leaf's position

cdef struct Record:
    uint32_t key
    float own


@cython.final
@cython.internal
cdef class Migration:
    cdef const uint64_t[::1] cells
    cdef NodeWriter writer
    cdef symbol_t symbols
    cdef int max_depth
    cdef int64_t room  # cells not yet read; damage could make parents share a node

    cdef inline double linear(self, float value) noexcept nogil:
        return exp(2.302585092994046 * value) if self.writer.layout.replaces else value

    cdef void visit(self, symbol_t older, int64_t address, int depth) noexcept nogil:
        if not 0 <= address < self.cells.shape[0] // 2:
            self.room = -1
            return
        cdef const Node* node = <const Node*>&self.cells[2 * address]
        cdef const Child* children = <const Child*>(node + 1)
        cdef const Record* records = <const Record*>(children + node.children)
        cdef int64_t size = 2 + <int64_t>node.children + node.records
        cdef Py_ssize_t mark = self.writer.mark()
        cdef uint32_t i, code, slots = node.children if depth < self.max_depth else 0
        cdef Leaf leaf = Leaf(0, 0, 0, 0, NULL, NULL)
        self.room -= size if size <= self.cells.shape[0] - 2 * address else self.room + 1
        if self.room < 0:
            return
        for i in range(slots):
            if children[i].key < self.symbols and self.room >= 0:
                self.visit(children[i].key, address - children[i].target, depth + 1)
        for i in range(slots if self.writer.layout.pointing else 0):
            code = children[i].key >> SYMBOL_BITS
            if code and children[i].key & BREAK < self.symbols:
                leaf.customers, leaf.position = ((code - 1) / 48.0) ** 2, children[i].target
                self.writer.add_leaf(children[i].key & BREAK, depth + 1, &leaf)
        for i in range(node.records):
            if records[i].key < self.symbols:
                self.writer.add_record(records[i].key, self.linear(records[i].own), 0)
        self.writer.close(
            older, mark, Header(EXACT, depth, self.linear(node.backoff), node.stop, 0, 0, 0)
        )


def migrate(
    const uint64_t[::1] cells not None, int64_t root, symbol_t symbols, int max_depth,
    NodeWriter writer not None,
):
    cdef Migration migration = Migration()
    migration.cells, migration.writer, migration.room = cells, writer, cells.shape[0]
    migration.symbols, migration.max_depth = symbols, min(max_depth, 255)
    with nogil:
        migration.visit(BREAK, root, 0)
    if migration.room < 0:
        raise ValueError("the tree's nodes overlap or run past its end")
