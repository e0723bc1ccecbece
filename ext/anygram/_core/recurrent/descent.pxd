"""One step of AdaGrad on a run of tokens, with gradients through the whole run.

layout.pxd gives the model. Each vector v has one sum of squares, where Duchi, Hazan and Singer
(2011) keep one for each number. With g the gradient of the log probability,

    squares += |g|^2,    r = rate / sqrt(squares),    v = (1 - r * decay) * v + r * g.
"""

from libc.math cimport sqrtf
from libc.stdint cimport uint32_t

from anygram._core.common cimport prefetch
from anygram._core.lanes cimport (
    GROUP, LANES, LINE, Lanes, dot, dot_group, lanes_load, lanes_of, lanes_root, lanes_store,
    minus, multiply_add, over, plus, sigmoid, sum_each, times,
)
from anygram._core.recurrent.layout cimport DIRECT, GATE, MAX_DEPTH, PARTS, READOUT, WRITTEN, Node


cdef enum:
    BATCH = 4  # tokens whose nodes are all read before any is changed
    BATCH_STEPS = BATCH * MAX_DEPTH + 2 * LINE
    KEPT = PARTS + 2  # vectors kept for a token: its own four, the state before it, and h
    BEFORE = PARTS
    HIDDEN = PARTS + 1

cdef struct Row:
    float* vectors  # the four, or NULL
    float* squares  # a sum for each

cdef struct Token:
    # The symbol that is read: its class's row, plus its own through a mask.
    Row shared
    Row own
    const float* own_mask
    const float* hidden_mask
    # The symbol that is predicted, if `depth` is not zero.
    const uint32_t* steps
    int depth
    float weight

cdef struct Descent:
    Py_ssize_t width
    float* normals  # u, a row a node
    Node* nodes
    float* kept  # KEPT vectors for each token
    float* state  # s; on the way back, its gradient
    float ceiling  # of the gates
    float row_rate
    float class_rate
    float node_rate
    float row_decay
    float node_decay


cdef inline void fetch(const float* first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(count // LINE):
        prefetch(first + line * LINE)


cdef inline Lanes summed(const Token* token, Py_ssize_t k) noexcept nogil:
    cdef Lanes shared = lanes_load(token.shared.vectors + k)
    if token.own.vectors == NULL:
        return shared
    return multiply_add(lanes_load(token.own.vectors + k), lanes_load(token.own_mask + k), shared)


cdef inline void forward(const Descent* job, Token token, float* kept) noexcept nogil:
    """Reads a symbol: moves the state on, and keeps what the way back needs."""
    cdef Py_ssize_t width = job.width, block, k
    cdef float* state = job.state
    cdef Lanes before, readout, written, opening, hidden, ceiling = lanes_of(job.ceiling)
    for block in range(width // LANES):
        k = block * LANES
        before = lanes_load(state + k)
        readout = plus(summed(&token, READOUT * width + k), lanes_of(1))
        written = summed(&token, WRITTEN * width + k)
        opening = sigmoid(summed(&token, GATE * width + k))
        hidden = multiply_add(readout, before, summed(&token, DIRECT * width + k))
        lanes_store(kept + HIDDEN * width + k, times(hidden, lanes_load(token.hidden_mask + k)))
        lanes_store(kept + BEFORE * width + k, before)
        lanes_store(kept + READOUT * width + k, readout)
        lanes_store(kept + WRITTEN * width + k, written)
        lanes_store(kept + GATE * width + k, opening)
        lanes_store(kept + DIRECT * width + k, lanes_of(0))  # for the gradient of h
        lanes_store(
            state + k, multiply_add(times(opening, ceiling), minus(before, written), written)
        )


cdef inline void dot_path(
    const Descent* job, const uint32_t* steps, int depth, const float* hidden, float* out
) noexcept nogil:
    """u . h at each node of a path, and at a few more to fill the last group."""
    cdef Py_ssize_t width = job.width, group, i
    cdef const float* rows[GROUP]
    for group in range((depth + GROUP - 1) // GROUP):
        for i in range(GROUP):
            rows[i] = job.normals + (steps[group * GROUP + i] >> 1) * width
        dot_group(rows, hidden, width, out + group * GROUP)


cdef inline void move_path(
    const Descent* job, const Token* token, float* kept, const float* errors, const float* moves,
    const float* keeps, Py_ssize_t first, Py_ssize_t count,
) noexcept nogil:
    """Moves `count` lanes of a path's nodes, and sums h's gradient. A constant count unrolls."""
    cdef Lanes hidden[4]
    cdef Lanes gradient[4]
    cdef Lanes normal, error, move, keep
    cdef Py_ssize_t width = job.width, i, j
    cdef const uint32_t* steps = token.steps
    cdef float* normals = job.normals + first
    cdef float* row
    for j in range(count):
        hidden[j] = lanes_load(kept + HIDDEN * width + first + j * LANES)
        gradient[j] = lanes_of(0)
    for i in range(token.depth):
        row = normals + (steps[i] >> 1) * width
        error, move, keep = lanes_of(errors[i]), lanes_of(moves[i]), lanes_of(keeps[i])
        for j in range(count):
            normal = lanes_load(row + j * LANES)
            gradient[j] = multiply_add(error, normal, gradient[j])
            lanes_store(row + j * LANES, multiply_add(move, hidden[j], times(keep, normal)))
    for j in range(count):
        lanes_store(
            kept + DIRECT * width + first + j * LANES,
            times(gradient[j], lanes_load(token.hidden_mask + first + j * LANES)),
        )


cdef inline void predict(
    const Descent* job, const Token* tokens, Py_ssize_t count, float* kept
) noexcept nogil:
    """Moves the nodes on a batch's paths, and leaves each gradient of h in the place of a."""
    cdef float errors[BATCH_STEPS]
    cdef float sides[BATCH_STEPS]
    cdef float weights[BATCH_STEPS]
    cdef float lengths[BATCH_STEPS]
    cdef float moves[BATCH_STEPS]
    cdef float keeps[BATCH_STEPS]
    cdef Py_ssize_t width = job.width, stride = KEPT * width, t, i, k, total = 0
    cdef const Token* token
    cdef const float* hidden
    cdef Node* node
    cdef float length
    cdef Lanes error, rate, squares
    for t in range(count):
        token, hidden = tokens + t, kept + t * stride + HIDDEN * width
        dot_path(job, token.steps, token.depth, hidden, errors + total)
        length = 1 + dot(hidden, hidden, width)
        for i in range(token.depth):
            node = job.nodes + (token.steps[i] >> 1)
            moves[total], keeps[total], sides[total] = node.bias, node.squares, token.steps[i] & 1
            weights[total], lengths[total] = token.weight, length
            total += 1
    for k in range(total, total + LANES):
        errors[k] = moves[k] = sides[k] = weights[k] = lengths[k] = 0
        keeps[k] = 1
    for i in range((total + LANES - 1) // LANES):
        k = i * LANES
        error = sigmoid(plus(lanes_load(errors + k), lanes_load(moves + k)))
        error = times(minus(lanes_load(sides + k), error), lanes_load(weights + k))
        squares = times(times(error, error), lanes_load(lengths + k))
        rate = over(lanes_of(job.node_rate), lanes_root(plus(squares, lanes_load(keeps + k))))
        lanes_store(errors + k, error)
        lanes_store(lengths + k, squares)
        lanes_store(moves + k, times(rate, error))
        lanes_store(keeps + k, multiply_add(rate, lanes_of(-job.node_decay), lanes_of(1)))
    total = 0
    for t in range(count):
        token = tokens + t
        for i in range(token.depth):
            node = job.nodes + (token.steps[i] >> 1)
            node.bias += moves[total + i]
            node.squares += lengths[total + i]
        k = 0
        while k + 4 * LANES <= width:
            move_path(
                job, token, kept + t * stride, errors + total, moves + total, keeps + total, k, 4
            )
            k += 4 * LANES
        if k < width:
            move_path(
                job, token, kept + t * stride, errors + total, moves + total, keeps + total, k, 2
            )
        total += token.depth


cdef inline void backward(const Descent* job, float* kept, float* squares) noexcept nogil:
    """Turns a token's four vectors into their gradients, and gives their squared lengths."""
    cdef Py_ssize_t width = job.width, block, k
    cdef float* state = job.state
    cdef Lanes later, before, opening, passed, direct, readout, written, gate
    cdef Lanes a = lanes_of(0), o = a, b = a, g = a, ceiling = lanes_of(job.ceiling)
    for block in range(width // LANES):
        k = block * LANES
        later, before = lanes_load(state + k), lanes_load(kept + BEFORE * width + k)
        direct = lanes_load(kept + DIRECT * width + k)
        opening = lanes_load(kept + GATE * width + k)
        passed = times(later, times(opening, ceiling))
        readout, written = times(direct, before), minus(later, passed)
        gate = minus(before, lanes_load(kept + WRITTEN * width + k))
        gate = times(gate, times(passed, minus(lanes_of(1), opening)))
        lanes_store(state + k, multiply_add(direct, lanes_load(kept + READOUT * width + k), passed))
        lanes_store(kept + READOUT * width + k, readout)
        lanes_store(kept + WRITTEN * width + k, written)
        lanes_store(kept + GATE * width + k, gate)
        a, o = multiply_add(direct, direct, a), multiply_add(readout, readout, o)
        b, g = multiply_add(written, written, b), multiply_add(gate, gate, g)
    sum_each(a, o, b, g, squares)


cdef inline void rates_of(Row row, const float* squares, float rate, float* out) noexcept nogil:
    cdef float sums[PARTS]
    cdef int part
    for part in range(PARTS):
        sums[part] = row.squares[part] + squares[part]
    for part in range(PARTS):
        row.squares[part] = sums[part]
        out[part] = rate / sqrtf(sums[part])


cdef inline void move_rows(
    const Descent* job, Token token, const float* gradients, const float* squares
) noexcept nogil:
    cdef float shared_rates[PARTS]
    cdef float own_rates[PARTS]
    cdef Py_ssize_t width = job.width, part, block, k
    cdef float* shared = token.shared.vectors
    cdef float* own = token.own.vectors
    cdef Lanes gradient, shared_rate, own_rate, keep
    rates_of(token.shared, squares, job.class_rate, shared_rates)
    if own != NULL:
        rates_of(token.own, squares, job.row_rate, own_rates)
    for part in range(PARTS):
        shared_rate = own_rate = keep = lanes_of(shared_rates[part])
        if own != NULL:
            own_rate = lanes_of(own_rates[part])
            keep = lanes_of(<float>1 - own_rates[part] * job.row_decay)
        for block in range(width // LANES):
            k = part * width + block * LANES
            gradient = lanes_load(gradients + k)
            lanes_store(shared + k, multiply_add(shared_rate, gradient, lanes_load(shared + k)))
            if own != NULL:
                gradient = times(gradient, lanes_load(token.own_mask + k))
                lanes_store(
                    own + k, multiply_add(own_rate, gradient, times(keep, lanes_load(own + k)))
                )


cdef inline void descend(const Descent* job, const Token* tokens, Py_ssize_t count) noexcept nogil:
    """Learns from a run whose tokens have each been through `forward`. Leaves the state spoilt."""
    cdef Py_ssize_t stride = KEPT * job.width, t, k
    cdef float squares[PARTS]
    for k in range((count + BATCH - 1) // BATCH):
        t = k * BATCH
        predict(job, tokens + t, min(count - t, <Py_ssize_t>BATCH), job.kept + t * stride)
    for k in range(job.width):
        job.state[k] = 0
    for t in range(count - 1, -1, -1):
        backward(job, job.kept + t * stride, squares)
        move_rows(job, tokens[t], job.kept + t * stride, squares)
