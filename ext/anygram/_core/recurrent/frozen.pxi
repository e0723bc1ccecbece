# The recurrent model's predictor: the mean of its members, and an echo of the context.

cimport cython
from libc.stdint cimport int8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from functools import partial

import numpy as np

from anygram._core.predict.student import lines_of_zeros
from anygram._core.recurrent import word_tree

from anygram._core.arrays cimport Buffer, append
from anygram._core.common cimport BREAK, MAX_CONTEXT, START, is_boundary, symbol_t
from anygram._core.lanes cimport GROUP, LINE, flush_denormals, restore_denormals
from anygram._core.predict.predictor cimport Predictor, context_length
from anygram._core.recurrent.echo cimport (
    Echo, Window, add_echo, echo_of, echoed, open_window, set_fading, slide,
)
from anygram._core.recurrent.layout cimport MAX_WIDTH, PARTS, Entry
from anygram._core.recurrent.member cimport (
    Member, add_each, add_likely, add_scores, add_spread, draw_among, draw_leaf, read_context,
)
from anygram._core.rng cimport Rng, uniform


cdef enum:
    MAX_MEMBERS = 64
    USUAL_WIDTH = 64


@cython.final
cdef class Ensemble(Predictor):
    """With no context at all, it predicts by `frequencies`."""

    cdef Member members[MAX_MEMBERS]
    cdef int count
    cdef const float[::1] frequencies
    cdef double total  # of the frequencies
    cdef Echo echo
    cdef Py_ssize_t most_nodes  # of any member
    cdef list arrays  # that the members point into
    cdef list outlets  # for spreaders, once one is asked for

    def __init__(self, const float[::1] frequencies not None, members, echo, int reach):
        self.size, self.reach = frequencies.shape[0], reach
        self.frequencies, self.arrays, self.count = frequencies, [], 0
        if not (3 <= self.size < BREAK and 0 < len(members) <= MAX_MEMBERS):
            raise ValueError("the number of symbols or of members is out of range")
        if not 0 <= reach <= MAX_CONTEXT:
            raise ValueError("the order is out of range")
        others = np.delete(frequencies, START)
        if frequencies[<int>START] != 0 or not (np.isfinite(others) & (others > 0)).all():
            raise ValueError("a frequency is out of range")
        self.total = others.sum(dtype=float)
        self.set_echo(echo.strengths, echo.appetites, echo.fading)
        for member in members:
            self.add(
                member.rows, member.vectors, member.leaves, member.children, member.normals,
                member.biases, member.scales,
            )

    cdef set_echo(
        self, const float[::1] strengths, const float[::1] appetites, const float[::1] fading
    ):
        weights = np.concatenate([strengths, appetites, fading])
        if not (
            strengths.shape[0] == appetites.shape[0] == self.size and fading.shape[0] == MAX_CONTEXT
            and 0 <= weights.min() <= weights.max() <= 1e6 and strengths[<int>START] == 0
        ):
            raise ValueError("the weights of repeated symbols are out of range")
        self.arrays += [strengths, appetites]
        self.echo.strengths, self.echo.appetites = &strengths[0], &appetites[0]
        set_fading(&self.echo, &fading[0])

    cdef add(
        self, const uint32_t[::1] rows, const int8_t[:, ::1] vectors, const uint32_t[::1] leaves,
        const uint32_t[:, ::1] children, const int8_t[:, ::1] normals, const float[::1] biases,
        const float[::1] scales,
    ):
        cdef Py_ssize_t nodes = normals.shape[0], width = normals.shape[1], k
        if not (
            0 < width <= MAX_WIDTH and width % LINE == 0 and vectors.shape[1] == PARTS * width
            and rows.shape[0] == leaves.shape[0] == self.size and scales.shape[0] == PARTS + 1
            and children.shape[0] == biases.shape[0] == nodes
            and np.max(rows) < vectors.shape[0] and np.max(leaves) <= nodes
        ):
            raise ValueError("a member's arrays do not fit together")
        if not (np.isfinite(biases).all() and np.isfinite(scales).all()):
            raise ValueError("a member holds a value that is not a number")
        frequencies, leaf_of = np.asarray(self.frequencies), np.asarray(leaves)
        totals = np.bincount(leaf_of, frequencies, nodes + 1)
        if not totals.all():
            raise ValueError("a leaf holds no symbol")
        path_steps, starts = word_tree.paths(children)
        order = np.argsort(leaf_of, kind="stable")
        cdef const uint32_t[::1] steps = path_steps, by_leaf = order.astype(np.uint32)
        cdef const Entry[::1] entries = word_tree.entries(
            rows, leaf_of, frequencies / totals[leaf_of], starts
        )
        cdef const uint32_t[::1] leaf_starts = np.append(
            0, np.bincount(leaf_of).cumsum()
        ).astype(np.uint32)
        cdef const double[::1] cumulative = np.append(0, frequencies[order].cumsum(dtype=float))
        self.arrays += [vectors, leaves, children, normals, biases]
        self.arrays += [steps, by_leaf, entries, leaf_starts, cumulative]
        cdef Member* member = &self.members[self.count]
        member.width, member.nodes, member.entries = width, nodes, &entries[0]
        member.vectors, member.normals, member.biases = &vectors[0, 0], &normals[0, 0], &biases[0]
        member.steps, member.children, member.leaves = &steps[0], &children[0, 0], &leaves[0]
        member.by_leaf, member.leaf_starts = &by_leaf[0], &leaf_starts[0]
        member.cumulative = &cumulative[0]
        for k in range(PARTS + 1):
            member.scales[k] = scales[k]
        self.count, self.most_nodes = self.count + 1, max(self.most_nodes, nodes)

    @property
    def learner(self):
        return self if self.reach == MAX_CONTEXT else None

    def student(self, habits):
        """A copy that goes on learning. inference/adaptation.py explains the habits."""
        return Pupil(self, habits)

    @property
    def new_spreader(self):
        return partial(PanelSpreader, self)

    cdef int learner_shares(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = 1
        return 0

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Window window
        cdef const Member* member
        cdef Py_ssize_t i
        cdef unsigned mode = flush_denormals()
        memset(out, 0, count * sizeof(double))
        for i in range(self.count if self.reach else 0):
            member = &self.members[i]
            if member.width == USUAL_WIDTH:
                add_scores(member, self.reach, here, symbols, count, out, USUAL_WIDTH)
            else:
                add_scores(member, self.reach, here, symbols, count, out, member.width)
        window.length = 0
        for i in range(count):
            if is_boundary(symbols[i]):
                out[i], window.length = 1, 0
            elif slide(&self.echo, &window, here + i, self.reach):
                out[i] = echoed(&self.echo, &window, symbols[i], out[i] / self.count)
            else:
                out[i] = self.frequencies[symbols[i]] / self.total
        restore_denormals(mode)
        return 0

    cdef int score_each(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef Window window
        cdef const Member* member
        cdef Py_ssize_t i, number
        cdef int length = open_window(&self.echo, &window, here, self.reach)
        cdef unsigned mode = flush_denormals()
        memset(out, 0, count * sizeof(double))
        for number in range(self.count if length else 0):
            member = &self.members[number]
            read_context(member, here, length, state, hidden)
            add_each(member, hidden, symbols, count, out)
        for i in range(count):
            if is_boundary(symbols[i]):
                out[i] = 1
            elif length:
                out[i] = echoed(&self.echo, &window, symbols[i], out[i] / self.count)
            else:
                out[i] = self.frequencies[symbols[i]] / self.total
        restore_denormals(mode)
        return 0

    cdef int nominate(self, const symbol_t* here, double least, Buffer* symbols) noexcept nogil:
        """A mean of that much needs a member that gives that much, or else an echo."""
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef int length = context_length(here, self.reach), status = 0, number
        cdef int words = length - (length > 0 and (here - length)[0] == START)
        cdef symbol_t symbol
        least *= 1 - 1e-5  # for rounding
        for symbol in range(0 if length else self.size):
            if self.frequencies[symbol] >= least * self.total:
                status |= append(symbols, &symbol, 1, sizeof(symbol_t))
        for number in range(self.count if length else 0):
            read_context(&self.members[number], here, length, state, hidden)
            status |= add_likely(&self.members[number], hidden, least, symbols)
        return status | append(symbols, here - words, words, sizeof(symbol_t))

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef Window window
        cdef int length = open_window(&self.echo, &window, here, self.reach)
        cdef Py_ssize_t i
        if length == 0:
            for i in range(self.size):
                out[i] += weight / self.total * self.frequencies[i]
            return 0
        cdef double* masses = <double*>malloc((2 * self.most_nodes + 1) * sizeof(double))
        if masses == NULL:
            return -1
        cdef unsigned mode = flush_denormals()
        weight = add_echo(&self.echo, &window, weight, out, 1) / self.count
        for i in range(self.count):
            read_context(&self.members[i], here, length, state, hidden)
            add_spread(&self.members[i], NULL, hidden, weight, masses, self.size, out)
        restore_denormals(mode)
        free(masses)
        return 0

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef float hidden[MAX_WIDTH]
        cdef Window window
        cdef const Member* member = &self.members[<int>(uniform(rng) * self.count)]
        cdef int length = open_window(&self.echo, &window, here, self.reach), k
        depth[0] = length
        if length == 0:
            return draw_among(member, 0, self.size, rng)
        cdef double remaining = uniform(rng) / echoed(&self.echo, &window, BREAK, 1)
        for k in range(length):
            remaining -= echo_of(&self.echo, &window, k)
            if remaining < 0:
                return window.symbols[k]
        cdef unsigned mode = flush_denormals()
        read_context(member, here, length, state, hidden)
        cdef Py_ssize_t leaf = draw_leaf(member, hidden, rng)
        restore_denormals(mode)
        return draw_among(member, member.leaf_starts[leaf], member.leaf_starts[leaf + 1], rng)


include "pupil.pxi"
include "spreader.pxi"
