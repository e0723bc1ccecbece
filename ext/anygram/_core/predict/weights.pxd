"""The weight of each depth of a path, for either kind of tree."""

from libc.math cimport exp

from anygram._core.predict.tree cimport Path, Tree


cdef inline double linear(double log10) noexcept nogil:
    return exp(2.302585092994046 * log10)


cdef inline void weigh_any(Tree tree, const Path* path, double* weights) noexcept nogil:
    """As Tree.weigh; in a logarithmic tree, weights[k] scales a symbol's deepest record."""
    cdef int depth
    if not tree.logarithmic:
        tree.weigh(path, weights)
        return
    weights[path.depth] = 1
    for depth in range(path.depth, 0, -1):
        weights[depth - 1] = weights[depth] * linear(path.steps[depth].backoff)
