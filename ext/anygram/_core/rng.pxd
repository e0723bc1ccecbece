"""A Weyl sequence through the SplitMix64 finaliser: a seed means the same on every platform."""

from libc.stdint cimport int64_t, uint64_t

cdef struct Rng:
    uint64_t state


cdef inline uint64_t next_bits(Rng* rng) noexcept nogil:
    rng.state += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = rng.state
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline Rng seeded(uint64_t seed, uint64_t stream) noexcept nogil:
    """One of a seed's independent streams."""
    cdef Rng rng
    rng.state = seed
    rng.state = next_bits(&rng) ^ stream
    rng.state = next_bits(&rng)
    return rng


cdef inline double uniform(Rng* rng) noexcept nogil:
    """A draw from [0, 1)."""
    return <int64_t>(next_bits(rng) >> 11) * (1.0 / 9007199254740992.0)
