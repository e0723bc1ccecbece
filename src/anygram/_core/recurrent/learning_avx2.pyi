from anygram._core.recurrent.learning import KEPT_VECTORS as KEPT_VECTORS
from anygram._core.recurrent.learning import LONGEST_RUN as LONGEST_RUN
from anygram._core.recurrent.learning import MASK_STARTS as MASK_STARTS
from anygram._core.recurrent.learning import Learner as Learner
