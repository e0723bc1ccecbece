"""Melodies, from MIDI files or written as numbers, as pitches or as intervals."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram._core.text.scanner import Scanner
from anygram._core.text.spans import WILD
from anygram.corpus.kinds import file_kind
from anygram.corpus.midi_files import melody, midi_bytes
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Part, Tokens
from anygram.corpus.tuples import spelled_once
from anygram.corpus.units import MISSING, WORDS, Unit
from anygram.errors import InputError
from anygram.formats.atomic import replacing
from anygram.formats.files import FileName
from anygram.symbols import RESERVED, Ids, Offsets

MIDDLE_C = 60
_NAMES = ("C", "C♯", "D", "E♭", "E", "F", "F♯", "G", "A♭", "A", "B♭", "B")
_NOTE = re.compile(r"(\()?([+-]?)([0-9]{1,3})(?(1),([0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+)\))")
_INNER_SPACE = r"(?<=[(,]) +| (?=[,)])"
_HOW = (
    "a melody is a .mid file, or MIDI pitches from 0 to 127 with spaces between them; with the"
    " option intervals it may be signed steps, such as +2 +0 -1; with durations, each note is"
    " written with its beats, as in (60,0.5)"
)


class Note(NamedTuple):
    height: int  # a pitch, or a step
    is_step: bool
    beats: float  # zero if none are given

    def __str__(self) -> str:
        height = f"{self.height:+d}" if self.is_step else str(self.height)
        return f"({height},{round(self.beats, 3):g})" if self.beats else height


@lru_cache(1 << 12)
def _note(symbol: str) -> Note:
    found = _NOTE.fullmatch(symbol)
    if found is None or int(found[3]) > 127 or (found[4] and not round(float(found[4]), 3)):
        raise InputError(f"{symbol!r:.40} is no note: {_HOW}")
    return Note(int(found[2] + found[3]), bool(found[2]), float(found[4] or 0))


class Midi(Unit):
    """Pitches from 0 to 127, or with `intervals` the signed steps between them, such as +2.

    With `durations` each comes with its length in beats, as in (60,0.5).
    """

    name = "midi"
    flags = ("intervals", "durations")
    plain = False

    def read_file(self, path: Path, options: SourceOptions) -> Iterator[bytes]:
        if file_kind(path, options) != "midi":
            return super().read_file(path, options)
        pitches, beats = melody(path, options.get("track"))
        form = "({},{:.3f})" if "durations" in self.options else "{}"
        return iter([" ".join(map(form.format, pitches.tolist(), beats.tolist())).encode() + b"\n"])

    def clean(self, text: str) -> str:
        text = super().clean(text)
        return re.sub(_INNER_SPACE, "", text) if "(" in text else text

    def spell(self, token: Any) -> str:
        if isinstance(token, (tuple, list)) and len(token) == 2 and isinstance(token[1], Real):
            return str(_note(f"({token[0]},{float(token[1]):.3f})"))
        return super().spell(token)

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        written = Scanner(Lexicon(), WORDS, None, None, self.markers)
        part = spelled_once(part, self) if isinstance(part, Tokens) else part
        ids, rows = super()._scan(part, written, keep_blank, trim)
        if (ids >= MISSING).any():
            raise InputError(f"<s> and </s> stand only at the ends of a line: {_HOW}")
        notes = self._notes(written.lexicon)
        if "intervals" in self.options:
            ids, rows, notes = _steps(ids, rows, notes)
        symbols = [*RESERVED, *map(str, notes)]
        used = np.union1d(ids, np.arange(len(RESERVED)))
        mapping = np.zeros(len(symbols), np.uint32)
        mapping[used] = scanner.ids([symbols[place] for place in used])
        return mapping[ids], rows

    def _notes(self, lexicon: Lexicon) -> list[Note]:
        notes = list(map(_note, lexicon.spell(np.arange(len(RESERVED), len(lexicon)))))
        for note in notes:
            timed = bool(note.beats) == ("durations" in self.options)
            if not timed or (note.is_step and "intervals" not in self.options):
                raise InputError(f"{note} is not a note of this model's kind: {_HOW}")
        return notes

    def continued(self, prompt: Any, symbols: Sequence[str]) -> str:
        if "intervals" not in self.options or not len(prompt):
            return super().continued(prompt, symbols)
        if not isinstance(prompt, str):
            prompt = (
                prompt.decode()
                if isinstance(prompt, bytes)
                else self.join([*map(self.spell, prompt)])
            )
        before = _sounded(self.clean(prompt).rpartition("\n")[2].split(), None)
        last = [note.height for note in before if note and not note.is_step][-1:]
        if last:
            pitches = _sounded(symbols, last[0])
            symbols = [RESERVED[0] if note is None else str(note) for note in pitches]
        return self.join([prompt.rstrip(" "), *symbols]).replace("\n ", "\n")

    def tokens(self, symbols: Sequence[str]) -> list[Any]:
        if "durations" not in self.options:
            return list(symbols)
        return [symbol if symbol in RESERVED else _pair(_note(symbol)) for symbol in symbols]

    def label(self, symbol: str) -> str:
        if not _NOTE.fullmatch(symbol) or (note := _note(symbol)).is_step:
            return symbol
        name = f"{_NAMES[note.height % 12]}{note.height // 12 - 1}"
        return f"{name} {note.beats:g}" if note.beats else name

    def blanked(self, text: str) -> str:
        text = re.sub(_INNER_SPACE, lambda found: "_" * len(found[0]), super().blanked(text))
        if "intervals" not in self.options:
            return text
        first_pitch = r"(?m)^[ \t\0]*+\(?[0-9]\S*"  # it only sets where the first step starts
        return re.sub(first_pitch, lambda found: " " * len(found[0]), text)

    def key(self, symbol: str) -> str | int:
        return WILD


def _pair(note: Note) -> tuple[int | str, float]:
    return f"{note.height:+d}" if note.is_step else note.height, note.beats


def _steps(ids: Ids, rows: Offsets, notes: list[Note]) -> tuple[Ids, Offsets, list[Note]]:
    """Replaces each pitch by its step from the one before, and drops one that follows none."""
    reserved = len(RESERVED)
    heights = np.array([0] * reserved + [note.height for note in notes])[ids]
    is_pitch = np.array([False] * reserved + [not note.is_step for note in notes])[ids]
    stepped = is_pitch & np.roll(is_pitch, 1)
    # A step, with the note that it arrives at for the sake of its beats.
    arrivals = ids.astype(np.int64) * 256 + np.diff(heights, prepend=0) + 128
    distinct, places = np.unique(arrivals[stepped], return_inverse=True)
    steps = [Note(k % 256 - 128, True, notes[k // 256 - reserved].beats) for k in distinct.tolist()]
    ids[stepped] = reserved + len(notes) + places
    kept = stepped | ~is_pitch
    return ids[kept], np.concatenate(([0], np.cumsum(kept)))[rows], notes + steps


def _sounded(symbols: Sequence[str], pitch: int | None) -> list[Note | None]:
    """The notes, with steps as pitches once one is known. A reserved symbol gives None."""
    notes: list[Note | None] = []
    for symbol in symbols:
        note = None if symbol in RESERVED else _note(symbol)
        if note and note.is_step and pitch is not None:
            pitch += note.height
            if not 0 <= pitch < 128:  # the same note, in the nearest octave that MIDI has
                pitch = pitch % 12 if pitch < 0 else 116 + (pitch - 116) % 12
            note = Note(pitch, False, note.beats)
        elif note and not note.is_step:
            pitch = note.height
        notes.append(note)
    return notes


def save_midi(tune: str | Sequence[Any], path: FileName) -> None:
    """Writes a melody, as text or as a list of notes, to a MIDI file.

    A note without a duration lasts a beat, and steps that follow no pitch start from middle C.
    """
    unit = Midi()
    symbols = unit.clean(tune).split() if isinstance(tune, str) else list(map(unit.spell, tune))
    if symbols and symbols[0].lstrip("(")[:1] in ("+", "-"):
        symbols.insert(0, str(MIDDLE_C))
    notes = _sounded(symbols, MIDDLE_C)
    pitches = [None if note is None else note.height for note in notes]
    data = midi_bytes(pitches, [(note and note.beats) or 1 for note in notes])
    with replacing(path) as scratch:
        scratch.write_bytes(data)
