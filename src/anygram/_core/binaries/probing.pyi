from collections.abc import Sequence
from typing import final

from anygram._core.binaries.lookup import Lookup
from anygram.symbols import Array, Ids

@final
class Probing(Lookup):
    def __init__(self, file_ids: Ids, unigrams: Array, tables: Sequence[Array]) -> None: ...
    def check_buckets(self, level: int, start: int, stop: int) -> int: ...
