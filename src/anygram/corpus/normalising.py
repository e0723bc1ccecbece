"""The normal forms of text: Unicode's, and that of CCNet (Wenzek et al., 2020)."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

from anygram._core.text.respelling import Respeller
from anygram._core.text.utf8 import doubtful_spans

NORMALISERS = ("ccnet",)
_SPACES = "[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_CCNET_MARKS = {
    **dict.fromkeys("„“”«»「」《》", '"'),
    **dict.fromkeys("´’", "'"),
    **dict.fromkeys("–━►", "-"),
    **dict(zip("，、。∶：；？！（）～％\u3008\u3009【】", ",,.::;?!()~%<>[]", strict=True)),
    **{"—": " - ", "．": ". ", "…": "..."},
}


def normalise(text: str, lowercase: bool) -> str:
    """NFC, with plain spaces for Unicode's and no byte-order marks."""
    if lowercase:
        text = text.lower()
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub(_SPACES, " ", text.replace("\ufeff", "")))


def normalise_lines(data: bytes, lowercase: bool) -> bytes:
    """As `normalise`, for UTF-8. Python sees only the lines that may change beyond ASCII's case."""
    if bounds := doubtful_spans(data, lowercase):
        spans = [data[start:stop] for start, stop in pairwise([0, *bounds, len(data)])]
        spans[1::2] = [normalise(span.decode(), lowercase).encode() for span in spans[1::2]]
        data = b"".join(spans)
    return data.lower() if lowercase else data


def respells(text: str) -> bool:
    """Whether `normalise` changes more than a byte-order mark at the start."""
    text = text.removeprefix("\ufeff")
    return not text.isascii() and normalise(text, False) != text


def without_surrogates(text: str) -> str:
    """U+FFFD for each half of a surrogate pair that stands alone, which UTF-8 cannot hold."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def ccnet(text: str) -> str:
    """Stripped and in lower case, with no accents or control characters, plain marks, and 0 for
    each digit. Line ends are control characters, so a document becomes one line.
    """
    text = text.strip().lower()
    respelled = _respeller().respell(text)
    return ccnet_characters(text) if respelled is None else respelled


def ccnet_characters(text: str) -> str:
    """The steps of `ccnet` that follow stripping and lower-casing, without the kernel."""
    kinds = ((c, unicodedata.category(c)) for c in unicodedata.normalize("NFD", text))
    return "".join(
        "0" if kind == "Nd" else _CCNET_MARKS.get(character, character)
        for character, kind in kinds
        if kind not in ("Mn", "Cc")
    )


@cache
def _respeller() -> Respeller:
    def replacement(character: str) -> str | None:
        replaced = ccnet_characters(character)
        return None if any(map(unicodedata.combining, replaced)) else replaced  # NFD reorders these

    return Respeller(replacement)
