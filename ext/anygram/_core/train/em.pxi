# One half of an EM iteration for the aggregate model, over a block of rows of counts.
#
# With p(i, j) = own[i] . other[j], the expected count of class c in row i is
#     own[i, c] * sum over j of count(i, j) / p(i, j) * other[j, c].
# The same code serves contexts, and words when given the transposed counts. A row is read and
# written by one block alone, so the posterior is never stored and nothing is scattered.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.common cimport prefetch
from anygram._core.lanes cimport (
    GROUP, LANES, LINE, TINY, Exclusive, Lanes, divide_each, flush_denormals, lanes_load, lanes_of,
    lanes_store, multiply_add, restore_denormals, sum_each,
)


cdef enum:
    TILE = 32  # rows that cross the other factor together, so that they share what is in cache
    PANEL = 32768  # floats of the other factor that a tile crosses at a time
    RUN = 32  # the fewest counts, on average, that make a row's visit to a panel worth its cost
    AHEAD = 8  # counts between a prefetch and its use
    CACHED = 1 << 17  # floats in a factor small enough to need no prefetch
    PENDING = 256  # probabilities held until their logarithms are taken together

# No share falls below this, so that a class can always come back and no product reaches zero.
cdef float FLOOR = 1e-25

cdef union Bits:
    float real
    int32_t whole

cdef struct Likelihood:
    double total
    int held
    float pending[2 * PENDING]  # probabilities, and in the second half their weights

cdef struct Pass:
    const int64_t* starts
    const uint32_t* columns
    const float* weights
    const float* other
    Py_ssize_t width  # floats in a row of either factor
    Py_ssize_t size  # rows in `other`
    const float* own
    const float* scale  # p(i, j) = sum over c of own[i, c] * scale[c] * other[j, c]
    Likelihood* likelihood  # or NULL
    float* out  # or NULL, only to measure
    const float* mass  # what each row of `out` sums to
    const float* prior  # the classes' shares of the pseudo-counts; zero in the padding
    double* totals  # of `out`, by class
    float smoothing
    const float* powers  # to which each row of `own` is raised in the E-step, or NULL
    bint temper_scale  # whether `scale` is a part of the own factor, and so is tempered with it


cdef inline float log2_of(float x) noexcept nogil:
    """Accurate to a float's last bits, and without branches so that loops over it vectorise."""
    cdef Bits bits
    bits.real = x
    cdef int32_t exponent = (bits.whole - 0x3F3504F3) >> 23  # leaves x within a factor sqrt(2) of 1
    bits.whole -= exponent * 0x800000
    cdef float s = (bits.real - <float>1) / (bits.real + <float>1), square = s * s
    return <float>exponent + s * (<float>2.8853900818 + square * (
        <float>0.9617966939 + square * (<float>0.5770780164 + square * <float>0.4321985831)
    ))


cdef inline float exp2_of(float x) noexcept nogil:
    """For x from -127 to 127."""
    cdef Bits bits
    cdef int32_t biased = <int32_t>(x + <float>127.5)
    cdef float r = x - <float>(biased - 127)
    bits.whole = biased * 0x800000
    return bits.real * (<float>1 + r * (<float>0.69314718 + r * (<float>0.24022211 + r * (
        <float>0.05550411 + r * (<float>0.00967077 + r * <float>0.00133336)
    ))))


cdef void settle(Likelihood* likelihood) noexcept nogil:
    """Adds weight * log2(probability) for the probabilities held."""
    cdef double sums[GROUP]
    cdef float logs[PENDING]
    cdef int i, k, impossible = 0
    for i in range(likelihood.held):
        logs[i] = likelihood.pending[PENDING + i] * log2_of(likelihood.pending[i])
        impossible |= likelihood.pending[i] == <float>0
    for k in range(GROUP):
        sums[k] = 0
    for i in range(likelihood.held // GROUP):
        for k in range(GROUP):
            sums[k] += logs[i * GROUP + k]
    likelihood.total += -INFINITY if impossible else (sums[0] + sums[1]) + (sums[2] + sums[3])
    likelihood.held = 0


cdef inline void dot_group(
    const float* own, const float** rows, Py_ssize_t width, float* out
) noexcept nogil:
    cdef Lanes a = lanes_of(0), b = a, c = a, d = a, x
    cdef Py_ssize_t line, step, k
    for line in range(width // LINE):
        for step in range(LINE // LANES):
            k = line * LINE + step * LANES
            x = lanes_load(own + k)
            a = multiply_add(x, lanes_load(rows[0] + k), a)
            b = multiply_add(x, lanes_load(rows[1] + k), b)
            c = multiply_add(x, lanes_load(rows[2] + k), c)
            d = multiply_add(x, lanes_load(rows[3] + k), d)
    sum_each(a, b, c, d, out)


cdef inline void add_group(
    const float* ratios, const float** rows, const float** later, Py_ssize_t width, float* sums
) noexcept nogil:
    """Adds each row times its ratio to sums, while any later rows are fetched."""
    cdef Lanes a = lanes_of(ratios[0]), b = lanes_of(ratios[1])
    cdef Lanes c = lanes_of(ratios[2]), d = lanes_of(ratios[3]), x
    cdef Py_ssize_t line, step, k
    for line in range(width // LINE):
        if later != NULL:
            for step in range(GROUP):
                prefetch(later[step] + line * LINE)
        for step in range(LINE // LANES):
            k = line * LINE + step * LANES
            x = multiply_add(a, lanes_load(rows[0] + k), lanes_of(0))
            x = multiply_add(b, lanes_load(rows[1] + k), x)
            x = multiply_add(c, lanes_load(rows[2] + k), x)
            x = multiply_add(d, lanes_load(rows[3] + k), x)
            # The sums come in last, so that the next group need not wait for these products.
            lanes_store(sums + k, multiply_add(lanes_of(1), lanes_load(sums + k), x))


cdef inline void take_groups(
    const Pass* job, int64_t at, int64_t stop, Exclusive state, Exclusive pending,
    bint updating, bint fetching, Py_ssize_t width,
) noexcept nogil:
    """The inner loop. Callers pass constants, so that each use compiles with no branches.

    A row's state is its factor, its tempered factor and its sums, one after the other.
    """
    cdef const float* rows[GROUP]
    cdef const float* later[GROUP]
    cdef float dots[GROUP]
    cdef float ratios[GROUP]
    cdef const float* other = job.other
    cdef const float* weights = job.weights
    cdef const uint32_t* columns = job.columns
    cdef int k
    while at < stop:
        for k in range(GROUP):
            rows[k] = other + columns[at + k] * width
            later[k] = other + columns[at + AHEAD + k] * width
        dot_group(state + width if updating else state, rows, width, dots)
        if pending != NULL:
            if updating and job.powers != NULL:
                dot_group(state, rows, width, pending)
            else:
                memcpy(pending, dots, sizeof(dots))
            memcpy(pending + PENDING, weights + at, sizeof(dots))
            pending += GROUP
        if updating:
            divide_each(weights + at, dots, ratios)
            add_group(ratios, rows, &later[0] if fetching else NULL, width, state + 2 * width)
        at += GROUP


cdef inline void visit(
    const Pass* job, int64_t at, int64_t stop, float* state, Py_ssize_t width
) noexcept nogil:
    """Takes a row's counts from `at` to `stop`."""
    cdef Likelihood* likelihood = job.likelihood
    cdef bint fetching = job.size * width > CACHED
    cdef int64_t count
    cdef float* pending
    if likelihood == NULL:
        if fetching:
            take_groups(job, at, stop, state, NULL, True, True, width)
        else:
            take_groups(job, at, stop, state, NULL, True, False, width)
        return
    while at < stop:
        count = min(stop - at, PENDING - likelihood.held)
        pending = likelihood.pending + likelihood.held
        if job.out == NULL:
            take_groups(job, at, at + count, state, pending, False, False, width)
        elif fetching:
            take_groups(job, at, at + count, state, pending, True, True, width)
        else:
            take_groups(job, at, at + count, state, pending, True, False, width)
        likelihood.held += count
        at += count
        if likelihood.held == PENDING:
            settle(likelihood)


cdef inline void begin_row(
    const Pass* job, Py_ssize_t row, Exclusive state, Py_ssize_t width
) noexcept nogil:
    cdef const float* own = job.own + row * width
    cdef const float* scale = job.scale
    cdef float* tempered = state + width
    cdef float power = job.powers[row] if job.powers != NULL else 1
    cdef Py_ssize_t c
    for c in range(width):
        state[c] = own[c] * scale[c]
    if power == 1:
        for c in range(width):
            tempered[c] = state[c]
    elif job.temper_scale:
        for c in range(width):
            tempered[c] = exp2_of(power * log2_of(state[c]))
    else:
        for c in range(width):
            tempered[c] = exp2_of(power * log2_of(own[c])) * scale[c]


cdef inline void finish_row(
    const Pass* job, Py_ssize_t row, Exclusive state, Exclusive totals, Py_ssize_t width
) noexcept nogil:
    """The M-step: expected counts plus pseudo-counts, scaled to the row's mass. Clears the sums."""
    cdef float* expected = state + 2 * width
    cdef float* out = job.out + row * width
    cdef const float* prior = job.prior
    cdef float smoothing = job.smoothing if job.starts[row] < job.starts[row + 1] else 1
    cdef float sums[GROUP]
    cdef Lanes total = lanes_of(0)
    cdef Py_ssize_t c
    for c in range(width):
        expected[c] = expected[c] * state[width + c] + smoothing * prior[c]
    for c in range(width // LANES):
        total = multiply_add(lanes_load(expected + c * LANES), lanes_of(1), total)
    sum_each(total, total, total, total, sums)
    cdef float factor = job.mass[row] / (sums[0] + TINY), least = FLOOR * job.mass[row]
    for c in range(width):
        out[c] = expected[c] * factor + least
        totals[c] += out[c]
        expected[c] = 0


cdef inline void run_tile(
    const Pass* job, Py_ssize_t first, Py_ssize_t rows, float* scratch, Py_ssize_t width
) noexcept nogil:
    cdef int64_t cursors[TILE]
    cdef const int64_t* starts = job.starts + first
    cdef int64_t stop, edge, panel, panels = max(
        1, min((starts[rows] - starts[0]) // (rows * RUN), job.size * width // PANEL)
    )
    cdef float* state = scratch + width
    cdef Py_ssize_t row, c
    for c in range(width):
        scratch[c] = 0
    for panel in range(1, panels + 1):
        edge = job.size * panel // panels
        for row in range(rows):
            if panels > 1:  # otherwise a row is done at one visit, and the next takes its place
                state = scratch + (1 + 3 * row) * width
            if panel == 1:
                begin_row(job, first + row, state, width)
                cursors[row] = starts[row]
            stop = starts[row + 1]
            if panel < panels:
                stop = cursors[row]
                while stop < starts[row + 1] and job.columns[stop] < edge:
                    stop += GROUP
            visit(job, cursors[row], stop, state, width)
            cursors[row] = stop
            if panel == panels and job.out != NULL:
                finish_row(job, first + row, state, scratch, width)
    if job.out != NULL:
        for c in range(width):
            job.totals[c] += scratch[c]


cdef void run_rows(const Pass* job, Py_ssize_t rows, float* scratch) noexcept nogil:
    cdef Py_ssize_t tile, count
    memset(scratch, 0, (1 + 3 * TILE) * job.width * sizeof(float))
    for tile in range((rows + TILE - 1) // TILE):
        count = min(<Py_ssize_t>TILE, rows - tile * TILE)
        if job.width == 32:  # the default size, with its loops unrolled
            run_tile(job, tile * TILE, count, scratch, 32)
        else:
            run_tile(job, tile * TILE, count, scratch, job.width)
    if job.likelihood != NULL:
        settle(job.likelihood)


def scratch_rows():
    """How many rows, as wide as the factors', a thread needs to work in."""
    return 1 + 3 * TILE


@cython.final
cdef class Block:
    """Rows `first` to `last` of a square matrix of counts, checked and laid out for the pass."""

    cdef readonly Py_ssize_t first, last
    cdef Py_ssize_t size
    cdef int64_t[::1] starts
    cdef uint32_t[::1] columns  # each row is filled to whole groups by its last, with no weight
    cdef float[::1] weights

    def __cinit__(
        self, const int64_t[::1] starts, const uint32_t[::1] columns, const double[::1] counts,
        Py_ssize_t first, Py_ssize_t last,
    ):
        cdef Py_ssize_t row, size = starts.shape[0] - 1
        cdef int64_t i, at, length
        cdef bint stray = False
        if not 0 <= first < last <= size or counts.shape[0] != columns.shape[0]:
            raise ValueError("the block is not inside the counts")
        self.first, self.last, self.size = first, last, size
        self.starts = np.zeros(last - first + 1, np.int64)
        for row in range(first, last):
            if not 0 <= starts[row] <= starts[row + 1] <= columns.shape[0]:
                raise ValueError("the rows' starts are out of order")
            length = (starts[row + 1] - starts[row] + GROUP - 1) // GROUP * GROUP
            self.starts[row - first + 1] = self.starts[row - first] + length
        self.columns = np.zeros(self.starts[last - first] + AHEAD, np.uint32)
        self.weights = np.zeros(self.columns.shape[0], np.float32)
        with nogil:
            for row in range(first, last):
                at = self.starts[row - first]
                for i in range(starts[row], starts[row + 1]):
                    stray |= columns[i] >= size
                    self.columns[at], self.weights[at] = columns[i], <float>counts[i]
                    at += 1
                for i in range(at, self.starts[row - first + 1]):
                    self.columns[i] = self.columns[i - 1]
        if stray:
            raise ValueError("a column is outside the counts")

    def run(
        self, const float[:, ::1] own, const float[:, ::1] other, const float[::1] scale,
        float[:, ::1] scratch, bint measure, float[:, ::1] out=None, const float[::1] mass=None,
        const float[::1] prior=None, double[::1] totals=None, float smoothing=0,
        const float[::1] powers=None, bint temper_scale=False,
    ):
        """Returns the block's log2 likelihood if asked to measure it.

        Given `out`, which may be `own`, writes the block's new rows there and their sum to totals.
        """
        cdef Py_ssize_t width = scale.shape[0]
        cdef Likelihood likelihood
        cdef Pass job
        cdef unsigned mode
        if not (
            width > 0 and width % LINE == 0 and scratch.shape[0] > 3 * TILE
            and own.shape[0] == other.shape[0] == self.size
            and own.shape[1] == other.shape[1] == scratch.shape[1] == width
        ) or out is not None and not (
            mass is not None and prior is not None and totals is not None
            and (powers is None or powers.shape[0] == self.size)
            and out.shape[0] == mass.shape[0] == self.size
            and out.shape[1] == prior.shape[0] == totals.shape[0] == width
        ):
            raise ValueError("the factors and the counts differ in shape")
        if out is None and not measure:
            return 0.0
        likelihood.total, likelihood.held = 0, 0
        memset(&job, 0, sizeof(job))
        job.starts, job.columns, job.weights = &self.starts[0], &self.columns[0], &self.weights[0]
        job.own, job.other, job.scale = &own[self.first, 0], &other[0, 0], &scale[0]
        job.width, job.size = width, self.size
        job.smoothing, job.temper_scale = smoothing, temper_scale
        job.likelihood = &likelihood if measure else NULL
        if out is not None:
            totals[:] = 0
            job.out, job.mass = &out[self.first, 0], &mass[self.first]
            job.prior, job.totals = &prior[0], &totals[0]
            job.powers = &powers[self.first] if powers is not None else NULL
        with nogil:
            mode = flush_denormals()
            run_rows(&job, self.last - self.first, &scratch[0, 0])
            restore_denormals(mode)
        return likelihood.total
