"""The scanner's steps that need none of its settings."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from anygram._core.common cimport END, START, lowest_bit
from anygram._core.text.lexicon cimport Slot, Table, hash_text, load_head


cdef inline bint is_line_end(uint8_t byte) noexcept nogil:
    return byte == 10 or byte == 13


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == 32 or 9 <= byte <= 13


cdef inline bint is_marker(uint32_t symbol) noexcept nogil:
    return symbol == START or symbol == END


cdef inline uint32_t* close_sequence(uint32_t* first, uint32_t* out) noexcept nogil:
    """Wraps the symbols written from first + 1 on, or takes back the room if there are none."""
    if out == first + 1:
        return first
    first[0] = START
    out[0] = END
    return out + 1


cdef inline uint32_t* close_row(uint32_t* first, uint32_t* out, bint keep_blank) noexcept nogil:
    if out > first or not keep_blank:
        return out
    out[0] = START
    out[1] = END
    return out + 2


cdef inline Py_ssize_t most_ids(Py_ssize_t length, Py_ssize_t rows) noexcept nogil:
    """A symbol and its line end, two bytes, make three ids; so does a row's last symbol."""
    return length + length // 2 + 3 * rows + 1


cdef inline uint64_t below_33(uint64_t eight) noexcept nogil:
    """Not zero if a byte is below 33, and then its lowest bit lies in the first such byte."""
    return (eight - 0x2121212121212121ULL) & ~eight & 0x8080808080808080ULL


cdef inline const uint8_t* common_words(
    const Table* table, const uint8_t* text, const uint8_t* end, uint32_t** written
) noexcept nogil:
    """Takes words while each is under eight bytes, before a space, and in its first slot."""
    cdef const Slot* slots = table.slots
    cdef const Slot* slot
    cdef uint64_t head, low, length, mask = table.mask
    cdef uint32_t ordinary = <uint32_t>table.size - (END + 1)
    cdef uint32_t* out = written[0]
    while end - text > 8:
        head = load_head(text, 8)
        low = below_33(head)
        if low == 0:
            break
        length = lowest_bit(low) >> 3
        head &= (1ULL << (8 * length)) - 1
        slot = slots + (hash_text(head, text, 8) & mask)
        if text[length] != 32 or slot.head != head or slot.length != length:
            break
        if <uint32_t>(slot.symbol - (END + 1)) >= ordinary:  # reserved, empty or damaged
            break
        out[0] = slot.symbol
        out += 1
        text += length + 1
    written[0] = out
    return text
