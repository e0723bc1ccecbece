from anygram._core.train.shard import Shard
from anygram.symbols import Array, Floats, Offsets

def sweep(
    shard: Shard,
    hyper: Floats,
    base: float,
    variable: bool,
    seed: int,
    stream: int,
    visits: Array | None = None,
    survivals: Array | None = None,
    measure: bool = True,
    moves: bool = True,
) -> float: ...
def trace(shard: Shard, levels: int, dishes: Array, contexts: Array) -> tuple[Offsets, Array]: ...
