"""The check that kernels make before they visit chosen positions of a corpus."""

from libc.stdint cimport int64_t

from anygram._core.common cimport is_boundary, symbol_t
from anygram._core.predictor cimport Predictor


cdef inline int check_positions(
    Predictor predictor, const symbol_t[::1] ids, const int64_t[::1] positions
) except -1:
    cdef Py_ssize_t i
    cdef int64_t first = ids.shape[0], last = 0
    for i in range(positions.shape[0]):
        if not 0 < positions[i] < ids.shape[0] or is_boundary(ids[positions[i]]):
            raise ValueError("a position holds no symbol")
        first, last = min(first, positions[i]), max(last, positions[i])
    return predictor.check(ids, first, last + 1) if positions.shape[0] else 0
