include "entropy.pxi"
