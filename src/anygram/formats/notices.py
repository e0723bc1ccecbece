"""Warnings about input, which name the line of the user's program that gave it."""

import inspect
import warnings

from anygram.errors import InputWarning


def warn(message: str) -> None:
    """Readers are called at many depths, so the level is that of the last call into the package."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("anygram."):
            outermost = level
        frame, level = frame.f_back, level + 1
    warnings.warn(message, InputWarning, stacklevel=outermost + 1)
