"""Stores that hold a corpus's pieces until its vocabulary is known, and then finish them."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from anygram._core.text.finishing import finish
from anygram.corpus.sequences import BLOCK, Corpus, check_length
from anygram.corpus.tokenizer import Finished, Tokenizer, assemble
from anygram.errors import AnygramError, FileError
from anygram.formats.mapped import FileArray
from anygram.parallel import thread_map
from anygram.symbols import BREAK, Array, Ids, Offsets

_KINDS = {"ids": "=u4", "offsets": "=i8", "rows": "=i8", "oov": "=i8", "spelling": "=f8"}


class MemorySpool:
    """Keeps the pieces as they come, and then maps each straight into its place."""

    def __init__(self, threads: int | None) -> None:
        self.threads = threads
        self.size = 0
        self.blocks: deque[tuple[int, Ids, Ids, Offsets]] = deque()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *failure: object) -> None:
        self.blocks.clear()

    def append(self, ids: Ids, to_tally: Ids, rows: Offsets) -> None:
        self.blocks.append((self.size, ids, to_tally, rows))
        self.size += len(ids)
        check_length(self.size)

    def corpus(self, tokenizer: Tokenizer, from_tally: Ids) -> Corpus:
        whole = np.empty(self.size, np.uint32)

        def work(block: tuple[int, Ids, Ids, Offsets]) -> Finished:
            start, ids, to_tally, rows = block
            out = whole[start : start + len(ids)]
            starts, oov, spelling = finish(ids, from_tally[to_tally], out)
            return out, starts, rows, oov, spelling

        emptying = (self.blocks.popleft() for _ in range(len(self.blocks)))
        return assemble(tokenizer, thread_map(work, emptying, self.threads), whole)


class DiskSpool:
    """Writes the tally's ids to a file, and then rewrites them in place, a block at a time.

    It uses plain reads and writes: on a full disk, writing through a memory map kills the process.
    After a failure no file is left; after success the files belong to the owner of the folder.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size = 0
        stem = f"corpus-{os.urandom(6).hex()}"
        self.paths = {name: folder / f"{stem}.{name}" for name in _KINDS}
        self.files: dict[str, BinaryIO] = {}
        self.stack = ExitStack()

    def __enter__(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, path in self.paths.items():
                self.files[name] = self.stack.enter_context(path.open("x+b"))
        except OSError as error:
            self.__exit__(type(error), error, None)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.stack.close()
        except OSError as late:
            error = error or late
        if error is None:
            return
        for name in self.files:
            self.paths[name].unlink(missing_ok=True)
        if isinstance(error, OSError) and not isinstance(error, AnygramError):
            raise FileError(
                f"cannot write scratch files in {self.folder}: {error.strerror or error};"
                " free some space or choose another folder"
            ) from error

    def append(self, ids: Ids, to_tally: Ids, rows: Offsets) -> None:
        self._write("rows", rows + self.size)
        for start in range(0, len(ids), BLOCK):
            block = ids[start : start + BLOCK]
            self._write("ids", np.where(block < BREAK, to_tally.take(block, mode="clip"), block))
        self.size += len(ids)
        check_length(self.size)

    def corpus(self, tokenizer: Tokenizer, from_tally: Ids) -> Corpus:
        for start, block in self._blocks():
            starts, oov, spelling = finish(block, from_tally, block)
            self.files["ids"].seek(4 * start)
            self._write("ids", block)
            self._write("offsets", starts + start)
            self._write("oov", oov + start)
            self._write("spelling", spelling)
        for name in ("offsets", "rows"):
            self._write(name, np.array([self.size], np.int64))
        self.stack.close()
        return Corpus.trusted(tokenizer, *self._mapped())

    def _write(self, name: str, values: Array) -> None:
        self.files[name].write(values.data)

    def _blocks(self) -> Iterator[tuple[int, Ids]]:
        for start in range(0, self.size, BLOCK):
            self.files["ids"].seek(4 * start)
            yield start, np.frombuffer(bytearray(self.files["ids"].read(4 * BLOCK)), np.uint32)

    def _mapped(self) -> Iterable[Array]:
        return [FileArray(path, _KINDS[name]).mapped() for name, path in self.paths.items()]
