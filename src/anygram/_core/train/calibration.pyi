from anygram.symbols import Array, Floats

def slopes(
    counts: Array,
    depths: Array,
    stored: Array,
    hyperparameters: Floats,
    tied: int,
    uniform: float,
    base: Floats | None,
    weight: float,
    gate: Floats,
) -> tuple[Floats, Array]: ...
def moments(rows: Array, every: int) -> Array: ...
