"""Prediction from the frozen context tree.

With u_k the last k symbols, p_k(w) = own(u_k, w) + backoff(u_k) * p_(k-1)(w). The prediction mixes
the p_k by the probability of stopping at each depth; the deepest context found takes the rest.
"""

cimport cython
from libc.math cimport exp, log10, logf
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

import numpy as np

from anygram._core.common cimport BREAK, MAX_CONTEXT, START, SURE_LEVELS, UNKNOWN, is_boundary, prefetch, symbol_t
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.text cimport symbol_at, text_of
from anygram._core.rng cimport Rng, uniform

cdef enum:
    BATCH = 48  # positions that descend together, so that their cache misses overlap

cdef double LN10 = 2.302585092994046

cdef struct Descent:
    # One position on its way down the tree.
    const Node* node
    double current  # p_k at the depth reached
    double settled  # the mass of the depths already passed
    double reach  # the probability of getting this deep
    Child child  # the latest taken
    symbol_t symbol
    symbol_t older  # the next symbol of the context
    uint32_t record_home, child_home
    int depth  # of its leaf, if it comes to one
    bint seen  # the symbol has had a record at every depth so far


@cython.final
cdef class Tree(Predictor):
    """A context tree over arrays that it reads and never changes."""

    def __init__(
        self, const uint64_t[::1] cells, int64_t root, const double[::1] unigram, int max_depth, *,
        bint logarithmic=False, history=None, symbols=None, int leaf_depth=0,
        const double[:, ::1] hyper=None, double tail_pass=1, Predictor base=None,
        double base_weight=0, double start_log10=-99, bint closed=True,
    ):
        if not 0 <= root < (cells.shape[0] - PADDING) // 2 or not 3 <= unigram.shape[0] < BREAK:
            raise ValueError("the tree has no root")
        if not 0 <= leaf_depth <= max_depth <= MAX_CONTEXT:
            raise ValueError("the tree's depth is out of range")
        if leaf_depth and (hyper is None or hyper.shape[0] <= leaf_depth or hyper.shape[1] != 4):
            raise ValueError("the tree lacks hyperparameters")
        if base is not None and base.size != unigram.shape[0]:
            raise ValueError("the tree and its base differ in size")
        self.cells, self.cells_end = &cells[0], &cells[0] + cells.shape[0] - PADDING
        self.root = <const Node*>self.cells + root
        if not is_whole(self.cells_end, self.root):
            raise ValueError("the root is cut short")
        cdef const double[::1] totals = np.cumsum(unigram)
        cdef uint64_t[::1] firsts = np.zeros(unigram.shape[0], np.uint64)
        cdef const Child* child
        cdef uint32_t slot
        for slot in range(self.root.children if max_depth else 0):
            child = children_of(self.root) + slot
            if child.key & BREAK < firsts.shape[0]:
                (<Child*>&firsts[0])[child.key & BREAK] = child[0]
        self.firsts = <const Child*>&firsts[0]
        self.arrays = (firsts, cells, unigram, totals, history, symbols, hyper)
        self.size, self.unigram, self.unigram_totals = unigram.shape[0], &unigram[0], &totals[0]
        self.max_depth, self.leaf_depth, self.logarithmic = max_depth, leaf_depth, logarithmic
        self.base, self.base_weight = base, base_weight if base is not None else 0
        self.tail_pass, self.start_log10, self.closed = tail_pass, start_log10, closed
        self.reach = max_depth if base is None else max(max_depth, base.reach)
        self.traits, self.scores_start = 0 if logarithmic else 4, logarithmic
        if leaf_depth:
            self.hyper = &hyper[0, 0]
            self.history = text_of(history)
            self.symbols = text_of(history if symbols is None else symbols)

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t start = 0
        cdef int size
        while start < count:
            size = <int>min(count - start, <Py_ssize_t>BATCH)
            if self.base is not None:
                if self.base.score(here + start, symbols + start, size, out + start) < 0:
                    return -1
            if self.logarithmic:
                score_batch(self, here + start, symbols + start, size, out + start, <char>0)
            else:
                score_batch(self, here + start, symbols + start, size, out + start, <int>0)
            start += size
        return 0

    cdef void walk(self, const symbol_t* here, Path* path) noexcept nogil:
        cdef const Node* node = self.root
        cdef const Child* child = NULL
        cdef Step* step = path.steps
        cdef int depth = 0
        while True:
            step.node, step.backoff, step.stop = node, node.backoff, node.stop
            path.depth = depth
            child = next_child(self, node, here, depth)
            if child == NULL or leaf_code(child):
                break
            node = child_node(self.cells, node, child)
            if node == NULL or not is_whole(self.cells_end, node):
                return
            depth, step = depth + 1, step + 1
        if child == NULL or depth >= self.leaf_depth:
            return

        cdef double customers = leaf_customers(leaf_code(child))
        cdef symbol_t symbol = symbol_at(&self.symbols, child.target)
        if symbol >= self.size:
            return
        path.depth = leaf_reach(self, child.target, here, depth + 1)
        for depth in range(depth + 1, path.depth + 1):
            leaf_step(self, depth, customers, path.steps + depth)
            path.steps[depth].only.key = symbol
            customers *= self.tail_pass

    cdef void weigh(self, const Path* path, double* weights) noexcept nogil:
        cdef double reach = 1
        cdef int depth
        for depth in range(path.depth):
            weights[depth] = reach * path.steps[depth].stop
            reach -= weights[depth]
        weights[path.depth] = reach
        for depth in range(path.depth, 0, -1):
            weights[depth - 1] += weights[depth] * path.steps[depth].backoff

    cdef int remembered(self, const symbol_t* here) noexcept nogil:
        cdef Path path
        self.walk(here, &path)
        if not self.closed or (path.depth > SURE_LEVELS and self.max_depth == MAX_CONTEXT):
            return Predictor.remembered(self, here)
        return path.depth if self.base is None else max(path.depth, self.base.remembered(here))

    cdef int step(self, const symbol_t* here, double* value, int* matched) noexcept nogil:
        cdef Path path
        cdef const Record* record
        cdef symbol_t symbol = here[0]
        cdef int depth = 0
        if symbol == START and not self.logarithmic:
            symbol = UNKNOWN
        value[0] = 0
        if self.logarithmic or matched:
            self.walk(here, &path)
            depth = path.depth
            while depth:
                record = &path.steps[depth].only
                if path.steps[depth].node:
                    record = find_record(path.steps[depth].node, symbol)
                if record and record.key == symbol:
                    value[0] += record.own
                    break
                value[0] += path.steps[depth].backoff
                depth -= 1
            if matched:
                matched[0] = depth + 1
        if not self.logarithmic:
            return Predictor.step(self, here, value, NULL)
        if depth == 0:
            value[0] += self.start_log10 if symbol == START else log10(self.unigram[symbol])
        return 0

    cdef int lengths(self, const symbol_t* here, double* posterior) noexcept nogil:
        cdef Path path
        cdef const Record* record
        cdef double p = self.unigram[here[0]], reach = 1, total = 0, stop
        cdef int k
        self.walk(here, &path)
        if self.base is not None:
            if self.base.score(here, here, 1, &stop) < 0:
                return -1
            p += self.base_weight * (stop - p)
        for k in range(path.depth + 1):
            if k:
                record = &path.steps[k].only
                if path.steps[k].node:
                    record = find_record(path.steps[k].node, here[0])
                p *= path.steps[k].backoff
                p += record.own if record != NULL and record.key == here[0] else 0
            stop = reach * path.steps[k].stop if k < path.depth else reach
            posterior[k] = 0 if self.logarithmic else stop * p
            reach, total = reach - stop, total + posterior[k]
        for k in range(path.depth + 1):
            posterior[k] = posterior[k] / total if total > 0 else k == path.depth
        return path.depth

    cdef void describe(self, const symbol_t* here, float* out) noexcept nogil:
        cdef double weights[MAX_CONTEXT + 1]
        cdef Path path
        cdef int depth
        if self.logarithmic:
            return
        self.walk(here, &path)
        self.weigh(&path, weights)
        out[0] = logf(1 + path.depth)
        for depth in range(3):
            out[1 + depth] = logf(<float>(weights[depth] + 1e-3)) if depth <= path.depth else 0

    @property
    def tree(self):
        return self if self.symbols.data == self.history.data else None

    @property
    def unigram_probabilities(self):
        return np.asarray(self.arrays[2])

    def share_of_base(self, symbol_t previous):
        """The weight of p_0 after one symbol, with nothing known before that."""
        cdef symbol_t[2] context = [BREAK, previous]
        cdef double weights[MAX_CONTEXT + 1]
        cdef Path path
        self.walk(&context[0] + 2, &path)
        self.weigh(&path, weights)
        return weights[0]

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef Path path
        cdef double weights[MAX_CONTEXT + 1]
        cdef const Record* records
        cdef Py_ssize_t symbol
        cdef uint32_t slot, slots
        cdef int depth
        self.walk(here, &path)
        if self.logarithmic:
            return spread_logarithmic(self, &path, weight, out)
        self.weigh(&path, weights)
        cdef double share = weight * weights[0] * (1 - self.base_weight)
        for symbol in range(self.size):
            out[symbol] += share * self.unigram[symbol]
        for depth in range(1, path.depth + 1):
            records, share = step_records(path.steps + depth, &slots), weight * weights[depth]
            for slot in range(slots):
                if records[slot].key < self.size:
                    out[records[slot].key] += share * records[slot].own
        if self.base is not None:
            return self.base.spread(here, weight * weights[0] * self.base_weight, out)
        return 0

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        """Chooses where to stop, then backs off from there until a context gives a symbol."""
        cdef Path path
        cdef int level = 0, unused
        cdef symbol_t symbol
        self.walk(here, &path)
        if self.logarithmic:
            unused = Predictor.draw(self, here, rng, depth)
            depth[0] = path.depth
            return unused
        while level < path.depth and uniform(rng) >= path.steps[level].stop:
            level += 1
        depth[0] = level
        for level in range(depth[0], 0, -1):
            symbol = own_symbol(path.steps + level, uniform(rng))
            if symbol < self.size:
                return symbol
        if uniform(rng) < self.base_weight:
            return self.base.draw(here, rng, &unused)
        return first_above(
            self.unigram_totals, self.size, uniform(rng) * self.unigram_totals[self.size - 1]
        )


cdef inline const Child* next_child(
    Tree tree, const Node* node, const symbol_t* here, int depth
) noexcept nogil:
    """The child that the context leads to from a node at this depth, or NULL."""
    if depth >= tree.max_depth or (depth > 0 and is_boundary(here[-depth])):
        return NULL
    if here[-depth - 1] == BREAK:
        return NULL
    return find(children_of(node), node.children, here[-depth - 1])


cdef inline int leaf_reach(Tree tree, int64_t leaf, const symbol_t* here, int depth) noexcept nogil:
    """How long a context the stored text shares, given that it shares `depth` symbols."""
    while (
        depth < tree.leaf_depth
        and not is_boundary(here[-depth])
        and here[-depth - 1] == symbol_at(&tree.history, leaf - depth - 1)
        and here[-depth - 1] != BREAK
    ):
        depth += 1
    return depth


ctypedef fused Arithmetic:  # a compile-time switch: char for logarithmic trees
    char
    int


cdef void score_batch(
    Tree tree, const symbol_t* here, const symbol_t* symbols, int count, double* out,
    Arithmetic arithmetic
) noexcept nogil:
    """Moves all positions down one level at a time: asks for their memory, then reads it."""
    cdef Descent descents[BATCH]
    cdef Descent* going[BATCH + 1]
    cdef Descent* seeking[BATCH + 1]
    cdef Descent* leaves[BATCH + 1]
    cdef Descent* descent
    cdef const Node* node
    cdef const Child* table
    cdef const symbol_t* latest
    cdef const Node* lowest = <const Node*>tree.cells
    cdef const uint64_t* cells_end = tree.cells_end
    cdef Py_ssize_t i, depth = 0, goers = 0, seekers, kept, leaf_count = 0
    cdef uint32_t slot
    cdef bint found
    cdef double stop
    cdef float own
    for i in range(count):
        descent = descents + i
        descent.node, descent.settled, descent.reach, descent.seen = tree.root, 0, 1, True
        if is_boundary(symbols[i]):
            descent.current = 0 if Arithmetic is char else 1
            continue
        descent.symbol, descent.current = symbols[i], tree.unigram[symbols[i]]
        if Arithmetic is char:
            descent.current = log10(descent.current)
        elif tree.base is not None:
            descent.current += tree.base_weight * (out[i] - descent.current)
        if here[i - 1] != BREAK:
            descent.child, going[goers] = tree.firsts[here[i - 1]], descent
            goers += 1

    while True:
        # Queues are always written and then kept or not, since a branch would be a coin toss.
        kept, depth = 0, depth + 1
        for descent in going[:goers]:
            node, found = descent.node, leaf_code(&descent.child) != 0
            if Arithmetic is int:
                stop = descent.reach * node.stop
                descent.settled += stop * descent.current
                descent.reach -= stop
                descent.depth, leaves[leaf_count] = depth, descent
                leaf_count += found
            found = (not found) & (<uint64_t>descent.child.target - 1 < <uint64_t>(node - lowest))
            descent.node, going[kept] = node - (descent.child.target & -<uint32_t>found), descent
            prefetch(descent.node)
            kept += found
        if kept == 0:
            break

        goers = seekers = 0
        for descent in going[:kept]:
            node = descent.node
            if not is_whole(cells_end, node):
                continue
            if Arithmetic is char:
                descent.current += node.backoff
            else:
                descent.current *= node.backoff
            latest = here + (descent - descents) - depth
            descent.older = latest[-<Py_ssize_t>(latest[0] != START)]
            descent.record_home = home_slot(descent.symbol, node.records * descent.seen)
            descent.child_home = home_slot(descent.older, node.children)
            table = <const Child*>records_of(node) + descent.record_home
            prefetch_window(table if descent.seen else <const Child*>node)
            prefetch_window(children_of(node) + descent.child_home)
            seeking[seekers] = going[goers] = descent
            seekers += descent.seen
            goers += (latest[0] != START) & (descent.older != BREAK) & (node.children > 0)

        for descent in seeking[:seekers]:
            node = descent.node
            table = <const Child*>records_of(node)
            slot = find_slot(table, node.records, descent.symbol, descent.record_home)
            found = slot < node.records
            own = (<const Record*>table)[min(slot, descent.record_home | -<uint32_t>found)].own
            if Arithmetic is char:
                descent.current = own if found else descent.current
            else:
                descent.current += masked(own, found)
                descent.seen = found

        kept, goers = goers if depth < tree.max_depth else 0, 0
        for descent in going[:kept]:
            node = descent.node
            slot = find_slot(children_of(node), node.children, descent.older, descent.child_home)
            found = slot < node.children
            slot = min(slot, descent.child_home | -<uint32_t>found)  # a slot that is at hand
            descent.child, going[goers] = children_of(node)[slot], descent
            goers += found

    for descent in leaves[:leaf_count]:
        prefetch(<const char*>tree.history.data + <size_t>descent.child.target * tree.history.width)
    for descent in leaves[:leaf_count]:
        if descent.depth <= tree.leaf_depth:
            follow_leaf(tree, descent, here + (descent - descents))
    for i in range(count):
        if Arithmetic is char:
            out[i] = exp(LN10 * descents[i].current)
        else:
            out[i] = descents[i].settled + descents[i].reach * descents[i].current


cdef inline void prefetch_window(const void* first) noexcept nogil:
    prefetch(first)
    prefetch(<const Child*>first + LISTED - 1)


cdef inline float masked(float value, bint keep) noexcept nogil:
    """The value or zero, with no branch."""
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    bits &= -<uint32_t>keep
    memcpy(&value, &bits, 4)
    return value


cdef inline void follow_leaf(Tree tree, Descent* descent, const symbol_t* here) noexcept nogil:
    cdef double customers = leaf_customers(leaf_code(&descent.child))
    cdef double matches = symbol_at(&tree.symbols, descent.child.target) == descent.symbol
    cdef Step step
    cdef int depth = descent.depth
    for depth in range(depth, leaf_reach(tree, descent.child.target, here, depth) + 1):
        leaf_step(tree, depth, customers, &step)
        descent.current = descent.current * step.backoff + matches * step.only.own
        descent.settled += descent.reach * step.stop * descent.current
        descent.reach -= descent.reach * step.stop
        customers *= tree.tail_pass


cdef int spread_logarithmic(Tree tree, const Path* path, double weight, double* out) noexcept nogil:
    """Each symbol takes its deepest record, times the back-off weights below that."""
    cdef double below[MAX_CONTEXT + 1]
    cdef double* mass = <double*>malloc(tree.size * sizeof(double))
    cdef const Record* records
    cdef uint32_t slot, slots
    cdef Py_ssize_t symbol
    cdef int depth
    if mass == NULL:
        return -1
    below[path.depth] = 0
    for depth in range(path.depth, 0, -1):
        below[depth - 1] = below[depth] + path.steps[depth].backoff
    cdef double scale = exp(LN10 * below[0])
    for symbol in range(tree.size):
        mass[symbol] = scale * tree.unigram[symbol]
    for depth in range(1, path.depth + 1):
        records = step_records(path.steps + depth, &slots)
        for slot in range(slots):
            if records[slot].key < tree.size:
                mass[records[slot].key] = exp(LN10 * (records[slot].own + below[depth]))
    for symbol in range(tree.size):
        out[symbol] += weight * mass[symbol]
    free(mass)
    return 0


ctypedef fused Real:
    float
    double


cdef inline Py_ssize_t first_above(
    const Real* totals, Py_ssize_t count, double level
) noexcept nogil:
    """The first of the rising totals that exceeds the level, or else the last."""
    cdef Py_ssize_t first = 0, half
    while count > 1:
        half = count // 2
        first += half if totals[first + half - 1] <= level else 0
        count -= half
    return first


cdef inline symbol_t own_symbol(const Step* step, double level) noexcept nogil:
    """The record at a level in [0, 1) of a context's own mass, or BREAK past that mass."""
    cdef uint32_t slots, slot = 0
    cdef const Record* records = step_records(step, &slots)
    cdef const float* totals = <const float*>(records + slots)
    cdef Py_ssize_t block
    if level >= 1 - step.backoff:
        return BREAK
    if slots > LISTED:
        block = first_above(totals, (slots + BLOCK - 1) // BLOCK, level)
        slot = block * BLOCK
        level -= totals[block - 1] if block else 0
    while slot < slots:
        level -= records[slot].own
        if level < 0:
            return records[slot].key
        slot += 1
    return BREAK
