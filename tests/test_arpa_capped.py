"""An ARPA file that is sorted on disk is the one that memory would have given."""

import numpy as np
import pytest

import anygram as ag
from anygram.models import export
from anygram.ngrams import sorting, spilled, tables

pytestmark = pytest.mark.filterwarnings("ignore::anygram.ApproximationWarning")
MODELS = {
    "kn": lambda text: ag.KneserNey.train(text),
    "unigram": lambda text: ag.KneserNey.train(text, 1),
    "pruned": lambda text: ag.KneserNey.train(text, 4, prune=(0, 0, 1, 99)),
    "characters": lambda text: ag.HPYLM.train(text[:80], 7, unit="char", sweeps=2),
    "back-off": lambda text: ag.prune(ag.KneserNey.train(text, 3), 1e-5),
    "vpylm": lambda text: ag.VPYLM.train(text, sweeps=2),
    "recurrent": lambda text: ag.Mixture.of(
        [ag.VPYLM.train(text, sweeps=2), ag.Recurrent.train(text, width=16, members=1, epochs=1)]
    ),
    "mixture": lambda text: ag.Mixture.of(
        [ag.KneserNey.train(text[:99], 3), ag.Aggregate.train(text[99:150], 4, 2)]
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_cap_changes_no_byte(kind, english, tmp_path, monkeypatch):
    model, settled = MODELS[kind](english[0][:300]), []
    model.save(tmp_path / "free.arpa")
    monkeypatch.setattr(export, "GROWTH", 10**6)
    monkeypatch.setattr(sorting, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(tables, "PIECE", 500)
    whole = spilled.Spill.tables
    monkeypatch.setattr(spilled.Spill, "tables", lambda *a: settled.append(1) or whole(*a))
    model.save(tmp_path / "capped.arpa", memory="128M", scratch=tmp_path)
    assert settled
    assert (tmp_path / "capped.arpa").read_bytes() == (tmp_path / "free.arpa").read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("symbols", [1, 3, 70_000])
def test_a_pile_comes_back_sorted_in_small_chunks(symbols, tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "CHUNK_BYTES", 4 * 8 * 100)
    words = (np.random.default_rng(0).zipf(2, (3000, 7)) * 9973 % symbols).astype(np.uint32)
    pile = sorting.Pile(7, 1, symbols, tmp_path)
    pile.add(words, np.arange(3000))
    chunks = list(pile.sorted())
    pile.close()
    assert np.concatenate(chunks)[:, 7].tolist() == np.lexsort(words.T[::-1]).tolist()
    assert all(len(rows) <= 100 or (rows[:, :7] == rows[0, :7]).all() for rows in chunks)
