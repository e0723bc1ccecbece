from enum import IntFlag

from anygram._core.predict.nodes import NodeWriter
from anygram._core.predict.tree import Tree
from anygram.symbols import Array

class Rounding(IntFlag):
    KEPT = 0
    ADDED = 1
    REPLACING = 2

def geometric_codebook(depths: int) -> Array: ...
def rewrite(tree: Tree, writer: NodeWriter, rounding: Rounding) -> Array | None: ...
