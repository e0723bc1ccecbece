"""What a frozen tree's bytes need beside them in order to be read."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from anygram._core.predict.nodes import PADDING_BYTES, NodeWriter, symbol_bytes
from anygram.symbols import MAX_CONTEXT, Array

PADDING = np.zeros(PADDING_BYTES, np.uint8)


class Shape(NamedTuple):
    """The setting `tree` of a model. cells.pxd explains the fields up to `tallied`."""

    key_bytes: int
    leaf_depth: int = 0
    leaf_tail: int = 0
    weighted: bool = False
    pointing: bool = False
    replaces: bool = False
    nested: bool = True
    retuned: bool = False
    tallied: bool = False
    root: int = 0  # its address
    stops_early: bool = False  # whether a context may end before the longest match
    closed_depth: int = MAX_CONTEXT  # contexts up to this long are held without their latest too
    tail_pass: float = 1.0  # the share of a leaf's customers that goes on at each further symbol
    start_log10: float = -99.0  # what an ARPA file listed for <s>

    @classmethod
    def for_vocabulary(cls, size: int) -> Self:
        return cls(symbol_bytes(size))

    def writer(self, codebook: Array | None = None, origin: int = 0) -> NodeWriter:
        return NodeWriter(self._asdict(), codebook, origin)


class Frozen(NamedTuple):
    """The settings and arrays of a tree model."""

    settings: dict[str, Any]
    arrays: dict[str, Array]


def finished(shape: Shape, writer: NodeWriter, before: Iterable[Array] = ()) -> tuple[Shape, Array]:
    """The shape and the bytes of a tree whose root a writer has closed, after other writers'."""
    cells, ((_, root),) = writer.finish()
    return shape._replace(root=int(root)), np.concatenate([*before, cells, PADDING])


def leaf_weights(backoffs: Iterable[float]) -> Array:
    """Hyperparameters under which the leaves at each depth have the back-off given."""
    return np.array([[backoff, 0, 0, 1] for backoff in backoffs], float)
