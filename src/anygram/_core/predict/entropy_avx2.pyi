from anygram._core.predict.entropy import LaneGauge as LaneGauge
from anygram._core.predict.entropy import add_rows as add_rows
from anygram._core.predict.entropy import dense as dense
from anygram._core.predict.entropy import sparse as sparse
