include "learning.pxi"
