include "em.pxi"
