from collections.abc import Mapping
from typing import Any, final

from anygram.symbols import Array, Floats, Ids

PADDING_BYTES: int
CODEBOOK_SIZE: int

def symbol_bytes(symbols: int) -> int: ...

@final
class NodeWriter:
    def __init__(
        self, layout: Mapping[str, Any], codebook: Array | None = None, origin: int = 0
    ) -> None: ...
    def close_root(self, children: Array) -> None: ...
    def add_node(self, older: int, symbols: Ids, owns: Floats, backoff: float) -> None: ...
    def finish(self) -> tuple[Array, Array]: ...
