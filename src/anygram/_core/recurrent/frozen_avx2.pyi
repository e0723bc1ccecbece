from anygram._core.recurrent.frozen import Ensemble as Ensemble
