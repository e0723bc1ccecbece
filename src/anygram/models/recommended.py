"""The model that `anygram.train` gives."""

from anygram.models.pitman_yor import VPYLM

train = VPYLM.train
