"""Ordinary writing: words and punctuation marks, in sentences and paragraphs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from anygram._core.text import sentences
from anygram._core.text.scanner import Scanner
from anygram._core.text.utf8 import pack
from anygram.corpus.books import paragraphs, without_licence
from anygram.corpus.normalising import normalise, normalise_lines
from anygram.corpus.options import SourceOptions
from anygram.corpus.parts import Lines, Part, Texts, Tokens
from anygram.corpus.units import Unit, as_strings, line_ends, strings_of
from anygram.symbols import Ids, Offsets

# The words that keep their full stop: always, before a digit, and before a small letter.
_TITLES = "mr mrs ms messrs mme mlle dr st prof rev capt col gen lt sgt hon jr sr mt vs viz cf"
_NUMBERING = (
    "no nos vol vols fig figs p pp ch chap art sec eq op ca approx"
    " jan feb mar apr jun jul aug sep sept oct nov dec"
)
_TRAILING = "etc inc ltd co corp bros al approx dept esq ave ft lb lbs oz"
_STOPS = ".。।॥۔։።"
_ENDS = _STOPS + "!?…！？؟"
_PAIRS = dict(zip("“‘«([{「『（", "”’»)]}」』）", strict=True))
_OPENERS = {closer: opener for opener, closer in _PAIRS.items()}
_IN_WORDS = "·׳״"  # punctuation to Unicode, but parts of Catalan and Hebrew words
_NO_SPACE = re.compile(
    f" (?=[{re.escape(_ENDS + ''.join(_OPENERS))},;:%—/、，،؛])"
    f"|(?<=[{re.escape(''.join(_PAIRS))}$£€#¿¡—/]) "
)
_FOLDS = {"—": "--"} | dict.fromkeys("“”", '"') | dict.fromkeys("‘’", "'")


@cache
def _splitter() -> sentences.Splitter:
    bits = {"Ll": sentences.LOWER, "Lu": sentences.UPPER, "Nd": sentences.DIGIT}
    bits |= dict.fromkeys(["Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po", "Sc"], sentences.MARK)
    classes = np.zeros(0x10000, np.uint8)
    # Unicode 3.2 is in every Python, so no upgrade changes a model's tokens.
    for start, stop in (0, 0x3100), (0xFF00, 0xFF66):
        categories = map(unicodedata.ucd_3_2_0.category, map(chr, range(start, stop)))
        classes[start:stop] = list(map(bits.get, categories, repeat(0)))
    for characters, kind in (
        (_IN_WORDS + "_", 0),
        ("\t\n\v\f\r \x1c\x1d\x1e\x1f", sentences.SPACE),
        ("+<=>^`|~₹₽", sentences.MARK),
        (_OPENERS, sentences.MARK | sentences.CLOSER),
        (_ENDS, sentences.MARK | sentences.END),
        (_STOPS, sentences.MARK | sentences.END | sentences.STOP),
    ):
        classes[list(map(ord, characters))] = kind
    return sentences.Splitter(classes, _TITLES.split(), _NUMBERING.split(), _TRAILING.split())


class Prose(Unit):
    """Words and punctuation marks, a sentence to a sequence and a paragraph to a row."""

    name = "prose"
    plain = False
    wraps = True
    spaced = True

    def read_file(self, path: Path, options: SourceOptions) -> Iterator[bytes]:
        chunks = without_licence(super().read_file(path, options))
        return paragraphs(map(normalise_lines, chunks, repeat(False)), always=self.version == 1)

    def clean(self, text: str) -> str:
        """Only version 1 comes here: later ones give whole parts to the kernel."""
        from anygram.corpus.first_prose import sentences

        text = sentences(normalise(text, False))
        return text.lower() if self.lowercase else text

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if isinstance(part, Tokens) and self.version > 1:
            if set(map(type, part.tokens)) != {str} or not all(part.tokens):
                part = Tokens(list(map(self.spell, part.tokens)), part.ends)
            part = self._normalised(part.joined())
        return super()._scan(part, scanner, keep_blank, trim)

    def _rows(self, part: Lines | Texts, keep_blank: bool) -> tuple[bytes, Offsets]:
        if self.version == 1:
            return self.pack(strings_of(part))
        if isinstance(part, Texts):
            data, ends = pack(as_strings(part.texts), lambda t: normalise(t, False), False, False)
        else:
            data = normalise_lines(part.data, False)
            ends = line_ends(data)
        data, ends = _splitter().split(data, ends)
        if not self.lowercase:
            return data, ends
        lowered = normalise_lines(data, True)  # which may change the lengths of lines
        return lowered, line_ends(lowered)[line_ends(data).searchsorted(ends)]

    def join(self, symbols: Sequence[str]) -> str:
        text = _NO_SPACE.sub("", " ".join(symbols))
        if self.lowercase:
            text = re.sub(r"^[“‘(]*\w|\bi\b(?!\.e)", lambda found: found[0].upper(), text)
        return text

    def continued(self, prompt: Any, symbols: Sequence[str]) -> str:
        before = self.opening(prompt)[1] if len(prompt) else []
        return super().continued(prompt, _matched(before, symbols))

    def fold(self, character: str) -> str:
        return "".join(map(_FOLDS.get, *[super().fold(character)] * 2))


def _matched(before: Sequence[str], symbols: Sequence[str]) -> list[str]:
    """Symbols with every quotation mark and bracket in a pair. Those `before` cannot change.

    A sentence is often the start or the end of a longer quotation, so it has only one of the marks.
    """
    kept: list[str] = []
    waiting: list[str] = []  # the closers of the marks that are open
    for place, symbol in enumerate(chain(before, symbols)):
        fixed = place < len(before)
        if symbol in _PAIRS:
            if symbol in "“‘" and _PAIRS[symbol] in waiting[-1:] and not fixed:
                continue
            waiting.append(_PAIRS[symbol])
        elif symbol in waiting:
            while (inner := waiting.pop()) != symbol:
                kept += [inner] * (not fixed)
        elif symbol in _OPENERS and not fixed:
            if symbol == "’" and len(kept) > len(before) and kept[-1][-1].isalpha():
                kept[-1] += "'"  # the boys' caps
                continue
            if before or waiting or not kept or _OPENERS[symbol] in kept:
                continue
            kept.insert(0, _OPENERS[symbol])
        kept.append(symbol)
    return kept[len(before) :] + waiting[::-1]
