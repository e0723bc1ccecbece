"""CCNet's normal form, a step at a time."""

import re
import unicodedata

MARKS = (
    '，, 。. 、, „" ”" “" «" »" 」" 「" 《" 》" ´\' ∶: ：: ？? ！! （( ）) ；; –- ～~ ’\' ━-'
    " \u3008< \u3009> 【[ 】] ％% ►- …..."
)


def normalised(text):
    text = unicodedata.normalize("NFD", text.strip().lower())
    text = re.sub(r"\d", "0", "".join(c for c in text if unicodedata.category(c) != "Mn"))
    for mark in [*MARKS.split(), "— - ", "．. "]:
        text = text.replace(mark[0], mark[1:])
    return re.sub("[\0-\x1f\x7f-\x9f]", "", text)
