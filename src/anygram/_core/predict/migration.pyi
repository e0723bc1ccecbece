from anygram._core.predict.nodes import NodeWriter
from anygram.symbols import Array

def migrate(cells: Array, root: int, symbols: int, max_depth: int, writer: NodeWriter) -> None: ...
