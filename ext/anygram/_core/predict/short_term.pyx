"""A short-term model that learns from a text as it is read, on top of a frozen model.

It is a chain of experts: caches of recent symbols, then the followers of ever longer contexts.
With p_0 the frozen prediction, expert k gives p_k = (1 - g_k) p_(k-1) + g_k q_k, where q_k is the
expert's own distribution and its gate g_k is a logistic function of what has been read so far. The
gates start from priors and follow the gradient of the log probability. The caches are those of
Kuhn and De Mori (1990), fading as Clarkson and Robinson's (1997) do.

If a part of the frozen model can go on learning, p_0 has that part's student in its place.
"""

cimport cython
from cython cimport floating
from libc.math cimport exp, expf, log, logf, sqrtf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

import numpy as np

from anygram._core.common cimport END, START, is_boundary, prefetch, symbol_t
from anygram._core.lanes cimport LINE
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.student cimport Gauge, Student

cdef enum:
    CACHES = 3
    ORDERS = 8
    EXPERTS = CACHES + ORDERS
    LONGEST = 32  # no order is higher
    FEATURES = 10
    FOLLOWERS = 13  # of a context; a new one replaces the lightest

cdef float TINY = 1e-12  # keeps what fades from becoming denormal, and so slow

cdef struct Scales:
    float offset, difficulty_offset, difficulty_centre, skill_centre, time_centre, surprise_unit
    float first_surprise, least_logit, most_logit, squares_retention
    int longest_progress, longest_age, first_count, longest_mean, followers

# These only bring each feature near zero mean and unit spread on ordinary text, and keep it finite.
# They need no fitting, since the priors are fitted on top of them.
SCALES = {
    "offset": 0.1,  # added to a surprise before its logarithm or power is taken
    "difficulty_offset": 0.5,
    "difficulty_centre": 1.3,
    "skill_centre": 0.7,
    "time_centre": 2,
    "surprise_unit": 4,  # nats
    "first_surprise": 0.6,  # the share of a uniform guess's that is assumed before reading
    "first_count": 4,  # the symbols that this assumption is worth
    "longest_mean": 200,  # symbols over which surprise is averaged
    "longest_progress": 2000,
    "longest_age": 4000,
    "least_logit": -20,
    "most_logit": 8,  # so that no gate shuts out what lies below it
    "squares_retention": 0.9999,
    "followers": FOLLOWERS,
}
cdef Scales scales = SCALES

cdef struct Constants:  # inference/adaptation.py explains them
    double spans[CACHES]
    int orders[ORDERS]
    int slot_bits
    float priors[EXPERTS][FEATURES]
    float cache_emphasis
    float context_emphasis
    float cache_exclusion
    float context_exclusion
    float retention
    float rate
    float inertia
    float habit_rate
    float mood_retention
    float trust
    float student_weight

include "experts.pxi"


@cython.final
cdef class ShortTerm:
    """The state of one reader, whose size does not depend on the text. Not for sharing."""

    cdef Predictor frozen, learner
    cdef Student student  # the learner's, or one that never predicts
    cdef Constants constants
    cdef Expert experts[EXPERTS]
    cdef double fading[CACHES]
    cdef Context* contexts  # the slots in use, in order of first use
    cdef int64_t* numbers  # of each slot, in that order; those up to `released` are out of use
    cdef int64_t claimed, released
    cdef Context* slots[ORDERS]  # of the current contexts
    cdef Symbol* symbols
    cdef symbol_t[::1] recent  # the first `recents` are those seen since `opening`
    cdef Py_ssize_t recents
    cdef Symbol* latest  # the entry of the symbol just read, or of <s>
    cdef uint64_t hashes[LONGEST + 1]  # of the latest symbols, by their number
    cdef int length  # of the context
    cdef int matched  # orders whose context has occurred before
    cdef int64_t clock, opening  # what was seen before `opening` is forgotten
    cdef float surprise, mean_surprise  # the frozen model's, at the latest symbol and of late
    cdef float chance  # the surprise of a uniform guess
    cdef double odds  # of the chain against the frozen model alone

    def __cinit__(self, Predictor frozen not None, Constants constants, habits):
        cdef int k
        self.learner = frozen.learner
        self.student = Student() if self.learner is None else self.learner.student(habits)
        if not all([1 <= constants.orders[k] <= LONGEST for k in range(ORDERS)]):
            raise ValueError("an order is out of range")
        if not 1 <= constants.slot_bits <= 24:
            raise ValueError("the size of the tables is out of range")
        cdef size_t slots = <size_t>ORDERS << constants.slot_bits
        self.frozen, self.constants, self.chance = frozen, constants, log(frozen.size - 2)
        self.contexts = <Context*>malloc(slots * sizeof(Context))
        self.numbers = <int64_t*>calloc(slots, sizeof(int64_t))
        self.symbols = <Symbol*>calloc(frozen.size, sizeof(Symbol))
        if self.contexts == NULL or self.numbers == NULL or self.symbols == NULL:
            raise MemoryError
        for k in range(CACHES):
            self.fading[k] = exp(-1 / constants.spans[k])
        self.recent = np.empty(frozen.size, np.uint32)
        self.restart()

    def __dealloc__(self):
        free(self.contexts)
        free(self.numbers)
        free(self.symbols)

    def read(
        self, const symbol_t[::1] ids, Py_ssize_t start, const int64_t[::1] restarts,
        const double[::1] static, double[::1] out, double[::1] ends=None, double[:, ::1] rows=None,
        Gauge gauge=None,
    ):
        """Reads on from `start`, afresh at each of the rising `restarts`.

        `static` holds the frozen probability of each id read, and `out` gets the adapted one.
        `ends` turns from the frozen to the adapted probability of </s> at each position, and `rows`
        gets each whole distribution, or zeros at a boundary. With a `gauge` of the frozen model,
        `out` gets the entropies instead.
        """
        cdef Py_ssize_t i, count = static.shape[0], next_restart = 0
        cdef bint with_ends = ends is not None, with_rows = rows is not None
        cdef symbol_t symbol
        if (
            out.shape[0] != count or (with_ends and ends.shape[0] != count)
            or (with_rows and (rows.shape[0] != count or rows.shape[1] != self.frozen.size))
        ):
            raise ValueError("the arrays differ in size")
        self.frozen.check(ids, start, start + count)
        # The learner's share of each prediction, and its frozen probabilities of the id and </s>.
        cdef double[:, ::1] learned = np.zeros((3, count + 1))
        cdef double share, change, adapted
        cdef bint studying
        if self.learner is not None and count:
            self.learner.probabilities(ids, start, learned[1, :count])
            if with_ends:
                end_probabilities(self.learner, ids, start, learned[2, :count])
            with nogil:
                if self.frozen.learner_shares(&ids[start], &ids[start], count, &learned[0, 0]) < 0:
                    raise MemoryError
        with nogil:
            for i in range(count):
                while next_restart < restarts.shape[0] and restarts[next_restart] <= start + i:
                    self.restart()
                    next_restart += 1
                symbol = ids[start + i]
                if with_rows:
                    memset(&rows[i, 0], 0, self.frozen.size * sizeof(double))
                if is_boundary(symbol):
                    out[i], self.length, self.latest = gauge is None, 0, self.entry(START)
                    if symbol == START:
                        self.extend(START)
                    continue
                self.open_gates()
                studying = self.student.attend(&ids[start + i])
                share = self.constants.student_weight * learned[0, i] if studying else 0
                if with_ends:
                    change = share * (self.student.probability(END) - learned[2, i]) if share else 0
                    ends[i] = self.hedged(self.chain(END, ends[i] + change), ends[i])
                if with_rows and self.spread(&ids[start + i], share, &rows[i, 0]) < 0:
                    raise MemoryError
                if gauge is not None:
                    self.measure(&ids[start + i], share, gauge, &out[i])
                change = share * (self.student.probability(symbol) - learned[1, i]) if share else 0
                adapted = self.learn(symbol, static[i], change)
                if gauge is None:
                    out[i] = adapted
                if studying:
                    self.student.learn(symbol)
            if gauge is not None:
                gauge.finish()

    cdef void restart(self) noexcept nogil:
        cdef int k
        self.student.restart()
        self.clock, self.released = self.clock + 1, self.claimed
        self.opening, self.length, self.odds = self.clock, 0, self.constants.trust
        self.surprise = self.mean_surprise = scales.first_surprise * self.chance
        self.recents = 0
        self.latest = self.entry(START)
        memset(self.experts, 0, sizeof(self.experts))
        for k in range(EXPERTS):
            memcpy(self.experts[k].weights, self.constants.priors[k], FEATURES * sizeof(float))

    cdef inline Symbol* entry(self, symbol_t symbol) noexcept nogil:
        cdef Symbol* entry = self.symbols + symbol
        if entry.seen < self.opening:
            memset(entry, 0, sizeof(Symbol))
            entry.seen, self.recent[self.recents] = self.clock, symbol
            self.recents += 1
        return entry

    cdef inline Context* claim(self, int level) noexcept nogil:
        """The current context's slot. Slots get memory when used, so a short text needs little."""
        cdef int width = self.constants.slot_bits
        cdef uint64_t bits = self.hashes[self.constants.orders[level]] >> (64 - width)
        cdef int64_t* number = self.numbers + (level << width) + bits
        if number[0] <= self.released:
            self.claimed += 1
            number[0] = self.claimed
            self.contexts[self.claimed - self.released - 1].seen = 0
        return self.contexts + (number[0] - self.released - 1)

    cdef inline uint32_t check(self, int level) noexcept nogil:
        return <uint32_t>(self.hashes[self.constants.orders[level]] >> 16)

    cdef inline bint holds(self, const Context* context, int level) noexcept nogil:
        return context.seen >= self.opening and context.check == self.check(level)

    cdef inline void extend(self, symbol_t symbol) noexcept nogil:
        cdef int k
        self.length = min(self.length + 1, self.constants.orders[<int>ORDERS - 1], <int>LONGEST)
        for k in range(self.length, 0, -1):
            self.hashes[k] = (self.hashes[k - 1] + symbol + 1) * 0x9E3779B97F4A7C15ULL
            self.hashes[k] ^= self.hashes[k] >> 29
        for k in range(ORDERS):
            if self.constants.orders[k] <= self.length:
                self.slots[k] = self.claim(k)
                prefetch(self.slots[k])
                prefetch(<const char*>self.slots[k] + 64)

    cdef void open_gates(self) noexcept nogil:
        """Sets the gates from what has been read, and so before the next symbol is known."""
        cdef int k, j, matched = 0
        cdef Expert* expert
        cdef const Context* context
        cdef float* features
        cdef float logit
        cdef float mean = self.mean_surprise
        cdef float difficulty = logf(mean + scales.difficulty_offset) - scales.difficulty_centre
        cdef float skill = logf(max(self.chance - mean, 0) + scales.offset) - scales.skill_centre
        cdef float progress = duration(1 + min(self.clock - self.opening, scales.longest_progress))
        while (
            matched < ORDERS and self.constants.orders[matched] <= self.length
            and self.holds(self.slots[matched], matched)
        ):
            matched += 1
        self.matched = matched
        for k in range(CACHES + matched):
            expert = self.experts + k
            features = expert.features
            features[0], features[1], features[2], features[3] = 1, difficulty, skill, progress
            features[4], features[5] = expert.mood, (self.surprise - mean) / scales.surprise_unit
            if k < CACHES:
                features[6] = self.latest.habit
                features[7] = matched > 0
                features[8] = difficulty * progress
                features[9] = self.length <= 1
            else:
                context = self.slots[k - CACHES]
                features[6] = logf(context.count)
                features[7] = logf(context.surprise + scales.offset)
                features[8] = duration(min(self.clock - context.seen, scales.longest_age))
                features[9] = k + 1 == CACHES + matched
                expert.total = 0
                for j in range(context.size):
                    expert.total += context.followers[j].weight
            logit = 0
            for j in range(FEATURES):
                logit += expert.weights[j] * features[j]
            logit = max(scales.least_logit, min(logit, scales.most_logit))
            expert.gate = 1 / (1 + expf(-logit)) if expert.total > 0 else 0

    cdef inline double chain(self, symbol_t symbol, double p) noexcept nogil:
        """From a symbol's frozen probability to the one at the end of the chain."""
        cdef const Symbol* entry = self.symbols + symbol
        cdef const Context* context
        cdef Expert* expert
        cdef int k, j
        for k in range(CACHES + self.matched):
            expert = self.experts + k
            expert.own, expert.below = 0, p
            if k >= CACHES:
                context = self.slots[k - CACHES]
                for j in range(context.size):
                    if context.followers[j].symbol == symbol:
                        expert.own = context.followers[j].weight / expert.total
            elif entry.seen >= self.opening and expert.total > 0:
                expert.own = self.cached(entry, k) / expert.total
            p += expert.gate * (expert.own - p)
        return p

    cdef inline double cached(self, const Symbol* entry, int k) noexcept nogil:
        cdef double age = (self.clock - entry.seen) / self.constants.spans[k]
        return entry.weights[k] * exp(-age) if age < 50 else 0

    cdef inline double hedged(self, double chained, double static) noexcept nogil:
        """Bayes' rule between the chain and the frozen model, which bounds the loss."""
        return (self.odds * chained + static) / (self.odds + 1)

    cdef double kept(self) noexcept nogil:
        """The share of p_0 that reaches the end of the chain."""
        cdef double kept = 1
        cdef int k
        for k in range(CACHES + self.matched):
            kept *= 1 - self.experts[k].gate
        return kept

    cdef int spread(self, const symbol_t* here, double share, double* out) noexcept nogil:
        share *= self.hedged(self.kept(), 0)
        add_experts(self, out, 1)
        if share:
            self.student.spread(share, out)
            if self.learner.spread(here, -share, out) < 0:
                return -1
        return self.frozen.spread(here, self.hedged(self.kept(), 1), out)

    cdef void measure(
        self, const symbol_t* here, double share, Gauge gauge, double* entropy
    ) noexcept nogil:
        share *= self.hedged(self.kept(), 0)
        cdef int lane = gauge.start(here, self.hedged(self.kept(), 1), share, entropy)
        add_experts(self, gauge.lines + lane, LINE)
        if share:
            self.student.spread_lane(gauge.spreader, share, lane, gauge.lines)

    cdef double learn(self, symbol_t symbol, double static, double change) noexcept nogil:
        """Returns a symbol's probability, and only then takes the symbol in."""
        cdef const Constants* constants = &self.constants
        cdef double chained = self.chain(symbol, static + change)
        cdef double result = self.hedged(chained, static)
        cdef double reach = 1 / max(chained, 1e-300)  # d log p / d p_k
        cdef float gradient
        cdef float explained = 0  # the posterior of the longer contexts, which excuses the shorter
        cdef float surprise = -log(max(1e-9, min(static, 1)))
        cdef float log_surprise = logf(surprise + scales.offset)
        cdef float emphasis = expf(constants.context_emphasis * log_surprise)
        cdef float cache_emphasis = expf(constants.cache_emphasis * log_surprise)
        cdef Symbol* entry = self.entry(symbol)
        cdef Context* context
        cdef Expert* expert
        cdef double added
        cdef int k
        for k in range(EXPERTS - 1, -1, -1):
            expert = self.experts + k
            gradient = 0
            if k < CACHES + self.matched:
                gradient = reach * expert.gate * (1 - expert.gate) * (expert.own - expert.below)
                descend(expert, gradient, constants)
            expert.mood = constants.mood_retention * expert.mood + gradient + TINY
            if k < CACHES:
                added = cache_emphasis * (1 - constants.cache_exclusion * explained)
                entry.weights[k] = self.cached(entry, k) + added
                expert.total = (expert.total + added) * self.fading[k]
                self.latest.habit += constants.habit_rate * gradient
            elif constants.orders[k - CACHES] <= self.length:
                context = self.slots[k - CACHES]
                if k >= CACHES + self.matched:
                    memset(context, 0, sizeof(Context) - sizeof(context.followers))
                    context.check = self.check(k - CACHES)
                context.seen, context.count = self.clock, constants.retention * context.count + 1
                context.surprise += (surprise - context.surprise) / context.count
                added = emphasis * (1 - constants.context_exclusion * explained)
                follow(context, symbol, added, constants.retention)
            if k < CACHES + self.matched:
                if k >= CACHES:
                    explained += reach * expert.gate * expert.own
                reach *= 1 - expert.gate
        entry.seen, self.latest, self.surprise = self.clock, entry, surprise
        self.clock += 1
        self.mean_surprise += (surprise - self.mean_surprise) / min(
            self.clock - self.opening + scales.first_count, scales.longest_mean
        )
        self.odds = max(1e-9, min(self.odds * (chained + 1e-300) / (static + 1e-300), 1e9))
        self.extend(symbol)
        return result


cdef inline float duration(int64_t symbols) noexcept nogil:
    return logf(symbols) / 2 - scales.time_centre


cdef void add_experts(ShortTerm reader, floating* out, Py_ssize_t stride) noexcept nogil:
    """Adds what the experts' own distributions give to the prediction."""
    cdef double reach = reader.hedged(1, 0), weight
    cdef const Context* context
    cdef symbol_t symbol
    cdef Py_ssize_t j
    cdef int k
    for k in range(CACHES + reader.matched - 1, -1, -1):
        if reader.experts[k].gate == 0:
            continue
        weight = reach * reader.experts[k].gate / reader.experts[k].total
        reach *= 1 - reader.experts[k].gate
        if k < CACHES:
            for j in range(reader.recents):
                symbol = reader.recent[j]
                out[symbol * stride] += weight * reader.cached(reader.symbols + symbol, k)
            continue
        context = reader.slots[k - CACHES]
        for j in range(context.size):
            out[context.followers[j].symbol * stride] += weight * context.followers[j].weight


def end_probabilities(
    Predictor predictor not None, const symbol_t[::1] ids, Py_ssize_t start, double[::1] out
):
    """Fills out with the probability of </s> at each position from start on; a boundary gets 1."""
    cdef symbol_t asked[1024]
    cdef Py_ssize_t i, size, done = 0
    predictor.check(ids, start, start + out.shape[0])
    with nogil:
        while done < out.shape[0]:
            size = min(out.shape[0] - done, 1024)
            for i in range(size):
                asked[i] = ids[start + done + i] if is_boundary(ids[start + done + i]) else END
            if predictor.score(&ids[start + done], asked, size, &out[done]) < 0:
                raise MemoryError
            done += size
