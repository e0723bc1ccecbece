from anygram._core.predict.aggregate import Factored as Factored
