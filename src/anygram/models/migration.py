"""Models of format 1 files, in today's form."""

from typing import Any

from anygram.symbols import Array


def upgraded(
    kind: str, settings: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The settings and arrays that give the scores that those of a format 1 file gave."""
    return settings, arrays
