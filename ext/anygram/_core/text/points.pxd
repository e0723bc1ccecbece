"""Code points from and to valid UTF-8."""

from libc.stdint cimport uint8_t, uint32_t


cdef inline uint32_t next_point(const uint8_t** place, const uint8_t* end) noexcept nogil:
    """Reads one code point and moves past it."""
    cdef const uint8_t* text = place[0]
    cdef uint32_t point = text[0]
    cdef Py_ssize_t i, length = 1
    if point >= 0x80:
        length = min(2 + (point >= 0xE0) + (point >= 0xF0), end - text)
        point &= 0x7F >> length
        for i in range(1, length):
            point = point << 6 | text[i] & 63
    place[0] = text + length
    return point


cdef inline uint8_t* put_point(uint8_t* out, uint32_t point) noexcept nogil:
    if point < 0x80:
        out[0] = point
        return out + 1
    cdef int i, length = 2 + (point >= 0x800) + (point >= 0x10000)
    for i in range(length - 1, 0, -1):
        out[i] = 0x80 | point & 63
        point >>= 6
    out[0] = <uint8_t>(0xF00 >> length | point)
    return out + length
