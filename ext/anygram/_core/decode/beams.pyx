"""CTC prefix beam search (Hannun et al., 2014). fusion.pyx scores the hypotheses."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from libc.math cimport exp
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from anygram._core.arrays cimport Buffer, append, reserve
from anygram._core.common cimport BREAK, MAX_CONTEXT, symbol_t
from anygram._core.decode.frames cimport Choice, shortlist
from anygram._core.decode.fusion cimport Fusion, Hypothesis, Label, Fit, make_label
from anygram._core.decode.histories cimport NO_LINK, Link, add_link, keep_links, recall, summarise
from anygram._core.heap cimport Entry, heapify, offer

cdef enum:
    BLOCK = 256  # frames between two looks for Ctrl-C
    FEW_LINKS = 16384  # dead links are collected only past this many, which still fit the cache
    END_OF_FRAME = -1  # a label that follows each frame's choices


@cython.final
cdef class Search:
    """One utterance's search, fed in any chunks. For one thread at a time."""

    cdef Fusion fusion
    cdef Fit fit
    cdef Py_ssize_t width
    cdef double floor  # the least log probability of a label that is tried
    cdef Buffer beam  # the hypotheses, the best first
    cdef Buffer choices  # of the chunk in hand
    cdef Buffer scratch  # bytes
    cdef Py_ssize_t live_links  # after the last collection
    cdef readonly int32_t frames

    def __cinit__(
        self,
        Fusion fusion not None,
        Py_ssize_t width,
        double margin,
        double floor,
        bint recombine,
        list context not None,
        bint continues,
    ):
        """`continues` says that the context ends in a word, from which a space must part us."""
        cdef symbol_t ids[MAX_CONTEXT]
        cdef Hypothesis first
        cdef Link link
        cdef int place, length = len(context)
        self.fusion, self.fit, self.width, self.floor = fusion, fusion.fit, width, floor
        fusion.margin, fusion.recombine = margin, recombine
        if width < 1 or not margin <= 0 or length > MAX_CONTEXT:
            raise ValueError("the width, the margin or the context is out of range")
        memset(&first, 0, sizeof(first))
        first.history.link, first.last = NO_LINK, self.fit.blank
        first.latest, first.text = Link(NO_LINK, -1, 0, 0, 0), self.fit.leading or continues
        for place in range(length):
            ids[place] = context[place]
            if self.fit.predictor is None or (
                ids[place] >= self.fit.predictor.size and ids[place] != BREAK
            ):
                raise ValueError("the state belongs to another model")
            link = Link(first.history.link, ids[place], 0, 0, 0)
            first.history.link = add_link(&fusion.past, &link)
        summarise(&first.history, ids + length, length, self.fit.horizon)
        if fusion.past.failed or append(&self.beam, &first, 1, sizeof(Hypothesis)) < 0:
            raise MemoryError

    def __dealloc__(self):
        free(self.beam.data)
        free(self.choices.data)
        free(self.scratch.data)

    def feed32(self, const float[:, ::1] logits not None):
        """Searches on. Returns -1; or, having changed nothing, the first row that is unusable."""
        return feed(self, logits)

    def feed64(self, const double[:, ::1] logits not None):
        return feed(self, logits)

    def dictate(self, list words not None, bint ended):
        """Goes on as if words were heard for certain. The last may yet grow, unless `ended`.

        The words are keys, each after a space. They get no text and no frames.
        """
        cdef Link heard = Link(NO_LINK, self.fit.blank, 0, 0, 0)
        cdef Label label
        cdef Py_ssize_t place, number
        for number, word in enumerate(words, 1):
            label = make_label(word, word, -1, True, ended or number < len(words))
            self.fusion.begin_round()
            for place in range(self.beam.count):
                self.fusion.emit(<Hypothesis*>self.beam.data + place, &label, &heard, 0)
            if self.select() < 0:
                raise MemoryError

    cdef int advance(self, const Choice** choices) noexcept nogil:
        """Takes one frame's choices, and moves the pointer past them."""
        cdef const Hypothesis* beam = <Hypothesis*>self.beam.data
        cdef const Choice* choice = choices[0]
        cdef Link heard
        cdef Py_ssize_t place
        self.fusion.begin_round()
        while choice.label != END_OF_FRAME:
            heard = Link(NO_LINK, choice.label, self.frames, self.frames + 1, choice.log_prob)
            for place in range(self.beam.count):
                if choice.label == self.fit.blank or choice.label == beam[place].last:
                    self.fusion.stay(beam + place, choice.label, choice.log_prob, self.frames)
                else:
                    self.fusion.emit(
                        beam + place, self.fit.labels + choice.label, &heard, choice.log_prob
                    )
            choice += 1
        cdef bint padding = choice == choices[0]
        choices[0] = choice + 1
        self.frames += 1
        return 0 if padding else self.select()

    cdef int select(self) noexcept nogil:
        """Makes the best candidates the beam."""
        cdef Hypothesis* found = <Hypothesis*>self.fusion.candidates.data
        cdef Py_ssize_t place, kept = 0, best = 0, count = self.fusion.candidates.count
        cdef Entry worst = Entry(self.fusion.cutoff, count)
        cdef Entry* heap
        if self.fusion.past.failed:
            return -1
        if count > self.width:
            if reserve(&self.scratch, self.width * sizeof(Entry), 1) < 0:
                return -1
            heap = <Entry*>self.scratch.data
            for place in range(count):
                if found[place].score < self.fusion.cutoff:
                    continue
                if kept < self.width:
                    heap[kept] = Entry(found[place].score, place)
                else:
                    if kept == self.width:
                        heapify(heap, self.width)
                    offer(heap, self.width, Entry(found[place].score, place))
                    worst = heap[0]
                kept += 1
        kept = 0
        for place in range(count):
            if found[place].score > worst.value or (
                found[place].score == worst.value and place <= worst.key
            ):
                if kept != place:
                    found[kept] = found[place]
                if found[kept].score > found[best].score:
                    best = kept
                kept += 1
        if best:  # it goes first, to set a high cutoff early in the next frame
            found[0], found[best] = found[best], found[0]
        self.fusion.candidates.count = kept
        # Copied, since the table of candidates is sized by their buffer.
        self.beam.count = 0
        if append(&self.beam, found, kept, sizeof(Hypothesis)) < 0:
            self.fusion.past.failed = True
            return -1
        if self.fusion.past.links.count > max(<Py_ssize_t>FEW_LINKS, 3 * self.live_links):
            return self.collect()
        return 0

    cdef int collect(self) noexcept nogil:
        """Frees the pasts of dead hypotheses, so that memory grows only with the transcript."""
        cdef Hypothesis* beam = <Hypothesis*>self.beam.data
        cdef int32_t* marks = <int32_t*>calloc(self.fusion.past.links.count + 1, sizeof(int32_t))
        cdef Py_ssize_t place
        if marks == NULL:
            return -1
        cdef int32_t* places = marks + 1
        for place in range(self.beam.count):
            places[beam[place].latest.parent] = places[beam[place].history.link] = 1
        keep_links(&self.fusion.past, places)
        for place in range(self.beam.count):
            beam[place].latest.parent = places[beam[place].latest.parent]
            beam[place].history.link = places[beam[place].history.link]
        self.live_links = self.fusion.past.links.count
        free(marks)
        return 0

    @property
    def score(self):
        """Of the best hypothesis, unfinished."""
        if self.fusion.past.failed:
            raise MemoryError
        return (<Hypothesis*>self.beam.data).score

    def results(self, bint scores_end, Py_ssize_t most):
        """The best hypotheses if the speech ended here; the search can still go on.

        Each is (words, their spans of frames, their confidences, context, acoustic score, score).
        """
        cdef symbol_t ids[MAX_CONTEXT + 2]
        cdef Py_ssize_t place
        with nogil:
            self.fusion.begin_round()
            for place in range(self.beam.count):
                self.fusion.conclude(<Hypothesis*>self.beam.data + place, scores_end)
        if self.fusion.past.failed:
            raise MemoryError
        cdef const Hypothesis* found = <Hypothesis*>self.fusion.candidates.data
        cdef const Hypothesis* one
        cdef list ranked = [], results = []
        for place in range(self.fusion.candidates.count):
            if found[place].score >= self.fusion.cutoff:
                ranked.append((-found[place].score, place))
        ranked.sort()
        seen = set()
        for _, place in ranked:
            one = found + place
            if one.text in seen:  # cut into other pieces
                continue
            seen.add(one.text)
            recall(&self.fusion.past, &one.history, ids)
            context = [ids[place + 1] for place in range(one.history.length)]
            results.append((*self.words(one), context, one.acoustic, one.score))
            if len(results) >= min(most, self.width):
                break
        return results

    cdef tuple words(self, const Hypothesis* hypothesis):
        """A word's confidence is the geometric mean of its labels' peak probabilities."""
        cdef const Link* links = <Link*>self.fusion.past.links.data
        cdef const Link* link = &hypothesis.latest
        cdef const Label* label
        cdef list words = [], spans = [], confidences = []
        cdef int32_t start = 0, stop = 0, heard = 0, place
        cdef int32_t later = 0  # the label after the link
        cdef double peaks = 0
        self.scratch.count = 0  # holds the word in hand, backwards
        while True:
            label = self.fit.labels + link.item if link.item >= 0 else NULL
            if self.scratch.count and (
                label == NULL or label.closes or self.fit.labels[later].opens
            ):
                words.append((<char*>self.scratch.data)[:self.scratch.count][::-1].decode())
                spans.append((start, stop))
                confidences.append(exp(peaks / heard))
                self.scratch.count, peaks, heard = 0, 0, 0
            if label == NULL:
                return words[::-1], spans[::-1], confidences[::-1]
            if label.shown_length:
                stop = stop if self.scratch.count else link.stop
                start, peaks, heard = link.start, peaks + link.peak, heard + 1
            for place in range(label.shown_length - 1, -1, -1):
                if append(&self.scratch, label.shown + place, 1, 1) < 0:
                    raise MemoryError
            later, link = link.item, links + link.parent


cdef Py_ssize_t feed(Search search, const floating[:, ::1] logits) except -2:
    cdef Py_ssize_t row, rows = logits.shape[0]
    cdef int32_t labels = search.fit.size
    cdef int count = 0
    cdef Choice* out
    cdef const Choice* choices
    if logits.shape[1] != labels or rows >= 0x7FFFFFFF - search.frames:
        raise ValueError("the logits have the wrong shape, or too many frames")
    search.choices.count = 0
    with nogil:
        for row in range(rows):
            if reserve(&search.choices, labels + 1, sizeof(Choice)) < 0:
                raise MemoryError
            out = <Choice*>search.choices.data + search.choices.count
            count = shortlist(&logits[row, 0], labels, search.floor, out)
            if count < 0:
                return row
            out[count].label = END_OF_FRAME
            search.choices.count += count + 1
        choices = <const Choice*>search.choices.data
        for row in range(rows):
            if search.advance(&choices) < 0:
                raise MemoryError
            if row % BLOCK == BLOCK - 1:
                with gil:
                    PyErr_CheckSignals()
    return -1
