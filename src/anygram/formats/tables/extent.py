"""A sheet is loaded as a full rectangle, which one stray cell can make too large for memory."""

import re
import zipfile
import zlib
from pathlib import PurePosixPath
from typing import IO, BinaryIO
from xml.etree import ElementTree

from anygram.errors import InputError

MOST_EMPTY = 1 << 23  # cells, of some 50 bytes each, beyond EMPTY_A_CELL for each filled one
EMPTY_A_CELL = 30
_FILLED = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*(?<!/)>\s*<(?!/)""")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    EOFError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


def check_extents(stream: BinaryIO, source: str, sheets: list[str]) -> None:
    """Refuses an XLSX sheet that is vast and nearly empty. Damage is left to the reader."""
    try:
        with zipfile.ZipFile(stream) as book:
            links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
            targets = {link.get("Id"): link.get("Target", "") for link in links}
            contents = ElementTree.fromstring(book.read("xl/workbook.xml"))
            for sheet in contents.iterfind(".//{*}sheet"):
                if sheet.get("name") in sheets:
                    link = "".join(v for key, v in sheet.items() if key.endswith("}id"))
                    with book.open(str(PurePosixPath("/xl", targets[link]))[1:]) as cells:
                        _check(cells, f"{source}: the sheet {sheet.get('name')!r}")
    except InputError:
        raise
    except _DAMAGE:
        return


def _check(cells: IO[bytes], name: str) -> None:
    count, rest = 0, b""
    right = bottom = (b"A", b"1")
    while block := cells.read(1 << 22):
        text = rest + block
        found = _FILLED.findall(text)
        count, rest = count + len(found), text[-200:]  # a cell seen twice does no harm
        right = max([right, *found], key=lambda cell: (len(cell[0]), cell[0]))
        bottom = max([bottom, *found], key=lambda cell: int(cell[1]))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(right[0])))
    if width * int(bottom[1]) > MOST_EMPTY + EMPTY_A_CELL * count:
        corners = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (right, bottom)))
        raise InputError(
            f"{name} is nearly empty, yet reaches as far as {corners};"
            " delete the stray cells, or save the table as CSV"
        )
