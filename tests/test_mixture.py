import pickle

import numpy as np
import pytest
from reference.mixing import gate_weights

import anygram as ag
from anygram.errors import InputError, OptionError
from anygram.models.mixture import fit_weights
from anygram.models.view import View
from anygram.symbols import START


@pytest.fixture(scope="module")
def pair(english):
    corpus = ag.read(english[0])
    return ag.KneserNey.train(corpus, order=3), ag.Additive.train(corpus, order=2, k=0.01)


def probability(model, symbol, context=""):
    return model.distribution(context)[model.vocabulary.index(symbol)]


def test_a_mixture_is_the_weighted_sum_of_its_parts(pair, english):
    mixed = ag.Mixture.of(pair, [3, 1])
    assert mixed.parts == pair
    assert mixed.weights.tolist() == [0.75, 0.25]
    corpus = mixed.tokenizer.corpus(english[1])
    wanted = mixed.weights @ [part.probabilities(corpus) for part in pair]
    np.testing.assert_allclose(mixed.probabilities(corpus), wanted)
    wanted = mixed.weights @ [part.distribution("of the") for part in pair]
    np.testing.assert_allclose(mixed.distribution("of the"), wanted)


def test_em_recovers_planted_weights():
    rng = np.random.default_rng(0)
    parts, planted = rng.dirichlet(np.full(50, 0.3), 3), np.array([0.6, 0.3, 0.1])
    table = parts.T[rng.choice(50, 50_000, p=planted @ parts)]
    table[0] = 0  # a symbol that no model allows says nothing about the weights
    np.testing.assert_allclose(fit_weights(table), planted, atol=0.015)


def test_fitted_weights_beat_any_others(pair, english):
    best = ag.Mixture.fit(pair, english[1]).perplexity(english[1])
    for weight in np.linspace(0, 1, 11):
        assert best <= ag.Mixture.of(pair, [weight, 1 - weight]).perplexity(english[1]) * 1.00002


def test_each_part_shares_its_unknown_mass_among_the_words_that_it_lacks():
    first, second = (ag.KneserNey.train([text], order=2) for text in ("a b a c", "a d e a"))
    mixed = ag.Mixture.of([first, second], [1, 0])
    assert set(mixed.vocabulary[3:]) == set("abcde")
    assert mixed.distribution("a d").sum() == pytest.approx(1)
    assert probability(mixed, "b", "a") == pytest.approx(probability(first, "b", "a"))
    for symbol in "d", "e", "<unk>":
        assert probability(mixed, symbol, "e") == pytest.approx(
            probability(first, "<unk>", "e") / 3
        )
    assert mixed.evaluate(["a d z"]).oov == 1


def test_a_literal_unknown_word_keeps_half_of_its_mass():
    first = ag.Additive.train(["a <unk> b <unk> c <unk> <unk> <unk> <unk>"], order=1)
    mixed = ag.Mixture.of([first, ag.Additive.train(["d e f g"], order=1)], [1, 0])
    assert probability(mixed, "<unk>") == pytest.approx(probability(first, "<unk>") / 2)
    mixed = ag.Mixture.of([first, ag.Additive.train(["d"], order=1)], [1, 0])
    assert probability(mixed, "d") < probability(first, "a")
    assert mixed.distribution().sum() == pytest.approx(1)


def test_a_lower_case_part_divides_a_word_among_its_spellings():
    lower = ag.KneserNey.train(["The cat saw the dog"], order=2, lowercase=True)
    mixed = ag.Mixture.of([lower, ag.KneserNey.train(["The Dog ran"], order=2)], [1, 0])
    spellings = [probability(mixed, word, "The") for word in ("dog", "Dog")]
    assert sum(spellings) == pytest.approx(probability(lower, "dog", "the"))
    assert spellings[1] > spellings[0] > 0
    assert mixed.distribution("The").sum() == pytest.approx(1)


def test_nested_mixtures_save_and_pickle(pair, english, tmp_path):
    other = ag.KneserNey.train(english[1][:200], order=2)
    mixed = ag.Mixture.fit([ag.Mixture.of(pair), other], english[1][200:])
    mixed.save(tmp_path / "mixed.anygram")
    for copy in ag.load(tmp_path / "mixed.anygram"), pickle.loads(pickle.dumps(mixed)):
        np.testing.assert_array_equal(copy.score(english[1]), mixed.score(english[1]))
        assert repr(copy) == repr(mixed)


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, float("nan")], 3, "ab"])
def test_bad_weights_are_refused(pair, weights):
    with pytest.raises(OptionError, match="weight"):
        ag.Mixture.of(pair, weights)


def test_what_cannot_be_mixed_is_refused(pair):
    for models in [], ["a.anygram"], pair[0], pair * 33:
        with pytest.raises(OptionError, match="models"):
            ag.Mixture.of(models)
    with pytest.raises(OptionError, match="same unit"):
        ag.Mixture.of([pair[0], ag.KneserNey.train(["abc"], order=2, unit="char")])
    with pytest.raises(InputError, match="text"):
        ag.Mixture.fit(pair, [""])


@pytest.fixture(scope="module")
def gated(english):
    """Letters, where a long context should be trusted only if the tree knows it well."""
    corpus = ag.read(english[0][:600], unit="char")
    parts = [ag.Additive.train(corpus, order, k=0.01) for order in (5, 2)]
    skipping = View(corpus.tokenizer, {"gap": 1}, {}, [ag.KneserNey.train(corpus, order=2)])
    return ag.Mixture.fit([*parts, skipping], english[1][:300], by_context=True)


def test_weights_by_context_beat_fixed_ones_on_other_text(gated, english):
    fixed = ag.Mixture.of(gated.parts, gated.weights)
    assert (gated.by_context, fixed.by_context) == (True, False)
    assert gated.perplexity(english[1][300:]) < 0.97 * fixed.perplexity(english[1][300:])


def test_the_gate_matches_the_reference(gated, english, tmp_path):
    corpus = gated.tokenizer.corpus(english[1][300:360])
    features = gated.predictor.features(corpus.ids)
    weights = gate_weights(features, gated.arrays["hidden"], gated.arrays["output"])
    wanted = (weights.T * [part.probabilities(corpus) for part in gated.parts]).sum(axis=0)
    gated.save(tmp_path / "gated.anygram")
    values = ag.load(tmp_path / "gated.anygram").probabilities(corpus)
    np.testing.assert_allclose(values, wanted, rtol=1e-4)
    for i in np.flatnonzero(corpus.ids[:80] != START):
        mass = gated.predictor.distribution(corpus.ids[:i])
        assert (mass.sum(), mass[corpus.ids[i]]) == pytest.approx((1, values[i]), rel=1e-5)


def test_a_gate_that_gains_nothing_is_dropped(pair, english):
    assert not ag.Mixture.fit([pair[0], pair[0]], english[1], by_context=True).by_context
    assert not ag.Mixture.fit(pair, english[1][:5], by_context=True).by_context


def test_arrays_that_do_not_fit_are_refused(gated):
    for name, array in gated.arrays.items():
        with pytest.raises(ValueError, match="gate"):
            ag.Mixture(
                gated.tokenizer, gated.settings, {**gated.arrays, name: array[1:]}, gated.parts
            )
    for weights in [1, 0], [0.5, 0.5, 0.5], [1, 1, -1], [1, 0, float("nan")]:
        with pytest.raises(ValueError, match="weight"):
            ag.Mixture(gated.tokenizer, {"weights": weights}, {}, gated.parts)
