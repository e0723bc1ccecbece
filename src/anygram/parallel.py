"""Threads over kernels that release the GIL."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from anygram.errors import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")
Sliceable = TypeVar("Sliceable", bound=Any)

_worker = threading.local()


def thread_count(threads: int | None) -> int:
    """The number of threads asked for, or by default the processors that this process may use."""
    if threads is not None:
        return check_integer("threads", threads, 1, 1024)
    processors = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    return int(min(processors or 1, processor_quota()))


@cache
def processor_quota(root: str = "/") -> float:
    """The processors' worth of time that a container or a batch job allows, rounded up."""
    quotas = [math.inf]
    for group in control_groups(Path(root), "cpu"):
        allowed = group_file(group, "cpu.max") or [
            *group_file(group, "cpu.cfs_quota_us"),
            *group_file(group, "cpu.cfs_period_us"),
        ]
        if len(allowed) == 2 and allowed[0].isdigit():
            quotas.append(math.ceil(int(allowed[0]) / int(allowed[1])))
    return min(quotas)


def control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of the Linux control groups, of either version, that hold this process."""
    for entry in group_file(root, "proc/self/cgroup"):
        controllers, _, name = entry.partition(":")[2].partition(":")
        if name and (not controllers or controller in controllers.split(",")):
            group = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / g for g in (group, *group.parents))


def group_file(group: Path, name: str) -> list[str]:
    """The words in a control group's file, or none if it cannot be read."""
    try:
        return (group / name).read_bytes().decode(errors="replace").split()
    except OSError:
        return []


def own_threads_only() -> AbstractContextManager[object]:
    """Keeps matrix products on the thread that asks, or BLAS's threads would crowd ours."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Yields function(item) in order, reading only a few items ahead.

    The pool lasts for one call, since one kept alive would hang a forked child. Keep the items
    small, or call `heed_stop` in them: Ctrl-C waits for those that are running.
    """
    count = thread_count(threads)
    rest = iter(items)
    first = list(islice(rest, 2)) if count > 1 else []
    several = len(first) > 1
    rest = chain(iter(first), rest)
    del first
    if not several:
        yield from map(function, rest)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    stops = (*getattr(_worker, "stops", ()), threading.Event())  # of this map and any around it
    pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_worker, "stops", stops))
    running: deque[Future[Result]] = deque()
    try:
        for item in rest:
            try:
                running.append(pool.submit(function, item))
            except RuntimeError as error:  # there was no room for the thread's stack
                raise MemoryError("cannot start a thread; free memory, or use fewer") from error
            if len(running) > 2 * count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        stops[-1].set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def beside(work: Callable[[], Result], threads: int) -> Iterator[Callable[[], Result]]:
    """Starts work while the block runs, and yields a function that waits for its result.

    With one thread, the work is done only when that is called.
    """
    if threads == 1:
        yield work
        return
    from concurrent.futures import ThreadPoolExecutor

    stops = (*getattr(_worker, "stops", ()), threading.Event())
    with ThreadPoolExecutor(1, initializer=setattr, initargs=(_worker, "stops", stops)) as pool:
        try:
            yield pool.submit(work).result
        finally:
            stops[-1].set()


def heed_stop() -> None:
    """Ends a long item of `thread_map` whose result is no longer wanted."""
    if any(stop.is_set() for stop in getattr(_worker, "stops", ())):
        raise KeyboardInterrupt


def pieces(items: Sliceable, size: int) -> list[Sliceable]:
    """An array or a list in consecutive slices of a size."""
    return [items[start : start + size] for start in range(0, len(items), size)]
