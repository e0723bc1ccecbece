from anygram._core.predict.tree import Tree
from anygram.symbols import Array, Floats, Ids, Offsets

def shared_lengths(tree: Tree, ids: Ids, positions: Offsets) -> Offsets: ...
def posteriors(
    tree: Tree, ids: Ids, positions: Offsets, width: int, seen: Array
) -> tuple[Array, Floats]: ...
