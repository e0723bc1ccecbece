"""The notes of one track of a Standard MIDI File, read as leniently as players read them."""

from libc.stdint cimport int64_t, uint8_t

import numpy as np


cdef int64_t quantity(const uint8_t[::1] data, Py_ssize_t* place) noexcept nogil:
    """A number in up to four bytes of seven bits, each but the last with its top bit set."""
    cdef int64_t value = 0
    cdef int _byte
    for _byte in range(4):
        if place[0] >= data.shape[0]:
            break
        value = value << 7 | data[place[0]] & 0x7F
        place[0] += 1
        if data[place[0] - 1] < 0x80:
            break
    return value


def track_notes(const uint8_t[::1] data):
    """The track's name, and a row of (channel, pitch, start, stop) in ticks for each note.

    A note that is never ended lasts until its pitch is struck again, or to the end of the track.
    """
    result = np.empty((data.shape[0] // 3 + 1, 4), np.int64)
    cdef int64_t[:, ::1] notes = result
    cdef int64_t[:, ::1] sounding = np.full((16, 128), -1, np.int64)
    cdef Py_ssize_t place = 0, count = 0, size = data.shape[0], note
    cdef int64_t time = 0, length
    cdef int status = 0, kind, channel, pitch
    name = b""
    while place < size:
        time += quantity(data, &place)
        if place + 1 >= size:
            break
        if data[place] == 0xFF or data[place] == 0xF0 or data[place] == 0xF7:  # meta, exclusive
            kind = data[place + 1] if data[place] == 0xFF else -1
            place += 1 + (kind >= 0)
            length = quantity(data, &place)
            if kind == 0x03 and not name:
                name = bytes(data[place:min(place + length, size)])
            elif kind == 0x2F:  # the end of the track
                break
            place += length
            continue
        if data[place] >= 0x80:  # otherwise the last status runs on
            status = data[place]
            place += 1
        if status < 0x80 or status >= 0xF0:
            raise ValueError("a track holds an event of no known kind")
        kind, channel = status >> 4, status & 15
        if (kind == 0x8 or kind == 0x9) and place + 1 < size:  # note off, note on
            pitch = data[place] & 0x7F
            note = sounding[channel, pitch]
            if kind == 0x9 and data[place + 1]:
                if note >= 0:
                    notes[note, 3] = time
                notes[count, 0], notes[count, 1] = channel, pitch
                notes[count, 2], notes[count, 3] = time, -1
                sounding[channel, pitch] = count
                count += 1
            elif note >= 0 and notes[note, 2] < time:  # not the late end of the note before
                notes[note, 3] = time
                sounding[channel, pitch] = -1
        place += 1 if kind == 0xC or kind == 0xD else 2
    for note in range(count):
        if notes[note, 3] < 0:
            notes[note, 3] = time
    return name, result[:count].copy()
