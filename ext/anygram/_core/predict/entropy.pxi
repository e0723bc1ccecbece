# The entropy of predictions, in bits.
#
# A tree predicts weights[0] * p_0(w) for each symbol w that has no record on the path, so those sum
# in closed form from the entropy of p_0, and only the previous symbol's successors are visited.

cimport cython
from libc.math cimport fabsf, log2
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.predict.student import lines_of_zeros

from anygram._core.common cimport BREAK, symbol_t
from anygram._core.lanes cimport LINE, Exclusive, add_line, flush_denormals, restore_denormals
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.contexts cimport Context, Cursor, next_record, start_cursor
from anygram._core.predict.student cimport Gauge
from anygram._core.predict.tree cimport Path, Tree, combine, floor_of, on_floor

cdef enum:
    WIDTH = 32  # separate sums, which the compiler keeps in vectors
    STRETCH = 32 * WIDTH  # terms added in single precision


cdef inline float plogp(float p) noexcept nogil:
    """p * log2(p) to single precision, without a branch or a call, and zero at zero."""
    cdef int32_t bits
    cdef float mantissa = fabsf(p)
    memcpy(&bits, &mantissa, 4)
    cdef int32_t exponent = (bits + 0x004AFB0D) >> 23  # leaves the mantissa within sqrt(2) of one
    bits += 0x3F800000 - (exponent << 23)
    memcpy(&mantissa, &bits, 4)
    cdef float s = (mantissa - <float>1) / (mantissa + <float>1), square = s * s
    return p * (<float>(exponent - 127) + s * (  # the series of 2 * atanh(s) / ln(2)
        <float>2.88539008
        + square * (<float>0.96179669 + square * (<float>0.57707802 + square * <float>0.41219858))
    ))


cdef double entropy_of(const float* mass, Py_ssize_t count) noexcept nogil:
    cdef float sums[WIDTH]
    cdef double total = 0
    cdef Py_ssize_t step, steps, lane
    while count >= WIDTH:
        steps = min(count, <Py_ssize_t>STRETCH) // WIDTH
        memset(sums, 0, sizeof(sums))
        for step in range(steps):
            for lane in range(WIDTH):
                sums[lane] += plogp(mass[step * WIDTH + lane])
        for lane in range(WIDTH):
            total += sums[lane]
        mass, count = mass + steps * WIDTH, count - steps * WIDTH
    for lane in range(count):
        total += plogp(mass[lane])
    return -total


def add_rows(float[:, ::1] rows, const float[::1] floor, double[::1] out):
    """Adds `floor` to each row, and the row's entropy to `out`."""
    cdef Py_ssize_t i, j, count = floor.shape[0]
    cdef float* row
    cdef const float* added
    cdef unsigned mode
    if rows.shape[0] != out.shape[0] or rows.shape[1] != count or count == 0:
        raise ValueError("the arrays differ in shape")
    with nogil:
        mode, added = flush_denormals(), &floor[0]
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            for j in range(count):
                row[j] += added[j]
            out[i] += entropy_of(row, count)
        restore_denormals(mode)


def dense(Predictor predictor not None, const symbol_t[::1] ids, const int64_t[::1] positions):
    """The entropy at each position under any model, by a pass over the vocabulary."""
    result = np.empty(positions.shape[0])
    cdef double[::1] out = result, mass = np.empty(predictor.size)
    cdef float[::1] single = np.empty(predictor.size, np.float32)
    cdef Py_ssize_t i, symbol
    predictor.check_positions(ids, positions)
    with nogil:
        for i in range(positions.shape[0]):
            memset(&mass[0], 0, predictor.size * sizeof(double))
            if predictor.spread(&ids[positions[i]], 1, &mass[0]) < 0:
                raise MemoryError
            for symbol in range(predictor.size):
                single[symbol] = <float>mass[symbol]
            out[i] = entropy_of(&single[0], predictor.size)
    return result


@cython.final
cdef class LaneGauge(Gauge):
    """For one thread, on a model with a spreader or a tree over one. Keep like contexts near."""

    cdef Predictor predictor
    cdef Tree tree  # or None
    cdef float[:, ::1] masses
    cdef float[::1] unigram
    cdef int count  # of the lanes in use
    # By lane: the weights of the unigram and of the context of one symbol, which is added last.
    cdef float floors[LINE]
    cdef float weights[LINE]
    cdef Context firsts[LINE]
    cdef double* results[LINE]

    def __init__(self, Predictor predictor not None):
        self.predictor, self.tree = predictor, predictor.tree
        self.spreader = (predictor if self.tree is None else self.tree.base).new_spreader()
        self.masses, self.unigram = lines_of_zeros(predictor.size), np.zeros(predictor.size, "f4")
        if self.tree is not None:
            self.unigram = np.float32(self.tree.unigram)
        self.lines = &self.masses[0, 0]

    def entropies(self, const symbol_t[::1] ids, const int64_t[::1] positions):
        result = np.empty(positions.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t i
        self.predictor.check_positions(ids, positions)
        with nogil:
            for i in range(positions.shape[0]):
                self.start(&ids[positions[i]], 1, 0, &out[i])
            self.finish()
        return result

    cdef int start(
        self, const symbol_t* here, double weight, double replaced, double* result
    ) noexcept nogil:
        if self.count == LINE:
            self.finish()
        cdef int lane = self.count
        self.count, self.results[lane] = lane + 1, result
        if self.tree is not None:
            weight = self.add_tree(here, weight, lane)
        self.spreader.add(here, max(weight - replaced, 0.0), lane, self.lines)
        return lane

    cdef double add_tree(self, const symbol_t* here, double weight, int lane) noexcept nogil:
        """Returns the weight that is left for the base."""
        cdef Path path
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own
        cdef int depth
        self.tree.walk(here, &path)
        self.tree.weigh(&path)
        self.floors[lane] = <float>(weight * path.floor.unigram)
        if path.depth:
            self.weights[lane] = <float>(weight * path.weights[1])
            self.firsts[lane] = path.contexts[1]
        for depth in range(2, path.depth + 1):
            start_cursor(&self.tree.cells, path.contexts + depth, &cursor)
            while next_record(&cursor, &symbol, &own):
                self.masses[symbol, lane] += <float>(weight * path.weights[depth] * own)
        return weight * path.floor.base

    cdef void add_first(self, int lane) noexcept nogil:
        """Adds a lane's context of one symbol, and at once that of every lane which shares it."""
        cdef float weights[LINE]
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own
        cdef int k
        for k in range(LINE):
            weights[k] = 0
            if self.firsts[k].place.address == self.firsts[lane].place.address:
                weights[k], self.weights[k] = self.weights[k], 0
        start_cursor(&self.tree.cells, self.firsts + lane, &cursor)
        while next_record(&cursor, &symbol, &own):
            add_line(&self.masses[symbol, 0], <float>own, weights)

    cdef void finish(self) noexcept nogil:
        cdef double totals[LINE]
        cdef Py_ssize_t first = 0, count
        cdef int lane
        cdef unsigned mode = flush_denormals()
        for lane in range(self.count):
            if self.weights[lane]:
                self.add_first(lane)
        self.spreader.finish(self.lines)
        memset(totals, 0, sizeof(totals))
        while first < self.predictor.size:
            count = min(self.predictor.size - first, <Py_ssize_t>(STRETCH // WIDTH))
            take_lines(&self.masses[first, 0], &self.unigram[first], self.floors, count, totals)
            first += count
        for lane in range(self.count):
            self.results[lane][0] = max(-totals[lane], 0.0)
        self.count = 0
        restore_denormals(mode)


cdef inline void take_lines(
    Exclusive lines, const float* unigram, const float* floors, Py_ssize_t count, double* totals
) noexcept nogil:
    """Adds each lane's p log p to its total, with its part of the unigram, and clears the lines."""
    cdef float sums[LINE]
    cdef Py_ssize_t i, lane
    memset(sums, 0, sizeof(sums))
    for i in range(count):
        for lane in range(LINE):
            sums[lane] += plogp(lines[i * LINE + lane] + unigram[i] * floors[lane])
            lines[i * LINE + lane] = 0
    for lane in range(LINE):
        totals[lane] += sums[lane]


@cython.final
@cython.internal
cdef class Successors:
    """The symbols with a record after one previous symbol, side by side."""

    cdef Tree tree
    cdef Py_ssize_t count
    cdef symbol_t previous
    cdef uint32_t[::1] places  # by symbol: one more than its place, or zero
    cdef symbol_t[::1] symbols, context  # the context is `previous`, once for each symbol
    cdef float[::1] floor, first, mass  # p_0, what depth 1 adds to it, and the prediction
    cdef double[::1] scores
    cdef double rest_mass, rest_entropy  # of p_0 over the other symbols

    def __init__(self, Tree tree):
        self.tree, self.previous = tree, BREAK + 1
        self.places, self.symbols, self.context = np.zeros((3, tree.size + 1), np.uint32)
        self.floor, self.first, self.mass = np.empty((3, tree.size), np.float32)
        self.scores = np.zeros(tree.size)

    cdef inline void add(self, symbol_t symbol, float own) noexcept nogil:
        self.symbols[self.count], self.first[self.count] = symbol, own
        self.count += 1
        self.places[symbol] = <uint32_t>self.count

    cdef int add_floors(self, Py_ssize_t first) noexcept nogil:
        """Finds p_0 for the symbols from a place on, and takes them out of the rest."""
        cdef Py_ssize_t i, count = self.count - first
        cdef double p
        if count == 0:
            return 0
        if self.tree.base is not None:
            for i in range(count):
                self.context[i] = self.previous
            if self.tree.base.score(
                &self.context[1], &self.symbols[first], count, &self.scores[first]
            ) < 0:
                return -1
        for i in range(first, self.count):
            p = on_floor(self.tree, floor_of(self.tree, 1), self.symbols[i], self.scores[i])
            self.floor[i] = <float>p
            self.rest_mass -= p
        self.rest_entropy -= entropy_of(&self.floor[first], count)
        return 0

    cdef int gather(self, const Path* path, symbol_t previous, double entropy) noexcept nogil:
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own
        cdef Py_ssize_t i
        for i in range(self.count):
            self.places[self.symbols[i]] = 0
        self.count, self.previous, self.rest_entropy = 0, previous, entropy
        self.rest_mass = self.tree.unigram_totals[self.tree.size - 1]
        if path.depth == 0:
            return 0
        start_cursor(&self.tree.cells, path.contexts + 1, &cursor)
        while next_record(&cursor, &symbol, &own):
            if self.places[symbol] == 0:
                self.add(symbol, <float>own)
        if self.add_floors(0) < 0:
            return -1
        for i in range(self.count):
            own = path.contexts[1].backoff * self.floor[i]
            self.first[i] = <float>(combine(self.tree, own, self.first[i]) - own)
        return 0

    cdef int predict(self, Path* path, double* entropy) noexcept nogil:
        cdef const double* weights = path.weights
        cdef const float* floor = &self.floor[0]
        cdef const float* added = &self.first[0]
        cdef float* mass = &self.mass[0]
        cdef Cursor cursor
        cdef symbol_t symbol
        cdef double own
        cdef Py_ssize_t i
        cdef int depth
        self.tree.weigh(path)
        cdef float first = <float>weights[0], second = <float>weights[min(path.depth, 1)]
        for i in range(self.count):
            mass[i] = first * floor[i] + second * added[i]
        for depth in range(2, path.depth + 1):
            start_cursor(&self.tree.cells, path.contexts + depth, &cursor)
            while next_record(&cursor, &symbol, &own):
                if self.places[symbol] == 0:  # an n-gram whose shorter form is missing
                    self.add(symbol, 0)
                    if self.add_floors(self.count - 1) < 0:
                        return -1
                    mass[self.count - 1] = first * floor[self.count - 1]
                i = self.places[symbol] - 1
                mass[i] = <float>combine(self.tree, mass[i], weights[depth] * own)
        entropy[0] = entropy_of(mass, self.count)
        if weights[0] > 0:
            entropy[0] += weights[0] * (self.rest_entropy - log2(weights[0]) * self.rest_mass)
        return 0


def sparse(
    Tree tree not None, const symbol_t[::1] ids, const int64_t[::1] positions,
    const double[::1] floors,
):
    """The entropy at each position, given that of p_0 there. Like contexts should be neighbours.

    The tree's base, if it has one, must read only the previous symbol.
    """
    result = np.empty(positions.shape[0])
    cdef double[::1] out = result
    cdef Successors successors = Successors(tree)
    cdef const symbol_t* here
    cdef uint64_t place, last = 0
    cdef symbol_t previous
    cdef Path path
    cdef Py_ssize_t i
    cdef int status = 0
    cdef unsigned mode
    tree.check_positions(ids, positions)
    if floors.shape[0] != positions.shape[0]:
        raise ValueError("each position needs the entropy of p_0")
    with nogil:
        mode = flush_denormals()
        for i in range(positions.shape[0]):
            here = &ids[positions[i]]
            tree.walk(here, &path)
            previous = (here - 1)[0]
            if previous != successors.previous:
                status, last = status | successors.gather(&path, previous, floors[i]), 0
            place = (path.contexts[path.depth].place.address << 8 | path.depth) + 1
            if place == last:
                out[i] = out[i - 1]
            else:
                status |= successors.predict(&path, &out[i])
            last = place
        restore_denormals(mode)
    if status < 0:
        raise MemoryError
    return result
