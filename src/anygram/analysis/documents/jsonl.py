"""JSON Lines: the scores are spliced into each row, whose other bytes stay as they were."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anygram._core.text.jsonl import Row, extract
from anygram._core.text.rows import compose
from anygram.analysis.documents.base import Columns, Documents, Rows, missing_field
from anygram.analysis.documents.lines import corpus_of_lines
from anygram.corpus import text_chunks
from anygram.symbols import Array


class JsonLines(Documents):
    def chunks(self, path: Path) -> Iterator[bytes]:
        # The scanner checks the UTF-8, so that a bad byte costs one row and not the file.
        return text_chunks(path, self.options.encoding, strict=False)

    def parse(self, chunk: bytes) -> Rows:
        tokenizer, field = self.options.tokenizer, self.options.field
        names = [name.encode() for name in self.options.names]
        kinds, texts, heads, ends = extract(chunk, field.encode(), names)
        if tokenizer.rules.plain:
            corpus = corpus_of_lines(tokenizer, texts)
        else:
            corpus = tokenizer.texts(texts.split(b"\n")[:-1], threads=1)
        malformed = np.flatnonzero(kinds >= Row.INVALID).tolist()
        lines = chunk.split(b"\n") if malformed else []
        faults = [(row, _explain(lines[row], kinds[row], field)) for row in malformed]
        blank = int(np.count_nonzero(kinds == Row.BLANK))
        return Rows(corpus, (heads, ends), kinds != Row.TEXT, blank, faults)

    def render(self, rows: Rows, columns: Columns, kept: Array) -> memoryview:
        labels = [f", {json.dumps(name)}: ".encode() for name in columns]
        heads, ends = rows.source
        return compose(heads, ends, kept.view(np.uint8), [*columns.values()], [*labels, b"}"], True)


def _explain(line: bytes, kind: int, field: str) -> str:
    if kind == Row.NOT_TEXT:
        return f"the field {field!r} is not a string or null"
    try:
        row = json.loads(line.decode(), parse_int=float)
    except UnicodeDecodeError:
        return "the text is not UTF-8 (--encoding names another)"
    except json.JSONDecodeError as error:
        hint = "; if this is UTF-16, name it with --encoding" if b"\0" in line[:4] else ""
        reason = error.msg.removesuffix(" at")
        return f"this is not one whole JSON object ({reason} at column {error.colno}{hint})"
    except RecursionError:
        row = {}
    if not isinstance(row, dict):
        return "this is not a JSON object; JSON Lines has one object on each line"
    if kind == Row.INVALID:
        return "the row is nested more than 200 deep"
    return missing_field(field, list(_names(row)))


def _names(row: dict[str, object]) -> Iterator[str]:
    for name, value in row.items():
        if isinstance(value, dict) and value:
            yield from (f"{name}.{inner}" for inner in _names(value))
        else:
            yield name
