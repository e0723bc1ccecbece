include "frozen.pxi"
