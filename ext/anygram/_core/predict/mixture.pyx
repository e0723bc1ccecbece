"""Linear interpolation of predictors, with fixed weights or with weights that follow the context.

    p(w | h) = sum over parts k of weight_k(h) * p_k(w | h)    (Jelinek and Mercer, 1980)

Weights that follow it are softmax(output . relu(hidden . features(h))): a small network, the gate.
Its inputs depend on the context alone, so every distribution still sums to one.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport expf
from libc.stdlib cimport calloc, free, malloc

import numpy as np

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport MAX_CONTEXT, is_boundary, symbol_t
from anygram._core.predict.predictor cimport Bare, Predictor, context_length
from anygram._core.rng cimport Rng, uniform

cdef enum:
    BATCH = 1024
    MOST_PARTS = 64
    MOST_HIDDEN = 64
    OWN_FEATURES = 3  # of the latest symbols
    GATE_REACH = 2  # symbols that those come from
    MOST_TRAITS = 4  # of one part

MAX_PARTS = MOST_PARTS


@cython.final
cdef class Mixture(Predictor):
    """Parts of one size. `rarity` holds a number for each symbol, for the gate to read.

    A gate is two matrices, `hidden` and `output`, whose last rows are their biases.
    """

    cdef readonly tuple parts
    cdef readonly int feature_count
    cdef int count, hidden_count
    cdef PyObject* members[MOST_PARTS]
    cdef const double[::1] weights
    cdef const float[::1] rarity
    cdef const float[:, ::1] hidden
    cdef const float[:, ::1] output

    def __init__(
        self, parts, const double[::1] weights not None, const float[::1] rarity=None,
        const float[:, ::1] hidden=None, const float[:, ::1] output=None,
    ):
        cdef Predictor part
        cdef int k
        self.parts = tuple(parts)
        if not 1 <= len(self.parts) == weights.shape[0] <= MOST_PARTS:
            raise ValueError("the mixture needs a weight for each part")
        if not (np.min(weights) >= 0 and abs(np.sum(weights) - 1) < 1e-6):
            raise ValueError("the mixture's weights do not sum to one")
        self.count, self.size, self.weights = len(self.parts), self.parts[0].size, weights
        self.feature_count = OWN_FEATURES
        for k, part in enumerate(self.parts):
            if part is None or part.size != self.size:
                raise ValueError("the mixture's parts differ in size")
            self.members[k] = <PyObject*>part
            self.feature_count += part.traits
            self.reach = max(self.reach, part.reach)
        if rarity is not None and rarity.shape[0] != self.size:
            raise ValueError("the gate and the vocabulary differ in size")
        self.rarity, self.hidden, self.output = rarity, hidden, output
        if hidden is None:
            return
        if (
            rarity is None or output is None or not 1 <= hidden.shape[1] <= MOST_HIDDEN
            or hidden.shape[0] != self.feature_count + 1
            or output.shape[0] != hidden.shape[1] + 1 or output.shape[1] != self.count
        ):
            raise ValueError("the gate does not fit the mixture's parts")
        self.hidden_count, self.reach = hidden.shape[1], max(self.reach, <int>GATE_REACH)

    cdef void read(self, const symbol_t* here, float* features) noexcept nogil:
        cdef int k
        cdef symbol_t latest = (here - 1)[0]
        cdef symbol_t earlier = latest if is_boundary(latest) else (here - 2)[0]
        features[0] = is_boundary(latest)
        features[1] = 0 if is_boundary(latest) else self.rarity[latest]
        features[2] = 0 if is_boundary(earlier) else self.rarity[earlier]
        features += OWN_FEATURES
        for k in range(self.count):
            (<Predictor>self.members[k]).describe(here, features)
            features += (<Predictor>self.members[k]).traits

    cdef const double* weigh(self, const symbol_t* here, double* buffer) noexcept nogil:
        """The parts' weights after a context."""
        cdef float features[OWN_FEATURES + MOST_TRAITS * MOST_PARTS]
        cdef float units[MOST_HIDDEN]
        cdef float logits[MOST_PARTS]
        cdef double total = 0
        cdef int k
        if self.hidden_count == 0:
            return &self.weights[0]
        self.read(here, features)
        affine(features, self.feature_count, &self.hidden[0, 0], self.hidden_count, units)
        for k in range(self.hidden_count):
            units[k] = max(units[k], 0)
        affine(units, self.hidden_count, &self.output[0, 0], self.count, logits)
        cdef float highest = logits[0]
        for k in range(self.count):
            highest = max(highest, logits[k])
        for k in range(self.count):
            buffer[k] = expf(logits[k] - highest)
            total += buffer[k]
        for k in range(self.count):
            buffer[k] /= total
        return buffer

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef double scored[BATCH]
        cdef double* gated = NULL  # a row of weights for each position
        cdef const double* weights = &self.weights[0]
        cdef Py_ssize_t i, size, stride = 0
        cdef int k, status = 0
        if self.hidden_count:
            stride = self.count
            gated = <double*>calloc(min(count, <Py_ssize_t>BATCH) + 1, stride * sizeof(double))
            weights, status = gated, -1 if gated == NULL else 0
        while count > 0 and status == 0:
            size = min(count, <Py_ssize_t>BATCH)
            for i in range(size):
                out[i] = 0
                if gated and not is_boundary(symbols[i]):
                    self.weigh(here + i, gated + i * stride)
            for k in range(self.count):
                status = (<Predictor>self.members[k]).score(here, symbols, size, scored)
                if status < 0:
                    break
                for i in range(size):
                    out[i] += weights[i * stride + k] * scored[i]
            for i in range(size):
                out[i] = 1 if is_boundary(symbols[i]) else out[i]
            here, symbols, out, count = here + size, symbols + size, out + size, count - size
        free(gated)
        return status

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef double buffer[MOST_PARTS]
        cdef const double* weights = self.weigh(here, buffer)
        cdef int k
        for k in range(self.count):
            if (<Predictor>self.members[k]).spread(here, weight * weights[k], out) < 0:
                return -1
        return 0

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        cdef double buffer[MOST_PARTS]
        cdef const double* weights = self.weigh(here, buffer)
        cdef double level = uniform(rng)
        cdef int k = 0
        while k + 1 < self.count and level >= weights[k]:
            level -= weights[k]
            k += 1
        return (<Predictor>self.members[k]).draw(here, rng, depth)

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef double buffer[MOST_PARTS]
        cdef double scored[BATCH]
        cdef const double* weights = self.weigh(here, buffer)
        cdef Py_ssize_t i, size
        cdef int k
        while count > 0:
            size = min(count, <Py_ssize_t>BATCH)
            for k in range(self.count):
                if (<Predictor>self.members[k]).score_each(here, symbols, size, scored) < 0:
                    return -1
                for i in range(size):
                    out[i] = (out[i] if k else 0) + weights[k] * scored[i]
            symbols, out, count = symbols + size, out + size, count - size
        return 0

    cdef int score_rows(self, Bare bare, double* out) noexcept nogil:
        if self.hidden_count:
            return Predictor.score_rows(self, bare, out)
        cdef Py_ssize_t i, count = bare.edges[bare.count]
        cdef double* scored = <double*>malloc(count * sizeof(double))
        cdef int k = 0, status = -1 if scored == NULL else 0
        while k < self.count and status == 0:
            status = (<Predictor>self.members[k]).score_rows(bare, scored)
            for i in range(count if status == 0 else 0):
                out[i] = (out[i] if k else 0) + self.weights[k] * scored[i]
            k += 1
        free(scored)
        return status

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        """A mean is no higher than the highest of its terms."""
        cdef int k, status
        for k in range(self.count):
            status = (<Predictor>self.members[k]).nominate(here, least, symbols)
            if status:
                return status
        return 0

    cdef int learner_shares(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef double buffer[MOST_PARTS]
        cdef Py_ssize_t i
        if (<Predictor>self.members[0]).learner_shares(here, symbols, count, out) < 0:
            return -1
        for i in range(count):
            if not is_boundary(symbols[i]):
                out[i] *= self.weigh(here + i, buffer)[0]
        return 0

    cdef int remembered(self, const symbol_t* here) noexcept nogil:
        cdef int k, length = context_length(here, GATE_REACH if self.hidden_count else 0)
        for k in range(self.count):
            length = max(length, (<Predictor>self.members[k]).remembered(here))
        return length

    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil:
        """The mean of the parts', by their shares of the symbol's probability."""
        cdef double buffer[MOST_PARTS]
        cdef double theirs[MAX_CONTEXT + 1]
        cdef const double* weights = self.weigh(here, buffer)
        cdef double share, total = 0
        cdef int k, j, longest = -1, length
        for k in range(self.count):
            length = (<Predictor>self.members[k]).lengths(here, -1, theirs)
            if length < 0 or (<Predictor>self.members[k]).score(here, here, 1, &share) < 0:
                return -1
            share = weights[k] * share + 1e-300
            for j in range(length + 1):
                posterior[j] = (posterior[j] if j <= longest else 0) + share * theirs[j]
            longest, total = max(longest, length), total + share
        for j in range(longest + 1):
            posterior[j] /= total
        return longest

    @property
    def tree(self):
        return self.parts[0].tree

    @property
    def learner(self):
        return self.parts[0].learner

    def features(self, const symbol_t[::1] ids):
        """What a gate reads before each id, as rows; zeros at a boundary."""
        cdef Py_ssize_t i
        if self.rarity is None:
            raise ValueError("features need the symbols' rarity")
        self.check(ids, 0, ids.shape[0])
        result = np.zeros((ids.shape[0], self.feature_count), np.float32)
        cdef float[:, ::1] out = result
        with nogil:
            for i in range(ids.shape[0]):
                if not is_boundary(ids[i]):
                    self.read(&ids[i], &out[i, 0])
        return result


cdef inline void affine(
    const float* inputs, int rows, const float* matrix, int columns, float* out
) noexcept nogil:
    cdef int row, column
    cdef float value
    for column in range(columns):
        out[column] = matrix[rows * columns + column]
    for row in range(rows):
        value = inputs[row]
        for column in range(columns):
            out[column] += value * matrix[row * columns + column]
