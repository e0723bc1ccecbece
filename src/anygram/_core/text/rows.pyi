from anygram.symbols import Array, Offsets

def compose(
    texts: bytes | Array,
    ends: Offsets,
    kept: Array,
    columns: list[Array],
    labels: list[bytes],
    json: bool,
    words: list[bytes] | None = None,
) -> memoryview: ...
