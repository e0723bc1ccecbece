"""Models of format 1 files, in today's form."""

from typing import Any

from anygram.formats.tree import Shape, finished
from anygram.symbols import MAX_CONTEXT, SURE_LEVELS, Array

TREES = ("additive", "backoff", "hpylm", "kn", "recommended", "vpylm")


def upgraded(
    kind: str, settings: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The settings and arrays that give the scores that those of a format 1 file gave.

    Only trees differ. Their weights stay floats, and their leaves still point into the text.
    """
    if kind not in TREES:
        return settings, arrays
    from anygram._core.predict.migration import migrate

    settings, size, order = dict(settings), len(arrays["unigram"]), settings["order"]
    leaf_depth = settings.pop("leaf_depth", 0)
    shape = Shape.for_vocabulary(size)._replace(
        leaf_depth=leaf_depth,
        leaf_tail=leaf_depth,
        nested=not settings.get("logarithmic"),
        weighted=bool(leaf_depth),
        pointing=bool(leaf_depth),
        replaces=settings.pop("logarithmic", False),
        stops_early="stop_prior" in settings,
        closed_depth=SURE_LEVELS if order is None else MAX_CONTEXT,
        tail_pass=settings.pop("tail_pass", 1.0),
        start_log10=settings.pop("start_log10", -99.0),
    )
    writer, depth = shape.writer(), MAX_CONTEXT if order is None else order - 1
    migrate(arrays["cells"], settings.pop("root"), size, depth, writer)
    shape, cells = finished(shape, writer)
    return {**settings, "tree": shape._asdict()}, {**arrays, "cells": cells}
