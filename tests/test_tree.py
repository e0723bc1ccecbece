"""The frozen tree's file: what it holds, how exactly, and what damage does."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from internals import random_corpus, sampler_of

import anygram as ag
from anygram.errors import FormatError, OptionError
from anygram.formats.tree import Shape
from anygram.models.tree import TreeModel
from anygram.training.trees.freezing import Selection, freeze

FIRST_FORMAT = Path(__file__).parent / "models" / "1"
TRAINERS = {
    "kn": ag.KneserNey.train,
    "pruned kn": lambda text: ag.KneserNey.train(text, 3, prune=(0, 1)),
    "additive": ag.Additive.train,
    "hpylm": lambda text: ag.HPYLM.train(text, sweeps=4),
    "vpylm": lambda text: ag.VPYLM.train(text, sweeps=4),
    "recommended": ag.train,
}


@pytest.fixture(scope="module")
def lines(english):
    return english[0][:1500]


@pytest.fixture(scope="module", params=TRAINERS)
def model(request, lines):
    return TRAINERS[request.param](lines)


def reloaded(model, folder, **options):
    model.save(folder / "model.anygram", **options)
    return ag.load(folder / "model.anygram")


def contexts(lines):
    return [line.split()[:stop] for line in lines for stop in range(len(line.split()))]


def holds_run(data, ids):
    """Whether bytes have the ids in a row, at any width, forwards or backwards."""
    return any(
        run.astype(f"<u{size}").tobytes() in data for run in (ids, ids[::-1]) for size in (2, 4)
    )


def test_no_file_or_pickle_holds_the_text_unless_asked(model, lines, english, tmp_path):
    ids = model.tokenizer.ids_of(max(lines, key=lambda line: len(set(line.split()))))[1:10]
    loaded = reloaded(model, tmp_path)
    assert not holds_run((tmp_path / "model.anygram").read_bytes(), ids)
    assert not holds_run(pickle.dumps(model), ids)
    assert loaded.training_text is None
    np.testing.assert_array_equal(loaded.score(english[1]), model.score(english[1]))
    assert reloaded(model, tmp_path, keep_text=True).training_text is not None
    assert holds_run((tmp_path / "model.anygram").read_bytes(), ids)


def test_phrases_need_no_text(lines, tmp_path):
    model = ag.VPYLM.train(lines, sweeps=4)
    assert reloaded(model, tmp_path).phrases(30) == model.phrases(30) != []


def test_every_context_sums_to_one_however_it_is_rounded(model, lines):
    for each in model, model.quantized(8):
        sums = [each.distribution(context).sum() for context in contexts(lines[:25])]
        np.testing.assert_allclose(sums, 1, atol=2e-6)


def test_rounding_to_bytes_costs_next_to_nothing():
    corpus, other, trees = random_corpus(0, 1500, 40), random_corpus(1, 300, 40), []
    for rounded in False, True:
        sampler = sampler_of(corpus, None, (0.5, 1))
        sampler.run(2, 3)
        frozen = freeze(sampler.forest, sampler.estimate(), Selection(4, 1, rounded=rounded))
        trees.append(TreeModel(corpus.tokenizer, *frozen))
    exact, narrow = trees
    assert narrow.arrays["cells"].nbytes < 0.8 * exact.arrays["cells"].nbytes
    assert narrow.perplexity(other) == pytest.approx(exact.perplexity(other), rel=1e-3)
    np.testing.assert_allclose(narrow.probabilities(other), exact.probabilities(other), rtol=0.15)


@pytest.mark.parametrize("repeats", [200, 300, 70_000])
def test_counts_of_every_width_are_exact(repeats):
    model = ag.Additive.train(["a b"] * repeats + ["a c"], k=1)
    mass = model.distribution("a")[model.vocabulary.ids(["b", "c"])]
    assert mass == pytest.approx(np.array([repeats + 1, 2]) / (repeats + 1 + 5), rel=1e-6)


@pytest.mark.parametrize("pruned", [False, True])
def test_an_imported_model_is_quantized_within_its_sums(lines, english, tmp_path, pruned):
    ag.KneserNey.train(lines).save(tmp_path / "model.arpa")
    exact = ag.load(tmp_path / "model.arpa")
    exact = ag.prune(exact, size=12_000) if pruned else exact
    small = reloaded(exact, tmp_path, quantize=8)
    assert small.shape.replaces == pruned  # only an interpolated model can be stored as sums
    assert small.arrays["cells"].nbytes < 0.85 * exact.arrays["cells"].nbytes
    text = exact.tokenizer.corpus(english[1])
    assert np.abs(np.log10(small.probabilities(text) / exact.probabilities(text))).mean() < 0.02
    sums = [small.distribution(context).sum() for context in contexts(lines[:25])]
    np.testing.assert_allclose(sums, 1, atol=2e-5)
    with pytest.raises(OptionError, match="quantize=8"):
        exact.quantized(4)


@pytest.mark.parametrize("name", ["kn", "hpylm", "vpylm", "characters", "recommended"])
def test_a_format_1_model_is_saved_whole_or_without_its_text(name, tmp_path):
    old = ag.load(FIRST_FORMAT / f"{name}.anygram")
    text = old.tokenizer.decode(old.arrays["text"]).splitlines()
    whole = reloaded(old, tmp_path)
    np.testing.assert_array_equal(whole.score(text), old.score(text))
    np.testing.assert_array_equal(whole.arrays["text"], old.arrays["text"])
    assert whole.phrases(5, min_count=2) == old.phrases(5, min_count=2)
    bare = reloaded(old, tmp_path, keep_text=False)
    assert bare.training_text is None
    assert bare.distribution(text[0][:7]).sum() == pytest.approx(1, abs=1e-5)
    if old.order is None:
        assert bare.perplexity(text) > old.perplexity(text)
    else:
        np.testing.assert_allclose(bare.score(text), old.score(text), rtol=1e-6)


def test_a_tree_with_exponentially_many_paths_is_not_gone_through(tmp_path):
    # Each node has floats and two children, and both are the node before it.
    childless, node = bytes([3, 0, *[0] * 12]), bytes([3, 2, *[0] * 8, 3, 4, 14, 14])
    cells = np.frombuffer(childless + node * 40 + bytes(100), np.uint8)
    model = ag.KneserNey.train(["a b"], 2)
    settings = {"order": 40, "tree": Shape(1, root=14 * 40)._asdict()}
    damaged = type(model)(
        model.tokenizer, settings, {"cells": cells, "unigram": model.arrays["unigram"]}
    )
    with pytest.raises(FormatError, match="damaged"):
        damaged.save(tmp_path / "model.arpa")
    with pytest.raises(FormatError, match="damaged"):
        damaged.quantized(8)


def test_damaged_bytes_never_crash(lines):
    random = np.random.default_rng(0)
    for model in ag.KneserNey.train(lines[:60], 4), ag.VPYLM.train(lines[:60], sweeps=2):
        for _ in range(150):
            cells = model.arrays["cells"].copy()
            cells[random.integers(len(cells), size=12)] = random.integers(256, size=12)
            try:
                damaged = type(model)(
                    model.tokenizer, model.settings, {**model.arrays, "cells": cells}
                )
                assert len(damaged.score(lines[:60])) == 60
                damaged.generate(count=3, max_length=10, seed=0)
                damaged.phrases(min_count=2)
                damaged.quantized(8)
            except ValueError as error:
                assert "root" in str(error) or "damaged" in str(error)


def test_a_decoder_forgets_only_what_cannot_matter(model, lines, english):
    texts = [line for line in lines[:40] + english[1][:40] if "<" not in line]
    for each in model, model.quantized(8):
        decoder, totals = ag.Decoder(each), []
        for text in texts:
            state, total = decoder.start(), 0
            for word in [*text.split(), "</s>"]:
                step, state = decoder.step(state, word)
                total += step
            totals.append(total)
        np.testing.assert_allclose(totals, each.score(texts), rtol=1e-5)


def test_the_states_of_a_model_with_no_fixed_order_recombine(lines):
    decoder, states = ag.Decoder(ag.VPYLM.train(lines, sweeps=2)), set()
    for first in "of", "is", "in":
        state = decoder.start()
        for word in first, "a", "a", "the":
            state = decoder.step(state, word)[1]
        states.add(state)
    assert len(states) == 1
