"""Asks a model about bare n-grams: those with nothing known before their first word.

Each n-gram or context is a row of a matrix. Neighbours that share a context share the work.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

import numpy as np

from anygram._core.arrays cimport Buffer, append
from anygram._core.common cimport BREAK, START, symbol_t
from anygram._core.heap cimport Entry
from anygram._core.predict.contexts cimport find_own
from anygram._core.predict.head cimport Head
from anygram._core.predict.predictor cimport Bare, Predictor, approach
from anygram._core.predict.tree cimport Path, Tree

cdef struct Found:
    uint32_t context
    symbol_t word
    float probability
    float gain


cdef fenced(Predictor predictor, contexts):
    """The contexts, each after a break."""
    rows = np.full((len(contexts), contexts.shape[1] + 1), BREAK, np.uint32)
    rows[:, 1:] = contexts
    if rows.size:
        predictor.check(rows.reshape(-1), 0, rows.size)
    return rows


cdef tuple runs(Predictor predictor, ngrams):
    """Each run's context, where the runs start and end, and every last word."""
    cdef const symbol_t[:, :] rows = ngrams
    cdef Py_ssize_t i, k, count = 0, length = rows.shape[1] - 1
    starts = np.empty(rows.shape[0] + 1, np.intp)
    cdef Py_ssize_t[::1] edges = starts
    cdef bint differs
    words = np.ascontiguousarray(ngrams[:, length])
    if words.max(initial=0) >= predictor.size:
        raise ValueError("an id is outside the vocabulary")
    with nogil:
        for i in range(rows.shape[0]):
            differs = i == 0
            for k in range(length if i else 0):
                differs |= rows[i, k] != rows[i - 1, k]
            edges[count] = i
            count += differs
    edges[count] = rows.shape[0]
    return fenced(predictor, ngrams[starts[:count], :length]), starts[:count + 1], words


cdef Bare bare_of(const symbol_t[:, ::1] contexts) noexcept:
    cdef const symbol_t* rows = &contexts[0, 0] if contexts.shape[0] else NULL
    return Bare(rows, contexts.shape[1], contexts.shape[0], NULL, NULL)


def conditionals(Predictor predictor not None, ngrams):
    """The probability of each n-gram's last word after the others, or 1 if it is <s>."""
    cdef const symbol_t[:, ::1] contexts
    cdef const Py_ssize_t[::1] edges
    cdef const symbol_t[::1] words
    if len(ngrams) == 0:
        return np.empty(0)
    contexts, edges, lasts = runs(predictor, ngrams)
    words = np.where(lasts == START, np.uint32(0), lasts)
    result = np.empty(words.shape[0])
    cdef double[::1] out = result
    cdef Bare bare = bare_of(contexts)
    bare.edges, bare.symbols = &edges[0], &words[0]
    with nogil:
        if predictor.score_rows(bare, &out[0]) < 0:
            raise MemoryError
    result[lasts == START] = 1
    return result


def recorded(Tree tree not None, ngrams):
    """Whether the tree has a record of each n-gram."""
    cdef const symbol_t[:, ::1] contexts
    cdef const Py_ssize_t[::1] edges
    cdef const symbol_t[::1] words
    cdef Py_ssize_t i, k
    cdef Path path
    cdef double own
    contexts, edges, words = runs(tree, ngrams)
    result = np.zeros(words.shape[0], np.uint8)
    cdef uint8_t[::1] out = result
    cdef Bare bare = bare_of(contexts)
    with nogil:
        for i in range(bare.count):
            tree.walk(approach(tree, &bare, i), &path)
            if path.depth == contexts.shape[1] - 1:
                for k in range(edges[i], edges[i + 1]):
                    out[k] = find_own(&tree.cells, path.contexts + path.depth, words[k], &own)
    return result.view(bool)


@cython.final
cdef class Successors:
    """The words after some contexts that are likely, or that backing off gets wrong.

    With p the model's probability and q the backed-off one, listing a word gains
    p log(p / q) - p + q in relative entropy.
    """

    cdef Predictor predictor
    cdef Head head
    cdef Buffer found
    cdef symbol_t[::1] shorter, words  # a break and the context less its first word; the candidates
    cdef double[::1] p, q  # for each candidate
    cdef double[::1] whole  # the distribution after `shorter`, if `is_spread`
    cdef bint is_spread

    def __init__(self, Predictor predictor not None):
        self.predictor, self.head = predictor, Head(predictor)
        self.words = np.empty(predictor.size, np.uint32)
        self.p, self.q, self.whole = np.empty((3, predictor.size))

    def __dealloc__(self):
        free(self.found.data)

    def search(self, contexts, const double[::1] least):
        """Takes the words whose probability or gain reaches each context's `least`.

        Returns their contexts' rows, themselves, their probabilities and gains, and the effort.
        """
        cdef const symbol_t[:, ::1] rows = fenced(self.predictor, contexts)
        cdef Bare bare = bare_of(rows)
        cdef Py_ssize_t i
        if least.shape[0] != bare.count or bare.width < 2:
            raise ValueError("the arrays do not fit together")
        self.shorter, self.is_spread = np.full(bare.width - 1, BREAK, np.uint32), False
        self.found.count = self.head.effort = 0
        with nogil:
            for i in range(bare.count):
                if self.visit(approach(self.predictor, &bare, i), i, least[i]) < 0:
                    raise MemoryError
        data = (<char*>self.found.data)[:self.found.count * sizeof(Found)]
        table = np.frombuffer(data, "u4,u4,f4,f4")
        return *(table[name] for name in table.dtype.names), self.head.effort

    cdef int visit(self, const symbol_t* here, Py_ssize_t row, double least) noexcept nogil:
        cdef Py_ssize_t k, count, length = self.shorter.shape[0] - 1
        cdef const symbol_t* shorter = &self.shorter[0] + length + 1
        cdef const Entry* entries
        if memcmp(shorter - length, here - length, length * sizeof(symbol_t)):
            memcpy(&self.shorter[0] + 1, here - length, length * sizeof(symbol_t))
            self.is_spread = False
        self.head.open(here)
        if self.head.widen(least) < 0:
            return -1
        if self.head.is_spread:
            count = self.predictor.size
            if not self.is_spread:
                memset(&self.whole[0], 0, count * sizeof(double))
                if self.predictor.spread(shorter, 1, &self.whole[0]) < 0:
                    return -1
                self.is_spread = True
            return self.take(row, NULL, self.head.mass, &self.whole[0], count, least)
        entries, count = <Entry*>self.head.entries.data, self.head.entries.count
        for k in range(count):
            self.words[k], self.p[k] = <symbol_t>entries[k].key, entries[k].value
        if count and self.predictor.score_each(shorter, &self.words[0], count, &self.q[0]) < 0:
            return -1
        return self.take(row, &self.words[0], &self.p[0], &self.q[0], count, least)

    cdef int take(
        self, Py_ssize_t row, const symbol_t* words, const double* p, const double* lower,
        Py_ssize_t count, double least,
    ) noexcept nogil:
        """The back-off weight is guessed as if every likely word were listed."""
        cdef double left = 1, available = 1, backoff, q, gain
        cdef Found found
        cdef Py_ssize_t k
        for k in range(count):
            if p[k] >= least:
                left, available = left - p[k], available - lower[k]
        backoff = left / available if min(left, available) > 1e-3 else 1
        for k in range(count):
            q = backoff * lower[k] + 1e-30
            if p[k] >= least or (p[k] - q) * (p[k] - q) >= least * q:  # this bounds the gain
                gain = p[k] * log(p[k] / q + 1e-30) - p[k] + q
                found = Found(<uint32_t>row, words[k] if words else <symbol_t>k, p[k], gain)
                if max(p[k], gain) >= least and found.word != START:
                    if append(&self.found, &found, 1, sizeof(Found)) < 0:
                        return -1
        return 0
