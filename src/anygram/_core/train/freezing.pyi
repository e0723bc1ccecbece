from anygram._core.train.shard import Shard
from anygram.symbols import Array, Floats, Ids

def freeze(
    shard: Shard,
    sums: Floats,
    visits: Array,
    survivals: Array,
    samples: int,
    hyper: Floats,
    prune: Ids,
    grafts: Array,
    origin: int,
    unigram: Floats,
) -> tuple[Array, Array, float]: ...
