"""Reads a frame of logits, and lists the labels that are worth trying."""

from cython cimport floating
from libc.math cimport INFINITY, exp, expf, fabs, log
from libc.stdint cimport int32_t

cdef struct Choice:
    double log_prob
    int32_t label


cdef inline int shortlist(
    const floating* row, int32_t labels, double floor, Choice* out
) noexcept nogil:
    """Writes the likeliest label, then the others that reach the floor, and returns their count.

    A row holds probabilities if it looks like them, and otherwise logits. The count is 0 for
    padding, and -1 for a row that is no distribution.
    """
    cdef double least = -34.538776394910684  # log(1e-15): no label is quite impossible
    cdef floating top = row[0], bottom = row[0], total = 0, level
    cdef double mass = 0, shift
    cdef int32_t label, count = 1
    for label in range(labels):
        top, bottom, total = max(top, row[label]), min(bottom, row[label]), total + row[label]
    if total != total or top == INFINITY or top == -INFINITY:
        return -1
    if top == bottom == -100 and labels > 1:  # as transformers pads a batch
        return 0
    cdef int32_t likeliest = 0
    while row[likeliest] != top:
        likeliest += 1
    if bottom >= 0 and fabs(total - 1) < 0.01:  # half precision is that coarse
        out[0] = Choice(log(top), likeliest)
        level = <floating>exp(floor) if floor > least else 0
        for label in range(labels):
            if row[label] >= level and label != likeliest:
                out[count] = Choice(max(log(row[label]), least), label)
                count += 1
        return count
    for label in range(labels):
        if floating is double:
            mass += exp(row[label] - top)
        elif row[label] - top > -17:  # the rest are below single precision
            mass += expf(row[label] - top)
    shift = log(mass)
    out[0] = Choice(-shift, likeliest)
    level = <floating>(floor + shift) if floor > least else -INFINITY
    for label in range(labels):
        if row[label] - top >= level and label != likeliest:
            out[count] = Choice(max(row[label] - top - shift, least), label)
            count += 1
    return count
