"""Backing off through a file whose n-grams are found from their last word leftwards.

log p(w | h) is the longest listed n-gram's probability plus the back-offs of the longer contexts
(Heafield 2011, "KenLM: faster and smaller language model queries", equation 1).
"""

from libc.math cimport exp2, fabsf

from anygram._core.common cimport BREAK, START, is_boundary, prefetch
from anygram._core.predict.predictor cimport context_length
from anygram._core.rng cimport Rng

import numpy as np

cdef double LOG2_10 = 3.321928094887362
cdef uint32_t DEAD_END = 0x80000000U  # a back-off of -0.0: no n-gram has this one as its context


cdef class Lookup(Predictor):
    """What the layouts share. Each supplies `lengthen`."""

    def __init__(
        self, int order, const uint32_t[::1] file_ids not None,
        const float[:, ::1] unigrams not None,
    ):
        if not 2 <= order <= MOST_ORDER:
            raise ValueError("its order is out of range")
        if file_ids.shape[0] < 3 or unigrams.shape[1] < 2 or np.max(file_ids) >= len(unigrams):
            raise ValueError("a word has no unigram")
        self.file_ids, self.unigrams = file_ids, unigrams
        self.size, self.reach, self.scores_start = file_ids.shape[0], order - 1, True

    cdef int lengthen(self, int length, Probe* probes, int count) noexcept nogil:
        return 0

    cdef int score(
        self, const symbol_t* here, const symbol_t* symbols, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t done = 0
        cdef int before, size
        while done < count:
            size = 1
            if is_boundary(symbols[done]):
                out[done] = 1
            elif here != symbols or count - done < self.reach:
                self._match(here + done, symbols[done], self.reach, out + done)
                out[done] = linear(out[done])
            else:
                before = context_length(here + done, self.reach)
                size = <int>min(count - done, <Py_ssize_t>(MOST_PROBES - before))
                self._score_run(here + done - before, before + size, before, out + done)
            done += size
        return 0

    cdef int _score_run(
        self, const symbol_t* first, int count, int unscored, double* out
    ) noexcept nogil:
        """Scores a stretch a length at a time, so that the misses of its positions overlap.

        The n-grams that end at one position are the contexts of the next, so each is found once.
        The first few positions serve only as context.
        """
        cdef Probe probes[MOST_PROBES]
        cdef uint32_t words[MOST_PROBES]
        cdef float values[MOST_PROBES + 1]
        cdef char after_dead_end[MOST_PROBES + 1]
        cdef int i, at, length, live = 0, kept, continued
        cdef bint wanted
        for i in range(count):
            words[i] = 0 if first[i] == BREAK else self.file_ids[first[i]]
            prefetch(&self.unigrams[words[i], 0])
        values[count] = 0
        for i in range(count):
            begin(self, probes + live, words[i], i)
            values[i] = -fabsf(probes[live].probability)
            live += first[i] != BREAK
        for length in range(1, self.reach + 1):
            kept, continued = 0, -1  # continued: the position whose context the last probe is
            for i in range(live):
                at = probes[i].owner
                values[at + 1] += probes[i].backoff  # overwritten if a longer n-gram is found
                wanted = (at == continued) & (first[at] != START)
                continued = at + 1
                after_dead_end[at + 1] = as_bits(probes[i].backoff) == DEAD_END
                probes[kept] = probes[i]
                probes[kept].word = words[max(at - length, 0)]
                kept += wanted
            live = self.lengthen(length, probes, kept)
            for i in range(live):
                if after_dead_end[probes[i].owner]:
                    return self._score_in_turn(first, count, unscored, out)
                values[probes[i].owner] = -fabsf(probes[i].probability)
        for i in range(unscored, count):
            out[i - unscored] = 1 if is_boundary(first[i]) else linear(values[i])
        return 0

    cdef int _score_in_turn(
        self, const symbol_t* first, int count, int unscored, double* out
    ) noexcept nogil:
        """The same a word at a time, for the rare stretch where the order of the search matters.

        Of the n-grams that build_binary adds to fill a trie's gaps, it marks a few as dead ends
        wrongly. KenLM then finds what follows them only if a longer context has matched.
        """
        cdef double value
        cdef int i, matched = 0
        for i in range(count):
            if is_boundary(first[i]):
                value, matched = 0, 1
            else:
                matched = self._match(first + i, first[i], min(matched, self.reach), &value)
            if i >= unscored:
                out[i - unscored] = linear(value)
        return 0

    cdef int _context(self, const symbol_t* here, int most, float* backoffs) noexcept nogil:
        """Sets backoffs[k] for the last k + 1 symbols, and returns how many symbols matter."""
        cdef Probe probe
        cdef int length, needed = 0
        for length in range(context_length(here, most)):
            if length == 0:
                begin(self, &probe, self.file_ids[(here - 1)[0]], 0)
            else:
                probe.word = self.file_ids[(here - length - 1)[0]]
                if not self.lengthen(length, &probe, 1):
                    break
            backoffs[length] = probe.backoff
            if as_bits(probe.backoff) != DEAD_END:
                needed = length + 1
        return needed

    cdef int _match(
        self, const symbol_t* here, symbol_t symbol, int most, double* value
    ) noexcept nogil:
        """Sets a symbol's log10 probability, and returns the length of the n-gram used."""
        cdef Probe probe
        cdef float backoffs[MOST_ORDER]
        cdef int length, matched = 1, context = self._context(here, most, backoffs)
        begin(self, &probe, self.file_ids[symbol], 0)
        cdef float total = -fabsf(probe.probability)
        while matched <= context:
            probe.word = self.file_ids[(here - matched)[0]]
            if not self.lengthen(matched, &probe, 1):
                break
            total = -fabsf(probe.probability)
            matched += 1
        for length in range(matched - 1, context):
            total += backoffs[length]
        value[0] = total
        return matched

    cdef int spread(self, const symbol_t* here, double weight, double* out) noexcept nogil:
        cdef Probe probes[MOST_PROBES]
        cdef float values[MOST_PROBES]
        cdef float backoffs[MOST_ORDER]
        cdef int i, length, count, live, context = self._context(here, self.reach, backoffs)
        cdef Py_ssize_t first = 0
        while first < self.size:
            count = live = <int>min(self.size - first, <Py_ssize_t>MOST_PROBES)
            for i in range(count):
                begin(self, probes + i, self.file_ids[first + i], i)
                values[i] = -fabsf(probes[i].probability)
            for length in range(1, context + 1):
                for i in range(count):
                    values[i] += backoffs[length - 1]
                for i in range(live):
                    probes[i].word = self.file_ids[(here - length)[0]]
                live = self.lengthen(length, probes, live)
                for i in range(live):
                    values[probes[i].owner] = -fabsf(probes[i].probability)
            for i in range(count):
                if first + i != START:
                    out[first + i] += weight * linear(values[i])
            first += count
        return 0

    cdef int draw(self, const symbol_t* here, Rng* rng, int* depth) noexcept nogil:
        cdef int drawn = Predictor.draw(self, here, rng, depth)
        depth[0] = self.remembered(here)
        return drawn

    cdef int remembered(self, const symbol_t* here) noexcept nogil:
        cdef float backoffs[MOST_ORDER]
        return self._context(here, self.reach, backoffs)

    cdef int step(self, const symbol_t* here, double* value, int* matched) noexcept nogil:
        cdef int length = self._match(here, here[0], self.reach, value)
        if matched:
            matched[0] = length
        return 0

    cdef int lengths(self, const symbol_t* here, double base, double* posterior) noexcept nogil:
        cdef double value
        cdef int k, used = self._match(here, here[0], self.reach, &value) - 1
        for k in range(used + 1):
            posterior[k] = k == used
        return used


cdef inline void begin(Lookup file, Probe* probe, uint32_t word, int owner) noexcept nogil:
    """Sets a probe to a word's unigram."""
    probe.node, probe.owner = word, owner
    probe.probability, probe.backoff = file.unigrams[word, 0], file.unigrams[word, 1]


cdef inline double linear(double value) noexcept nogil:
    """A power of ten. Only a damaged file gives NaN or a huge one, and either counts as zero."""
    return exp2(value * LOG2_10) if value < 30 else 0
