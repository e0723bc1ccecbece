from typing import final

from anygram._core.tree import Tree
from anygram.symbols import Array, Ids, Offsets

def occurrences(tree: Tree, ids: Ids, lasts: Offsets, lengths: Offsets) -> Array: ...

@final
class Runs:
    def __init__(self, tree: Tree, length: int) -> None: ...
    @property
    def length(self) -> int: ...
