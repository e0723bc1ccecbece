"""Writes a tree again: with its leaves cut or taken out of the text, or with rounded weights."""

cimport cython
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t

import numpy as np

from anygram._core.common cimport BREAK, MAX_CONTEXT, symbol_t
from anygram._core.predict.contexts cimport (
    Context, Cursor, Place, find_own, follow_leaf, leaf_older, most_children, most_records,
    next_child, next_record, occurrences, open_context, open_root, start_cursor,
)
from anygram._core.predict.nodes cimport COUNTS, EXACT, NARROW, Header, Leaf, NodeWriter
from anygram._core.predict.tree cimport Tree

cpdef enum Rounding:
    KEPT  # as floats
    ADDED  # to bytes. Records that replace become what they add, if the model is interpolated
    REPLACING  # to the codes of `geometric_codebook`; back-offs are set so that sums stay the same

cdef enum:
    TOP_CODE = 255

cdef double CODE_STEP = 0.07  # between logarithms, so that the codes span eight powers of ten
cdef double TOLERANCE = 1e-4  # for the rounding in an ARPA file


def geometric_codebook(int depths):
    """Fourth roots, as a tree whose records replace holds them."""
    roots = np.exp(CODE_STEP / 4 * (np.arange(TOP_CODE + 1) - TOP_CODE)).astype(np.float32)
    roots[0] = 0
    return np.tile(roots, (depths, 1))


cdef struct Rounded:
    # How a context on the path was rounded, for REPLACING.
    double largest
    double scale
    double backoff


@cython.final
@cython.internal
cdef class Rewriter:
    cdef Tree tree
    cdef NodeWriter writer
    cdef Rounding rounding
    cdef Context path[MAX_CONTEXT + 1]
    cdef Rounded rounded[MAX_CONTEXT + 1]
    cdef symbol_t tail[MAX_CONTEXT]
    cdef double owns[MAX_CONTEXT + 1]
    cdef int64_t[::1] ngrams  # by depth
    cdef int64_t room  # entries not yet read; damage could make parents share a node
    cdef bint subtracts  # from records that replace to records that add
    cdef bint possible

    cdef inline int code_of(self, int depth, double own) noexcept nogil:
        if not own > 0:
            return 0
        return <int>max(1.0, log(own / self.rounded[depth].largest) / CODE_STEP + TOP_CODE + 0.5)

    cdef inline double decoded(self, int depth, double own) noexcept nogil:
        cdef double root = self.writer.codebook[depth, min(self.code_of(depth, own), <int>TOP_CODE)]
        return root * root * root * root

    cdef double backed_off(self, int depth, symbol_t symbol, bint after) noexcept nogil:
        """A symbol's probability at a depth of the path, before or after rounding."""
        cdef double own, weight = 1
        for depth in range(depth, 0, -1):
            if find_own(&self.tree.cells, self.path + depth, symbol, &own):
                if after:
                    own = self.rounded[depth].scale * self.decoded(depth, own)
                return weight * own
            weight *= self.rounded[depth].backoff if after else self.path[depth].backoff
        return weight * self.tree.unigrams[symbol]

    cdef void plan_rounding(self, int depth) noexcept nogil:
        """The listed symbols keep their mass in all, and so do the others."""
        cdef Rounded* rounded = self.rounded + depth
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own, listed = 0, coded = 0, before = 1, after = 1
        rounded.largest, rounded.backoff = 0, self.path[depth].backoff
        start_cursor(&self.tree.cells, self.path + depth, &cursor)
        while next_record(&cursor, &symbol, &own):
            rounded.largest, listed = max(rounded.largest, own), listed + own
            before -= self.backed_off(depth - 1, symbol, False)
            after -= self.backed_off(depth - 1, symbol, True)
        cursor.slot = 0
        while next_record(&cursor, &symbol, &own):
            coded += self.decoded(depth, own)
        rounded.scale = listed / coded if coded else 0
        if min(before, after) > 1e-6:
            rounded.backoff *= before / after

    cdef void add_leaf(self, symbol_t older, Context context) noexcept nogil:
        cdef int depth = context.depth
        cdef int most = min(self.writer.layout.leaf_tail, self.writer.layout.leaf_depth - depth)
        cdef Leaf leaf = Leaf(context.only, context.customers, 0, 0, &self.tail[0], &self.owns[0])
        cdef double shorter = 0, shift = 0
        if self.tree.cells.layout.replaces and self.rounding != KEPT:
            shorter = self.backed_off(depth - 1, leaf.symbol, False)
        if self.rounding == REPLACING:
            shift = self.backed_off(depth - 1, leaf.symbol, True) - shorter
        while most >= 0:
            shift *= context.backoff
            self.owns[leaf.length] = max(context.own + shift, 0.0)
            if self.subtracts:
                self.possible &= fabs(context.own + context.backoff * (1 - shorter) - 1) < TOLERANCE
            self.ngrams[context.depth] += 1
            self.tail[leaf.length], shorter = leaf_older(&self.tree.cells, &context), context.own
            if leaf.length == most or self.tail[leaf.length] >= self.tree.size:
                self.writer.add_leaf(older, depth, &leaf)
                return
            follow_leaf(&self.tree.cells, &context)
            leaf.length += 1

    cdef void visit(self, symbol_t key, int depth) noexcept nogil:
        cdef const Context* context = self.path + depth
        cdef Py_ssize_t mark = self.writer.mark()
        cdef Cursor cursor
        cdef Place place
        cdef symbol_t symbol
        cdef double own, total = context.backoff
        start_cursor(&self.tree.cells, context, &cursor)
        cdef Header header = Header(
            NARROW if self.rounding == ADDED else EXACT, depth, context.backoff, context.stop, 0,
            occurrences(&cursor, False), context.ending,
        )
        if self.rounding == REPLACING:
            self.plan_rounding(depth)
            header.weights, header.backoff = COUNTS, self.rounded[depth].backoff
            header.scale = sqrt(sqrt(self.rounded[depth].scale))
        self.room -= 1 + most_records(&cursor) + most_children(&cursor)
        while self.room >= 0 and self.possible and next_child(&cursor, &symbol, &place):
            if not open_context(&self.tree.cells, place, depth + 1, self.path + depth + 1):
                continue
            if place.leaf:
                self.add_leaf(symbol, self.path[depth + 1])
            else:
                self.visit(symbol, depth + 1)
        cursor.slot = 0
        while self.room >= 0 and next_record(&cursor, &symbol, &own):
            if self.subtracts:
                header.scale = own
                own -= context.backoff * self.backed_off(depth - 1, symbol, False)
                self.possible &= own > -TOLERANCE * header.scale
            total += own
            self.ngrams[depth] += 1
            self.writer.add_record(
                symbol, self.code_of(depth, own) if self.rounding == REPLACING else own,
                occurrences(&cursor, True),
            )
        if self.subtracts and depth:
            self.possible &= fabs(total - 1) < TOLERANCE
        self.writer.close(key, mark, header)


def rewrite(Tree tree not None, NodeWriter writer not None, Rounding rounding):
    """Returns the records at each depth, or None if the model cannot be rounded in that way."""
    cdef Rewriter rewriter = Rewriter()
    ngrams = np.zeros(MAX_CONTEXT + 1, np.int64)
    rewriter.tree, rewriter.writer, rewriter.rounding = tree, writer, rounding
    rewriter.ngrams, rewriter.room, rewriter.possible = ngrams, tree.cells.size, True
    rewriter.subtracts = tree.cells.layout.replaces and rounding == ADDED
    with nogil:
        open_root(&tree.cells, rewriter.path)
        rewriter.visit(BREAK, 0)
    tree.check_room(tree.cells.size - rewriter.room)
    return ngrams if rewriter.possible else None
