from typing_extensions import disjoint_base

from anygram.symbols import Array

def lines_of_zeros(count: int) -> Array: ...

@disjoint_base
class Spreader: ...

@disjoint_base
class Gauge: ...

@disjoint_base
class Student: ...
