from typing import final

from anygram.symbols import Array

@final
class Trie:
    def __new__(cls, keys: list[bytes], symbols: Array, values: Array, listed: Array) -> Trie: ...
