from typing import final

from anygram._core.predict.tree import Tree
from anygram.symbols import Floats, Ids

@final
class Ranker:
    def __init__(self, tree: Tree, symbols: Ids, ceilings: Floats) -> None: ...
    def best(self, context: Ids, top: int) -> tuple[list[int], list[float]]: ...
