"""Found as `pyctcdecode` only after `anygram.ctc.stand_in()`."""

import sys

import anygram.ctc

sys.modules[__name__] = anygram.ctc
for part in "alphabet", "constants", "decoder", "language_model":
    sys.modules[f"{__name__}.{part}"] = getattr(anygram.ctc, part)
