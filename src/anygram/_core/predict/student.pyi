from typing_extensions import disjoint_base

@disjoint_base
class Sketcher: ...

@disjoint_base
class Gauge: ...

@disjoint_base
class Student: ...
