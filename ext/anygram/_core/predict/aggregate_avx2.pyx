include "aggregate.pxi"
