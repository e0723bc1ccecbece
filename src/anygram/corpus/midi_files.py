"""Standard MIDI Files: finding the tune in one, and writing a tune as one."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from anygram._core.text.notes import track_notes
from anygram.errors import InputError
from anygram.formats.files import FileName, display_name, open_binary
from anygram.symbols import Array

MAX_FILE_BYTES = 1 << 26
TICKS_A_BEAT = 480
_DRUMS = 9  # the channel
_LEGATO = 0.75  # a note that sounds for this share of the time to the next is taken to reach it
# What notation can write, in beats: plain, dotted and triplet values, and longer tied ones.
_SIMPLE = np.outer([1 / 8, 1 / 4, 1 / 2, 1, 2], [1, 3 / 2, 2 / 3])
_VALUES = np.unique([*_SIMPLE.flat, *np.arange(1.25, 3, 0.25), *np.arange(3, 32.5, 0.5)])
_TUNE_NAMES = (r"melod(?:y|ie|ia)", r"vocals?|voice|vox", r"lead")  # the surest first
_OTHER_NAMES = r"back|\bbg|\bbv|harmon|counter|bass|choir|chor[du]|accomp"


class Voice(NamedTuple):
    """One line of notes, in ticks."""

    name: str
    pitches: Array
    starts: Array
    stops: Array


def melody(path: FileName, track: int | str | None = None) -> tuple[Array, Array]:
    """The pitches of a MIDI file's tune, and their lengths in beats.

    The tune is in the track given; or one named melody, vocal, voice or lead; or else the highest
    on average of those with a tenth as many onsets as the busiest. Drums are ignored.
    """
    name = display_name(path)
    with open_binary(path) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over 64 MiB, the limit for a MIDI file")
    try:
        beat, tracks = _tracks(data)
        voices = [voice for events in tracks for voice in _voices(*track_notes(events))]
    except (ValueError, struct.error) as error:
        raise InputError(f"{name} is not a readable MIDI file: {error}") from error
    voices = _named(voices) if track is None else _chosen(voices, track, name)
    if not voices:
        return np.empty(0, np.int64), np.empty(0)
    busiest = max(len(voice.pitches) for voice in voices)
    busy = (voice for voice in voices if 10 * len(voice.pitches) >= busiest)
    tune = max(busy, key=lambda voice: voice.pitches.mean())
    room = np.diff(tune.starts, append=tune.stops[-1])
    lengths = tune.stops - tune.starts
    beats = np.where(lengths >= _LEGATO * room, room, lengths) / beat
    return tune.pitches, _VALUES[np.sqrt(_VALUES[1:] * _VALUES[:-1]).searchsorted(beats)]


def _tracks(data: bytes) -> tuple[float, list[memoryview]]:
    """The ticks in a beat, and each track's events."""
    place = data.find(b"MThd", 0, 1024)  # after any RIFF or MacBinary header
    if place < 0:
        raise ValueError("it has no MThd header")
    size, _, count, frames, ticks = struct.unpack_from(">IHHbB", data, place + 4)
    # Time code has no beats; a player's default is two a second.
    beat = -frames * ticks / 2 if frames < 0 else 256 * frames + ticks
    if beat == 0:
        raise ValueError("its beat has no ticks")
    place += 8 + size
    tracks: list[memoryview] = []
    while len(tracks) < count:
        place = data.find(b"MTrk", place)  # past chunks of other kinds, and padding
        size = int.from_bytes(data[place + 4 : place + 8])
        if place < 0 or place + 8 + size > len(data):
            raise ValueError("it is cut short")
        tracks.append(memoryview(data)[place + 8 : place + 8 + size])
        place += 8 + size
    return beat, tracks


def _voices(name: bytes, notes: Array) -> Iterator[Voice]:
    """A voice for each channel of a track, or one for all if they take turns."""
    notes = notes[notes[:, 0] != _DRUMS]
    channels = [notes[notes[:, 0] == channel] for channel in np.unique(notes[:, 0])]
    channels.sort(key=lambda channel: channel[0, 2])
    if channels and all(one[:, 3].max() <= other[0, 2] for one, other in pairwise(channels)):
        channels = [notes]
    for channel in channels:
        ordered = channel[np.lexsort((-channel[:, 1], channel[:, 2]))]
        highest = ordered[np.unique(ordered[:, 2], return_index=True)[1]]  # of those struck at once
        yield Voice(name.decode(errors="replace").strip(), *highest.T[1:])


def _named(voices: list[Voice]) -> list[Voice]:
    main = [voice for voice in voices if not re.search(_OTHER_NAMES, voice.name, re.IGNORECASE)]
    for pattern in _TUNE_NAMES:
        word = rf"(?i)(?<![a-z])(?:{pattern})(?![a-z])"
        if named := [voice for voice in main if re.search(word, voice.name)]:
            return named
    return main or voices


def _chosen(voices: list[Voice], track: int | str, name: str) -> list[Voice]:
    if isinstance(track, str):
        wanted = track.casefold()
        chosen = [voice for voice in voices if wanted == voice.name.casefold()]
        chosen = chosen or [voice for voice in voices if wanted in voice.name.casefold()]
    else:
        chosen = voices[track - 1 : track]
    if not chosen:
        listed = ", ".join(f"{k} {voice.name!r:.30}" for k, voice in enumerate(voices[:20], 1))
        raise InputError(f"{name} has no track {track!r}; those with notes are {listed or 'none'}")
    return chosen


def midi_bytes(pitches: Sequence[int | None], beats: Sequence[float]) -> bytes:
    """A file of one track, with a rest for each pitch that is None."""
    events, rest = bytearray(b"\0\xff\x03\x06Melody"), 0
    for pitch, length in zip(pitches, beats, strict=True):
        ticks = max(round(length * TICKS_A_BEAT), 1)
        if pitch is None:
            rest += ticks
        else:
            events += _quantity(rest) + bytes([0x90, pitch, 80])
            events += _quantity(ticks) + bytes([0x80, pitch, 0])
            rest = 0
    events += b"\0\xff\x2f\0"
    return struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, TICKS_A_BEAT, b"MTrk", len(events)) + events


def _quantity(ticks: int) -> bytes:
    """Seven bits to a byte, with the top bit set in all but the last."""
    if ticks >> 28:
        raise InputError("a note is too long for MIDI; give its duration in beats")
    higher = [ticks >> shift & 0x7F | 0x80 for shift in (21, 14, 7) if ticks >> shift]
    return bytes([*higher, ticks & 0x7F])
