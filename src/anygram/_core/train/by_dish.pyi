from anygram._core.train.shard import Shard
from anygram.symbols import Floats

def sweep(
    shard: Shard, hyper: Floats, base: float, seed: int, stream: int, measure: bool
) -> float: ...
