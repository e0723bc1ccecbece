"""Found as `kenlm` only after `anygram.kenlm.stand_in()`."""

import sys

import anygram.kenlm

sys.modules[__name__] = anygram.kenlm
