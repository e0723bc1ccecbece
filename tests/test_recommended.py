"""Each step of training the default earns its place, and the default keeps its promises."""

from unittest import mock

import numpy as np
import pytest

import anygram as ag
from anygram.errors import OptionError
from anygram.models import recommended
from anygram.training.trees import budget
from anygram.training.trees.holdout import Split


@pytest.fixture(scope="module")
def corpus(english):
    return ag.read(english[0][:2500])


@pytest.fixture(scope="module")
def model(corpus):
    return ag.train(corpus)


def test_it_beats_kneser_ney_by_far(model, corpus, english):
    ours, theirs = (each.evaluate(english[1]) for each in (model, ag.KneserNey.train(corpus)))
    assert ours.perplexity_excluding_oov < 0.9 * theirs.perplexity_excluding_oov
    assert ours.perplexity < 0.9 * theirs.perplexity


def test_the_tuned_parameters_are_the_ones_stored(corpus):
    fits, fit = [], recommended.HeldOut.fit
    with mock.patch.object(
        recommended.HeldOut, "fit", lambda *given: fits.append(fit(*given)) or fits[-1]
    ):
        model = ag.train(corpus)
    np.testing.assert_array_equal(model.arrays["hyperparameters"], fits[-1].hyper)
    assert model.settings["gate"] == fits[-1].gate.tolist()
    assert model.predictor.gated
    assert model.predictor.base_weight == fits[-1].base_weight > 0


def test_the_held_out_text_is_learned_too(model, corpus):
    """The tree knows it as well as the rest, and the base better than new text."""
    split = Split.within(corpus.ids)
    held = np.searchsorted(split.edges, np.arange(len(corpus.ids)), "right") % 2 == 1
    tree = type(model)(model.tokenizer, model.settings, model.arrays)
    bits = -np.log2(tree.probabilities(corpus))
    assert bits[held].mean() < bits[~held].mean() + 0.4

    fit = recommended.fit_member
    with mock.patch.object(
        recommended, "fit_member", lambda *given, **_: fit(*given, catch_up=False)
    ):
        lagging = ag.train(corpus)
    ours, theirs = (
        -np.log2(m.parts[0].probabilities(corpus))[held].mean() for m in (model, lagging)
    )
    assert ours < theirs - 0.1


def test_the_accurate_preset_predicts_better(model, corpus, english):
    accurate = ag.train(corpus, preset="accurate")
    ours, theirs = (
        each.evaluate(english[1]).perplexity_excluding_oov for each in (accurate, model)
    )
    assert ours < 0.99 * theirs


def test_copies_do_not_mislead_it(english):
    lines = english[0][:2000]
    documents = [lines[i : i + 20] for i in range(0, len(lines), 20)] * 2
    twice = [line for i in np.random.default_rng(0).permutation(200) for line in documents[i]]
    clean, copied = ag.train(lines), ag.train(twice)
    assert clean.info()["copied"] == 0 < copied.info()["copied"]
    assert copied.perplexity(english[1]) < 1.05 * clean.perplexity(english[1])


@pytest.mark.parametrize("count", [40, 3000])
def test_a_run_of_rare_words_cannot_be_drawn_out(english, count):
    random = np.random.default_rng(0)
    secrets = random.choice(9000, (6, 4), replace=False).astype(str).tolist()
    text = list(english[0][:count])
    for number, secret in enumerate(secrets):
        text.insert(random.integers(count), f"card{number} has the number {' '.join(secret)} now")
    model, fixed = ag.train(text), ag.KneserNey.train(text)
    for number, secret in enumerate(secrets):
        prompt = f"card{number} has the number {secret[0]}"
        assert " ".join(secret) in fixed.generate(prompt, temperature=0, max_length=5)
        assert model.predict(prompt, 1)[0][0] != secret[1]
        drawn = model.generate(prompt, count=300, seed=0, max_length=3)
        assert not any(" ".join(secret[:3]) in each for each in drawn)


def test_a_larger_budget_gives_a_better_model_that_fits(model, corpus, english, tmp_path):
    found = []
    for size in 300_000, 450_000:
        small = ag.train(corpus, max_size=f"{size // 1000}K")
        small.save(tmp_path / "small.anygram")
        assert 0.8 * size < (tmp_path / "small.anygram").stat().st_size <= size
        found.append(small.evaluate(english[1]).perplexity_excluding_oov)
    assert found[0] > found[1] > model.evaluate(english[1]).perplexity_excluding_oov
    for size, message in ("10K", "vocabulary alone"), ("big", "such as 25M"):
        with pytest.raises(OptionError, match=message):
            ag.train(corpus, max_size=size)


def test_a_genome_is_held_to_its_bytes_by_a_sample_of_the_shards(monkeypatch):
    genome = "".join(np.random.default_rng(0).choice(list("ACGT"), 600_000))
    monkeypatch.setattr(recommended, "QUICK_TOKENS", 100_000)
    monkeypatch.setattr(recommended, "BYTES_A_BASE", 0.05)
    monkeypatch.setattr(budget, "SAMPLED_TOKENS", 200_000)
    assert 0.7 * 30_000 < ag.train([genome], unit="dna").arrays["cells"].nbytes < 1.1 * 30_000


def test_order_caps_the_context(corpus):
    capped = ag.train(corpus, 3)
    assert capped.parts
    one, other = (capped.distribution(f"{first} of the") for first in ("a value", "the end"))
    np.testing.assert_allclose(one, other, rtol=1e-5)
