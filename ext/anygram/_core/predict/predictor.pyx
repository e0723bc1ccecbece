"""What every frozen model can do, so that scoring, mixing and generation are written once."""

from libc.math cimport log, log10
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

import numpy as np

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport BREAK, MAX_CONTEXT, START, UNKNOWN, is_boundary, symbol_t
from anygram._core.rng cimport Rng, uniform


cdef enum:
    WARMED = 32  # contexts whose cache misses overlap
    BATCH = 2048  # probabilities held at a time while their logarithms are summed
    SPARSE = 16  # symbols of a pass that cost about what reading one context afresh does


cdef class Predictor:
    """A conditional distribution over symbols. predictor.pxd gives each method's contract."""

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        return -1

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        return -1

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        """Draws by a pass over the vocabulary, for models that have no shorter way."""
        cdef double* mass = <double*>calloc(self.size, sizeof(double))
        cdef double remaining = 0
        cdef int symbol, drawn = UNKNOWN
        if mass == NULL or self.spread(here, 1, mass) < 0:
            free(mass)
            return -1
        for symbol in range(self.size):
            remaining += mass[symbol]
        remaining *= uniform(rng)
        for symbol in range(self.size):
            if mass[symbol] > 0:
                drawn = symbol
                remaining -= mass[symbol]
                if remaining < 0:
                    break
        free(mass)
        depth[0] = 0
        return drawn

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            if self.score(here, symbols + i, 1, out + i) < 0:
                return -1
        return 0

    cdef int score_rows(self, Bare bare, double* out) noexcept nogil:
        cdef Py_ssize_t i, first
        for i in range(bare.count):
            first = bare.edges[i]
            if self.score_each(
                approach(self, &bare, i), bare.symbols + first, bare.edges[i + 1] - first,
                out + first,
            ) < 0:
                return -1
        return 0

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        return 1

    cdef int learner_shares(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = 0
        return 0

    cdef int remembered(self, const symbol_t* here) noexcept nogil:
        return context_length(here, self.reach)

    cdef int step(self, const symbol_t* here, double* value, int* matched) noexcept nogil:
        cdef symbol_t symbol = <symbol_t>UNKNOWN if here[0] == START else here[0]
        if matched:
            matched[0] = context_length(here, self.reach) + 1
        if self.score(here, &symbol, 1, value) < 0:
            return -1
        value[0] = log10(value[0])
        return 0

    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil:
        cdef int k, length = context_length(here, self.reach)
        for k in range(length + 1):
            posterior[k] = k == length
        return length

    cdef void describe(self, const symbol_t* here, float* out) noexcept nogil:
        pass

    cdef void warm(self, const symbol_t** contexts, int count) noexcept nogil:
        pass

    cdef int check(self, const symbol_t[::1] ids, Py_ssize_t start, Py_ssize_t stop) except -1:
        """Refuses ids that would lead the unchecked kernels out of bounds."""
        cdef Py_ssize_t i
        cdef symbol_t size = self.size, stray = 0
        if not 0 <= start <= stop <= ids.shape[0] or ids.shape[0] == 0 or not is_boundary(ids[0]):
            raise ValueError("ids must begin with a boundary and hold the range asked for")
        with nogil:
            for i in range(max(0, start - <Py_ssize_t>MAX_CONTEXT), stop):
                stray |= (ids[i] >= size) & (ids[i] != BREAK)
        if stray:
            raise ValueError("an id is outside the vocabulary")
        return 0

    cdef int check_positions(
        self, const symbol_t[::1] ids, const int64_t[::1] positions
    ) except -1:
        cdef Py_ssize_t i
        cdef int64_t first = ids.shape[0], last = 0
        for i in range(positions.shape[0]):
            if not 0 < positions[i] < ids.shape[0] or is_boundary(ids[positions[i]]):
                raise ValueError("a position holds no symbol")
            first, last = min(first, positions[i]), max(last, positions[i])
        return self.check(ids, first, last + 1) if positions.shape[0] else 0

    @property
    def tree(self):
        """The context tree that leads this model and reads the same symbols, or None."""
        return None

    @property
    def parts(self):
        """The predictors of which this one is only a weighted sum, if it is."""
        return ()

    @property
    def factors(self):
        """p(class | previous symbol), p(symbol | class) and p(class), if they are the model."""
        return None

    @property
    def learner(self):
        """The part of this model that can go on learning from the text that it reads, or None."""
        return None

    @property
    def new_spreader(self):
        """What makes a Spreader of this model for one thread, or None."""
        return None

    def posteriors(self, const symbol_t[::1] ids, const int64_t[::1] positions, int width):
        """Each position's `lengths` as a row, whose last column takes all longer, and its mean."""
        rows = np.zeros((positions.shape[0], max(width, 1)), np.float32)
        means = np.zeros(positions.shape[0])
        cdef float[:, ::1] out = rows
        cdef double[::1] mean = means
        cdef double posterior[MAX_CONTEXT + 1]
        cdef Py_ssize_t i
        cdef int k, longest
        self.check_positions(ids, positions)
        base = self.tree.base if self.tree is self else None
        cdef const double[::1] bases = streamed(base, ids, np.asarray(positions))
        with nogil:
            for i in range(positions.shape[0]):
                longest = self.lengths(&ids[positions[i]], bases[i], posterior)
                if longest < 0:
                    raise MemoryError
                for k in range(longest + 1):
                    out[i, min(k, out.shape[1] - 1)] += <float>posterior[k]
                    mean[i] += k * posterior[k]
        return rows, means

    def probabilities(self, const symbol_t[::1] ids, Py_ssize_t start, double[::1] out):
        """Fills out with the probability of each id from start on; a boundary gets 1."""
        cdef Py_ssize_t count = out.shape[0]
        cdef int status
        if count == 0:
            return
        self.check(ids, start, start + count)
        with nogil:
            status = self.score(&ids[start], &ids[start], count, &out[0])
        if status < 0:
            raise MemoryError

    def log_sums(self, const symbol_t[::1] ids, const int64_t[::1] edges):
        """The log probability of each stretch of ids between two edges."""
        cdef Py_ssize_t rows = edges.shape[0] - 1, row
        cdef int status
        for row in range(rows):
            if edges[row] > edges[row + 1]:
                raise ValueError("edges must not fall")
        result = np.zeros(rows)
        if rows == 0:
            return result
        cdef double[::1] out = result
        self.check(ids, edges[0], edges[rows])
        with nogil:
            status = sum_logs(self, &ids[0], &edges[0], rows, &out[0])
        if status < 0:
            raise MemoryError
        return result

    def log_probability(self, const symbol_t[::1] ids):
        """The log probability of a few ids, at the least cost for a call."""
        cdef int64_t[2] edges = [0, ids.shape[0]]
        cdef double total = 0
        self.check(ids, 0, edges[1])
        if sum_logs(self, &ids[0], edges, 1, &total) < 0:
            raise MemoryError
        return total

    def distribution(self, const symbol_t[::1] context):
        """The probability of every symbol after a context."""
        cdef int status
        self.check(context, context.shape[0], context.shape[0])
        result = np.zeros(self.size)
        cdef double[::1] out = result
        with nogil:
            status = self.spread(&context[0] + context.shape[0], 1, &out[0])
        if status < 0:
            raise MemoryError
        return result


cdef const symbol_t* approach(Predictor predictor, const Bare* bare, Py_ssize_t i) noexcept nogil:
    cdef const symbol_t* coming[WARMED]
    cdef int k, size = <int>min(bare.count - i, <Py_ssize_t>WARMED)
    if i % WARMED == 0:
        for k in range(size):
            coming[k] = bare.rows + (i + k + 1) * bare.width
        predictor.warm(coming, size)
    return bare.rows + (i + 1) * bare.width


cdef int sum_logs(
    Predictor predictor, const symbol_t* ids, const int64_t* edges, Py_ssize_t rows, double* out
) noexcept nogil:
    """Multiplies probabilities, and takes a logarithm only when the product nears underflow."""
    cdef double batch[BATCH]
    cdef int64_t first = edges[0], last = edges[0], position
    cdef Py_ssize_t row
    cdef double product
    for row in range(rows):
        product = 1
        for position in range(edges[row], edges[row + 1]):
            if position == last:
                first, last = position, min(position + <int64_t>BATCH, edges[rows])
                if predictor.score(ids + first, ids + first, last - first, batch) < 0:
                    return -1
            product *= batch[position - first]
            if not 1e-100 < product < 1e100:
                out[row] += log(product)
                product = 1
        out[row] += log(product)
    return 0


cdef streamed(Predictor predictor, ids, positions):
    """The probabilities at some positions if one pass is quicker than a call for each, or -1."""
    if predictor is None or len(positions) == 0 or np.ptp(positions) > SPARSE * len(positions):
        return np.full(len(positions), -1.0)
    first, span = positions.min(), np.empty(np.ptp(positions) + 1)
    predictor.probabilities(ids, first, span)
    return span[positions - first]
