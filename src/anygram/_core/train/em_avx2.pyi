from anygram._core.train.em import Block as Block
from anygram._core.train.em import scratch_rows as scratch_rows
