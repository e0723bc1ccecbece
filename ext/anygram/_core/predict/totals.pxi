# Draws and searches among a context's records, by the running totals of their `own`.


cdef inline double block_total(const Cells* cells, const Node* node, uint32_t block) noexcept nogil:
    return load_float(table_end(&node.records, cells.layout.key_bytes) + 4 * <uint64_t>block)


cdef inline double own_total(const Cells* cells, const Context* context) noexcept nogil:
    if not cells.layout.replaces:
        return 1 - context.backoff
    cdef Cursor cursor
    cdef symbol_t symbol
    cdef double own, total = 0
    start_cursor(cells, context, &cursor)
    if context.place.leaf == 0 and context.node.records.slots > WINDOW:
        return block_total(cells, &context.node, total_count(context.node.records.slots) - 1)
    while next_record(&cursor, &symbol, &own):
        total += own
    return total


cdef inline symbol_t own_symbol(
    const Cells* cells, const Context* context, double level
) noexcept nogil:
    """The record at a level of a context's own mass, or BREAK past that mass."""
    cdef Cursor cursor
    cdef symbol_t symbol
    cdef double own
    cdef uint32_t block = 0, blocks, half
    start_cursor(cells, context, &cursor)
    blocks = 0 if context.place.leaf else total_count(context.node.records.slots)
    while blocks > 1:  # `count_up_to` cannot read these floats, which may lie at any address
        half = blocks // 2
        block += half * (block_total(cells, &context.node, block + half - 1) <= level)
        blocks -= half
    if block:
        cursor.slot = block * BLOCK
        level -= block_total(cells, &context.node, block - 1)
    while next_record(&cursor, &symbol, &own):
        level -= own
        if level < 0:
            return symbol
    return BREAK


cdef int heavy_records(
    const Cells* cells, const Context* context, double least, Buffer* symbols
) noexcept nogil:
    """Appends the symbols whose `own` is at least so much, passing over the lighter blocks."""
    cdef Cursor cursor
    cdef symbol_t symbol
    cdef double own, before = 0, after
    cdef uint32_t block, blocks
    start_cursor(cells, context, &cursor)
    blocks = 0 if context.place.leaf else total_count(context.node.records.slots)
    for block in range(max(blocks, 1U)):
        after = block_total(cells, &context.node, block) if blocks else INFINITY
        cursor.slot = block * BLOCK
        while after * (1 + 2e-7) - before >= least and cursor.slot < (block + 1ULL) * BLOCK:
            if not next_record(&cursor, &symbol, &own):
                return 0
            if own >= least and append(symbols, &symbol, 1, sizeof(symbol_t)) < 0:
                return -1
        before = after
    return 0


cdef int heavy_unigrams(Tree tree, double least, Buffer* symbols) noexcept nogil:
    """The same of the unigrams. A heavy one must carry the running total `least` further."""
    cdef symbol_t symbol = 0
    cdef double passed = 0
    while True:
        symbol += count_up_to(
            &tree.unigram_totals[0] + symbol, tree.size - symbol, passed + least - 1e-15
        )
        if symbol >= tree.size:
            return 0
        if tree.unigrams[symbol] >= least and append(symbols, &symbol, 1, sizeof(symbol_t)) < 0:
            return -1
        passed, symbol = tree.unigram_totals[symbol], symbol + 1
