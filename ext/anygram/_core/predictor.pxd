from libc.stdint cimport int64_t

from anygram._core.common cimport symbol_t
from anygram._core.rng cimport Rng


cdef class Predictor:
    cdef readonly Py_ssize_t size  # of the vocabulary

    # In each method `here` points just past a context: here[-1] is the latest symbol, and the
    # context runs back to a boundary or for MAX_CONTEXT symbols. Ids are below `size`, or BREAK.
    # The methods keep no state, so threads share a predictor. They return -1 if memory ran out.

    # out[i] = p(symbols[i] | the context before here + i), or 1 where symbols[i] is a boundary.
    # here and symbols are the same pointer unless a model reads its context in another alphabet.
    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil

    # out[w] += weight * p(w | context), for every symbol w.
    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil

    # Returns a draw from p(. | context), and sets depth to the context length that produced it.
    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil

    cdef int check(self, const symbol_t[::1] ids, Py_ssize_t start, Py_ssize_t stop) except -1


# Adds to out[row] the log probability of the ids between two edges.
cdef int sum_logs(
    Predictor predictor, const symbol_t* ids, const int64_t* edges, Py_ssize_t rows, double* out
) noexcept nogil
