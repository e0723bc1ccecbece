"""Version 1 of the rules of prose, which models in format 1 files were trained under."""

import re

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


def sentences(text: str) -> str:
    """Normalised text as sentences, a line each, with spaces between the tokens."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    paragraphs = re.split("\n\n+", "\n".join(map(str.strip, lines)).strip())
    text = "".join(paragraph.replace("\n", " ") + "\n" for paragraph in paragraphs)
    text = text.replace("_", "").replace("’", "'").replace("...", "…")
    text = re.sub("--+", "—", text)
    for straight, opening in ('"“', "'‘", '"“'):  # either kind may open inside the other
        text = re.sub(_OPENING.format(straight), opening, text)
    text = " ".join(_TOKEN.findall(text.replace('"', "”")))
    return _BOUNDARY.sub("\\g<0>\n", re.sub(r"(?<!\S)'", "’", text))
