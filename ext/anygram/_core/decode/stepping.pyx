# cython: binding=False
"""Scoring a symbol at a time, with the calls of the kenlm module."""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

from anygram._core.common cimport BREAK, END, MAX_CONTEXT, START, UNKNOWN, symbol_t
from anygram._core.text.lexicon cimport Lexicon
from anygram._core.predict.predictor cimport Predictor, sum_logs

cdef enum:
    SHORT = 10  # symbols that a state holds without a further allocation

cdef double LOG10_E = 0.4342944819032518


@cython.final
cdef class State:
    """The symbols that a model's next predictions can depend on."""

    cdef int length
    cdef symbol_t* ids  # the latest last
    cdef symbol_t few[SHORT]

    def __cinit__(self):
        self.ids = self.few

    def __dealloc__(self):
        if self.ids != self.few:
            free(self.ids)

    cdef inline int assign(self, const symbol_t* ids, int length) except -1:
        cdef void* room
        if length > SHORT and self.ids == self.few:
            room = malloc(MAX_CONTEXT * sizeof(symbol_t))
            if room == NULL:
                raise MemoryError
            self.ids = <symbol_t*>room
        self.length = length
        memcpy(self.ids, ids, length * sizeof(symbol_t))
        return 0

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
        cdef symbol_t given[MAX_CONTEXT]
        cdef int i, length = min(len(ids), MAX_CONTEXT)
        for i in range(length):
            given[i] = ids[i]
        self.assign(given, length)


cdef class Stepper:
    """Steps through any predictor. A state holds only the symbols that it remembers."""

    cdef Predictor predictor
    cdef Lexicon lexicon
    cdef object identify  # finds the id of a word that is not spelled as in the lexicon; or None

    def __init__(self, Predictor predictor not None, Lexicon lexicon not None, identify):
        self.predictor, self.lexicon, self.identify = predictor, lexicon, identify

    cdef symbol_t find(self, const char* text, Py_ssize_t length) except? 0xFFFFFFFF:
        if self.predictor is None:
            raise ValueError("no model is loaded")
        cdef long long found = self.lexicon.find(text, length)
        if found < 0 and self.identify is not None:
            found = self.identify(text[:length].decode("utf-8", "replace"))
        return UNKNOWN if found < 0 else <symbol_t>found

    cdef symbol_t index(self, str word) except? 0xFFFFFFFF:
        cdef Py_ssize_t length
        cdef const char* text = PyUnicode_AsUTF8AndSize(word, &length)
        return self.find(text, length)

    cdef double advance(self, State state, symbol_t symbol, State out, int* matched) except? 1:
        """The log10 probability. `matched`, if given, gets the length of the n-gram used."""
        cdef symbol_t ids[MAX_CONTEXT + 2]
        cdef symbol_t* here = ids + 1 + state.length
        cdef double value
        cdef int i
        ids[0], here[0] = BREAK, symbol
        for i in range(state.length):
            ids[i + 1] = state.ids[i]
            if state.ids[i] >= self.predictor.size and state.ids[i] != BREAK:
                raise ValueError("the state belongs to another model")
        if self.predictor.step(here, &value, matched) < 0:
            raise MemoryError
        if symbol == START and not self.predictor.scores_start:
            here[0] = UNKNOWN
        cdef int length = self.predictor.remembered(here + 1)
        out.assign(here + 1 - length, length)
        return value

    def BeginSentenceWrite(self, State state not None):
        """Sets a state to the start of a sentence."""
        state.length, state.ids[0] = self.predictor is None or self.predictor.reach > 0, START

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

    def score(self, sentence, bint bos=True, bint eos=True):
        """The log10 probability of a sentence, whose words are split at ASCII white space."""
        cdef Py_ssize_t length, i = 0, first, count = 1
        cdef const char* text
        if isinstance(sentence, bytes):
            text, length = PyBytes_AsString(sentence), len(sentence)
        else:
            text = PyUnicode_AsUTF8AndSize(sentence, &length)
        cdef symbol_t* ids = <symbol_t*>malloc((length // 2 + 3) * sizeof(symbol_t))
        if ids == NULL:
            raise MemoryError
        try:
            ids[0] = START if bos else BREAK
            while i < length:
                first = i
                while i < length and not (text[i] == 32 or 9 <= text[i] <= 13):
                    i += 1
                if i > first:
                    ids[count] = self.find(text + first, i - first)
                    count += 1
                i += 1
            ids[count] = END
            return self.total(ids, count + eos)
        finally:
            free(ids)

    cdef double total(self, const symbol_t* ids, int64_t count) except? 1:
        cdef int64_t[2] edges = [0, count]
        cdef int64_t i, starts = 0
        cdef double total = 0
        if self.predictor is None:
            raise ValueError("no model is loaded")
        for i in range(1, count):
            starts += ids[i] == START
        if starts == 0:
            if sum_logs(self.predictor, ids, edges, 1, &total) < 0:
                raise MemoryError
            return total * LOG10_E
        cdef State state = State()  # KenLM scores a <s> inside a sentence; a batch would not
        state.assign(ids, ids[0] == START)
        for i in range(1, count):
            total += self.advance(state, ids[i], state, NULL)
        return total

    def __contains__(self, word):
        return self.index(word.decode() if isinstance(word, bytes) else word) != UNKNOWN
