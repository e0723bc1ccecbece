from anygram.symbols import Floats, Ids, Offsets

def sweep(
    forward: tuple[Offsets, Ids, Floats],
    backward: tuple[Offsets, Ids, Floats],
    labels: Ids,
    classes: int,
    size: int,
) -> float: ...
