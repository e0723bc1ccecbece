"""The model file: named arrays and a JSON description, in the safetensors layout.

The layout is written here, not by that library, so that arrays larger than memory stream to disk.
"""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32, crc32_combine

from anygram.errors import FormatError
from anygram.formats.atomic import replacing
from anygram.formats.files import FileName
from anygram.formats.guard import EVERYONE
from anygram.formats.mapped import ALIGNMENT, drop_pages, file_bytes
from anygram.parallel import thread_map
from anygram.symbols import Array

VERSION = 2
MAX_HEADER = 100_000_000  # the safetensors library's limit
PIECE = 1 << 22
DTYPES = {
    "U64": "<u8", "I64": "<i8", "F64": "<f8", "U32": "<u4", "I32": "<i4", "F32": "<f4",
    "U16": "<u2", "I16": "<i2", "F16": "<f2", "U8": "|u1", "I8": "|i1",
}  # fmt: skip
_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}


class Contents(NamedTuple):
    """What a model file holds. The arrays are read-only."""

    description: Any
    arrays: dict[str, Array]
    version: int


def is_native(head: bytes) -> bool:
    """Whether a file's first bytes are those of a safetensors file."""
    return head[4:10] == b'\0\0\0\0{"' or head[8:].startswith(b'{"__metadata__":')


def write(
    path: FileName, description: Any, arrays: Mapping[str, Array], mode: int = EVERYONE
) -> None:
    """Writes a model file atomically, with no permission that `mode` lacks."""
    with replacing(path, model=True, mode=mode) as scratch, open(scratch, "wb") as file:
        write_to(file, description, arrays)


def write_to(file: BinaryIO, description: Any, arrays: Mapping[str, Array]) -> None:
    """Writes the same to an open file."""
    # The layout allows no gaps, so wide types go first to keep every array aligned.
    ordered = dict(sorted(arrays.items(), key=lambda item: (-item[1].itemsize, -item[1].nbytes)))
    entries, offset = {}, 0
    for name, array in ordered.items():
        span = [offset, offset := offset + array.nbytes]
        entries[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(description)
    metadata = {
        "anygram": str(VERSION),
        "model": text,
        "checksum": _checksum(text, ordered, let_go=True),
    }
    header = json.dumps({"__metadata__": metadata, **entries}, separators=(",", ":")).encode()
    header += b" " * (-(8 + len(header)) % ALIGNMENT)
    file.write(len(header).to_bytes(8, "little") + header)
    for piece in _pieces(ordered, let_go=True):
        file.write(piece.data)


def read(path: FileName, verify: bool = True) -> Contents:
    """Maps a model file, or reads a small one."""
    mapping = file_bytes(path)
    body = 8 + int.from_bytes(mapping[:8], "little")
    if body > min(len(mapping), MAX_HEADER):
        raise damaged(path, "its header is cut short")
    try:
        entries = json.loads(bytes(mapping[8:body]))
        metadata = entries.pop("__metadata__", {})
        if "anygram" not in metadata:
            raise FormatError(
                f"{path} is a safetensors file with no anygram model in its metadata;"
                " if it was one, save it again with its metadata"
            )
        version, text = int(metadata["anygram"]), metadata["model"]
        if version > VERSION:
            raise FormatError(
                f"{path} is in format {version}, and this anygram reads up to {VERSION}; "
                "upgrade anygram"
            )
        arrays = {name: _mapped(mapping, body, entry) for name, entry in entries.items()}
        checksum = _checksum_of_format_1 if version == 1 else _checksum
        if verify and metadata["checksum"] != checksum(text, arrays):
            raise ValueError("its checksum does not match")
        return Contents(json.loads(text), arrays, version)
    except FormatError:
        raise
    except MALFORMED as error:
        raise damaged(path, error) from error


# What taking apart JSON of the wrong shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def damaged(path: FileName, cause: object) -> FormatError:
    """The error for a model file that cannot be trusted."""
    return FormatError(f"{path} is damaged ({cause}); copy or train the model again")


def _mapped(mapping: memoryview, body: int, entry: dict[str, Any]) -> Array:
    dtype, shape = np.dtype(DTYPES[entry["dtype"]]), [int(size) for size in entry["shape"]]
    start, stop = entry["data_offsets"]
    if body + stop > len(mapping):
        raise ValueError("it is cut short")
    count = math.prod(shape[:8])
    if start < 0 or stop - start != count * dtype.itemsize or (body + start) % dtype.itemsize:
        raise ValueError("an array is not where its header says")
    return np.frombuffer(mapping, dtype, count, body + start).reshape(shape)


def _pieces(arrays: Mapping[str, Array], let_go: bool = False) -> Iterator[Array]:
    for array in arrays.values():
        flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        for start in range(0, len(flat), PIECE):
            yield flat[start : start + PIECE]
            if let_go:  # a model that is being saved may be larger than memory
                drop_pages(array)


def _checksum(text: str, arrays: Mapping[str, Array], let_go: bool = False) -> str:
    """The CRC-32 of the description, the layout, and the arrays in the order of their names."""
    arrays = dict(sorted(arrays.items()))
    checksum = _layout_checksum(text, arrays)
    pieces = _pieces(arrays, let_go)
    for part, size in thread_map(lambda p: (crc32(p), len(p)), pieces, _threads(arrays)):
        checksum = crc32_combine(checksum, part, size)
    return f"{checksum:08x}"


def _checksum_of_format_1(text: str, arrays: Mapping[str, Array]) -> str:
    """A CRC of each page's sum, over the arrays in the order in which they were first written."""
    page = 4096

    def digest(piece: Array) -> bytes:
        whole = len(piece) - len(piece) % page
        sums = piece[:whole].view("<u8").reshape(-1, page // 8).sum(axis=1)
        return sums.tobytes() + piece[whole:].tobytes()

    def place(name: str) -> tuple[int, int, int]:
        return -arrays[name].itemsize, -arrays[name].nbytes, int(name.partition(".")[0])

    ordered = {name: arrays[name] for name in sorted(arrays, key=place)}
    checksum = _layout_checksum(text, ordered)
    for part in thread_map(digest, _pieces(ordered), _threads(arrays)):
        checksum = crc32(part, checksum)
    return f"{checksum:08x}"


def _layout_checksum(text: str, arrays: Mapping[str, Array]) -> int:
    layout = [(name, _NAMES[array.dtype], array.shape) for name, array in arrays.items()]
    return crc32(json.dumps([text, layout]).encode())


def _threads(arrays: Mapping[str, Array]) -> int | None:
    return None if sum(array.nbytes for array in arrays.values()) > 4 * PIECE else 1
