"""FASTA and FASTQ, wrapped or not, as a line for each record's name, sequence and qualities."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memchr

from anygram._core.arrays cimport Buffer, append

cdef enum:
    NAME = 0
    SEQUENCE = 1
    QUALITIES = 2


@cython.final
cdef class RecordParser:
    """Takes a file in chunks of whole lines. A damaged record raises ValueError, or is skipped."""

    cdef Buffer[3] columns
    cdef Py_ssize_t[3] whole  # how much of each column belongs to finished records
    cdef int expected  # what the next line should be
    cdef bint fastq, skips, out_of_memory
    cdef bint lost  # whether the lines up to the next name belong to a skipped record
    cdef int64_t line
    cdef readonly int64_t skipped

    def __cinit__(self, bint fastq, bint skips):
        self.fastq, self.skips = fastq, skips

    def __dealloc__(self):
        for column in range(3):
            free(self.columns[column].data)

    cdef void write(self, int column, const char* text, Py_ssize_t length) noexcept nogil:
        self.out_of_memory |= append(&self.columns[column], text, length, 1) < 0

    cdef Py_ssize_t length(self, int column) noexcept nogil:
        return self.columns[column].count - self.whole[column]

    cdef void close_record(self) noexcept nogil:
        cdef int column
        for column in range(2 + self.fastq):
            self.write(column, b"\n", 1)
            self.whole[column] = self.columns[column].count
        self.expected = NAME

    cdef int reject(self, str fault) except -1:
        if not self.skips:
            raise ValueError(f"line {self.line}: {fault}")
        for column in range(3):
            self.columns[column].count = self.whole[column]
        self.skipped += not self.lost
        self.lost, self.expected = True, NAME
        return 0

    cdef int take(self, const char* text, Py_ssize_t length) except -1:
        cdef char opener = c"@" if self.fastq else c">"
        if self.expected == QUALITIES:  # these may begin with any sign, so only their number tells
            self.write(QUALITIES, text, length)
            if self.length(QUALITIES) == self.length(SEQUENCE):
                self.close_record()
            elif self.length(QUALITIES) > self.length(SEQUENCE):
                self.reject("a read and its qualities differ in length")
                if text[0] == opener:
                    self.take(text, length)
        elif length == 0 or text[0] == c";" or text[0] == c"#":
            pass
        elif text[0] == opener:
            if self.expected == SEQUENCE and self.fastq:
                self.reject("the read before this one has no qualities")
            elif self.expected == SEQUENCE:
                self.close_record()
            self.write(NAME, text + 1, length - 1)
            self.expected = SEQUENCE
        elif self.expected == NAME:
            self.reject(f"a record must begin with {chr(opener)}")
        elif self.fastq and text[0] == c"+":
            self.expected, self.lost = QUALITIES, False
            if self.length(SEQUENCE) == 0:
                self.close_record()
        else:
            self.write(SEQUENCE, text, length)
        return 0

    def feed(self, bytes chunk, bint last):
        """The names, sequences and qualities of the records that are now complete."""
        cdef const char* text = chunk
        cdef const char* end = text + len(chunk)
        cdef const char* stop
        cdef Py_ssize_t length
        while text < end:
            stop = <const char*>memchr(text, 10, end - text)
            length = (end if stop == NULL else stop) - text
            stop = text + length
            while length and <unsigned char>text[length - 1] <= 32:
                length -= 1
            self.line += 1
            self.take(text, length)
            text = stop + 1
        if last and self.expected != NAME:
            if self.fastq:
                self.reject("the file ends inside a read")
            else:
                self.close_record()
        if self.out_of_memory:
            raise MemoryError
        return self.drain(NAME), self.drain(SEQUENCE), self.drain(QUALITIES)

    cdef bytes drain(self, int column):
        cdef char* data = <char*>self.columns[column].data
        if self.whole[column] == 0:
            return b""
        finished = data[:self.whole[column]]
        unfinished = data[self.whole[column]:self.columns[column].count]
        self.columns[column].count = self.whole[column] = 0
        self.write(column, unfinished, len(unfinished))
        return finished
