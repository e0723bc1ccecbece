from libc.stdint cimport int32_t, uint8_t, uint64_t

from anygram._core.arrays cimport Buffer
from anygram._core.decode.histories cimport History, Link, Past
from anygram._core.decode.prefixes cimport Trie
from anygram._core.predict.predictor cimport Predictor

cdef enum:  # what a model's symbols are; anygram.ctc.fitting has the same values
    WORDS = 0
    PIECES = 1  # characters or subwords, into which the search cuts each word in every way
    LABELS = 2  # the labels themselves

cdef struct Label:
    const uint8_t* shown  # its text
    const uint8_t* key  # the same in the form that the tries have; key[-1] is a space
    int32_t shown_length
    int32_t key_length
    int32_t letters  # in the key
    int32_t symbol  # for LABELS; -1 if the model lacks it
    bint opens  # a word ends before it
    bint closes  # a word ends after it

cdef struct Hypothesis:
    double acoustic  # log probability, summed over alignments
    double settled  # the weighted scores of the symbols that have ended, and the bonuses
    double score  # both, and a guess at what the unfinished symbol will add
    double promise  # the part of that guess that is a hot word's bonus
    uint64_t text  # a hash of the text
    uint64_t word  # a hash of its unfinished word
    uint64_t cuts  # a hash of its symbols, since a text may be cut in several ways
    uint64_t key  # candidates with one key are merged
    History history
    int32_t node  # of the unfinished symbol, in the model's trie
    int32_t hot  # of the unfinished word, in the trie of hot words
    int32_t letters  # in the unfinished word
    int32_t last  # the label of the last frame, which may be the blank
    Link latest  # the latest label that was not blank; its item is -1 before the first


cdef class Fit:
    cdef Predictor predictor  # or None
    cdef Trie trie
    cdef int mode
    cdef Label* labels
    cdef list spellings  # owns the labels' bytes
    cdef readonly int32_t size  # of the alphabet
    cdef int32_t blank
    cdef bint spaces  # pieces spell the space before a word
    cdef bint leading  # and before the first
    cdef bint wordless  # no label ends a word, so beta is paid for each symbol
    cdef int horizon
    cdef double unknown  # the log probability of <unk> with no context


cdef class Fusion:
    cdef Fit fit
    cdef Trie hot  # or None; a value is minus the word's letters
    cdef double alpha, beta, hot_weight
    cdef double penalty  # weighted, for an unknown symbol
    cdef double margin  # how far below the best a candidate may be; not positive
    cdef bint recombine
    cdef Past past
    cdef Buffer candidates  # the hypotheses of the next frame
    cdef double cutoff  # the least score of a candidate
    cdef Buffer slots  # a hash table: a round above, and a candidate's place in the low 32 bits
    cdef uint64_t round  # slots of earlier rounds are empty
    cdef int forks  # how many more ways the label in hand may be cut

    cdef void begin_round(self) noexcept nogil
    cdef void stay(
        self, const Hypothesis* old, int32_t label, double log_prob, int32_t frame
    ) noexcept nogil
    cdef void emit(
        self, const Hypothesis* old, const Label* label, const Link* heard, double log_prob
    ) noexcept nogil
    cdef void conclude(self, const Hypothesis* old, bint scores_end) noexcept nogil

    cdef void read_pieces(self, Hypothesis* new, const Label* label, int place) noexcept nogil
    cdef bint pay(self, Hypothesis* new, int32_t symbol, bint known) noexcept nogil
    cdef bint end_symbol(self, Hypothesis* new, bint hot) noexcept nogil
    cdef bint end_word(self, Hypothesis* new) noexcept nogil
    cdef double guess(self, const Hypothesis* new, bint warm) noexcept nogil
    cdef void propose(self, Hypothesis* new, const Label* label) noexcept nogil
    cdef void offer(self, Hypothesis* new) noexcept nogil
    cdef uint64_t* slot_of(self, uint64_t key) noexcept nogil


cdef Label make_label(bytes shown, bytes key, int32_t symbol, bint opens, bint closes) except *
