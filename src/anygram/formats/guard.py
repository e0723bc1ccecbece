"""What an output may replace, and who may read it."""

import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from anygram.errors import FileError, check_path
from anygram.formats.files import FileName, display_name, open_binary

EVERYONE = 0o666
_HEAD = 1 << 16  # bytes in which an ARPA file's counts must begin
_ARPA = re.compile(rb"(?:\A\xef\xbb\xbf|^)\s{0,8}\\data\\\s+ngram\s", re.MULTILINE)


def check_output(output: FileName, inputs: Iterable[Any] = (), *, model: bool = False) -> None:
    """Refuses, before the work, an output that cannot be written or that would lose a file.

    `inputs` are files, folders, patterns or "-"; what is not a name is passed over. `model` says
    that the output is a model or ARPA, which replaces only another, and which nothing else does.
    """
    name = check_path("the output", output)
    status = _status(name, sys.stdout)
    if status is not None and stat.S_ISREG(status.st_mode):
        for source, read in _statuses(inputs):
            if os.path.samestat(read, status):
                shown = "standard output" if name == "-" else name
                alias = "" if source == name else f" ({display_name(source)})"
                raise FileError(f"{shown} is also an input{alias}; choose another output")
    if name == "-" or is_device(name):
        return
    folder = Path(os.path.realpath(name)).parent
    if os.path.isdir(name) or name.endswith(("/", os.sep)) or not folder.is_dir():
        raise FileError(f"cannot write {name}; name a file in a folder that exists")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"cannot write {name}: its folder is read-only; choose another")
    if status is None:
        return
    if not (status.st_mode & 0o222 and os.access(name, os.W_OK)):
        raise FileError(f"{name} is read-only; choose another output, or make it writable")
    if status.st_size and holds_model(name) != model:
        clash = "is not a model, so no model replaces it" if model else "is a model"
        raise FileError(f"{name} {clash}; choose another output, or delete it first")


def is_device(path: FileName) -> bool:
    """Whether this is a device or a pipe, which is written directly and never replaced."""
    status = _status(os.fspath(path), None)
    return status is not None and stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR)


def holds_model(path: FileName) -> bool:
    """Whether a file's content is that of a model file, an ARPA file or a KenLM binary."""
    try:
        with open_binary(path) as file:
            head = file.read(_HEAD)
            if head[4:10] == b'\0\0\0\0{"':  # a safetensors header, whose keys come in any order
                head += file.read(min(int.from_bytes(head[:4], "little"), 1 << 26))
                return b'"anygram":"' in head
    except FileError:
        return False
    return head.startswith(b"mmap lm http") or _ARPA.search(head) is not None


def permissions(inputs: Iterable[Any]) -> int:
    """The widest mode for a new file that nobody may read who cannot read all the inputs."""
    mode = EVERYONE
    for _, status in _statuses(inputs):
        if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH:
            shared = status.st_mode & stat.S_IRGRP and status.st_gid == os.getegid()
            mode &= 0o660 if shared else 0o600
    return mode


def _statuses(inputs: Iterable[Any]) -> Iterator[tuple[str, os.stat_result]]:
    """Every file that the inputs could stand for."""
    for name in (os.fspath(each) for each in inputs if isinstance(each, (str, os.PathLike))):
        literal = name == "-" or "\0" in name or os.path.exists(name)
        for match in [name] if literal else glob.iglob(os.path.expanduser(name), recursive=True):
            is_folder = match != "-" and os.path.isdir(match)
            for path in map(str, Path(match).rglob("*")) if is_folder else [match]:
                if status := _status(path, sys.stdin):
                    yield path, status


def _status(name: str, standard: IO[str] | None) -> os.stat_result | None:
    """Of the file behind a name, links followed; "-" is the `standard` stream."""
    try:
        return os.fstat(standard.fileno()) if name == "-" and standard else os.stat(name)
    except (OSError, ValueError):
        return None
