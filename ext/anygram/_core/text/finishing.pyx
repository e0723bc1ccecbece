"""Makes the ids that a scanner gave final."""

from libc.stdint cimport int64_t, uint32_t

from anygram._core.common cimport START, UNKNOWN
from anygram._core.text.lexicon cimport MISSING

import numpy as np

from anygram._core.text.spelling import NATS as _NATS


def finish(const uint32_t[::1] ids, const uint32_t[::1] mapping, uint32_t[::1] out):
    """Writes the ids, through a mapping if there is one, to `out`, which may be the same array.

    Returns the positions of the sequences' starts and of the missing symbols, which become <unk>,
    and the nats that spell each of those.
    """
    cdef Py_ssize_t i, sequences = 0, missing = 0
    cdef Py_ssize_t size = 0 if mapping is None else mapping.shape[0]
    cdef uint32_t symbol
    cdef const uint32_t* source = &out[0] if out.shape[0] else NULL
    with nogil:
        if size or (source != NULL and source != &ids[0]):
            for i in range(ids.shape[0]):
                out[i] = mapping[ids[i]] if ids[i] < size else ids[i]
        for i in range(ids.shape[0]):
            sequences += source[i] == START
            missing += source[i] >= MISSING
    # One spare entry lets the loop store without a branch.
    start_array = np.empty(sequences + 1, np.int64)
    oov_array = np.empty(missing, np.int64)
    cost_array = np.empty(missing, np.float64)
    cdef double[::1] costs = cost_array
    cdef double nats = _NATS
    cdef int64_t[::1] starts = start_array
    cdef int64_t[::1] oov = oov_array
    sequences = missing = 0
    with nogil:
        for i in range(ids.shape[0]):
            symbol = out[i]
            starts[sequences] = i
            sequences += symbol == START
            if symbol >= MISSING:
                out[i] = UNKNOWN
                oov[missing], costs[missing] = i, (symbol ^ MISSING) * nats
                missing += 1
    return start_array[:sequences], oov_array, cost_array
