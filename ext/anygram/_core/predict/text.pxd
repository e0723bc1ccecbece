"""A training text, in the narrowest ids that leave their largest value free to stand for BREAK."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from anygram._core.common cimport BREAK, symbol_t


cdef struct Text:
    const void* data
    Py_ssize_t length
    int width  # bytes a symbol

cdef inline Text text_of(array) except *:
    if array.ndim != 1 or array.dtype.str not in ("|u1", "<u2", "<u4"):
        raise ValueError("the stored text is of the wrong type")
    cdef const uint8_t[::1] data = array.view("u1")
    cdef Text text = Text(NULL, array.shape[0], array.itemsize)
    if data.shape[0]:
        text.data = &data[0]
    return text


cdef inline symbol_t symbol_at(const Text* text, int64_t position) noexcept nogil:
    """A symbol of the stored text; BREAK where that holds one, and outside it."""
    cdef symbol_t symbol
    if position < 0 or position >= text.length:
        return BREAK
    if text.width == 1:
        symbol = (<const uint8_t*>text.data)[position]
        return BREAK if symbol == 0xFF else symbol
    if text.width == 2:
        symbol = (<const uint16_t*>text.data)[position]
        return BREAK if symbol == 0xFFFF else symbol
    return (<const uint32_t*>text.data)[position]
