from anygram.symbols import Array, Offsets

SPELLED: int
WILD: int
SHARED: int
OPENING: int
EMPTY: int

def locate(
    text: Array,
    origins: Offsets,
    runs_on: Array,
    text_rows: Offsets,
    keys: Array,
    key_starts: Offsets,
    kinds: Array,
    symbols: Offsets,
    symbol_rows: Offsets,
) -> tuple[Offsets, Offsets]: ...
