from anygram._core.entropy import add_rows as add_rows
from anygram._core.entropy import dense as dense
from anygram._core.entropy import sparse as sparse
