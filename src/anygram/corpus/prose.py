"""Books as people have them: wrapped lines, mixed quotes, Project Gutenberg's wrapping."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from anygram._core.text.scanner import Scanner
from anygram.corpus.parts import Lines, Part, Texts
from anygram.corpus.units import Unit, normalise
from anygram.symbols import Ids, Offsets

_MARKER = re.compile(
    rb"(?im)^(?:\*\*\* ?(START|END) OF TH(?:E|IS) |End of (?:the )?(?=Project Gutenberg(?:'s| E)))"
    rb"PROJECT GUTENBERG.*\n"
)
_TITLES = "Mrs?|Ms|Messrs|Mme|Mlle|Dr|St|Prof|Rev|Capt|Col|Gen|Lt|Sgt|Hon|Jr|Sr|Mt|vs|viz|cf"
_ENDS = ".!?…。！？"
_CLOSERS = "”’»)\\]}」』）"
_LETTER = r"[^\s!-/:-@\[-`{-~¡«»¿£€\u2010-\u2027、。「」『』（），！？：；]"
_TOKEN = re.compile(
    r"\n|</?s>|<unk>"
    r"|(?:[A-Za-z]\.){2,}"  # U.S.A.
    rf"|(?i:{_TITLES})\."
    r"|[A-HJ-Z]\.(?= [A-Z])"  # an initial
    rf"|{_LETTER}+(?:(?:['&-]|(?<=\d)[.,:/](?=\d)){_LETTER}+)*"  # don't, well-known, 3.14
    r"|\S"
)
# A full stop ends a sentence. So does any other end, or one in quotes, before a capital.
_BOUNDARY = re.compile(
    rf" (?:[.。] (?![{_ENDS}{_CLOSERS},;:])"
    rf"|[{_ENDS}](?: [{_ENDS}{_CLOSERS}]){{0,8}}+ (?![a-zß-öø-ÿα-ωа-я,;:—]))(?!</s>)"
)
_OPENING = r"""(?<![^\s(\[—“‘]){}(?=[^\s,;:!?)])"""
_NO_SPACE = re.compile(rf" (?=[{_ENDS}{_CLOSERS},;:%—/、，])|(?<=[“‘«(\[{{$£€#¿¡—/「『（]) ")


class Prose(Unit):
    """Words and punctuation marks, a sentence to a sequence and a paragraph to a row."""

    name = "prose"
    plain = False
    wraps = True

    def read_file(self, path: Path, encoding: str | None) -> Iterator[bytes]:
        pending = ""
        for chunk in _without_licence(self.read_text(path, encoding)):
            text = pending + normalise(chunk.decode(), False)
            paragraphs, gap, pending = _tidy_lines(text).rpartition("\n\n")
            if not gap and len(pending) > 1 << 20:  # no blank lines: keep memory bounded
                paragraphs, pending = pending, ""
            if paragraphs.strip():
                yield _unwrap(paragraphs).encode()
        if pending.strip():
            yield _unwrap(pending).encode()

    def clean(self, text: str) -> str:
        text = normalise(text, False).replace("\r\n", "\n").replace("\r", "\n")
        return self._sentences(_unwrap(_tidy_lines(text)))

    def clean_lines(self, data: bytes) -> bytes:
        return self._sentences(data.decode()).encode()

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if isinstance(part, Lines) and keep_blank and part.data:
            part = Texts(part.data.splitlines())
        return super()._scan(part, scanner, keep_blank, trim)

    def _sentences(self, text: str) -> str:
        """Paragraphs, a line each, as sentences, a line each, with spaces between the tokens."""
        text = text.replace("_", "").replace("’", "'").replace("...", "…")
        text = re.sub("--+", "—", text)
        for straight, opening in ('"“', "'‘", '"“'):  # either kind may open inside the other
            text = re.sub(_OPENING.format(straight), opening, text)
        text = " ".join(_TOKEN.findall(text.replace('"', "”")))
        text = _BOUNDARY.sub("\\g<0>\n", re.sub(r"(?<!\S)'", "’", text))
        return text.lower() if self.lowercase else text

    def join(self, symbols: Sequence[str]) -> str:
        text = _NO_SPACE.sub("", " ".join(symbols))
        if self.lowercase:
            text = re.sub(r"^[“‘(]*\w|\bi\b(?!\.e)", lambda found: found[0].upper(), text)
        return text


def _tidy_lines(text: str) -> str:
    return "\n".join(map(str.strip, text.split("\n")))


def _unwrap(text: str) -> str:
    """Each paragraph on one line."""
    paragraphs = re.split("\n\n+", text.strip())
    return "".join(paragraph.replace("\n", " ") + "\n" for paragraph in paragraphs)


def _without_licence(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drops what lies outside Project Gutenberg's start and end lines, if there are any."""
    inside = None
    for chunk in chunks:
        markers = list(_MARKER.finditer(chunk))
        starts = [(marker[1] or b"").upper() == b"START" for marker in markers]
        if inside is None:
            inside = not (starts and starts[0])
        position = 0
        for marker, is_start in zip(markers, starts, strict=True):
            if inside:
                yield chunk[position : marker.start()] + b"\n"
            inside, position = is_start, marker.end()
        if inside:
            yield chunk[position:]
