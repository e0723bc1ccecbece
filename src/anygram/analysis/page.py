"""A report as one HTML file, with no scripts and nothing to fetch."""

import base64
import html
import math
import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING

from anygram.formats.figures import svg
from anygram.formats.output import open_output, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.4rem; border-bottom: 1px solid #ddd }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #e6e6e6; text-align: left;
         vertical-align: top; unicode-bidi: plaintext }
th { border-bottom-color: #888 }
.number { text-align: right }
figure { margin: 1.5rem 0 }
img { width: 100% }
figcaption { color: #555; font-size: .9rem }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Figures(str):
    """Numbers that are already written out."""


class Page:
    """Collects a page from the top down. Everything given to it is text, never markup."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._body = [_element("h1", title)]

    def heading(self, text: str) -> None:
        self._body.append(_element("h2", text))

    def paragraph(self, text: str) -> None:
        self._body.append(_element("p", text))

    def items(self, texts: Iterable[str]) -> None:
        self._body.append(f"<ul>{''.join(_element('li', text) for text in texts)}</ul>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Floats get one decimal. A column that holds a number is set to the right."""
        rows = list(rows)
        styles = [
            ' class="number"' if any(isinstance(row[i], Real | Figures) for row in rows) else ""
            for i in range(len(header))
        ]

        def line(tag: str, cells: Sequence[object]) -> str:
            styled = zip(cells, styles, strict=True)
            return f"<tr>{''.join(_element(tag, cell, style) for cell, style in styled)}</tr>"

        lines = "\n".join([line("th", header), *(line("td", row) for row in rows)])
        self._body.append(f'<div class="table"><table>\n{lines}\n</table></div>')

    def figure(self, figure: "Figure", caption: str) -> None:
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg(figure)).decode()}"
        image = f'<img src="{source}" alt="{_escaped(caption)}">'
        self._body.append(f"<figure>{image}{_element('figcaption', caption)}</figure>")

    def html(self) -> str:
        head = [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            _element("title", self.title),
            f"<style>{_STYLE}</style>\n</head>\n<body>",
        ]
        return "\n".join([*head, *self._body, "</body>\n</html>\n"])

    def save(self, path: str | os.PathLike[str]) -> None:
        with open_output(path) as file:
            file.write(self.html().encode())


def _element(tag: str, content: object, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{_escaped(content)}</{tag}>"


def _escaped(value: object) -> str:
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return "∞" if value == math.inf else f"{float(value):,.1f}"
    return html.escape(printable(value))
