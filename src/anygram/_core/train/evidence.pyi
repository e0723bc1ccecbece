from anygram._core.train.shard import Shard
from anygram.symbols import Array, Floats, Ids

SPREAD_VALUES: list[float]

def seated(shard: Shard) -> tuple[Ids, Ids]: ...
def split_factors(shard: Shard, dishes: Ids, contexts: Ids, home_symbols: int) -> Array: ...
def weigh(
    shard: Shard,
    endings: Array,
    dishes: Ids,
    sizes: Ids,
    prior_odds: Floats,
    vouched: Floats,
    subtrees: Floats,
) -> None: ...
