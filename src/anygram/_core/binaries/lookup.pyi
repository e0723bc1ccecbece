from typing_extensions import disjoint_base

from anygram._core.predict.predictor import Predictor
from anygram.symbols import Array, Ids

@disjoint_base
class Lookup(Predictor):
    def __init__(self, order: int, file_ids: Ids, unigrams: Array) -> None: ...
