"""The index gives each n-gram one row, whatever a finder knew of it beforehand."""

import numpy as np
import pytest

from anygram.ngrams.index import Index
from anygram.ngrams.tables import columns

ORDER = 4


def spelled(tables, level):
    return list(map(tuple, columns(tables, level, slice(None)).T.tolist()))


@pytest.mark.parametrize("symbols", [3, 40])
@pytest.mark.parametrize("renewed", [1, 7, 1000])
def test_rows_and_links_match_a_set_of_tuples(symbols, renewed):
    draw, index, wanted, given = np.random.default_rng(0), Index(symbols, ORDER), set(), []
    for turn in range(40):
        if turn % renewed == 0:
            finder = index.finder()
        shape = draw.integers(1, 300), draw.integers(2, ORDER + 1)
        ngrams = draw.integers(symbols, size=shape, dtype=np.uint32)
        batch = finder.batch(ngrams[:, :-1], slice(None), ngrams[:, -1])
        given.append((ngrams, *index.add_batch(batch)))
        for words in map(tuple, ngrams.tolist()):
            wanted |= {words[i:j] for j in range(len(words) + 1) for i in range(j - 1)}

    tables = index.tables()
    names = [spelled(tables, level) for level in range(ORDER)]
    assert sorted(name for level in names[1:] for name in level) == sorted(wanted)
    for level in range(1, ORDER):
        suffixes = [names[level - 1][row] for row in tables[level].suffix]
        assert suffixes == [name[1:] for name in names[level]]
        assert np.isnan(tables[level].probability).all()
    for ngrams, contexts, rows in given:
        level = ngrams.shape[1] - 1
        assert [list(names[level][row]) for row in rows] == ngrams.tolist()
        assert [list(names[level - 1][row]) for row in contexts] == ngrams[:, :-1].tolist()
