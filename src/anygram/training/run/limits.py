"""How much memory a run may use."""

import ctypes
import math
import re
import sys
from pathlib import Path

import numpy as np

from anygram.corpus import Corpus
from anygram.errors import OptionError
from anygram.parallel import control_groups, group_file

LEAST = 128 << 20  # Python, NumPy and one shard
# Fitted to the peak memory of training under the least cap, on many words and on one long line.
BASE, PER_SYMBOL = 55 << 20, 200
PER_TOKEN, PER_BYTE = 4, 4.5  # of a line, which is read whole


def memory_cap(memory: str | int) -> int:
    """Bytes, from a number of them or from a size such as "400M" or "1.5GB"."""
    size = 0
    if match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(memory).upper()):
        size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    if size < LEAST:
        raise OptionError(f"memory must be a size of at least 128M, such as 2G, not {memory!r}")
    return size


def cap_for(memory: str | int | None, small: bool) -> float:
    """The cap given, or else what is available, unless the job is too small to be worth asking."""
    if memory is not None:
        return memory_cap(memory)
    return math.inf if small else available_memory()


def check_fits(corpus: Corpus, cap: float, was_read: bool) -> None:
    """Refuses a cap that what cannot wait on disk would break."""
    symbols = len(corpus.vocabulary)
    needs = [(PER_SYMBOL * symbols, f"a vocabulary of {symbols:,} symbols", "set --min-count")]
    if was_read:
        longest = int(np.diff(corpus.offsets).argmax())
        line = corpus.ids[corpus.offsets[longest] : corpus.offsets[longest + 1]]
        spelled = np.diff(corpus.vocabulary.offsets).take(line[: 1 << 16], mode="clip").mean()
        size = len(line) * (PER_TOKEN + PER_BYTE * spelled)
        needs.append((size, f"one sequence of {len(line) - 2:,} symbols", "split it"))
    size, cause, remedy = max(needs)
    if BASE + size > cap:
        enough = -(-int(BASE + size) // (50 << 20)) * 50
        raise OptionError(f"{cause} needs more memory than the cap; give {enough}M, or {remedy}")


def available_memory() -> int:
    """What the machine has free, or what is left of a container's or a batch job's limit."""
    import psutil

    return min([int(psutil.virtual_memory().available), *group_headroom(Path("/"))])


def group_headroom(root: Path) -> list[int]:
    """What each control group that holds this process can still give, its file cache included."""
    left = []
    for group in control_groups(root, "memory"):
        names = "memory.max", "memory.high", "memory.limit_in_bytes"
        limits = [int(word) for name in names for word in group_file(group, name) if word.isdigit()]
        if limits:
            used = group_file(group, "memory.current") or group_file(group, "memory.usage_in_bytes")
            words = group_file(group, "memory.stat")
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=False))
            cache = sum(
                stat.get(f"total_{name}", stat.get(name, 0))
                for name in ("active_file", "inactive_file")
            )
            left.append(max(min(limits) - max(sum(map(int, used)) - cache, 0), 0))
    return left


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, a fifth of a large run's peak, until it is asked."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
