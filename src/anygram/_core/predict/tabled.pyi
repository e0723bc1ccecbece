from typing import Any, final

from anygram._core.predict.nodes import NodeWriter

@final
class Tabled:
    def __init__(self, levels: list[Any]) -> None: ...
    def write(self, writer: NodeWriter, first: int, stop: int) -> None: ...
