"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def track(
    items: Iterable[Item], label: str, progress: bool | None, total: int | None = None
) -> Iterable[Item]:
    """Shows a bar over the items. By default only long work does, in a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, leave=False, delay=0 if progress else 0.5)
