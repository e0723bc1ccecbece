from collections.abc import Callable
from typing import final

@final
class Respeller:
    def __init__(self, replacement: Callable[[str], str | None]) -> None: ...
    def respell(self, string: str) -> str | None: ...
