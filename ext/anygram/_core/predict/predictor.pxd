from libc.stdint cimport int64_t

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport BREAK, is_boundary, symbol_t
from anygram._core.rng cimport Rng

cdef struct Bare:
    # Contexts of one length, and the symbols that are asked about after each.
    const symbol_t* rows  # each is a break and then a context
    Py_ssize_t width
    Py_ssize_t count
    const Py_ssize_t* edges  # of the rows' stretches of symbols, from zero
    const symbol_t* symbols


cdef class Predictor:
    cdef object __weakref__
    cdef readonly Py_ssize_t size  # of the vocabulary
    cdef readonly int reach  # the most symbols of context that it reads, <s> among them
    cdef readonly bint scores_start  # as ARPA does; otherwise <s> inside a sequence is unknown
    cdef readonly int traits  # how many numbers `describe` gives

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

    # The rest have defaults that are right for any model, and that a model may improve on.

    # out[i] = p(symbols[i] | the one context before `here`). No symbol is a boundary.
    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil

    # `score_each` for every row. Neighbours that end alike may share work.
    cdef int score_rows(self, Bare bare, double* out) noexcept nogil

    # Appends every symbol whose probability may be `least` or more; others and repeats do no harm.
    # Returns 1 if the model has no shorter way to find them than `spread`.
    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil

    # As `score`, but out[i] is the coefficient of `learner`'s probability in that prediction, and 0
    # at a boundary.
    cdef int learner_shares(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil

    # How many of the latest symbols the predictions from here on can depend on.
    cdef int remembered(self, const symbol_t* here) noexcept nogil

    # Sets `value` to log10 p(here[0] | context) as KenLM's calls give it, for <s> too, and
    # `matched`, unless it is NULL, to the length of the n-gram that was used.
    cdef int step(self, const symbol_t* here, double* value, int* matched) noexcept nogil

    # Sets posterior[k] = p(the context had k symbols | here[0], context) for k up to the length
    # returned, which is at most MAX_CONTEXT. `base` is what its base gives here[0], or negative.
    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil

    # Says in `traits` numbers how well it knows a context, for a mixture's gate.
    cdef void describe(self, const symbol_t* here, float* out) noexcept nogil

    # Asks for the memory that calls on several contexts will read, so that their misses overlap.
    cdef void warm(self, const symbol_t** contexts, int count) noexcept nogil

    cdef int check(self, const symbol_t[::1] ids, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef int check_positions(
        self, const symbol_t[::1] ids, const int64_t[::1] positions
    ) except -1


# Adds to out[row] the log probability of the ids between two edges.
cdef int sum_logs(
    Predictor predictor, const symbol_t* ids, const int64_t* edges, Py_ssize_t rows, double* out
) noexcept nogil

# The end of row i. Now and then it asks for the memory of those that come next.
cdef const symbol_t* approach(Predictor predictor, const Bare* bare, Py_ssize_t i) noexcept nogil


cdef inline int context_length(const symbol_t* here, int most) noexcept nogil:
    """The symbols before `here`, up to `most`. <s> is one of them and a break is not."""
    cdef int length = 0
    while length < most and here[-length - 1] != BREAK:
        length += 1
        if is_boundary(here[-length]):
            break
    return length
