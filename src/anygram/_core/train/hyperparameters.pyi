from anygram.symbols import Array

def draw(
    histograms: Array, discount: float, strength: float, seed: int, stream: int
) -> tuple[float, float]: ...
