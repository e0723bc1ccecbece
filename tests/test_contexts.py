"""Context lengths, context trees and chains, against sources whose truth is known."""

import csv
import io
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest
from reference import context_tree
from scipy.special import gammaln, logsumexp

import anygram as ag

both = pytest.mark.parametrize("trainer", [ag.VPYLM.train, ag.train], ids=["vpylm", "default"])


def saved(model, tmp_path):
    model.save(tmp_path / "m.anygram")
    model = ag.load(tmp_path / "m.anygram")
    assert not model.info()["holds_text"]
    return model


@both
@pytest.mark.parametrize(
    ("symbols", "order", "lag_only"), [(2, 0, False), (8, 1, False), (2, 3, False), (3, 2, True)]
)
def test_a_chain_is_recovered(trainer, symbols, order, lag_only, tmp_path):
    text, rows = context_tree.chain(symbols, order, 1, 32_000, lag_only)
    train, test = text[:30_000], text[30_000:]
    model = trainer([train], unit="char")
    drawn = model.generate(seed=0, min_length=2000, max_length=2000, orders=True).orders
    lengths = model.orders(train[:2000]).expected, model.surprisal(test)["context_length"], drawn
    assert [np.mean(each) for each in lengths] == pytest.approx([order] * 3, abs=0.35)

    chain, letters = saved(model, tmp_path).contexts().chain(), "abcdefgh"[:symbols]
    assert (chain.order, chain.posterior.sum()) == (order, pytest.approx(1))
    assert chain.posterior[order] > 0.9
    assert chain.states == tuple(product(letters, repeat=order))
    assert chain.occupancy @ np.abs(chain.transitions - rows).max(axis=1) < 0.02
    shares = [train.count(letter) / len(train) for letter in letters]
    assert chain.stationary == pytest.approx(shares, abs=1e-3)


@both
def test_a_planted_tree_is_recovered(trainer, tmp_path):
    train = context_tree.planted(40_000, 0)[0]
    model = saved(trainer([train], unit="char"), tmp_path)
    text, depths, entropies = context_tree.planted(10_000, 1)
    columns = model.surprisal(text)
    assert columns["bits"][:-1].mean() == pytest.approx(entropies.mean(), rel=0.02)
    means = [columns["context_length"][:-1][depths == depth].mean() for depth in range(1, 5)]
    assert means == pytest.approx([1, 2, 3, 4], abs=0.35)

    found = model.contexts()
    assert {row.text for row in found if row.stop > 0.5} == set(context_tree.SOURCE)
    assert [row.text for row in found][:4] == ["", "b", "bb", "abb"]
    grams = Counter(train[i : i + n] for n in range(1, 6) for i in range(len(train) - n + 1))
    for row in found[1:]:
        assert row.occurrences == grams[row.text]
        shares = {letter: grams[row.text + letter] / row.occurrences for letter in "abc"}
        assert dict(row.successors) == pytest.approx(shares)
    assert [row.text for row in model.contexts(3)] == ["", "b", "a"]
    assert [row.text for row in model.contexts(3, suffix="abb")][3:] == ["abb", "babb", "cabb"]


def test_short_sequences_keep_their_starts_and_ends_apart():
    visits = ["home cart pay"] * 30 + ["home list home cart"] * 20 + ["list home list"] * 10
    found = ag.VPYLM.train(visits).contexts()
    chain = found.chain(1)
    assert chain.symbols == ("cart", "home", "list", "pay")
    assert chain.counts.tolist() == [50, 80, 40, 30]
    assert chain.ends == pytest.approx([0.4, 0, 0.25, 1])
    expected = [[0, 0, 0, 1], [5 / 8, 0, 3 / 8, 0], [0, 1, 0, 0], [0.25, 0.4, 0.2, 0.15]]
    assert chain.transitions == pytest.approx(np.array(expected))
    assert chain.occupancy @ chain.transitions == pytest.approx(chain.occupancy)
    assert found.chain().order > 1


def test_a_periodic_chain_has_a_stationary_distribution():
    chain = ag.KneserNey.train(["abc" * 40 + "a"], 3, unit="char").contexts().chain()
    assert (chain.order, chain.stationary) == (1, pytest.approx([1 / 3] * 3))


def test_other_models_are_refused(english, tmp_path):
    model = ag.KneserNey.train(english[0][:500], 2)
    model.save(tmp_path / "m.arpa")
    for other in ag.load(tmp_path / "m.arpa"), ag.Aggregate.train(english[0][:500], 2, 1):
        with pytest.raises(ag.AnygramError, match="keeps no counts"):
            other.contexts()
    with pytest.raises(ag.AnygramError, match="one of its parts"):
        ag.Mixture.of([model, model]).contexts()
    with pytest.raises(ag.AnygramError, match="up to 256 symbols"):
        model.contexts().chain()
    with pytest.raises(ag.AnygramError, match="does not know"):
        model.contexts(suffix="qqq")
    with pytest.raises(ag.AnygramError, match="no context"):
        model.contexts(suffix="the the the")


def test_the_command(run, tmp_path):
    path = tmp_path / "m.anygram"
    ag.VPYLM.train(["=a $x^$ =a $x^$ =a"] * 20).save(path)
    status, out, _ = run("tree", path)
    assert status == 0
    assert all(word in out for word in ("successors", "posterior", "stationary"))
    rows = list(csv.DictReader(io.StringIO(run("tree", path, "--to", "csv")[1])))
    assert [rows[1][name] for name in ("context", "count", "next1")] == ["'=a", "60", "$x^$"]
    rows = list(csv.DictReader(io.StringIO(run("tree", path, "--order", 1, "--to", "csv")[1])))
    assert [float(row["p(=a)"]) for row in rows] == [1, 0]
    assert run("tree", path, "-o", path)[0] == 1
    pytest.importorskip("matplotlib")
    assert run("tree", path, "--plot", tmp_path / "p.png")[0] == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_plots_mark_unknown_symbols_and_ends_and_name_notes():
    pytest.importorskip("matplotlib")
    model = ag.VPYLM.train(["60 62 64"] * 9, unit="midi")
    axes = model.orders(["60 61", "62"]).hinton().axes[0]
    names = [tick.get_text() for tick in axes.get_xticklabels()]
    assert (names[0], names[1][-1], names[2:]) == ("C4", "*", ["¶", "D4", "¶"])
    assert [line.get_xdata()[0] for line in axes.lines] == [2.5]


@pytest.mark.parametrize("order", [1, 3])
def test_pruning_does_not_sway_the_order_of_a_sparse_chain(order):
    text = context_tree.chain(20, order, 0, 100_000, False)[0]
    assert ag.train([text], unit="char").contexts().chain().order == order


@pytest.mark.parametrize("count", [30, 20_000])  # one shard, and several
def test_the_evidence_for_each_order_is_the_marginal_likelihood(count):
    rng = np.random.default_rng(0)
    lines = ["".join(rng.choice(list("aabc"), size)) for size in rng.integers(1, 9, count)]
    pseudo, wanted = np.array([1 / 64, 1 / 16, 1 / 4, 1]), []
    for order in range(4):
        rows = defaultdict(Counter)
        for line in (f"^{line}$" for line in lines):
            for i in range(1, len(line)):
                rows[line[max(i - order, 0) : i]][line[i]] += 1
        logs = sum(
            gammaln(4 * pseudo) - gammaln(4 * pseudo + row.total())
            + sum(gammaln(pseudo + n) - gammaln(pseudo) for n in row.values())
            for row in rows.values()
        )  # fmt: skip
        wanted.append(logsumexp(logs))
    found = ag.KneserNey.train(lines, 4, unit="char").settings["order_evidence"]
    assert np.diff(found) == pytest.approx(np.diff(wanted), abs=0.01)
