from anygram._core.predict.predictor import Predictor
from anygram.symbols import Array, Ids

class Lookup(Predictor):
    def __init__(self, order: int, file_ids: Ids, unigrams: Array) -> None: ...
