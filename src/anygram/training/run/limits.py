"""How much memory a run may use."""

import re
from pathlib import Path

from anygram.errors import OptionError

LEAST = 128 << 20  # Python, NumPy and one shard


def memory_cap(memory: str | int) -> int:
    """Bytes, from a number of them or from a size such as "400M" or "1.5GB"."""
    size = 0
    if match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(memory).upper()):
        size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    if size < LEAST:
        raise OptionError(f"memory must be a size of at least 128M, such as 2G, not {memory!r}")
    return size


def available_memory() -> int:
    """What the machine has free, or a container's or a batch job's limit if that is lower."""
    import psutil

    return min([int(psutil.virtual_memory().available), *group_limits(Path("/"))])


def group_limits(root: Path) -> list[int]:
    """The memory limits of the Linux control groups that hold this process."""
    membership, mount, limits = root / "proc/self/cgroup", root / "sys/fs/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in group, *group.parents:
            file = mount / controllers / folder
            file /= "memory.limit_in_bytes" if controllers else "memory.max"
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return limits
