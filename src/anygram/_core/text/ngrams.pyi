from anygram.symbols import Ids

def intern_pairs(
    table: Ids,
    count: int,
    contexts: Ids,
    words: Ids,
    context_column: Ids,
    word_column: Ids,
    rows: Ids,
) -> tuple[int, int]: ...
def enlarged(table: Ids, size: int) -> Ids: ...
def group(owners: Ids, size: int, keys: Ids, values: Ids) -> tuple[Ids, Ids]: ...
