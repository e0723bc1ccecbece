"""The model file: named arrays and a JSON description, in the safetensors layout.

The layout is written here, not by that library, so that arrays larger than memory stream to disk.
"""

import json
import math
import mmap
import os
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from anygram.errors import FormatError
from anygram.formats.atomic import replacing
from anygram.formats.mapped import drop_pages
from anygram.parallel import thread_map
from anygram.symbols import Array

VERSION = 1
SIGNATURE = b'{"__metadata__":{"anygram"'  # follows the header's length
MAX_HEADER = 100_000_000
ALIGNMENT = 64
PAGE = 4096
PIECE = 1 << 22
DTYPES = {
    "U64": "<u8", "I64": "<i8", "F64": "<f8", "U32": "<u4", "I32": "<i4", "F32": "<f4",
    "U16": "<u2", "I16": "<i2", "U8": "|u1", "I8": "|i1",
}  # fmt: skip
_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}


def is_native(head: bytes) -> bool:
    """Whether a file's first bytes are those of a model file."""
    return head[8:].startswith(SIGNATURE)


def write(path: str | os.PathLike[str], description: Any, arrays: Mapping[str, Array]) -> None:
    """Writes a model file atomically."""
    # The layout allows no gaps, so wide types go first to keep every array aligned.
    ordered = dict(sorted(arrays.items(), key=lambda item: (-item[1].itemsize, -item[1].nbytes)))
    entries, offset = {}, 0
    for name, array in ordered.items():
        span = [offset, offset := offset + array.nbytes]
        entries[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(description)
    metadata = {"anygram": str(VERSION), "model": text, "checksum": _checksum(text, ordered)}
    header = json.dumps({"__metadata__": metadata, **entries}, separators=(",", ":")).encode()
    header += b" " * (-(8 + len(header)) % ALIGNMENT)
    with replacing(path) as scratch, open(scratch, "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for piece in _pieces(ordered):
            file.write(piece.data)


def read(path: str | os.PathLike[str], verify: bool = True) -> tuple[Any, dict[str, Array]]:
    """Maps a model file, and returns its description and read-only arrays."""
    with open(path, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    body = 8 + int.from_bytes(mapping[:8], "little")
    if body > min(len(mapping), MAX_HEADER):
        raise damaged(path, "its header is cut short")
    try:
        entries = json.loads(mapping[8:body])
        metadata = entries.pop("__metadata__")
        version, text = int(metadata["anygram"]), metadata["model"]
        if version > VERSION:
            raise FormatError(
                f"{path} is in format {version}, and this anygram reads up to {VERSION}; "
                "upgrade anygram"
            )
        arrays = {name: _mapped(mapping, body, entry) for name, entry in entries.items()}
        if verify and metadata["checksum"] != _checksum(text, arrays):
            raise ValueError("its checksum does not match")
        return json.loads(text), arrays
    except FormatError:
        raise
    except MALFORMED as error:
        raise damaged(path, error) from error


# What taking apart JSON of the wrong shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def damaged(path: str | os.PathLike[str], cause: object) -> FormatError:
    """The error for a model file that cannot be trusted."""
    return FormatError(f"{path} is damaged ({cause}); copy or train the model again")


def _mapped(mapping: mmap.mmap, body: int, entry: dict[str, Any]) -> Array:
    dtype, shape = np.dtype(DTYPES[entry["dtype"]]), [int(size) for size in entry["shape"]]
    start, stop = entry["data_offsets"]
    if body + stop > len(mapping):
        raise ValueError("it is cut short")
    count = math.prod(shape[:8])
    if start < 0 or stop - start != count * dtype.itemsize or (body + start) % dtype.itemsize:
        raise ValueError("an array is not where its header says")
    return np.frombuffer(mapping, dtype, count, body + start).reshape(shape)


def _pieces(arrays: Mapping[str, Array]) -> Iterator[Array]:
    for array in arrays.values():
        flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        for start in range(0, len(flat), PIECE):
            yield flat[start : start + PIECE]
            drop_pages(array)


def _checksum(text: str, arrays: Mapping[str, Array]) -> str:
    """A CRC of each page's sum: as quick as memory, which a CRC of every byte is not."""

    def digest(piece: Array) -> bytes:
        whole = len(piece) - len(piece) % PAGE
        sums = piece[:whole].view("<u8").reshape(-1, PAGE // 8).sum(axis=1)
        return sums.tobytes() + piece[whole:].tobytes()

    layout = [(name, _NAMES[array.dtype], array.shape) for name, array in arrays.items()]
    checksum = zlib.crc32(json.dumps([text, layout]).encode())
    large = sum(array.nbytes for array in arrays.values()) > 8 * PIECE
    for part in thread_map(digest, _pieces(arrays), None if large else 1):
        checksum = zlib.crc32(part, checksum)
    return f"{checksum:08x}"
