"""Reserved ids, limits and array types. The kernels have the same values in common.pxd."""

from typing import TYPE_CHECKING, Any

import numpy as np

UNKNOWN, START, END = 0, 1, 2
RESERVED = ("<unk>", "<s>", "</s>")
BREAK = (1 << 26) - 1  # not a symbol: never predicted, and no context reaches across it

MAX_VOCABULARY = BREAK - 1
MAX_CONTEXT = 255
SURE_LEVELS = 8  # a tree with no fixed order indexes every context up to one longer than this
MAX_ORDER = 64
MAX_CHAIN_ORDER, MAX_CHAIN_SYMBOLS = 12, 256  # of a text that is described as one Markov chain
MAX_TOKENS = (1 << 31) - 1

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
    Ids = NDArray[np.uint32]
    Offsets = NDArray[np.int64]
    Floats = NDArray[np.float64]
else:  # importing numpy.typing would slow every start
    Array = Ids = Offsets = Floats = np.ndarray


def fits_a_chain(size: int) -> bool:
    """Whether a vocabulary of this size is small enough for a transition matrix."""
    return size - len(RESERVED) <= MAX_CHAIN_SYMBOLS
