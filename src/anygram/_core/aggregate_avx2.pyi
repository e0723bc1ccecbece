from anygram._core.aggregate import Factored as Factored
