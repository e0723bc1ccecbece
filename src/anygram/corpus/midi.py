"""Melodies, from MIDI files or written as numbers, as pitches or as intervals."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anygram._core.text.scanner import Scanner
from anygram.corpus.parts import Part
from anygram.corpus.units import FORMATS, MISSING, WORDS, Unit
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import InputError, require
from anygram.formats.files import display_name, extension, open_binary
from anygram.symbols import END, RESERVED, UNKNOWN, Array, Ids, Offsets

MAX_FILE_BYTES = 1 << 26
_NOTES = Vocabulary([*map(str, range(128)), *(f"{step:+d}" for step in range(-127, 128))])
_UNISON = _NOTES.index("+0")
_FIRST_STEP = _NOTES.index("-127")


class Midi(Unit):
    """Pitches from 0 to 127, or with `intervals` the signed steps between them, such as +2."""

    name = "midi"
    flags = ("intervals",)
    plain = False

    def read_file(self, path: Path, encoding: str | None) -> Iterator[bytes]:
        if FORMATS.get(extension(path)) != "MIDI":
            return self.read_text(path, encoding)
        return iter([" ".join(map(str, melody(path).tolist())).encode() + b"\n"])

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        ids, rows = super()._scan(part, Scanner(_NOTES.lexicon, WORDS), keep_blank, trim)
        if (ids >= (MISSING if "intervals" in self.options else _FIRST_STEP)).any():
            raise InputError(
                "a melody is a .mid file, or MIDI pitches from 0 to 127 with spaces between them;"
                " with the option intervals it may be signed steps, such as +2 +0 -1"
            )
        if "intervals" in self.options:
            ids, rows = _steps(ids, rows)
        used = np.union1d(ids, [UNKNOWN, END]).astype(np.int64)
        found = scanner.lexicon.translate(_NOTES.lexicon, used)
        mapping = np.zeros(len(_NOTES), np.uint32)
        mapping[used] = np.where(found < 0, MISSING, found)
        return mapping[ids], rows


def _steps(ids: Ids, rows: Offsets) -> tuple[Ids, Offsets]:
    """Replaces each pitch by its step from the one before, and drops one that follows none."""
    is_pitch = (ids >= len(RESERVED)) & (ids < _FIRST_STEP)
    steps = np.diff(ids.astype(np.int64), prepend=0) + _UNISON
    kept = ~is_pitch | np.roll(is_pitch, 1)
    places = np.concatenate(([0], np.cumsum(kept)))
    return np.where(is_pitch, steps, ids)[kept].astype(np.uint32), places[rows]


def melody(path: Path) -> Array:
    """The pitches of a MIDI file's tune.

    The tune is in the first track named melody, lead, vocal or voice, or else in the highest on
    average of those with a tenth as many onsets as the busiest. Drums are ignored. Of notes that
    begin together, the highest is taken.
    """
    symusic = require("symusic", "midi")
    with open_binary(path) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{display_name(path)} is over 64 MiB, the limit for a MIDI file")
    try:
        tracks = [t for t in symusic.Score.from_midi(data).tracks if len(t.notes) and not t.is_drum]
        tunes = [_top_line(track.notes.numpy()) for track in tracks]
    except (RuntimeError, ValueError, IndexError) as error:
        reason = " ".join(str(error).split())[:120]
        raise InputError(f"{display_name(path)} is not a readable MIDI file: {reason}") from error
    for track, tune in zip(tracks, tunes, strict=True):
        if re.search(r"(?i)\b(melody|lead|vocals?|voice)\b", track.name):
            return tune
    busiest = max(map(len, tunes), default=0)
    candidates = (tune for tune in tunes if 10 * len(tune) >= busiest)
    return max(candidates, key=lambda tune: tune.mean(), default=np.empty(0, np.int64))


def _top_line(notes: dict[str, Array]) -> Array:
    pitches = notes["pitch"].astype(np.int64)
    order = np.lexsort((-pitches, notes["time"]))
    _, firsts = np.unique(notes["time"][order], return_index=True)
    return pitches[order[firsts]]
