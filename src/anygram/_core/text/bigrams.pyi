from anygram.symbols import Floats, Ids, Offsets

def count_pairs(ids: Ids, start: int, size: int, lag: int) -> tuple[Offsets, Ids, Floats]: ...
def transpose(starts: Offsets, columns: Ids, counts: Floats) -> tuple[Offsets, Ids, Floats]: ...
def combine(
    starts: Offsets,
    columns: Ids,
    counts: Floats,
    other_starts: Offsets,
    other_columns: Ids,
    other_counts: Floats,
    sign: float,
) -> tuple[Offsets, Ids, Floats]: ...
