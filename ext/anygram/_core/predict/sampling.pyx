"""Draws one symbol under top-k, a temperature and top-p, from the allowed symbols, exactly.

The target is q(w) ~ p(w)^b, where b = 1 / temperature. Rejection sampling (von Neumann) reaches it
from the model's own draws, given an envelope above p^b. A way that is rejected too often hands over
to the next, and the last lists every symbol; each is exact, so the limits below trade time alone.
"""

cimport cython
from libc.math cimport pow

from anygram._core.arrays cimport Buffer
from anygram._core.common cimport END, START, UNKNOWN, symbol_t
from anygram._core.heap cimport Entry, heapify, is_worse, pop
from anygram._core.predict.head cimport ZIPF, Head, has_seen
from anygram._core.predict.predictor cimport Predictor
from anygram._core.predict.recall cimport Runs
from anygram._core.rng cimport Rng, uniform

cdef enum:
    TRIES = 24  # draws that cost about what ranking a head does
    SYMBOLS_A_DRAW = 64  # symbols of a pass that cost about what a draw does
    SHARP_HEAD = 4  # symbols ranked for a low temperature
    LISTED = 64  # a vocabulary of up to so many symbols is reshaped by listing it
    MOST_NUCLEUS_TRIES = 200

cdef double ROUNDING = 1e-5  # how far from one the single-precision weights of a context may sum
cdef double FIRST_LEAST = 1e-2, FALL = 16  # the thresholds by which a nucleus is explored


@cython.final
cdef class Rules:
    """What is drawn from, and how. A `top_k` of zero and a `top_p` of one keep every symbol."""

    def __init__(
        self, Predictor predictor not None, double temperature, Py_ssize_t top_k, double top_p,
        bint unknown, Runs runs, bint sums_to_one,
    ):
        if not (temperature > 0 and 0 <= top_k <= predictor.size and 0 < top_p <= 1):
            raise ValueError("an option is out of range")
        self.predictor, self.power = predictor, 1 / temperature
        self.top_k, self.top_p = top_k, top_p
        self.unknown, self.runs, self.sums_to_one = unknown, runs, sums_to_one
        self.reshaped = temperature != 1 or top_k != 0 or top_p != 1


cdef inline double raised(double value, double power) noexcept nogil:
    return value if power == 1 else pow(value, power)


cdef inline double largest(const Entry* entries, Py_ssize_t count) noexcept nogil:
    """Weights are taken relative to this, so that a high power cannot underflow them all."""
    cdef double most = 0
    cdef Py_ssize_t i
    for i in range(count):
        most = max(most, entries[i].value)
    return most


@cython.final
cdef class Sampler(Head):
    """Scratch for one thread. A method that draws returns a symbol, or a code of sampling.pxd."""

    def __init__(self, Rules rules not None):
        Head.__init__(self, rules.predictor)
        self.rules = rules

    cdef bint admits(self, symbol_t symbol) noexcept nogil:
        if symbol == END:
            return self.may_end
        if symbol == START or (symbol == UNKNOWN and not self.rules.unknown):
            return False
        return self.rules.runs is None or not self.rules.runs.holds(self.here, symbol)

    cdef int sample(self, const symbol_t* here, bint may_end, Rng* rng) noexcept nogil:
        cdef int symbol = UNDECIDED
        self.here, self.may_end, self.rng, self.is_open = here, may_end, rng, False
        if not self.rules.reshaped:
            symbol = self.plain()
        elif self.rules.sums_to_one and self.predictor.size > LISTED:
            symbol = self.by_rejection()
        if symbol != UNDECIDED:
            return symbol
        self.open_once()
        if (self.rank(self.rules.top_k) if self.rules.top_k else self.widen(0)) < 0:
            return NO_MEMORY
        cdef Buffer* listed = &self.ranked if self.rules.top_k else &self.entries
        return self.choose(<Entry*>listed.data, listed.count)

    cdef void open_once(self) noexcept nogil:
        if not self.is_open:
            self.open(self.here)
            self.is_open = True

    cdef int propose(self) noexcept nogil:
        """A draw from the model, or UNDECIDED if that is forbidden."""
        cdef int depth
        cdef int symbol = self.predictor.draw(self.here, self.rng, &depth)
        self.effort += 1
        return symbol if symbol < 0 or self.admits(symbol) else UNDECIDED

    cdef int weigh(self, int symbol) noexcept nogil:
        """Sets `drawn_probability`. Returns the symbol, or the code that it was given."""
        if symbol >= 0 and self.predictor.score_each(
            self.here, <symbol_t*>&symbol, 1, &self.drawn_probability
        ) < 0:
            return NO_MEMORY
        return symbol

    cdef int plain(self) noexcept nogil:
        cdef int symbol
        for _ in range(TRIES + self.predictor.size // SYMBOLS_A_DRAW):
            symbol = self.propose()
            if symbol != UNDECIDED:
                return symbol
        return UNDECIDED

    cdef int flattened(self) noexcept nogil:
        """For b < 1 the tangent at p = 1 / V lies above: (V p)^b <= b V p + 1 - b.

        That envelope is the model with weight b, mixed with the uniform distribution.
        """
        cdef Py_ssize_t size = self.predictor.size
        cdef double power = self.rules.power, ratio
        cdef int symbol
        for _ in range(TRIES + size // SYMBOLS_A_DRAW):
            if uniform(self.rng) < power:
                symbol = self.propose()
            else:
                symbol = <int>(uniform(self.rng) * size)
                symbol = symbol if self.admits(symbol) else UNDECIDED
            symbol = self.weigh(symbol)
            if symbol == UNDECIDED:
                continue
            ratio = size * self.drawn_probability
            if symbol < 0 or uniform(self.rng) * (power * ratio + 1 - power) < pow(ratio, power):
                return symbol
        return UNDECIDED

    cdef int sharpened(self) noexcept nogil:
        """For b > 1, p^b <= p: a draw is kept with probability p^(b - 1)."""
        cdef double power = self.rules.power
        cdef int symbol
        for _ in range(TRIES if power <= 2 else 0):  # beyond that nearly all would be rejected
            symbol = self.weigh(self.propose())
            if symbol == UNDECIDED:
                continue
            if symbol < 0 or uniform(self.rng) < pow(self.drawn_probability, power - 1):
                return symbol
        return self.sharpened_by_head()

    cdef int sharpened_by_head(self) noexcept nogil:
        """The envelope is p^b on the symbols seen, and least^(b - 1) p on the others."""
        self.open_once()
        if self.rank(SHARP_HEAD) < 0:
            return NO_MEMORY
        if self.ranked.count == 0:
            return NOTHING
        cdef const Entry* entries = <Entry*>self.entries.data
        cdef double power = self.rules.power, scale = (<Entry*>self.ranked.data)[0].value
        cdef double head = 0, tail = pow(self.least / scale, power - 1) / scale, level
        cdef Py_ssize_t i
        cdef int symbol
        for i in range(self.entries.count):
            head += pow(entries[i].value / scale, power)
        for _ in range(TRIES + self.predictor.size // SYMBOLS_A_DRAW):
            level = uniform(self.rng) * (head + tail)
            for i in range(self.entries.count if level < head else 0):
                level -= pow(entries[i].value / scale, power)
                if level < 0:
                    self.drawn_probability = entries[i].value
                    return <int>entries[i].key
            symbol = self.weigh(self.propose())
            if symbol == UNDECIDED or (symbol >= 0 and has_seen(self, symbol)):
                continue
            if symbol < 0 or (
                uniform(self.rng) < pow(self.drawn_probability / self.least, power - 1)
            ):
                return symbol
        return UNDECIDED

    cdef int tempered(self) noexcept nogil:
        if self.rules.power == 1:
            return self.weigh(self.plain())
        return self.sharpened() if self.rules.power > 1 else self.flattened()

    cdef double enter_drawn(self, symbol_t symbol) noexcept nogil:
        """Its probability as the head has it, since ties matter; or -1 if memory ran out."""
        cdef Py_ssize_t i
        self.open_once()
        if self.enter(symbol, self.drawn_probability) < 0:
            return -1
        for i in range(self.entries.count - 1, -1, -1):
            if (<Entry*>self.entries.data)[i].key == symbol:
                return (<Entry*>self.entries.data)[i].value
        return 0

    cdef int in_top(self, symbol_t symbol) noexcept nogil:
        """Whether fewer than top_k symbols are better than this one."""
        cdef Py_ssize_t i, better = 0, top = self.rules.top_k
        if self.drawn_probability * (top + 1) > 1 + ROUNDING:  # there is no room for them
            return True
        cdef Entry own = Entry(self.enter_drawn(symbol), symbol)
        if own.value < 0 or (
            self.widen(own.value) if own.value * top * ZIPF > 1 else self.rank(top)
        ) < 0:
            return NO_MEMORY
        for i in range(self.entries.count):
            better += is_worse(own, (<Entry*>self.entries.data)[i])
        return own.value > 0 and better < top

    cdef int in_nucleus(self, symbol_t symbol) noexcept nogil:
        """Whether the symbols better than this one hold less than top_p of all the weight.

        The head widens only until bounds on the weight of the unseen symbols settle it. They hold
        `rest` between them and each less than `least`; p^b is convex or concave, so their weight
        lies between what it would be if all had `least` and if all V had the same.
        """
        cdef double power = self.rules.power, size = self.predictor.size
        cdef double scale, weight, total, better, rest, packed, even, low, high
        cdef const Entry* entries
        cdef Entry own = Entry(self.enter_drawn(symbol), symbol)
        cdef Py_ssize_t i
        if own.value <= 0:
            return NO_MEMORY if own.value < 0 else 0
        if self.widen(max(own.value, FIRST_LEAST)) < 0:
            return NO_MEMORY
        while True:
            entries, total, better = <Entry*>self.entries.data, 0, 0
            scale = largest(entries, self.entries.count)
            for i in range(self.entries.count):
                weight = raised(entries[i].value / scale, power)
                total += weight
                better += weight if is_worse(own, entries[i]) else 0
            if self.least == 0:
                return better < self.rules.top_p * total
            rest = max(self.rest, 0.0) + ROUNDING
            packed = rest / self.least * raised(self.least / scale, power)
            even = size * raised(rest / size / scale, power)
            high = packed if power >= 1 else even
            low = even if power >= 1 else packed
            low *= pow(max(1 - 2 * ROUNDING / rest, 0.0), power + 1)  # had rest been rounded down
            if self.rules.runs is not None:
                low = 0  # the unseen may be forbidden
            if better >= self.rules.top_p * (total + high):
                return False
            if self.least <= own.value and better < self.rules.top_p * (total + low):
                return True
            if self.widen(next_least(self.least, own.value)) < 0:
                return NO_MEMORY

    cdef int by_rejection(self) noexcept nogil:
        """Draws at the temperature until the symbol is one that top-k or top-p keeps."""
        cdef symbol_t[2] reserved = [UNKNOWN, END]
        cdef double[2] masses
        cdef int symbol, kept
        cdef bint has_top = self.rules.top_k > 0, has_nucleus = self.rules.top_p < 1
        if has_top and has_nucleus:  # the nucleus is then a share of the whole top
            return UNDECIDED
        if has_nucleus:  # so that no symbol left unseen is forbidden
            self.open_once()
            if (
                self.predictor.score_each(self.here, reserved, 2, masses) < 0
                or self.enter(UNKNOWN, masses[0]) < 0 or self.enter(END, masses[1]) < 0
            ):
                return NO_MEMORY
        for _ in range(1 if has_top else MOST_NUCLEUS_TRIES):  # to reject one is to rank the top
            symbol = self.tempered()
            if symbol < 0 or not (has_top or has_nucleus):
                return symbol
            kept = self.in_top(symbol) if has_top else self.in_nucleus(symbol)
            if kept:
                return symbol if kept > 0 else NO_MEMORY
        return UNDECIDED

    cdef int choose(self, Entry* entries, Py_ssize_t count) noexcept nogil:
        """Draws from a list, which it spoils, after the temperature and top-p."""
        cdef double scale = largest(entries, count), total = 0, kept = 0
        cdef Py_ssize_t i, first = 0
        cdef int symbol = NOTHING
        for i in range(count):
            entries[i].value = raised(entries[i].value / scale, self.rules.power)
            total += entries[i].value
        if self.rules.top_p < 1:
            for i in range(count):
                entries[i] = Entry(-entries[i].value, -entries[i].key)  # the best goes on top
            heapify(entries, count)
            first = count
            while first and kept < self.rules.top_p * total:
                kept -= pop(entries, first).value
                first -= 1
                entries[first] = Entry(-entries[first].value, -entries[first].key)
            total = kept
        total *= uniform(self.rng)
        for i in range(first, count):
            if entries[i].value > 0:
                symbol = <int>entries[i].key
                total -= entries[i].value
                if total < 0:
                    break
        return symbol


cdef inline double next_least(double least, double own) noexcept nogil:
    """First down to the symbol in question, then on in steps, and at last to zero."""
    if own < least:
        return own
    return least / FALL if least > 1e-12 else 0
