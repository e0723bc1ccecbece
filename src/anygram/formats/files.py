"""Opening users' files: standard input, compression, byte-order marks and encodings."""

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from anygram.errors import (
    AnygramError,
    FileError,
    InputError,
    OptionError,
    check_path,
)
from anygram.formats.notices import warn

FileName = str | os.PathLike[str]

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 30
_CR_LOOKAHEAD = 1 << 23
_COMPRESSED = {
    "gz": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd begins with a frame to skip
    "bz2": rb"BZh[1-9](?:1AY|\x17rE)",
}
_UNPACK = "unpack it, and name its folder"
# The start of a file that is not text, what it is, and the remedy.
_FOREIGN = (
    (
        rb"PK(?:\x03\x04|\x05\x06)",
        "a zip archive or an office document",
        f"{_UNPACK}, or save it as text",
    ),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|\]\0\0|\x1f\x9d", "an archive", "unpack it"),
    (rb"\x93NUMPY", "a NumPy array", "pass numpy.load(name) in Python"),
    (rb"PAR1[\x15\0]", "a Parquet table", "read it with --format parquet"),
    (rb"ARROW1\0|\xff{4}|SQLite format 3\0|\x89HDF", "a database", "save it as Parquet or CSV"),
    (rb"(?s)MThd\0|RIFF....RMID", "a MIDI file", "read it with --format midi"),
    (rb"%PDF-|\xd0\xcf\x11\xe0", "a PDF or office document", "save it as text"),
    (rb"\x80[\x02-\x05]", "a pickle", "load it in Python, and pass its texts"),
    (rb"BAM\x01|CRAM[\x01-\x04]", "a file of aligned reads", "convert it to FASTQ"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|fLaC|OggS\0|(?s:RIFF....WAVE)", "media", "name a text file"),
)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def display_name(path: FileName) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def extension(path: FileName) -> str:
    """The extension in lower case, under that of any compression."""
    name = Path(os.fspath(path).lower())
    return Path(name.stem).suffix if name.suffix[1:] in _COMPRESSED else name.suffix


@contextmanager
def open_binary(path: FileName) -> Iterator[BinaryIO]:
    """Opens a file, or standard input for '-', and decompresses it if its content is compressed."""
    check_path("the input", path)
    failures: tuple[type[Exception], ...] = (OSError, EOFError)
    try:
        with ExitStack() as stack:
            stream: Any = (
                sys.stdin.buffer
                if os.fspath(path) == "-"
                else stack.enter_context(open(path, "rb"))
            )
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
                stack.callback(stream.detach)
            head = stream.peek(8)
            for kind, magic in _COMPRESSED.items():
                if re.match(magic, head):
                    failures = (Exception,)  # each decompressor has errors of its own
                    stream = stack.enter_context(_decompressed(stream, kind))
            yield stream
    except (AnygramError, BrokenPipeError, MemoryError):
        raise
    except failures as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read {display_name(path)}: {reason}") from error


def _decompressed(stream: BinaryIO, kind: str) -> Any:
    if kind == "xz":
        from lzma import LZMADecompressor

        return io.BufferedReader(_Streams(stream, LZMADecompressor))
    if kind == "bz2":
        from bz2 import BZ2Decompressor

        return io.BufferedReader(_Streams(stream, BZ2Decompressor))
    from xopen import xopen

    return xopen(stream, "rb", threads=0, format=kind)


class _Streams(io.RawIOBase):
    """All the streams of a file. `lzma.open` and `bz2.open` stop in silence at zeros between."""

    def __init__(self, source: BinaryIO, new_decoder: Callable[[], Any]) -> None:
        self.source, self.new_decoder = source, new_decoder
        self.decoder: Any = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            if self.decoder is None or self.decoder.eof:
                block = self.decoder.unused_data if self.decoder else b""
                while not (block := block.lstrip(b"\0")):
                    if not (block := self.source.read(1 << 16)):
                        return 0
                self.decoder = self.new_decoder()
            elif not self.decoder.needs_input:
                block = b""
            elif not (block := self.source.read(1 << 16)):
                raise EOFError("the compressed data is cut short")
            data = self.decoder.decompress(block, len(buffer))
        buffer[: len(data)] = data
        return len(data)


def text_chunks(
    path: FileName,
    encoding: str | None = None,
    *,
    strict: bool = True,
    skip_malformed: bool = False,
    anything: bool = False,
) -> Iterator[bytes]:
    """Yields a file as valid UTF-8 with no byte-order mark, in chunks of whole lines.

    Every line, the last included, ends in one LF. A lone CR ends a line only in a file with no LF.
    A byte-order mark overrides `encoding`. Unless `strict`, bytes that are not UTF-8 pass
    unchanged. With `anything`, a file is not refused for looking like something else.
    """
    name = display_name(path)
    with open_binary(path) as stream:
        first = stream.read(max(CHUNK_BYTES, 16))
        codec = next((c for mark, c in _MARKS.items() if first.startswith(mark)), None)
        if codec is None and not anything:
            _check_start(first, name, strict, encoding)
        codec = codec or check_encoding(encoding)
        blocks: Iterable[bytes] = chain(
            [first.removeprefix(codecs.BOM_UTF8)], iter(lambda: stream.read(CHUNK_BYTES), b"")
        )
        if codec != "utf-8":
            blocks = _transcoded(blocks, codec)
        lines = skipped = 0
        proven = False  # whether some letter beyond ASCII has borne out the encoding
        for chunk in _whole_lines(blocks, name):
            before, lines = lines, lines + _count_lines(chunk)
            if (strict or codec != "utf-8") and not chunk.isascii():
                try:
                    chunk.decode()
                    proven = True
                except UnicodeDecodeError as error:
                    if not skip_malformed:
                        line = before + chunk.count(b"\n", 0, error.start) + 1
                        raise InputError(
                            f"{name}, line {line}: {_fault(chunk, codec, proven)}"
                        ) from None
                    escaped = chunk.decode(errors="surrogateescape")
                    kept, dropped = re.subn("(?m)^(?=.*[\udc80-\udcff]).*\n", "", escaped)
                    chunk, skipped = kept.encode(), skipped + dropped
            if chunk:
                yield chunk
    if skipped:
        message = f"{name}: damaged lines left out: {skipped:,} of {lines:,}"
        warn(message)


def _check_start(first: bytes, name: str, strict: bool, encoding: str | None) -> None:
    if first[4:10] == b'\0\0\0\0{"' or first.startswith(b"mmap lm http"):
        raise InputError(f"{name} is a model, not text; open it with load, or name a text file")
    if not strict:
        return
    for pattern, kind, remedy in _FOREIGN:
        if re.match(pattern, first) and not (encoding and _looks_wide(first)):
            raise InputError(f"{name} is {kind}, not text; {remedy}")
    if encoding is None and _looks_wide(first):
        raise InputError(
            f"{name}, line 1: every other byte is zero, so this is not UTF-8;"
            " name the encoding, as in --encoding utf-16-le"
        )


def _fault(chunk: bytes, codec: str, proven: bool) -> str:
    """Another encoding is likely only if little or nothing beyond ASCII is valid in this one."""
    valid = chunk.decode(errors="ignore")
    bad = len(chunk) - len(valid.encode())
    skip = "mend it, or go on with --skip-malformed"
    if proven or len(valid) - len(valid.encode("ascii", "ignore")) >= bad:
        return f"the line is damaged, with bytes that are not {codec.upper()}; {skip}"
    if b"\0" in chunk and 8 * bad > len(chunk):
        return "this is binary data, not text; name a text file, or use the unit byte"
    return (
        f"the text is not valid {codec.upper()}; name its encoding, as in --encoding cp1252,"
        f" or if the line is damaged, {skip}"
    )


def _count_lines(chunk: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))


def check_encoding(encoding: str | None) -> str:
    """Python's name for a text encoding; UTF-8 by default."""
    if encoding is None:
        return "utf-8"
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or latin-1") from None


def _looks_wide(data: bytes) -> bool:
    """Whether this is UTF-16 or UTF-32 without its mark, which would pass for UTF-8."""
    head = data[:64]
    return len(head) >= 8 and 5 * head.count(0) >= 2 * len(head)


def _transcoded(blocks: Iterable[bytes], codec: str) -> Iterator[bytes]:
    """Yields UTF-8. A bad byte becomes a lone surrogate, which the caller finds with its line."""
    codecs.register_error("anygram.mark", lambda error: ("\ud800", error.end))
    try:
        for text in codecs.iterdecode(blocks, codec, "anygram.mark"):
            yield text.encode(errors="surrogatepass")
    except UnicodeError:
        yield b"\xff"


def _whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    blocks, start = iter(blocks), bytearray()
    for block in blocks:  # LF is looked for only so far, since a pipe cannot be read twice
        start += block
        if b"\n" in block or len(start) >= _CR_LOOKAHEAD:
            break
    only_returns = b"\n" not in start and b"\r" in start[:-1]
    pending: list[bytes | memoryview] = []
    size = 0
    for block in chain([bytes(start)], blocks):
        cut = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1) if only_returns else -1) + 1
        if cut:
            yield _with_feeds(b"".join([*pending, memoryview(block)[:cut]]), only_returns)
            pending, size = [], 0
        pending.append(block[cut:])
        size += len(pending[-1])
        if size > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than 1 GiB; split it into lines")
    if size:
        yield _with_feeds(b"".join([*pending, b"\n"]), only_returns)


def _with_feeds(lines: bytes, only_returns: bool) -> bytes:
    if b"\r" not in lines:
        return lines
    lines = lines.replace(b"\r\n", b"\n")
    return lines.replace(b"\r", b"\n") if only_returns else lines
