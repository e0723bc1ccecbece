"""Books as people have them: wrapped lines, and Project Gutenberg's header and licence."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

_REACH = 1 << 16  # bytes; Project Gutenberg's header and licence are each under half of this
_LONGEST_PARAGRAPH = 1 << 20
_MARKER = (
    rb"(?im)^(?:\*\*\* ?(START|END) OF TH(?:E|IS) |End of (?:the )?(?=Project Gutenberg(?:'s| E)))"
    rb"PROJECT GUTENBERG.*\n"
)
_HEADER = (
    rb"(?im)(?:\xef\xbb\xbf)?\*{0,3}(?:The )?"
    rb"Project Gutenberg(?:'s|\xe2\x80\x99s)? (?:e-?book|etext)\b"
    rb"|^(?:\xef\xbb\xbf)?Project Gutenberg(?:'s|\xe2\x80\x99s) .*, by "
    rb"|^This e-?book is for the use of anyone"
)
_LAST_WORDS = rb"(?i)hear\s+about\s+new\s+e-?books\.?|\*\*\* END: FULL LICENSE \*\*\*"
_LEGAL = rb"(?i)gutenberg|licen[cs]e|copyright|e-?book|updated editions"


def without_licence(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drops Project Gutenberg's header and licence, and keeps whatever else is joined to them."""
    held = b""
    for chunk in chain(chunks, [None]):
        held += chunk or b""
        # Only the text up to here has enough after it to be judged.
        settled = len(held) if chunk is None else len(held) - _REACH
        named = any(name in held for name in (b"GUTENBERG", b"Gutenberg"))
        place = 0
        while named and (marker := re.compile(_MARKER).search(held, place)):
            if marker.start() >= settled:
                break
            if (marker[1] or b"").upper() == b"START":
                start = max(place, marker.start() - _REACH)
                header = re.compile(_HEADER).search(held, start, marker.start())
                kept, place = held[place : (header or marker).start()], marker.end()
            else:
                kept, place = held[place : marker.start()], _licence_end(held, marker.end())
            if kept.strip():
                yield kept.rstrip() + b"\n\n"
        stop = len(held) if chunk is None else held.rfind(b"\n", 0, max(settled - _REACH, 0)) + 1
        if stop > place:
            yield held[place:stop]
        held = held[max(place, stop) :]


def _licence_end(text: bytes, start: int) -> int:
    after = text[start : start + _REACH]
    for number, marker in enumerate(re.finditer(_MARKER, after)):
        if number or (marker[1] or b"").upper() == b"START":  # a book has at most two end lines
            after = after[: marker.start()]
            break
    if last := list(re.finditer(_LAST_WORDS, after)):
        return start + last[-1].end()
    end = 0  # a licence that was cut short ends with the paragraphs that speak of it
    for paragraph in re.finditer(rb"(?m)^(?:[ \t]*+\S.*\n)+", after):
        if not (mentions := list(re.finditer(_LEGAL, paragraph[0]))):
            break
        end = after.index(b"\n", paragraph.start() + mentions[-1].end()) + 1
    return start + end


def paragraphs(chunks: Iterable[bytes], always: bool = False) -> Iterator[bytes]:
    """Each paragraph on one line. Text with no blank line has them so already, unless `always`."""
    pending = b""
    chunks = iter(chunks)
    start = []
    for chunk in chunks:
        start.append(chunk)
        if sum(map(len, start)) > _REACH:
            break
    if not (always or re.search(rb"\n[ \t\v\f]*\n", b"".join(start).strip())):
        yield from filter(None, [b"".join(start).strip() + b"\n"] if start else [])
        yield from chunks
        return
    for chunk in chain(start, chunks):
        whole, gap, pending = _tidy(pending + chunk).rpartition(b"\n\n")
        if not gap and len(pending) > _LONGEST_PARAGRAPH:
            whole, pending = pending, b""
        if whole.strip():
            yield unwrapped(whole)
    if pending.strip():
        yield unwrapped(pending)


def unwrapped(text: bytes) -> bytes:
    """Each paragraph of a text on one line."""
    found = filter(None, map(bytes.strip, _tidy(text).split(b"\n\n")))
    return b"\n".join([*map(bytes.replace, found, repeat(b"\n"), repeat(b" ")), b""])


def _tidy(text: bytes) -> bytes:
    return b"\n".join(map(bytes.strip, text.split(b"\n")))
