"""CCNet's filter in Python: python bench/ccnet_recipe.py BINARY PIECES CRAWL"""

import json
import re
import sys
import unicodedata

import kenlm
import sentencepiece

_MARKS = {",": "，、", ".": "。", '"': "„”“«»１」「《》", "'": "´’", ":": "∶：", "-": "–━►"}
_MARKS |= dict(zip("?!();~<>[]%", "？！（）；～〈〉【】％", strict=True))
_MARKS |= {
    " - ": "—",
    ". ": "．",
    "...": "…",
    "": "".join(map(chr, [*range(32), *range(127, 160)])),
}
PUNCTUATION = {ord(mark): plain for plain, marks in _MARKS.items() for mark in marks}


def normalised(text: str) -> str:
    """CCNet's steps, though by translate and not by its slower loop over the characters."""
    text = unicodedata.normalize("NFD", text.strip().lower())
    text = "".join([c for c in text if unicodedata.category(c) != "Mn"])
    return re.sub(r"\d", "0", text).translate(PUNCTUATION)


def recipe(model_path: str, pieces_path: str, crawl: str) -> None:
    """CCNet's filter in Python, from JSON Lines to JSON Lines."""
    model = kenlm.Model(model_path)
    pieces = sentencepiece.SentencePieceProcessor(model_file=pieces_path)
    with open(crawl, encoding="utf-8") as lines:
        for document in map(json.loads, lines):
            line = " ".join(pieces.encode_as_pieces(normalised(document["text"])))
            document["perplexity"] = 10 ** (-model.score(line) / (len(line.split()) + 1))
            print(json.dumps(document, ensure_ascii=False))


if __name__ == "__main__":
    recipe(*sys.argv[1:])
