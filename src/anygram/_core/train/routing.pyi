from anygram.symbols import Array, Ids, Offsets

def route(
    history: Ids,
    symbols: Ids,
    start: int,
    stop: int,
    forks: Array,
    lows: Array,
    routes: Array,
    shards: int,
) -> tuple[Ids, Offsets]: ...
