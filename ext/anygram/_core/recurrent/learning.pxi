# Trains one member of a recurrent model.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from anygram._core.common cimport BREAK, is_boundary, prefetch, symbol_t
from anygram._core.lanes cimport LINE, flush_denormals, restore_denormals
from anygram._core.predict.predictor cimport context_length
from anygram._core.recurrent.descent cimport KEPT, Descent, Row, Token, descend, fetch, forward
from anygram._core.recurrent.layout cimport CACHED_DEPTH, MAX_WIDTH, PARTS, Entry, Node
from anygram._core.rng cimport Rng, next_bits, seeded


cdef enum:
    RUN = 128  # the most tokens that a gradient passes through
    MASKS = 1024  # places in a row of `masks` where one can begin
    AHEAD = 2  # tokens between the prefetch of a row and its use

LONGEST_RUN, MASK_STARTS, KEPT_VECTORS = RUN, MASKS, KEPT


@cython.final
cdef class Learner:
    """Changes the arrays of a `training.recurrent.member.Network` in place."""

    cdef const Entry[::1] entries  # a row below `classes` means that the symbol has none of its own
    cdef const uint32_t[::1] labels  # each symbol's class, which is a row too
    cdef const uint32_t[::1] steps
    cdef float[:, ::1] vectors, squares, normals, nodes, scratch
    cdef const float[:, ::1] masks  # for a symbol's own row, and for h
    cdef Py_ssize_t classes
    cdef int lead, stride  # a run predicts `stride` tokens, after reading up to `lead` more
    cdef uint32_t row_dropout  # out of 2 ** 32
    cdef Descent job
    cdef Rng rng

    def __init__(
        self, network, float[:, ::1] scratch, const float[:, ::1] masks, int lead, int stride,
        double row_dropout, float row_decay, float node_decay, float ceiling, uint64_t seed,
    ):
        self.entries, self.labels, self.steps = network.entries, network.labels, network.steps
        self.vectors, self.squares = network.vectors, network.squares
        self.normals, self.nodes, self.classes = network.normals, network.nodes, network.classes
        self.scratch, self.masks, self.lead, self.stride = scratch, masks, lead, stride
        self.row_dropout, self.rng = <uint32_t>(row_dropout * 4294967295.0), seeded(seed, 1)
        cdef Py_ssize_t width = self.normals.shape[1]
        if not (
            0 < width <= MAX_WIDTH and width % LINE == 0 and self.vectors.shape[1] == PARTS * width
            and scratch.shape[0] > RUN * KEPT and scratch.shape[1] == width
            and masks.shape[0] == 2 and masks.shape[1] >= MASKS + PARTS * width
            and 0 <= lead and 0 < stride <= RUN - lead
        ):
            raise ValueError("the arrays differ in shape")
        self.job = Descent(
            width=width, normals=&self.normals[0, 0], nodes=<Node*>&self.nodes[0, 0],
            kept=&scratch[1, 0], state=&scratch[0, 0], ceiling=ceiling, row_rate=0, class_rate=0,
            node_rate=0, row_decay=row_decay, node_decay=node_decay,
        )

    def learn(
        self, const symbol_t[::1] ids, const uint8_t[::1] weights, const int64_t[:, ::1] pieces,
        float row_rate, float class_rate, float node_rate,
    ):
        """Learns to predict the ids from each piece's start to its stop, weighted out of 255."""
        cdef Py_ssize_t piece, at, stop, end, coming, count = pieces.shape[0]
        cdef unsigned mode
        if weights.shape[0] != ids.shape[0] or pieces.shape[1] != 2 or not is_boundary(ids[0]):
            raise ValueError("ids must begin with a boundary, and each have a weight")
        for piece in range(count):
            if not 0 <= pieces[piece, 0] <= pieces[piece, 1] <= ids.shape[0]:
                raise ValueError("a piece is outside the ids")
        self.job.row_rate, self.job.class_rate, self.job.node_rate = row_rate, class_rate, node_rate
        with nogil:
            mode = flush_denormals()
            for piece in range(count):
                coming = pieces[min(piece + 1, count - 1), 0]
                prefetch(&ids[0] + coming)
                prefetch(&ids[0] + coming + LINE)
                prefetch(&weights[0] + coming)
                at, stop = pieces[piece, 0], pieces[piece, 1]
                while at < stop:
                    if is_boundary(ids[at]) or ids[at - 1] == BREAK:
                        at += 1
                        continue
                    end = at + 1
                    while end < min(stop, at + self.stride) and not is_boundary(ids[end]):
                        end += 1
                    self.learn_run(&ids[at], &weights[at], end - at)
                    at = end
            restore_denormals(mode)

    cdef inline Row row(self, Py_ssize_t number) noexcept nogil:
        return Row(&self.vectors[number, 0], &self.squares[number, 0])

    cdef void learn_run(
        self, const symbol_t* symbols, const uint8_t* weights, Py_ssize_t predicted
    ) noexcept nogil:
        cdef Token tokens[RUN]
        cdef Py_ssize_t lead = context_length(symbols, self.lead + 1) - 1
        cdef Py_ssize_t count = lead + predicted, width = self.job.width, t, k
        cdef const symbol_t* read = symbols - lead - 1
        cdef const Entry* entry
        cdef Token* token
        cdef uint64_t bits
        for t in range(count + 1):
            prefetch(&self.entries[read[t]])
            prefetch(&self.labels[read[t]])
        for t in range(count):
            token, entry, bits = tokens + t, &self.entries[read[t]], next_bits(&self.rng)
            token.shared, token.own = self.row(self.labels[read[t]]), Row(NULL, NULL)
            if entry.row >= self.classes and bits >> 32 >= self.row_dropout:
                token.own = self.row(entry.row)
                prefetch(token.own.squares)
            token.own_mask = &self.masks[0, bits % MASKS]
            token.hidden_mask = &self.masks[1, (bits >> 16) % MASKS]
            entry = &self.entries[read[t + 1]]
            token.steps, token.depth, token.weight = &self.steps[entry.path], 0, 0
            if t >= lead:
                token.depth, token.weight = entry.depth, weights[t - lead] / <float>255
                prefetch(token.steps)
                prefetch(token.steps + token.depth)
        memset(self.job.state, 0, width * sizeof(float))
        for t in range(-AHEAD, count):
            if t + AHEAD < count and tokens[t + AHEAD].own.vectors != NULL:
                fetch(tokens[t + AHEAD].own.vectors, PARTS * width)
            if t >= 0:
                for k in range(CACHED_DEPTH, tokens[t].depth):
                    fetch(self.job.normals + (tokens[t].steps[k] >> 1) * width, width)
                    prefetch(self.job.nodes + (tokens[t].steps[k] >> 1))
                forward(&self.job, tokens[t], self.job.kept + t * KEPT * width)
        descend(&self.job, tokens, count)
