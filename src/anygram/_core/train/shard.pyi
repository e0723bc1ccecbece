from anygram.symbols import Array

class Shard:
    def __init__(
        self,
        tokens: Array,
        contexts: Array,
        restaurants: Array,
        dishes: Array,
        bins: Array,
        depths: Array,
        endings: Array,
        borrowed: int,
    ) -> None: ...
