"""Extends a hypothesis by a label, and adds a language model's opinion of it (shallow fusion).

    score = log p(text | speech) + alpha log p(text) + beta words + hot_weight hot words

An unknown symbol's log probability is lowered by an offset. While a symbol is unfinished, the
likeliest that it may become stands in for it, at its probability with no context (Steinbiss, Tran
and Ney's look-ahead). That keeps a hypothesis from gaining by putting off the end of its word.
"""

cimport cython
from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from anygram._core.arrays cimport reserve
from anygram._core.common cimport END, UNKNOWN
from anygram._core.decode.histories cimport ARCS, Arc, Link, add_link, find_arc, mixed, take_arc
from anygram._core.decode.prefixes cimport NOWHERE, ROOT, Prefix, Trie, descend
from anygram._core.predict.predictor cimport Predictor

cdef enum:
    USUAL_LETTERS = 6  # an unknown word that grows past this looks ever worse, or it would run on
    FORKS = 64  # bounds the work on one label; past it, pieces are made as long as they can be
    SPACE = 32


cdef Label make_label(bytes shown, bytes key, int32_t symbol, bint opens, bint closes) except *:
    """Borrows both strings. The key begins with a space."""
    cdef Label label = Label(shown, key, len(shown), len(key) - 1, 0, symbol, opens, closes)
    cdef int place
    if not key.startswith(b" "):
        raise ValueError("a label's key must begin with a space")
    label.key += 1
    for place in range(label.key_length):
        label.letters += label.key[place] & 0xC0 != 0x80
    return label


@cython.final
cdef class Fit:
    """How an alphabet spells a model's symbols. Immutable; fusion.pxd explains the arguments."""

    def __cinit__(
        self,
        list labels not None,
        int32_t blank,
        Predictor predictor,
        Trie trie not None,
        int mode=WORDS,
        bint spaces=False,
        bint leading=False,
        bint wordless=False,
        int horizon=0,
        double unknown=0,
    ):
        self.predictor, self.trie, self.mode, self.blank = predictor, trie, mode, blank
        self.spaces, self.leading, self.wordless = spaces, leading, wordless
        self.horizon, self.unknown = horizon, unknown
        self.spellings, self.size = list(map(tuple, labels)), len(labels)
        if not 0 <= blank < self.size or (predictor is None and mode != WORDS):
            raise ValueError("the labels, the model and the mode do not fit together")
        self.labels = <Label*>calloc(self.size, sizeof(Label))
        if self.labels == NULL:
            raise MemoryError
        for place, (shown, key, symbol, opens, closes) in enumerate(self.spellings):
            self.labels[place] = make_label(shown, key, symbol, opens, closes)

    def __dealloc__(self):
        free(self.labels)


@cython.final
cdef class Fusion:
    """Collects one frame's candidates at a time, for one search."""

    def __cinit__(
        self,
        Fit fit not None,
        double alpha,
        double beta,
        double unknown_offset,
        Trie hot,
        double hot_weight,
    ):
        self.fit, self.hot, self.hot_weight = fit, hot, hot_weight
        if fit.predictor is not None:
            self.alpha, self.beta, self.penalty = alpha, beta, alpha * unknown_offset
        self.past.horizon = fit.horizon
        self.past.arcs = <Arc*>calloc(ARCS, sizeof(Arc))
        if self.past.arcs == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.past.arcs)
        free(self.past.links.data)
        free(self.candidates.data)
        free(self.slots.data)

    cdef void begin_round(self) noexcept nogil:
        self.candidates.count, self.cutoff = 0, -INFINITY
        self.round += 1ULL << 32

    cdef void stay(
        self, const Hypothesis* old, int32_t label, double log_prob, int32_t frame
    ) noexcept nogil:
        """A blank, or the last frame's label again: the text is unchanged."""
        if old.score + log_prob < self.cutoff:
            return
        cdef Hypothesis new = old[0]
        new.acoustic += log_prob
        new.score += log_prob
        new.last = label
        if label != self.fit.blank:
            new.latest.stop, new.latest.peak = frame + 1, max(new.latest.peak, <float>log_prob)
        self.offer(&new)

    cdef void emit(
        self, const Hypothesis* old, const Label* label, const Link* heard, double log_prob
    ) noexcept nogil:
        cdef Hypothesis new = old[0]
        cdef int place
        new.acoustic += log_prob
        if label.opens and not self.end_word(&new):
            return
        cdef bint begins = new.letters == 0 and label.shown_length > 0
        cdef bint spaced = begins and self.fit.spaces and new.text != 0
        if begins:
            new.text = mixed(new.text, SPACE)
            new.settled += 0 if self.fit.wordless else self.beta
        for place in range(label.shown_length):
            new.text = mixed(new.text, label.shown[place])
            new.word = mixed(new.word, label.shown[place])
        new.letters += label.letters
        if self.hot is not None:
            for place in range(label.key_length):
                new.hot = descend(self.hot, new.hot, label.key[place])
        new.last, new.latest = heard.item, heard[0]
        new.latest.parent = add_link(&self.past, &old.latest)
        if self.fit.mode == PIECES:
            self.forks = FORKS
            self.read_pieces(&new, label, -1 if spaced else 0)
            return
        if self.fit.mode == WORDS:
            for place in range(label.key_length):
                new.node = descend(self.fit.trie, new.node, label.key[place])
        elif (label.key_length or label.symbol >= 0) and not self.pay(&new, label.symbol, True):
            return
        self.propose(&new, label)

    cdef void conclude(self, const Hypothesis* old, bint scores_end) noexcept nogil:
        """Ends the last word and the sentence, and merges the hypotheses that then agree."""
        cdef Hypothesis new = old[0]
        cdef bint recombine = self.recombine
        if not self.end_word(&new):
            return
        if scores_end and self.fit.predictor is not None:
            new.settled += self.alpha * find_arc(
                &self.past, self.fit.predictor, &new.history, END
            ).log_prob
        new.score, new.promise, new.last = new.acoustic + new.settled, 0, self.fit.blank
        self.recombine = False
        self.offer(&new)
        self.recombine = recombine

    cdef void read_pieces(self, Hypothesis* new, const Label* label, int place) noexcept nogil:
        """Reads a label's key from a place on. Before each byte, a piece may end or go on."""
        cdef Hypothesis fork
        cdef const Prefix* nodes = self.fit.trie.nodes
        cdef int32_t child
        cdef uint8_t byte
        while place < label.key_length:
            byte = label.key[place]
            child = descend(self.fit.trie, new.node, byte)
            if child != NOWHERE:
                if new.node != ROOT and nodes[new.node].symbol >= 0 and self.forks > 0:
                    self.forks -= 1
                    fork = new[0]
                    if self.end_symbol(&fork, False):
                        self.read_pieces(&fork, label, place)
            elif new.node != ROOT and not (  # an unknown character is not cut up
                byte & 0xC0 == 0x80 and (new.node == NOWHERE or nodes[new.node].symbol < 0)
            ):
                if not self.end_symbol(new, False):
                    return
                continue
            new.node = child
            place += 1
            if child != NOWHERE and nodes[child].children == 0 and not self.end_symbol(new, False):
                return
        self.propose(new, label)

    # These three return False if the hypothesis has fallen out of the beam.

    cdef bint pay(self, Hypothesis* new, int32_t symbol, bint known) noexcept nogil:
        if not known or (symbol < 0 and self.fit.mode == LABELS):
            new.settled += self.penalty
        if self.fit.wordless:
            new.settled += self.beta
        # The most that the hypothesis can still gain in this frame.
        cdef double hope = 0 if self.hot is None or new.hot == NOWHERE else max(self.hot_weight, 0)
        hope += max(self.beta, 0)
        if new.acoustic + new.settled + hope < self.cutoff:
            return False
        symbol = max(symbol, <int32_t>UNKNOWN)
        cdef Arc* arc = find_arc(&self.past, self.fit.predictor, &new.history, symbol)
        new.settled += self.alpha * arc.log_prob
        if new.acoustic + new.settled + hope < self.cutoff:
            return False
        take_arc(&self.past, self.fit.predictor, &new.history, symbol, arc)
        new.cuts = mixed(new.cuts, symbol)
        return True

    cdef bint end_symbol(self, Hypothesis* new, bint hot) noexcept nogil:
        """A hot word is never penalised as unknown: the user has just vouched for it."""
        cdef int32_t node = new.node
        new.node = ROOT
        if node == ROOT or self.fit.predictor is None:
            return True
        if node == NOWHERE:
            return self.pay(new, -1, hot)
        cdef const Prefix* prefix = self.fit.trie.nodes + node
        return self.pay(new, prefix.symbol, hot or prefix.listed)

    cdef bint end_word(self, Hypothesis* new) noexcept nogil:
        if new.letters == 0:
            return True
        cdef bint hot = self.hot is not None and new.hot > ROOT and self.hot.nodes[new.hot].listed
        if hot:
            new.settled += self.hot_weight
        new.hot = NOWHERE
        if not self.end_symbol(new, hot and self.fit.mode == WORDS):
            return False
        new.hot, new.word, new.letters = ROOT, 0, 0
        return True

    cdef double guess(self, const Hypothesis* new, bint warm) noexcept nogil:
        """What the unfinished symbol is likely to add. `warm` says that it may be a hot word."""
        cdef double total
        cdef const Prefix* prefix
        if new.node == ROOT:
            return 0
        if new.node == NOWHERE:
            total = self.alpha * self.fit.unknown
        else:
            prefix = self.fit.trie.nodes + new.node
            total = self.alpha * prefix.best
            if prefix.leads:
                return total
        if self.fit.mode != WORDS:
            return total + self.penalty
        return total if warm else total + self.penalty * max(1, new.letters / <double>USUAL_LETTERS)

    cdef void propose(self, Hypothesis* new, const Label* label) noexcept nogil:
        if label.closes and not self.end_word(new):
            return
        cdef bint warm = self.hot is not None and new.hot > ROOT
        new.promise = self.hot_weight * new.letters / -self.hot.nodes[new.hot].best if warm else 0
        new.score = new.acoustic + new.settled + self.guess(new, warm) + new.promise
        self.offer(new)

    cdef void offer(self, Hypothesis* new) noexcept nogil:
        """Adds a candidate. Alignments of one text are summed; of two texts that have the same
        future, if they are to be recombined, the better stays."""
        cdef Py_ssize_t count = self.candidates.count, place
        if new.score < self.cutoff:
            return
        if reserve(&self.candidates, 1, sizeof(Hypothesis)) < 0:
            self.past.failed = True
            return
        cdef Hypothesis* candidates = <Hypothesis*>self.candidates.data
        if 4 * self.candidates.capacity > self.slots.capacity:  # both are powers of two
            if reserve(&self.slots, 4 * self.candidates.capacity, sizeof(uint64_t)) < 0:
                self.past.failed = True
                return
            memset(self.slots.data, 0, self.slots.capacity * sizeof(uint64_t))
            for place in range(count):
                self.slot_of(candidates[place].key)[0] = self.round | place
        new.key = mixed(
            (new.history.recent if self.recombine else new.text + 3 * new.cuts) + 5 * new.word,
            <uint64_t>new.node << 32 | new.last,
        )
        cdef uint64_t* slot = self.slot_of(new.key)
        cdef Hypothesis* held = candidates + <uint32_t>slot[0]
        cdef double gain = 0
        if slot[0] < self.round:
            slot[0], held = self.round | count, candidates + count
            held[0] = new[0]
            self.candidates.count += 1
        else:
            if held.text == new.text and held.cuts == new.cuts:
                gain = log1p(exp(-abs(held.acoustic - new.acoustic)))
            if new.score > held.score:  # times come from the likelier alignment
                held[0] = new[0]
            held.acoustic += gain
            held.score += gain
        # A promise keeps its own hypothesis alive, but is often broken, so it drives no other out.
        self.cutoff = max(self.cutoff, held.score - max(held.promise, 0) + self.margin)

    cdef uint64_t* slot_of(self, uint64_t key) noexcept nogil:
        cdef uint64_t* slots = <uint64_t*>self.slots.data
        cdef const Hypothesis* candidates = <Hypothesis*>self.candidates.data
        cdef uint64_t mask = self.slots.capacity - 1, place = (key >> 32) & mask
        while slots[place] >= self.round and candidates[<uint32_t>slots[place]].key != key:
            place = (place + 1) & mask
        return slots + place
