"""Opening users' files: standard input, compression, byte-order marks and encodings."""

import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from anygram.errors import AnygramError, FileError, InputError, OptionError, check_path

FileName = str | os.PathLike[str]

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 30
_COMPRESSED = {b"\x1f\x8b": "gz", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zst"} | {
    b"BZh%d%s" % (level, block): "bz2" for level in range(1, 10) for block in (b"1AY", b"\x17rE")
}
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
    return Path(name.stem).suffix if name.suffix[1:] in _COMPRESSED.values() else name.suffix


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
                stream = BufferedReader(stream)
                stack.callback(stream.detach)
            head = stream.peek(8)
            for magic, kind in _COMPRESSED.items():
                if head.startswith(magic):
                    from xopen import xopen

                    failures = (Exception,)  # each decompressor has errors of its own
                    stream = stack.enter_context(xopen(stream, "rb", threads=0, format=kind))
            yield stream
    except (AnygramError, BrokenPipeError, MemoryError):
        raise
    except failures as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read {display_name(path)}: {reason}") from error


def text_chunks(
    path: FileName, encoding: str | None = None, *, strict: bool = True
) -> Iterator[bytes]:
    """Yields a file as valid UTF-8 with no byte-order mark, in chunks of whole lines.

    Every line, the last included, ends in one LF. A byte-order mark overrides `encoding`. Unless
    `strict`, bytes that are not UTF-8 pass unchanged.
    """
    name = display_name(path)
    with open_binary(path) as stream:
        first = stream.read(max(CHUNK_BYTES, 16))
        if first[8:].startswith(b'{"__metadata__":{"anygram"') or first.startswith(b"mmap lm http"):
            raise InputError(f"{name} is a model, not text; open it with load, or name a text file")
        codec = next((c for mark, c in _MARKS.items() if first.startswith(mark)), None)
        if codec is None and encoding is None and strict and _looks_wide(first):
            raise InputError(
                f"{name}, line 1: every other byte is zero, so this is not UTF-8;"
                " name the encoding, as in --encoding utf-16-le"
            )
        codec = codec or check_encoding(encoding)
        blocks: Iterable[bytes] = chain(
            [first.removeprefix(codecs.BOM_UTF8)], iter(lambda: stream.read(CHUNK_BYTES), b"")
        )
        if codec != "utf-8":
            blocks = _transcoded(blocks, codec)
        lines = 0
        for chunk in _whole_lines(blocks, name):
            if (strict or codec != "utf-8") and not chunk.isascii():
                try:
                    chunk.decode()
                except UnicodeDecodeError as error:
                    line = lines + chunk.count(b"\n", 0, error.start) + 1
                    raise InputError(
                        f"{name}, line {line}: the text is not valid {codec.upper()};"
                        " name its encoding, as in --encoding cp1252"
                    ) from None
            lines += _count_lines(chunk)
            yield chunk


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
    pending: list[bytes | memoryview] = []
    after_return = False
    for block in blocks:
        skip, after_return = after_return and block.startswith(b"\n"), block.endswith(b"\r")
        if skip:
            block = block[1:]
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        cut = block.rfind(b"\n") + 1
        if cut:
            yield b"".join([*pending, memoryview(block)[:cut]])
            pending = []
        pending.append(block[cut:])
        if sum(map(len, pending)) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than 1 GiB; split it into lines")
    if any(pending):
        yield b"".join([*pending, b"\n"])
