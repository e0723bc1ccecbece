from anygram.symbols import Array, Ids

def index(
    history: Ids,
    symbols: Ids,
    positions: Ids,
    tokens: Array,
    size: int,
    max_depth: int,
    unbounded: bool,
    borrowed: int,
    least: int,
) -> tuple[Array, Array]: ...
