from anygram._core.predict.tree import Tree
from anygram.symbols import Array, Floats, Ids, Offsets

def find(
    tree: Tree,
    top: int,
    least_length: int,
    most_length: int,
    least_count: int,
    unknown: bool,
    boundaries: bool,
    below: float,
    after: int,
) -> tuple[Floats, Offsets, Array, Ids]: ...
