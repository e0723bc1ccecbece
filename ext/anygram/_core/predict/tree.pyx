"""Prediction from the frozen context tree.

With u_k the last k symbols, p_k(w) = own(u_k, w) + backoff(u_k) * p_(k-1)(w). The prediction mixes
the p_k by the probability of stopping at each depth, and the deepest context found takes the rest
(Mochihashi and Sumita 2007). A gate may then give a share of the whole to the base.
"""

cimport cython
from libc.math cimport INFINITY, expf, log10, logf
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

import numpy as np

from anygram.errors import FormatError

from anygram._core.arrays cimport Buffer, append, count_up_to
from anygram._core.common cimport (
    BREAK, MAX_CONTEXT, START, UNKNOWN, is_boundary, prefetch, symbol_t,
)
from anygram._core.predict.cells cimport (
    BLOCK, CODES, PADDING, WINDOW, Cells, Layout, Node, Table, fill_codes, find, find_slot,
    home_slot, key_bytes_for, leaf_bytes, load_float, own_at, read_node, table_end, total_count,
    value_at,
)
from anygram._core.predict.contexts cimport (
    Context, Cursor, Place, child_place, descend, find_own, follow_leaf, leaf_older, leaf_place,
    most_records, next_child, next_record, open_context, open_root, prefetch_child,
    prefetch_entry, start_cursor,
)
from anygram._core.predict.predictor cimport Bare, Predictor, context_length
from anygram._core.predict.text cimport text_of
from anygram._core.rng cimport Rng, uniform

include "descent.pxi"
include "totals.pxi"

cdef enum:
    TRAITS = 4  # the depth matched, and the weights of the first three levels
    WARMED = 4  # levels that `warm` asks for
    MOST_WARMED = 32  # contexts
    PROPOSALS = 64  # of a draw from a tree whose records replace, before a pass over the vocabulary


@cython.final
cdef class Tree(Predictor):
    """A context tree over arrays that it reads and never changes.

    The tree holds each context of up to `closed_depth` symbols without its latest symbol too, so a
    decoder can forget what does not match.
    """

    def __init__(
        self, const uint8_t[::1] cells not None, uint64_t root, const double[::1] unigram not None,
        int max_depth, Layout layout, *, const float[:, ::1] codebook=None,
        const double[:, ::1] hyper=None, double tail_pass=1, history=None, targets=None,
        bint stops_early=False, int closed_depth=MAX_CONTEXT, Predictor base=None,
        double base_weight=0, gate=None, double start_log10=-99,
    ):
        self.size = unigram.shape[0]
        if cells.shape[0] <= PADDING or not 3 <= self.size < BREAK:
            raise ValueError("the tree is empty")
        if not 0 <= layout.leaf_depth <= max_depth <= MAX_CONTEXT or layout.leaf_tail < 0:
            raise ValueError("the tree's depth is out of range")
        if layout.key_bytes != key_bytes_for(self.size) or (layout.pointing and layout.replaces):
            raise ValueError("the tree's layout does not fit its vocabulary")
        if hyper is None and layout.leaf_depth == 0:
            hyper = np.zeros((1, 4))
        if hyper is None or hyper.shape[0] <= layout.leaf_depth or hyper.shape[1] != 4:
            raise ValueError("the tree lacks hyperparameters")
        if codebook is None:
            codebook = np.zeros((max_depth + 1, CODES), np.float32)
        if codebook.shape[0] <= max_depth or codebook.shape[1] != CODES:
            raise ValueError("the tree's codebook is cut short")
        if base is not None and (base.size != self.size or layout.replaces):
            raise ValueError("the tree and its base do not fit together")

        self.cells.data, self.cells.size = &cells[0], cells.shape[0] - PADDING
        self.cells.root, self.cells.symbols = root, <symbol_t>self.size
        self.cells.layout, self.cells.max_depth = layout, max_depth
        self.cells.codebook, self.cells.hyper = &codebook[0, 0], &hyper[0, 0]
        self.cells.tail_pass, self.cells.hyper_rows = tail_pass, <int>min(hyper.shape[0], 256)
        fill_codes(self.cells.masses, self.cells.chances)
        if layout.pointing:
            self.cells.history = text_of(history)
            self.cells.targets = text_of(history if targets is None else targets)
        self.arrays = cells, codebook, hyper, history, targets
        self.unigrams, self.unigram_totals = unigram, np.cumsum(unigram)
        self.firsts = first_nodes(&self.cells)
        self.stops_early, self.closed_depth = stops_early, closed_depth
        self.start_log10, self.scores_start = start_log10, layout.replaces
        self.reach, self.traits = max_depth, 0 if layout.replaces else TRAITS
        if base is not None:
            self.base, self.base_weight, self.gated = base, base_weight, gate is not None
            self.reach = max(max_depth, base.reach)
            self.gate[0], self.gate[1], self.gate[2] = gate or (0, 0, 0)

    @property
    def tree(self):
        return self

    @property
    def max_depth(self):
        return self.cells.max_depth

    @property
    def layout(self):
        return self.cells.layout

    @property
    def unigram(self):
        return np.asarray(self.unigrams)

    @property
    def learner(self):
        return None if self.base is None else self.base.learner

    def check_room(self, uint64_t entries):
        """Each entry takes a byte of its own, unless damage makes parents share nodes."""
        if entries > self.cells.size:
            raise FormatError("the model's tree is damaged; copy or train the model again")

    def share_of_base(self, symbol_t previous):
        """The weight of p_0 after one symbol, with nothing known before that."""
        cdef symbol_t[2] context = [BREAK, previous]
        cdef Path path
        self.walk(&context[0] + 2, &path)
        self.weigh(&path)
        return path.weights[0]

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t start = 0
        cdef int size
        if self.base is not None and self.base.score(here, symbols, count, out) < 0:
            return -1
        while start < count:
            size = <int>min(count - start, <Py_ssize_t>BATCH)
            if self.cells.layout.key_bytes == 1:
                score_batch(self, here + start, symbols + start, size, out + start, <uint8_t>0)
            elif self.cells.layout.key_bytes == 2:
                score_batch(self, here + start, symbols + start, size, out + start, <uint16_t>0)
            else:
                score_batch(self, here + start, symbols + start, size, out + start, <uint32_t>0)
            start += size
        return 0

    cdef void walk(self, const symbol_t* here, Path* path, symbol_t sought=BREAK) noexcept nogil:
        cdef Context* context = path.contexts
        cdef symbol_t latest = older_than(here, 0)
        open_root(&self.cells, context)
        if latest < self.size:
            context += open_context(&self.cells, Place(self.firsts[latest], 0), 1, context + 1)
        path.depth = walk_on(&self.cells, context, here, sought)

    cdef void weigh(self, Path* path) noexcept nogil:
        cdef double reach = 1, gate
        cdef int depth
        for depth in range(path.depth):
            path.weights[depth] = reach * path.contexts[depth].stop
            reach -= path.weights[depth]
        path.weights[path.depth] = reach
        for depth in range(path.depth, 0, -1):
            path.weights[depth - 1] += path.weights[depth] * path.contexts[depth].backoff
        gate = gate_at(self, path.weights[0]) if self.gated else 0
        for depth in range(path.depth + 1 if self.gated else 0):
            path.weights[depth] *= 1 - gate
        path.floor = floor_of(self, path.weights[0])
        path.floor.base += gate

    cdef double first_level(self, const symbol_t* here, symbol_t symbol) noexcept nogil:
        cdef double base = 0
        if self.base is not None and self.base.score(here, &symbol, 1, &base) < 0:
            return -1
        return max(on_floor(self, floor_of(self, 1), symbol, base), 0.0)

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef Path path
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own
        cdef double* mass = out
        cdef int depth
        self.walk(here, &path)
        self.weigh(&path)
        cdef Floor floor = Floor(weight * path.floor.unigram, 0)
        if self.cells.layout.replaces:  # what is in `out` already must not be replaced
            mass = <double*>calloc(self.size, sizeof(double))
            if mass == NULL:
                return -1
        for symbol in range(<symbol_t>self.size):
            mass[symbol] += on_floor(self, floor, symbol, 0)
        for depth in range(1, path.depth + 1):
            start_cursor(&self.cells, path.contexts + depth, &cursor)
            while next_record(&cursor, &symbol, &own):
                mass[symbol] = combine(self, mass[symbol], weight * path.weights[depth] * own)
        if mass != out:
            for symbol in range(<symbol_t>self.size):
                out[symbol] += mass[symbol]
            free(mass)
        return 0 if self.base is None else self.base.spread(here, weight * path.floor.base, out)

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        """Chooses a depth by its records' share of the mass, and then one of them.

        Where records replace, a symbol that a longer context lists is rejected, which is exact
        even if the file does not sum to one.
        """
        cdef Path path
        cdef double totals[MAX_CONTEXT + 1]
        cdef double level, unused
        cdef symbol_t symbol
        cdef int k
        self.walk(here, &path)
        self.weigh(&path)
        totals[0] = path.floor.unigram * self.unigram_totals[self.size - 1] + path.floor.base
        for k in range(1, path.depth + 1):
            totals[k] = totals[k - 1] + path.weights[k] * own_total(&self.cells, path.contexts + k)
        for _ in range(PROPOSALS):
            level = uniform(rng) * totals[path.depth]
            depth[0] = <int>count_up_to(totals, path.depth, level)
            if depth[0]:
                level = (level - totals[depth[0] - 1]) / path.weights[depth[0]]
                symbol = own_symbol(&self.cells, path.contexts + depth[0], level)
            elif self.base is not None and level < path.floor.base:
                return self.base.draw(here, rng, &k)
            else:
                level = (level - path.floor.base) / path.floor.unigram
                symbol = <symbol_t>count_up_to(&self.unigram_totals[0], self.size - 1, level)
            for k in range(depth[0] + 1, path.depth + 1 if self.cells.layout.replaces else 0):
                if symbol < self.size and find_own(&self.cells, path.contexts + k, symbol, &unused):
                    symbol = BREAK
            if symbol < self.size and symbol != START:
                return symbol
        return Predictor.draw(self, here, rng, depth)

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Path path
        if self.base is not None and self.base.score_each(here, symbols, count, out) < 0:
            return -1
        self.walk(here, &path)
        self.weigh(&path)
        score_along(self, &path, symbols, count, out)
        return 0

    cdef int score_rows(self, Bare bare, double* out) noexcept nogil:
        """A walk begins where the row parts from the one before it."""
        cdef Path path
        cdef Py_ssize_t i, first
        cdef const symbol_t* here
        cdef const symbol_t* latest
        cdef int shared
        if self.base is not None and self.base.score_rows(bare, out) < 0:
            return -1
        path.depth = 0
        for i in range(bare.count):
            here, first, shared = bare.rows + (i + 1) * bare.width, bare.edges[i], 0
            latest = here - 1
            while i and shared <= path.depth and latest[-shared] == latest[-shared - bare.width]:
                shared += 1
            if shared <= path.depth:
                if shared == 0:
                    self.walk(here, &path)
                else:
                    path.depth = walk_on(&self.cells, path.contexts + shared, here, BREAK)
                self.weigh(&path)
            score_along(self, &path, bare.symbols + first, bare.edges[i + 1] - first, out + first)
        return 0

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        """A sum reaches `least` only if one of its terms reaches its share of that."""
        cdef Path path
        cdef Cursor cursor
        cdef bint long_table[MAX_CONTEXT + 1]  # a short one is named whole, and needs no share
        cdef int depth, status, terms = 1
        self.walk(here, &path)
        self.weigh(&path)
        if path.floor.base > 0:  # it is the dearest to search, so it gets half
            least /= 2
            status = self.base.nominate(here, least / path.floor.base, symbols)
            if status:
                return status
        for depth in range(1, path.depth + 1):
            start_cursor(&self.cells, path.contexts + depth, &cursor)
            long_table[depth] = most_records(&cursor) > WINDOW
            terms += long_table[depth] and not self.cells.layout.replaces
        least *= (1 - 1e-6) / terms
        for depth in range(1, path.depth + 1):
            if heavy_records(
                &self.cells, path.contexts + depth,
                least / path.weights[depth] if long_table[depth] else 0, symbols,
            ) < 0:
                return -1
        return heavy_unigrams(self, least / path.floor.unigram, symbols)

    cdef int learner_shares(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Path path
        cdef Py_ssize_t i
        if self.base is None:
            return Predictor.learner_shares(self, here, symbols, count, out)
        if self.base.learner_shares(here, symbols, count, out) < 0:
            return -1
        for i in range(count):
            if not is_boundary(symbols[i]):
                self.walk(here + i, &path)
                self.weigh(&path)
                out[i] *= path.floor.base
        return 0

    cdef int remembered(self, const symbol_t* here) noexcept nogil:
        cdef Path path
        cdef int length = 0 if self.base is None else self.base.remembered(here)
        cdef int most = context_length(here, self.cells.max_depth)
        if length >= most:
            return length
        self.walk(here, &path)
        if self.closed_depth < min(path.depth + 1, self.cells.max_depth):
            return most
        return max(length, path.depth)

    cdef int step(self, const symbol_t* here, double* value, int* matched) noexcept nogil:
        """One symbol has no batch to hide its cache misses behind. So records are asked for on the
        way down, and the first two levels of a decoder's next walk before and after this one."""
        cdef Path path
        cdef Context coming
        cdef symbol_t symbol = here[0], latest = older_than(here, 0)
        cdef double own, p = 0
        cdef int depth, longest = 0
        if symbol == START and not self.scores_start:
            symbol = UNKNOWN
        cdef bint ahead = open_context(&self.cells, Place(self.firsts[symbol], 0), 1, &coming)
        if ahead:
            prefetch_entry(&self.cells, &coming, latest, True)
        self.walk(here, &path, symbol)
        if ahead:
            prefetch_child(&self.cells, &coming, latest)
        if self.base is not None and self.base.score(here, &symbol, 1, &p) < 0:
            return -1
        self.weigh(&path)
        p = on_floor(self, path.floor, symbol, p)
        for depth in range(1, path.depth + 1):
            if find_own(&self.cells, path.contexts + depth, symbol, &own):
                p, longest = combine(self, p, path.weights[depth] * own), depth
            elif self.cells.layout.nested:
                break
        if matched:
            matched[0] = longest + 1
        if symbol == START and longest == 0:
            value[0] = log10(path.weights[0]) + self.start_log10
        else:
            value[0] = log10(p)
        return 0

    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil:
        """p(k | symbol) is in proportion to p(stop at k) * p_k(symbol).

        Depths past the longest context that the tree holds predict as it does, and count as it.
        """
        cdef Path path
        cdef double p = on_floor(self, floor_of(self, 1), here[0], base), reach = 1, total = 0, stop
        cdef int k
        if base < 0:
            p = self.first_level(here, here[0])
            if p == -1:
                return -1
        self.walk(here, &path)
        for k in range(path.depth + 1):
            p = extend(self, path.contexts + k, here[0], p) if k else p
            stop = reach * path.contexts[k].ending if k < path.depth else reach
            posterior[k] = stop * p
            reach, total = reach - stop, total + posterior[k]
        for k in range(path.depth + 1):
            posterior[k] = posterior[k] / total if total > 0 else k == path.depth
        return path.depth

    cdef void describe(self, const symbol_t* here, float* out) noexcept nogil:
        cdef Path path
        cdef int depth
        if self.traits:
            self.walk(here, &path)
            self.weigh(&path)
            out[0] = logf(1 + path.depth)
        for depth in range(self.traits - 1):
            out[1 + depth] = logf(<float>(path.weights[depth] + 1e-3)) if depth <= path.depth else 0

    cdef void warm(self, const symbol_t** contexts, int count) noexcept nogil:
        cdef const Cells* cells = &self.cells
        cdef const symbol_t* heres[MOST_WARMED]
        cdef uint64_t addresses[MOST_WARMED]
        cdef Node nodes[MOST_WARMED]
        cdef int i, kept = 0, depth, key_bytes = cells.layout.key_bytes
        cdef uint32_t slot
        cdef symbol_t older
        for i in range(min(count, <int>MOST_WARMED)):
            older = older_than(contexts[i], 0)
            if older < self.size and self.firsts[older] < cells.size:
                heres[kept], addresses[kept] = contexts[i], self.firsts[older]
                prefetch(cells.data + addresses[kept])
                kept += 1
        for depth in range(1, min(cells.max_depth, <int>WARMED)):
            count, kept = kept, 0
            for i in range(count):
                if not read_node(cells, addresses[i], depth, 0, key_bytes, nodes + i):
                    nodes[i].children = Table(cells.data, 0, 1)
                slot = home_slot(older_than(heres[i], depth), nodes[i].children.slots)
                prefetch_keys(&nodes[i].children, slot, key_bytes)
                prefetch(value_at(&nodes[i].children, slot, key_bytes))
            for i in range(count):
                older = older_than(heres[i], depth)
                slot = find(&nodes[i].children, older, key_bytes)
                if slot < nodes[i].children.slots and older != BREAK:
                    heres[kept] = heres[i]
                    addresses[kept] = child_place(
                        cells, addresses[i], nodes + i, slot, key_bytes
                    ).address
                    if addresses[kept] < cells.size:
                        prefetch(cells.data + addresses[kept])
                        kept += 1


cdef inline symbol_t older_than(const symbol_t* here, int depth) noexcept nogil:
    """The symbol before the latest `depth`, or BREAK if the context ends there."""
    if depth >= MAX_CONTEXT or (depth > 0 and is_boundary(here[-depth])):
        return BREAK
    return here[-depth - 1]


cdef inline int walk_on(
    const Cells* cells, Context* context, const symbol_t* here, symbol_t sought
) noexcept nogil:
    """Fills the places after a context with its longer forms, and returns the depth reached."""
    while True:
        if sought != BREAK:
            prefetch_entry(cells, context, sought, False)
        if not descend(cells, context, older_than(here, context.depth), context + 1):
            return context.depth
        context += 1


cdef inline void score_along(
    Tree tree, const Path* path, const symbol_t* symbols, Py_ssize_t count, double* out
) noexcept nogil:
    """Scores on a weighed path. If the tree has a base, `out` comes with its probabilities."""
    cdef Py_ssize_t i
    cdef double own
    cdef int depth
    for i in range(count):
        out[i] = on_floor(tree, path.floor, symbols[i], 0 if tree.base is None else out[i])
    for depth in range(1, path.depth + 1):
        for i in range(count):
            if find_own(&tree.cells, path.contexts + depth, symbols[i], &own):
                out[i] = combine(tree, out[i], path.weights[depth] * own)


cdef inline double gate_at(Tree tree, double mass) noexcept nogil:
    """The base's share on top: logistic in the mass that backs off to p_0, and in its logarithm."""
    return 1 / (1 + <double>expf(<float>-(
        tree.gate[0] + tree.gate[1] * mass + tree.gate[2] * logf(<float>(mass + 1e-6))
    )))


cdef first_nodes(const Cells* cells):
    result = np.full(cells.symbols, cells.size, np.uint64)
    cdef uint64_t[::1] firsts = result
    cdef Context root
    cdef Cursor cursor
    cdef Place place
    cdef symbol_t symbol
    if not open_root(cells, &root):
        raise ValueError("the tree has no root")
    start_cursor(cells, &root, &cursor)
    while next_child(&cursor, &symbol, &place) and place.leaf == 0:
        firsts[symbol] = place.address
    return result
