from collections.abc import Callable

from anygram.symbols import Offsets

def doubtful_spans(data: bytes, lowercase: bool) -> list[int]: ...
def pack(
    texts: list[str], clean: Callable[[str], str], lowercase: bool, always: bool
) -> tuple[bytes, Offsets]: ...
