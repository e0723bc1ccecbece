from typing import final

from anygram._core.predict.predictor import Predictor
from anygram.symbols import Array

@final
class Factored(Predictor):
    def __init__(
        self,
        memberships: Array,
        emissions: Array,
        marginal: Array,
        cumulative: Array,
        span: int,
        lag: int,
    ) -> None: ...
