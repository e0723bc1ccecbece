import math

import numpy as np
import pytest
from reference.backoff import Backoff

import anygram as ag
from anygram.errors import OptionError


@pytest.fixture(scope="module")
def lines(english):
    return [line for line in english[0][:900] if line.isascii()]


@pytest.fixture(scope="module")
def model(lines):
    return ag.KneserNey.train(lines[:600], order=4)


def reference(model, folder):
    model.save(folder / "model.arpa")
    return Backoff((folder / "model.arpa").read_text("utf-8"))


def test_pruning_drops_what_the_definition_says(tmp_path):
    draw = np.random.default_rng(0)
    model = ag.KneserNey.train([draw.zipf(1.5, 9) % 12 for _ in range(60)], order=3)
    whole = reference(model, tmp_path)
    shares = whole.context_shares()
    losses = {g: shares[g[:-1]] * whole.pruning_loss(g) for g in whole.ngrams if len(g) > 1}

    def needed(threshold):
        wanted = {words for words, loss in losses.items() if math.expm1(loss) >= threshold}
        return wanted | {part for words in wanted for part in (words[1:], words[:-1]) if part[1:]}

    for threshold in 1e-4, 1e-3:
        pruned = reference(ag.prune(model, threshold), tmp_path)
        kept = {words for words in pruned.ngrams if len(words) > 1}
        assert 0 < len(kept) < len(losses)
        # The shares of the contexts are found by a few steps of a chain, so not exactly.
        assert needed(1.005 * threshold) <= kept <= needed(0.995 * threshold)
        for words, (probability, _) in pruned.ngrams.items():
            assert probability == pytest.approx(whole.ngrams[words][0], abs=1e-5)
            assert sum(pruned.distribution(words).values()) == pytest.approx(1, abs=1e-5)


def test_a_size_is_met_exactly_and_less_is_worse(model, lines):
    symbols = len(model.vocabulary)
    sizes = [symbols, symbols + 1, symbols + 500, symbols + 3000, symbols + 8000]
    pruned = [ag.prune(model, size=size) for size in sizes]
    assert [sum(each.ngrams) for each in pruned] == sizes
    assert [each.order for each in pruned[:2]] == [1, 2]
    perplexities = [each.perplexity(lines[:600]) for each in pruned]
    assert perplexities == sorted(perplexities, reverse=True)


@pytest.mark.parametrize("options", [{"threshold": 0}, {"size": 10**9}])
def test_pruning_nothing_changes_nothing(model, lines, options):
    np.testing.assert_allclose(ag.prune(model, **options).score(lines), model.score(lines), 1e-5)


def test_pruning_keeps_the_tokeniser_and_a_small_alphabets_sums(lines):
    model = ag.VPYLM.train(lines, unit="char", letters27=True, sweeps=2)
    pruned = ag.prune(model, size=3000, order=4)
    assert (pruned.tokenizer, pruned.order) == (model.tokenizer, 4)
    for context in "", "the ", "e", "qq":
        assert pruned.distribution(context).sum() == pytest.approx(1, abs=1e-5)


def test_foreign_files_sum_to_one_once_pruned_or_mixed(data, tmp_path):
    paths = sorted((data / "arpa").glob("k*.arpa"))
    for model in [ag.mix(paths), *(ag.prune(ag.load(path), 1e-6) for path in paths)]:
        written = reference(model, tmp_path)
        for context in written.ngrams:
            assert sum(written.distribution(context).values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 1e-7, "size": 9999}, {"threshold": math.nan}, {"size": 5}]
)
def test_pruning_refuses_bad_options(model, options):
    with pytest.raises(OptionError):
        ag.prune(model, **options)


@pytest.fixture(scope="module")
def files(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mix")
    ag.KneserNey.train(lines[:300], order=3).save(folder / "a.arpa")
    ag.KneserNey.train(lines[300:600], order=2).save(folder / "b.arpa")
    (folder / "valid.txt").write_text("\n".join(lines[600:]))
    return folder / "a.arpa", folder / "b.arpa", folder / "valid.txt"


def test_a_mix_lists_the_union_with_the_weighted_probabilities(files, tmp_path):
    a, b = (Backoff(path.read_text()) for path in files[:2])
    mixed = reference(ag.mix(files[:2], [3, 1]), tmp_path)
    assert mixed.ngrams.keys() == a.ngrams.keys() | b.ngrams.keys()
    shared = set(a.words) & set(b.words) - {"<unk>"}
    common = [words for words in mixed.ngrams if shared.issuperset(words)]
    assert len(common) > 1000
    for *context, word in common:
        expected = 0.75 * 10 ** a.log10(context, word) + 0.25 * 10 ** b.log10(context, word)
        assert 10 ** mixed.log10(context, word) == pytest.approx(expected, rel=1e-4)


def test_fitted_weights_beat_others(files):
    fitted = ag.mix(files[:2], valid=files[2])
    for weights in [9, 1], [1, 9]:
        assert fitted.perplexity(files[2]) < ag.mix(files[:2], weights).perplexity(files[2])
    with pytest.raises(OptionError, match="not both"):
        ag.mix(files[:2], [1, 1], valid=files[2])


def test_the_commands(files, run, tmp_path):
    a, b, valid = files
    mixed, pruned = tmp_path / "mixed.arpa.gz", tmp_path / "pruned.anygram"
    status, out, _ = run("mix", a, b, "-o", mixed, "--weights", "3,1")
    assert (status, out.split()[-1]) == (0, "0.2500")
    status, _, err = run("prune", mixed, "-o", pruned, "--size", 3000, "--text", valid)
    assert status == 0 and "3,000 n-grams" in err and "perplexity" in err
    assert sum(ag.load(pruned).ngrams) == 3000
    for mistake in ["--weights", "1"], ["--weights", "a,b"]:
        status, _, err = run("mix", a, b, "-o", mixed, *mistake)
        assert status and err.count("\n") == 1


def test_pruning_is_the_same_on_any_threads(model, lines, monkeypatch):
    monkeypatch.setattr("anygram.ngrams.histories.PART", 100)
    one, three = (ag.prune(model, 1e-5, threads=threads) for threads in (1, 3))
    assert one.settings["ngrams"] == three.settings["ngrams"]
    np.testing.assert_array_equal(one.score(lines), three.score(lines))
