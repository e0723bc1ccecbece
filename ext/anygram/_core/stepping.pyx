# cython: binding=False
"""Scoring a symbol at a time, with the calls of the kenlm module."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport log10
from libc.string cimport memcmp, memcpy

from anygram._core.common cimport BREAK, MAX_CONTEXT, START, UNKNOWN, symbol_t
from anygram._core.lexicon cimport Lexicon
from anygram._core.predictor cimport Predictor
from anygram._core.tree cimport Path, Tree, find_record


@cython.final
cdef class State:
    """The symbols that a model's next predictions can depend on."""

    cdef int length
    cdef symbol_t ids[MAX_CONTEXT]  # the latest last

    cdef inline void assign(self, const symbol_t* ids, int length) noexcept:
        self.length = length
        memcpy(self.ids, ids, length * sizeof(symbol_t))

    cdef bytes key(self):
        return PyBytes_FromStringAndSize(<char*>self.ids, self.length * sizeof(symbol_t))

    def __len__(self):
        return self.length

    def __bool__(self):
        return True

    def __hash__(self):
        return hash(self.key())

    def __eq__(self, other):
        if not isinstance(other, State):
            return NotImplemented
        cdef State that = other
        return self.length == that.length and not memcmp(self.ids, that.ids, 4 * self.length)

    def __lt__(self, State other not None):
        return self.key() < other.key()

    def __le__(self, State other not None):
        return self.key() <= other.key()

    def __reduce__(self):
        return State, (), [self.ids[i] for i in range(self.length)]

    def __setstate__(self, list ids):
        self.length = min(len(ids), MAX_CONTEXT)
        for i in range(self.length):
            self.ids[i] = ids[i]


cdef class Stepper:
    """States hold at most `reach` symbols, and if `closed` only those that the tree matches."""

    cdef Predictor predictor
    cdef Tree tree  # or None
    cdef Lexicon lexicon
    cdef object identify  # finds the id of a word that is not spelled as in the lexicon; or None
    cdef int reach
    cdef bint closed
    cdef double start_log10

    def __init__(
        self, Predictor predictor not None, Lexicon lexicon not None, identify, int reach,
        bint closed, double start_log10,
    ):
        self.predictor, self.lexicon, self.identify = predictor, lexicon, identify
        self.tree = predictor if isinstance(predictor, Tree) else None
        self.reach = max(0, min(reach, <int>MAX_CONTEXT))
        self.closed, self.start_log10 = closed and self.tree is not None, start_log10

    cdef symbol_t index(self, str word) except? 0xFFFFFFFF:
        cdef Py_ssize_t length
        cdef const char* text = PyUnicode_AsUTF8AndSize(word, &length)
        if self.predictor is None:
            raise ValueError("no model is loaded")
        cdef long long found = self.lexicon.find(text, length)
        if found < 0 and self.identify is not None:
            found = self.identify(word)
        return UNKNOWN if found < 0 else <symbol_t>found

    cdef double advance(self, State state, symbol_t symbol, State out, int* matched) except? 1:
        """The log10 probability. `matched`, if given, gets the length of the n-gram used."""
        cdef symbol_t ids[MAX_CONTEXT + 2]
        cdef symbol_t* here = ids + 1 + state.length
        cdef Path path
        cdef double value = 0
        cdef int i, length = min(state.length + 1, self.reach)
        ids[0], here[0] = BREAK, symbol
        for i in range(state.length):
            ids[i + 1] = state.ids[i]
            if state.ids[i] >= self.predictor.size and state.ids[i] != BREAK:
                raise ValueError("the state belongs to another model")
        cdef bint logarithmic = self.tree is not None and self.tree.logarithmic
        if symbol == START and not logarithmic:
            symbol = here[0] = UNKNOWN
        if matched:
            matched[0] = min(state.length, self.reach) + 1
        if logarithmic or (matched and self.tree is not None):
            self.tree.walk(here, &path)
            i = path.depth
            while i:
                record = (
                    find_record(path.steps[i].node, symbol) if path.steps[i].node
                    else &path.steps[i].only
                )
                if record and record.key == symbol:
                    value += record.own
                    break
                value += path.steps[i].backoff
                i -= 1
            if matched:
                matched[0] = i + 1
        if not logarithmic:
            if self.predictor.score(here, here, 1, &value) < 0:
                raise MemoryError
            value = log10(value)
        elif i == 0:
            value += self.start_log10 if symbol == START else log10(self.tree.unigram[symbol])
        if self.closed:
            self.tree.walk(here + 1, &path)
            length = path.depth
        out.assign(here + 1 - length, length)
        return value

    def BeginSentenceWrite(self, State state not None):
        """Sets a state to the start of a sentence."""
        state.length, state.ids[0] = min(self.reach, 1), START

    def NullContextWrite(self, State state not None):
        """Sets a state to no context."""
        state.length = 0

    def BaseScore(self, State in_state not None, str word not None, State out_state not None):
        """The log10 probability of a word. Writes the state after it."""
        return self.advance(in_state, self.index(word), out_state, NULL)

    def _full(self, State in_state not None, str word not None, State out_state not None):
        cdef int matched
        cdef symbol_t symbol = self.index(word)
        cdef double value = self.advance(in_state, symbol, out_state, &matched)
        return value, matched, symbol == UNKNOWN

    def _total(self, list words not None, bint bos, bint eos):
        cdef State state = State()
        cdef double total = 0
        state.length, state.ids[0] = min(self.reach, bos), START
        for word in words:
            total += self.advance(state, self.index(word), state, NULL)
        return total + self.advance(state, self.index("</s>"), state, NULL) if eos else total

    def __contains__(self, word):
        return self.index(word.decode() if isinstance(word, bytes) else word) != UNKNOWN
