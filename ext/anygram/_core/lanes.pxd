"""Vectors of floats, for modules that are built once for each instruction set."""

cdef extern from "lanes.h" nogil:
    enum:
        LANES

    const float TINY  # added to a divisor that may be zero

    ctypedef float* Exclusive  # no other pointer reaches these floats, so they can be in registers

    ctypedef struct Lanes:
        pass

    Lanes lanes_load(const float* source)
    void lanes_store(float* target, Lanes lanes)
    Lanes lanes_of(float value)
    Lanes multiply_add(Lanes a, Lanes b, Lanes c)  # a * b + c
    void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float* out)  # four totals
    void divide_each(const float* above, const float* below, float* out)  # four quotients
    unsigned flush_denormals()  # in this thread, until the mode returned is restored
    void restore_denormals(unsigned mode)

cdef enum:
    LINE = 16  # floats in a cache line
    GROUP = 4  # dot products taken together, which share one horizontal sum
