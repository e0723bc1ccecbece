# cython: binding=False
"""Scoring a symbol at a time, with the calls of the kenlm module."""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from anygram._core.common cimport BREAK, END, MAX_CONTEXT, START, UNKNOWN, symbol_t
from anygram._core.predict.predictor cimport Predictor, sum_logs
from anygram._core.text.lexicon cimport Lexicon
from anygram._core.text.spelling cimport Speller

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc
    ctypedef struct PyTypeObject
    ctypedef void* PyCFunction
    enum: METH_FASTCALL, METH_KEYWORDS
    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)

cdef enum:
    SHORT = 10  # symbols that a state holds without a further allocation
    ON_STACK = 512  # likewise for a sentence

cdef double LOG10_E = 0.4342944819032518


@cython.final
@cython.no_gc
cdef class State:
    """The symbols that a model's next predictions can depend on."""

    cdef int length
    cdef symbol_t* ids  # the latest last
    cdef symbol_t few[SHORT]
    # Or None. If set, the older ids may not matter, and this is asked only when states are
    # compared: scoring alone would spend a quarter of its time on the question.
    cdef Predictor judge

    def __cinit__(self):
        self.ids = self.few

    def __dealloc__(self):
        if self.ids != self.few:
            free(self.ids)

    cdef inline int assign(self, const symbol_t* ids, int length) except -1:
        cdef void* room
        cdef int i
        if length > SHORT and self.ids == self.few:
            room = malloc(MAX_CONTEXT * sizeof(symbol_t))
            if room == NULL:
                raise MemoryError
            self.ids = <symbol_t*>room
        self.length, self.judge = length, None
        for i in range(length):
            self.ids[i] = ids[i]
        return 0

    cdef int kept(self) noexcept:
        cdef symbol_t ids[SHORT + 1]
        if self.judge is None:
            return self.length
        ids[0] = BREAK
        memcpy(ids + 1, self.ids, self.length * sizeof(symbol_t))
        return self.judge.remembered(ids + 1 + self.length)

    cdef bytes key(self):
        cdef int kept = self.kept()
        return PyBytes_FromStringAndSize(<char*>(self.ids + self.length - kept), 4 * kept)

    def __len__(self):
        return self.kept()

    def __bool__(self):
        return True

    def __hash__(self):
        return hash(self.key())

    def __eq__(self, other):
        if not isinstance(other, State):
            return NotImplemented
        return self.key() == (<State>other).key()

    def __lt__(self, State other not None):
        return self.key() < other.key()

    def __le__(self, State other not None):
        return self.key() <= other.key()

    def symbols(self):
        """The ids that it holds, the latest last."""
        return [self.ids[i] for i in range(self.length - self.kept(), self.length)]

    @staticmethod
    def of(list ids not None):
        cdef State state = State()
        state.__setstate__(ids)
        return state

    def __reduce__(self):
        return State, (), self.symbols()

    def __setstate__(self, list ids not None):
        cdef symbol_t given[MAX_CONTEXT]
        cdef int i, length = min(len(ids), MAX_CONTEXT)
        for i in range(length):
            given[i] = ids[i]
        self.assign(given, length)


cdef class Stepper:
    """Steps through any predictor. A state holds only the symbols that it remembers."""

    cdef Predictor predictor
    cdef Lexicon lexicon
    cdef object respell  # gives a word's symbol, if that may differ from the word; or None
    cdef bint respells_ascii
    cdef bint lazy  # states are trimmed only when compared
    cdef object splitter  # cuts words up for a model of characters or subwords; or None
    cdef Speller speller  # charges for an unknown word's spelling; or None

    def __init__(
        self,
        Predictor predictor not None,
        Lexicon lexicon not None,
        respell,
        bint respells_ascii,
        splitter,
        Speller speller,
    ):
        self.predictor, self.lexicon, self.speller = predictor, lexicon, speller
        self.respell, self.respells_ascii, self.splitter = respell, respells_ascii, splitter
        # A KenLM file with gaps in its n-grams scores as KenLM does only from trimmed states.
        self.lazy = predictor.reach <= SHORT and predictor.tree is not None

    cdef int64_t find(self, const char* text, Py_ssize_t length, double* charged) except -2:
        """A word's id, or -1. An unknown word's spelling is added to `charged`, in log10."""
        if self.predictor is None:
            raise ValueError("no model is loaded")
        cdef int64_t found = self.lexicon.find(text, length)
        cdef Py_ssize_t i
        cdef uint8_t bits = 0x80 * self.respells_ascii
        if found >= 0 or length == 0:
            return max(found, 0)
        for i in range(length):
            bits |= <uint8_t>text[i]
        if self.respell is not None and bits & 0x80:
            symbol = self.respell(text[:length].decode("utf-8", "replace"))
            text = PyUnicode_AsUTF8AndSize(symbol, &length)
            found = self.lexicon.find(text, length)
        if found < 0 and self.speller is not None:
            charged[0] -= LOG10_E * self.speller.nats(<const uint8_t*>text, length)
        return max(found, -1)

    cdef double read(self, State state, word, State out, int* matched, bint* unknown) except? 1:
        cdef Py_ssize_t length
        cdef const char* text = PyUnicode_AsUTF8AndSize(word, &length)
        cdef double value = 0
        cdef int64_t found = self.find(text, length, &value)
        if found < 0 and self.splitter is not None:
            split = self.splitter.word(word, state)
            if split is not None:
                value, length, unknown[0] = self._symbols(state, split, out)
                if matched:
                    matched[0] = <int>length
                return value
        unknown[0] = found <= UNKNOWN
        return value + self.advance(state, <symbol_t>max(found, 0), out, matched)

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
        cdef int length = (
            min(state.length + 1, self.predictor.reach) if self.lazy
            else self.predictor.remembered(here + 1)
        )
        out.assign(here + 1 - length, length)
        if self.lazy:
            out.judge = self.predictor
        return value

    def BeginSentenceWrite(self, State state not None):
        """Sets a state to the start of a sentence."""
        cdef symbol_t start = START
        state.assign(&start, self.predictor is None or self.predictor.reach > 0)

    def NullContextWrite(self, State state not None):
        """Sets a state to no context."""
        state.assign(NULL, 0)

    def _base_score(self, State in_state not None, word, State out_state not None):
        cdef bint unknown
        return self.read(in_state, word, out_state, NULL, &unknown)

    def _full(self, State in_state not None, word, State out_state not None):
        cdef int matched
        cdef bint unknown
        cdef double value = self.read(in_state, word, out_state, &matched, &unknown)
        return value, matched, unknown

    def _symbols(self, State in_state not None, split, State out_state not None):
        """As `_full` for a word that was split. The length is that of the last's n-gram."""
        cdef int matched = 0
        cdef list ids = split[0]
        cdef double value = 0 if self.speller is None else -LOG10_E * split[1]
        cdef symbol_t symbol
        for symbol in ids or [UNKNOWN]:
            if symbol >= self.predictor.size and symbol != BREAK:
                raise ValueError("an id is outside the vocabulary")
            value += self.advance(in_state, symbol, out_state, &matched)
            in_state = out_state
        return value, matched, not ids or UNKNOWN in ids

    def score(self, sentence, bint bos=True, bint eos=True):
        """The log10 probability of a sentence, whose words are split at ASCII white space."""
        cdef Py_ssize_t length, room, i = 0, first, count = 1
        cdef const char* text
        cdef symbol_t few[ON_STACK]
        cdef double charged = 0
        if type(sentence) is not str and isinstance(sentence, bytes):
            text, length = PyBytes_AsString(sentence), len(sentence)
        else:
            text = PyUnicode_AsUTF8AndSize(sentence, &length)
        cdef list split = None
        if self.splitter is not None:
            found = self.splitter.sentence(text[:length].decode("utf-8", "replace"))
            if found is not None:
                split, charged = found[0], 0 if self.speller is None else -LOG10_E * found[1]
        room = length // 2 + 3 if split is None else len(split) + 2
        cdef symbol_t* ids = few
        if room > ON_STACK:
            ids = <symbol_t*>malloc(room * sizeof(symbol_t))
            if ids == NULL:
                raise MemoryError
        try:
            ids[0] = START if bos else BREAK
            if split is not None:
                for count, symbol in enumerate(split, 1):
                    ids[count] = symbol
                count, length = len(split) + 1, 0
            while i < length:
                first = i
                while i < length and not (text[i] == 32 or 9 <= text[i] <= 13):
                    i += 1
                if i > first:
                    ids[count] = <symbol_t>max(self.find(text + first, i - first, &charged), 0)
                    count += 1
                i += 1
            ids[count] = END
            return charged + self.total(ids, count + eos)
        finally:
            if ids != few:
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
        cdef Py_ssize_t length
        cdef double charged = 0
        word = word.decode() if isinstance(word, bytes) else word
        cdef const char* text = PyUnicode_AsUTF8AndSize(word, &length)
        cdef int64_t found = self.find(text, length, &charged)
        if found < 0 and self.splitter is not None:
            split = self.splitter.word(word, State())
            return split is not None and UNKNOWN not in (split[0] or [UNKNOWN])
        return found > UNKNOWN


# For the stable ABI of 3.11, Cython's methods take a tuple and unpack it a call at a time, which
# costs as much as the scoring. This one is declared by hand, to take its arguments as an array.
cdef object call_base_score(Stepper self, PyObject** given, Py_ssize_t count, PyObject* keywords):
    cdef bint unknown
    cdef Py_ssize_t i
    if keywords == NULL and count == 3:
        if type(<object>given[0]) is State and type(<object>given[2]) is State:
            if type(<object>given[1]) is str:
                return self.read(<State>given[0], <object>given[1], <State>given[2], NULL, &unknown)
    names = () if keywords == NULL else <object>keywords
    values = [<object>given[i] for i in range(count + len(names))]
    return self._base_score(*values[:count], **dict(zip(names, values[count:])))


cdef PyMethodDef BASE_SCORE
BASE_SCORE.ml_name, BASE_SCORE.ml_meth = "BaseScore", <PyCFunction><void*>call_base_score
BASE_SCORE.ml_flags = METH_FASTCALL | METH_KEYWORDS
BASE_SCORE.ml_doc = (
    "BaseScore($self, in_state, word, out_state)\n--\n\n"
    "The log10 probability of a word. Writes the state after it."
)
base_score = PyDescr_NewMethod(<PyTypeObject*>Stepper, &BASE_SCORE)
