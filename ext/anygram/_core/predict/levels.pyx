"""The frozen tree a level at a time: reading its contexts and records, and writing them."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

from anygram.errors import FormatError

from anygram._core.common cimport BREAK, is_boundary, prefetch, symbol_t
from anygram._core.predict.nodes cimport NodeWriter
from anygram._core.predict.tree cimport (
    Child, Node, Record, Step, Tree, child_node, children_of, is_whole, leaf_code, leaf_customers,
    leaf_step, step_records, symbol_at,
)

cdef enum:
    AHEAD = 16  # how far before its turn a context's memory is asked for

cdef struct Place:
    uint32_t target  # a node's address, or a leaf's position in the stored text
    uint32_t code  # a leaf's weight code, or zero for a node


cdef class Level:
    """Contexts of one length in a tree; a new Level is the root alone.

    `words` has a row for each context, oldest symbol first.
    """

    cdef Tree tree
    cdef readonly object words
    cdef object held
    cdef const Place* places
    cdef Py_ssize_t count
    cdef int depth

    def __init__(self, Tree tree not None):
        places = np.array([[tree.root - <const Node*>tree.cells, 0]], np.uint32)
        self.hold(tree, np.empty((1, 0), np.uint32), places)

    cdef Level hold(self, Tree tree, words, places):
        cdef const uint32_t[:, ::1] view = places
        self.tree, self.words, self.held = tree, words, places
        self.count, self.depth = words.shape
        self.places = <const Place*>&view[0, 0] if self.count else NULL
        return self

    def __len__(self):
        return self.count

    def check_room(self, Py_ssize_t entries):
        """Each entry of a level has a cell of its own, unless damage makes parents share nodes."""
        if entries > self.tree.cells_end - self.tree.cells:
            raise FormatError("the model's tree is damaged; copy or train the model again")

    def pieces(self, Py_ssize_t size):
        """The same contexts, as levels of at most this size."""
        return [
            (<Level>Level.__new__(Level)).hold(
                self.tree, self.words[start:start + size], self.held[start:start + size]
            )
            for start in range(0, self.count, size)
        ]

    cdef inline const Node* node(self, Py_ssize_t i) noexcept nogil:
        """A context's node, or NULL below a leaf."""
        cdef const Node* nodes = <const Node*>self.tree.cells
        cdef const char* text = <const char*>self.tree.history.data
        cdef Place coming = self.places[min(i + <Py_ssize_t>AHEAD, self.count - 1)]
        if coming.code:
            prefetch(text + <Py_ssize_t>coming.target * self.tree.history.width)
        else:
            prefetch(nodes + coming.target)
        if self.places[i].code:
            return NULL
        return nodes + self.places[i].target

    def records(self):
        """Each context's back-off, and each record's context, symbol and `own`.

        The values below a leaf are those of a fixed order, where no customer stops early.
        """
        cdef Py_ssize_t i, used = 0, room = 0
        cdef const Node* node
        cdef const Record* table
        cdef uint32_t slot, slots
        cdef Step step
        with nogil:
            for i in range(self.count):
                node = self.node(i)
                room += node.records if node else 1
        self.check_room(room)
        weights, values = np.empty(self.count, np.float32), np.empty(room, np.float32)
        pairs = np.empty((2, room), np.uint32)
        cdef float[::1] backoff = weights, own = values
        cdef uint32_t[:, ::1] out = pairs
        with nogil:
            for i in range(self.count):
                step.node = self.node(i)
                if step.node:
                    step.backoff = step.node.backoff
                else:
                    leaf_step(self.tree, self.depth, leaf_customers(self.places[i].code), &step)
                    step.only.key = symbol_at(&self.tree.symbols, self.places[i].target)
                backoff[i] = step.backoff
                table = step_records(&step, &slots)
                for slot in range(slots):
                    if table[slot].key < self.tree.size:
                        out[0, used], out[1, used] = <uint32_t>i, table[slot].key
                        own[used] = table[slot].own
                        used += 1
        return weights, pairs[0, :used], pairs[1, :used], values[:used]

    def below(self):
        """The contexts that are one symbol longer."""
        cdef Py_ssize_t i, k, used = 0, room = 0
        cdef const Node* node
        cdef uint32_t slot
        cdef symbol_t symbol
        cdef const uint32_t[:, ::1] shorter = self.words
        with nogil:
            for i in range(self.count if self.depth < self.tree.max_depth else 0):
                node = self.node(i)
                room += node.children if node else 1
        self.check_room(room)
        words, places = np.empty((room, self.depth + 1), np.uint32), np.empty((room, 2), np.uint32)
        cdef uint32_t[:, ::1] longer = words, found = places
        with nogil:
            for i in range(self.count if room else 0):
                node = self.node(i)
                if self.depth and is_boundary(shorter[i, 0]):
                    continue
                for slot in range(node.children if node else 1):
                    symbol = self.extend(i, node, slot, <Place*>&found[used, 0])
                    if symbol < self.tree.size:
                        longer[used, 0] = symbol
                        for k in range(self.depth):
                            longer[used, k + 1] = shorter[i, k]
                        used += 1
        return (<Level>Level.__new__(Level)).hold(self.tree, words[:used], places[:used])

    cdef inline symbol_t extend(
        self, Py_ssize_t i, const Node* node, uint32_t slot, Place* place
    ) noexcept nogil:
        """The symbol that leads to one child of a context, or BREAK if there is no such child."""
        cdef bint has_leaves = self.depth < self.tree.leaf_depth
        if node == NULL:
            place[0] = self.places[i]
            if not has_leaves:
                return BREAK
            return symbol_at(&self.tree.history, <int64_t>place.target - self.depth - 1)
        cdef const Child* child = children_of(node) + slot
        if leaf_code(child):
            place[0] = Place(child.target, leaf_code(child))
            return child.key & BREAK if has_leaves else BREAK
        node = child_node(self.tree.cells, node, child)
        if node == NULL or not is_whole(self.tree.cells_end, node):
            return BREAK
        place[0] = Place(<uint32_t>(node - <const Node*>self.tree.cells), 0)
        return child.key


cdef int check_groups(
    const uint32_t[::1] starts, const uint32_t[:, ::1] cells, Py_ssize_t count
) except -1:
    cdef Py_ssize_t i
    cdef bint wrong = starts.shape[0] != count + 1 or cells.shape[1] != 2
    for i in range(0 if wrong else count):
        wrong |= starts[i] > starts[i + 1]
    if wrong or starts[count] > cells.shape[0]:
        raise ValueError("the arrays do not fit together")
    return 0


def write_level(
    NodeWriter writer not None, const uint32_t[::1] child_starts, const uint32_t[:, ::1] children,
    const uint32_t[::1] record_starts, const uint32_t[:, ::1] records, const float[::1] backoff,
    bint always=False,
):
    """Writes a logarithmic node for each context that has a child, a record or a back-off.

    Takes cells as `ngrams.group` gives them. Returns those contexts and their addresses.
    """
    cdef Py_ssize_t count = backoff.shape[0], i, used = 0
    cdef uint32_t child_count, record_count
    cdef int64_t address = 0
    check_groups(child_starts, children, count)
    check_groups(record_starts, records, count)
    cdef const Child* child_cells = <const Child*>&children[0, 0] if children.shape[0] else NULL
    cdef const Record* record_cells = <const Record*>&records[0, 0] if records.shape[0] else NULL
    result = np.empty((2, count), np.uint32)
    cdef uint32_t[:, ::1] out = result
    with nogil:
        for i in range(count):
            child_count = child_starts[i + 1] - child_starts[i]
            record_count = record_starts[i + 1] - record_starts[i]
            if always or child_count or record_count or backoff[i] != 0:
                address = writer.write(
                    child_cells + child_starts[i], child_count, record_cells + record_starts[i],
                    record_count, backoff[i], 0,
                )
                if not 0 <= address < 1LL << 32:
                    break
                out[0, used], out[1, used] = <uint32_t>i, <uint32_t>address
                used += 1
    if not 0 <= address < 1LL << 32:
        raise MemoryError
    return result[0, :used], result[1, :used]
