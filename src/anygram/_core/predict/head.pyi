from anygram._core.predict.predictor import Predictor
from anygram.symbols import Floats, Ids, Offsets

class Head:
    def __init__(self, predictor: Predictor) -> None: ...

def likeliest(
    predictor: Predictor, ids: Ids, positions: Offsets, top: int
) -> tuple[Ids, Floats]: ...
