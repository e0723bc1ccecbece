from anygram._core.predict.tree import Tree
from anygram.symbols import Floats, Ids

def counts(tree: Tree, contexts: Ids) -> Floats: ...
