"""From tables of n-grams to a logarithmic tree."""

import numpy as np

from anygram._core.predict.levels import write_level
from anygram._core.predict.nodes import NodeWriter
from anygram._core.text.ngrams import group
from anygram.ngrams.tables import Tables
from anygram.parallel import thread_map
from anygram.symbols import Array, Ids


def freeze(tables: Tables, threads: int | None = None) -> tuple[Array, int]:
    """The cells of a tree, and the address of its root.

    An n-gram, taken as a context, is a child of its suffix, and the key is its first word.
    """

    def records_of(level: int) -> tuple[Ids, Ids]:
        longer = tables[level + 1]
        bits = longer.probability.view(np.uint32)
        return group(longer.context, tables[level].size, longer.word, bits)

    first_words = [tables[0].word]
    for table in tables[1:-1]:
        first_words.append(first_words[-1].take(table.context))
    writer = NodeWriter()
    parents = keys = addresses = none = np.empty(0, np.uint32)
    levels = range(len(tables) - 2, -1, -1)
    for level, records in zip(levels, thread_map(records_of, levels, threads), strict=True):
        table = tables[level]
        children = group(parents, table.size, keys, addresses)
        rows, addresses = write_level(writer, *children, *records, table.backoff)
        parents, keys = table.suffix.take(rows), first_words.pop().take(rows)
    children, records = group(parents, 1, keys, addresses), group(none, 1, none, none)
    _, (root,) = write_level(writer, *children, *records, np.zeros(1, np.float32), always=True)
    return writer.finish(), int(root)
