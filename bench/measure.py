"""Timing, and the table that the benchmarks print."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

ANYGRAM = [sys.executable, "-m", "anygram"]

# A small process starts each command, since a child's peak memory begins at its parent's.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - began
print(seconds, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    processor_seconds: float


def process(*command: object, stdin: Path | None = None, stdout: Path | None = None) -> Run:
    """A whole process's time and peak resident memory."""
    with open(stdin or "/dev/null", "rb") as source, open(stdout or "/dev/null", "wb") as sink:
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)],
            stdin=source, stdout=sink, stderr=subprocess.PIPE, text=True, errors="replace",
        )  # fmt: skip
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    seconds, peak, busy = map(float, done.stderr.split()[-3:])
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), busy)


def anygram(*arguments: object, **streams: Any) -> Run:
    return process(*ANYGRAM, *arguments, **streams)


def best(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(path: str, ours: float, theirs: float, unit: str = "s", note: str = "") -> None:
    """A row of two costs, and the first as a share of the second."""
    row(path, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{ours / theirs:.2f}", note)
