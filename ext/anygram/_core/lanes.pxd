"""Vectors of floats, for modules that are built once for each instruction set."""

from libc.stdint cimport int8_t, int16_t


cdef extern from "lanes.h" nogil:
    enum:
        LANES

    const float TINY  # added to a divisor that may be zero

    ctypedef float* Exclusive  # no other pointer reaches these floats, so they can be in registers

    ctypedef struct Lanes:
        pass

    ctypedef struct Wholes:  # as many 32-bit integers
        pass

    Lanes lanes_load(const float* source)
    void lanes_store(float* target, Lanes lanes)
    Lanes lanes_of(float value)
    Lanes lanes_widen(const int8_t* source)
    Lanes plus "lanes_plus" (Lanes a, Lanes b)
    Lanes minus "lanes_minus" (Lanes a, Lanes b)
    Lanes times "lanes_times" (Lanes a, Lanes b)
    Lanes over "lanes_over" (Lanes a, Lanes b)
    Lanes lesser "lanes_lesser" (Lanes a, Lanes b)  # b where a is not a number
    Lanes greater "lanes_greater" (Lanes a, Lanes b)
    Lanes lanes_root(Lanes a)
    Lanes lanes_with_bits(Lanes whole)  # the floats whose bits spell these whole numbers
    Lanes multiply_add(Lanes a, Lanes b, Lanes c)  # a * b + c
    void sum_each(Lanes a, Lanes b, Lanes c, Lanes d, float* out)  # four totals
    Wholes no_wholes()
    Wholes add_pairs(const int16_t* each, const int16_t* shared, Wholes sums)  # two-term products
    Lanes lanes_from(Wholes wholes)
    void divide_each(const float* above, const float* below, float* out)  # four quotients
    unsigned flush_denormals()  # in this thread, until the mode returned is restored
    void restore_denormals(unsigned mode)

cdef enum:
    LINE = 16  # floats in a cache line
    GROUP = 4  # dot products taken together, which share one horizontal sum

ctypedef fused Stored:
    float
    int8_t


cdef inline Lanes as_lanes(const Stored* source) noexcept nogil:
    if Stored is float:
        return lanes_load(source)
    else:
        return lanes_widen(source)


cdef inline Lanes odds_against(Lanes logits) noexcept nogil:
    """exp(-x) to a float's last bits, with x held within 16 of zero so that nothing is certain."""
    cdef Lanes x = greater(lesser(logits, lanes_of(16)), lanes_of(-16))
    cdef Lanes rounder = lanes_of(12582912)  # 1.5 * 2 ** 23: adding it leaves no fraction
    cdef Lanes twos = minus(multiply_add(x, lanes_of(-1.44269504), rounder), rounder)
    cdef Lanes rest = minus(times(twos, lanes_of(-0.69314718)), x)
    cdef Lanes series = multiply_add(rest, lanes_of(1.0 / 720), lanes_of(1.0 / 120))
    series = multiply_add(rest, series, lanes_of(1.0 / 24))
    series = multiply_add(rest, series, lanes_of(1.0 / 6))
    series = multiply_add(rest, series, lanes_of(0.5))
    series = multiply_add(rest, multiply_add(rest, series, lanes_of(1)), lanes_of(1))
    return times(series, lanes_with_bits(times(plus(twos, lanes_of(127)), lanes_of(1 << 23))))


cdef inline Lanes sigmoid(Lanes logits) noexcept nogil:
    return over(lanes_of(1), plus(lanes_of(1), odds_against(logits)))


cdef inline float total_of(Lanes lanes) noexcept nogil:
    cdef float sums[GROUP]
    sum_each(lanes, lanes, lanes, lanes, sums)
    return sums[0]


cdef inline void dot_group(
    const Stored** rows, const float* vector, Py_ssize_t width, float* out
) noexcept nogil:
    """The products of a vector, whose width is in whole lines, with GROUP rows."""
    cdef Lanes a = lanes_of(0), b = a, c = a, d = a, x
    cdef Py_ssize_t line, i, k
    for line in range(width // LINE):
        for i in range(LINE // LANES):
            k = line * LINE + i * LANES
            x = lanes_load(vector + k)
            a = multiply_add(x, as_lanes(rows[0] + k), a)
            b = multiply_add(x, as_lanes(rows[1] + k), b)
            c = multiply_add(x, as_lanes(rows[2] + k), c)
            d = multiply_add(x, as_lanes(rows[3] + k), d)
    sum_each(a, b, c, d, out)


cdef inline float dot(const float* left, const float* right, Py_ssize_t count) noexcept nogil:
    """Reads on to the end of a whole number of lanes."""
    cdef Lanes total = lanes_of(0)
    cdef Py_ssize_t k
    for k in range((count + LANES - 1) // LANES):
        total = multiply_add(lanes_load(left + k * LANES), lanes_load(right + k * LANES), total)
    return total_of(total)


cdef inline void add_line(float* line, float factor, const float* added) noexcept nogil:
    cdef int k
    for k in range(LINE // LANES):
        lanes_store(line + k * LANES, multiply_add(
            lanes_of(factor), lanes_load(added + k * LANES), lanes_load(line + k * LANES)
        ))
