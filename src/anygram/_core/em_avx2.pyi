from anygram._core.em import Block as Block
from anygram._core.em import scratch_rows as scratch_rows
