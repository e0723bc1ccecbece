import importlib
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from reference import aggregate as reference

import anygram as ag
from anygram._core import simd
from anygram._core.processor import has_avx2
from anygram.corpus import pairs as bigrams
from anygram.corpus.pairs import bigram_counts
from anygram.errors import OptionError
from anygram.models import aggregate
from anygram.symbols import BREAK, END, START
from anygram.training.classes import em_pass
from anygram.training.classes.em import Factors, fit_factors


@pytest.fixture(params=["", "_avx2"])
def each_build(request, monkeypatch):
    if request.param and not has_avx2():
        pytest.skip("the processor lacks AVX2")
    for user, name in (em_pass, "train.em"), (aggregate, "predict.aggregate"):
        build = importlib.import_module(f"anygram._core.{name}{request.param}")
        monkeypatch.setattr(user, "kernel", build)


@pytest.fixture(scope="module")
def corpus(english):
    return ag.read(english[0], max_vocabulary=400)


@pytest.fixture(scope="module")
def counts(corpus):
    return bigram_counts(corpus.ids, len(corpus.vocabulary))


def dense(counts):
    return counts.to_scipy().toarray()


def random_ids(size, length):
    random = np.random.default_rng(0)
    ids = random.integers(0, size, length).astype(np.uint32)
    ids[random.random(length) < 0.05] = BREAK
    ids[0] = START
    return ids


@pytest.mark.parametrize("lag", [1, 2, 7])
@pytest.mark.parametrize("piece", [5, 300, 10_000])
def test_counts_match_the_reference_however_they_are_cut(lag, piece, monkeypatch):
    monkeypatch.setattr(bigrams, "PIECE", piece)
    ids = random_ids(20, 2000)
    found = bigram_counts(ids, 20, lag=lag, threads=2)
    assert np.array_equal(dense(found), reference.pair_counts(ids, 20, lag))
    assert (np.diff(found.rows().astype(int) * 20 + found.columns) > 0).all()


def test_counts_add_and_subtract(corpus, counts):
    part = bigram_counts(corpus.select(slice(500)).ids, counts.size)
    rest = counts - part
    assert np.array_equal(dense(rest), dense(counts) - dense(part))
    assert rest.counts.min() > 0
    assert np.array_equal(dense(rest + part), dense(counts))
    assert np.array_equal((counts**2).row_totals(), (dense(counts) ** 2).sum(axis=1))


def test_counting_refuses_a_stray_id():
    with pytest.raises(ValueError, match="vocabulary"):
        bigram_counts(np.array([START, 9, END], np.uint32), 9)


@pytest.mark.parametrize("classes", [1, 5, 32, 200])
def test_textbook_em_matches_the_reference_at_every_iteration(each_build, counts, classes):
    matrix, steps = dense(counts), 6
    start = fit_factors(counts, classes, 0, smoothing=0)
    history = fit_factors(counts, classes, steps, smoothing=0, history=True).history["train"]
    memberships, emissions = start.memberships.astype(float), start.emissions.astype(float)
    used = matrix.any(axis=1)
    for step in range(steps + 1):
        found = fit_factors(counts, classes, step, smoothing=0)
        np.testing.assert_allclose(found.memberships[used], memberships[used], rtol=1e-4)
        np.testing.assert_allclose(found.emissions, emissions, rtol=1e-4)
        expected = reference.perplexity(matrix, memberships, emissions)
        assert history[step] == pytest.approx(expected, rel=1e-6)
        memberships, emissions = reference.textbook_step(matrix, memberships, emissions)


@pytest.mark.parametrize("classes", [5, 32, 200])
def test_regularised_em_matches_the_reference(each_build, counts, classes):
    factors = [part.astype(float) for part in fit_factors(counts, classes, 0)[:3]]
    for _ in range(3):
        factors = reference.regularised_step(dense(counts), *factors, smoothing=3, power=0.6)
    found = fit_factors(counts, classes, 3, history=True)
    for part, expected in zip(found[:3], factors, strict=True):
        np.testing.assert_allclose(part, expected, rtol=2e-4)
    expected = reference.perplexity(dense(counts), *factors[:2])
    assert found.history["train"][-1] == pytest.approx(expected, rel=1e-5)


def test_textbook_em_has_the_textbook_properties(corpus):
    start = ag.Aggregate.train(corpus, 8, 0, smoothing=0)
    assert 5 < (start.memberships.max(axis=1) / start.memberships.min(axis=1)).max() <= 10
    model = ag.Aggregate.train(corpus, 8, 100, smoothing=0)
    assert (np.diff(model.history["train"]) < 0).all()
    assert not model.emissions[START].any()
    np.testing.assert_allclose(model.emissions.sum(axis=0, dtype=float), 1, rtol=1e-6)
    np.testing.assert_allclose(model.memberships.sum(axis=1), 1, rtol=1e-6)


def test_the_row_of_the_end_is_never_read(corpus, counts):
    start = fit_factors(counts, 8, 2, smoothing=0)
    poisoned = start._replace(memberships=start.memberships.copy())
    poisoned.memberships[END] = np.nan
    clean, found = (fit_factors(counts, 8, 2, smoothing=0, start=s) for s in (start, poisoned))
    assert np.array_equal(clean.emissions, found.emissions)
    assert np.isfinite(ag.Aggregate.from_factors(corpus.tokenizer, poisoned).perplexity(corpus))


def test_a_warm_start_carries_on(counts):
    resumed = fit_factors(counts, 8, 3, start=fit_factors(counts, 8, 3))
    np.testing.assert_allclose(resumed.emissions, fit_factors(counts, 8, 6).emissions, rtol=1e-3)
    with pytest.raises(OptionError, match="starting factors"):
        fit_factors(counts, 9, start=resumed)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_threads_do_not_change_the_result(corpus, smoothing, monkeypatch):
    monkeypatch.setattr(em_pass, "BLOCK_COST", 1000)
    one, many = (ag.Aggregate.train(corpus, 20, 5, smoothing=smoothing, threads=n) for n in (1, 3))
    assert all(np.array_equal(array, many.arrays[name]) for name, array in one.arrays.items())


def test_the_floating_point_mode_is_restored(each_build, corpus):
    model = ag.Aggregate.train(corpus, 4, 2, threads=1)
    model.score("the object")
    model.distribution("the")
    assert (np.array([1e-30], np.float32) * np.float32(1e-10)).view(np.uint32)[0] > 0


@pytest.mark.parametrize(("classes", "lag"), [(1, 1), (7, 1), (32, 1), (45, 3)])
def test_the_predictor_multiplies_the_factors(each_build, corpus, classes, lag):
    model = ag.Aggregate.train(corpus, classes, 3, lag=lag)
    ids = random_ids(len(model.vocabulary), 700)
    found = np.empty(len(ids))
    model.predictor.probabilities(ids, 0, found)
    for i, symbol in enumerate(ids):
        if symbol in (START, BREAK):
            history = [symbol] * lag
            assert found[i] == 1
            continue
        weights = model.marginal if history[-lag] == BREAK else model.memberships[history[-lag]]
        assert found[i] == pytest.approx(weights @ model.emissions[symbol], rel=1e-5)
        if i % 50 == 1:
            mass = model.predictor.distribution(ids[:i])
            assert (mass[symbol], mass.sum()) == (found[i], pytest.approx(1))
        history.append(symbol)


def test_samples_follow_the_distribution(each_build, english):
    model = ag.Aggregate.train(english[0], 4, 5, max_vocabulary=70)
    texts = [model.generate(seed=seed, unknown=True, min_length=0) for seed in range(1500)]
    firsts = [(text.split() or ["</s>"])[0] for text in texts]
    found = np.bincount(model.vocabulary.ids(firsts), minlength=len(model.vocabulary))
    expected = model.distribution() * len(firsts)
    assert (abs(found - expected) <= 5 * np.sqrt(expected)).all()


def test_the_default_gives_every_pair_a_probability_and_gains_from_classes(english):
    train, test = ag.read(english[0]), english[1]
    models = [ag.Aggregate.train(train, classes) for classes in (1, 4, 16, 64)]
    assert (np.diff([model.perplexity(test) for model in models]) < 0).all()
    assert np.delete(models[-1].distribution("zzzz"), START).min() > 0


def test_a_weak_dependence_survives_regularisation():
    random = np.random.default_rng(0)
    ids = np.cumsum(random.choice(4, 100_000, p=[0.31, 0.23, 0.23, 0.23])) % 4
    model = ag.Aggregate.train([ids], 8)
    assert model.predict("2", 1) == [("2", pytest.approx(0.31, abs=0.01))]


def test_early_stopping_returns_the_best_iteration(english):
    train, valid = ag.read(english[0]), english[1]
    model = ag.Aggregate.train(train, 16, 200, smoothing=0, valid=valid, patience=2)
    curve, best = model.history["valid"], model.settings["iterations"]
    assert best == curve.argmin() == len(curve) - 3 == len(model.history["train"]) - 3
    assert model.evaluate(valid).perplexity_excluding_oov == pytest.approx(curve[best], rel=1e-5)


@pytest.mark.parametrize("init", ["uniform", "peaked", "frequent"])
def test_restarts_keep_the_best_run(corpus, init):
    runs = [ag.Aggregate.train(corpus, 6, 5, init=init, seed=seed) for seed in range(3)]
    finals = {run.history["train"][-1] for run in runs}
    best = ag.Aggregate.train(corpus, 6, 5, init=init, restarts=3)
    assert len(finals) == 3
    assert best.perplexity(corpus) == pytest.approx(min(finals), rel=1e-6)


def test_the_callback_sees_the_history(corpus):
    seen = []
    model = ag.Aggregate.train(corpus, 3, 4, callback=lambda *step: seen.append(step))
    assert seen == list(enumerate(model.history["train"]))


@pytest.mark.parametrize("smoothing", [0, 1])
def test_one_word_trains(smoothing):
    model = ag.Aggregate.train(["a"], smoothing=smoothing)
    assert model.distribution("a").sum() == pytest.approx(1)
    assert model.hard_classes().keys() == {"a"}


def test_saving_and_pickling_keep_everything(corpus, tmp_path):
    model = ag.Aggregate.train(corpus, 5, 3, lag=2)
    model.save(tmp_path / "model.anygram")
    for copy in ag.load(tmp_path / "model.anygram"), pickle.loads(pickle.dumps(model)):
        assert copy.score("the object is a class") == model.score("the object is a class")
        assert np.array_equal(copy.history["train"], model.history["train"])


def test_damaged_factors_are_refused_or_harmless(corpus):
    good = ag.Aggregate.train(corpus, 5, 1)
    for name in "memberships", "emissions", "marginal", "cumulative":
        with pytest.raises(ValueError, match="shape"):
            ag.Aggregate(
                good.tokenizer, good.settings, {**good.arrays, name: good.arrays[name][1:]}
            )
    nothing = Factors(*(np.full_like(part, np.nan) for part in good.factors[:3]))
    assert np.isnan(ag.Aggregate.from_factors(good.tokenizer, nothing).score("the"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("classes", 0),
        ("classes", 10**9),
        ("iterations", -1),
        ("smoothing", float("nan")),
        ("power", 2),
        ("init", "best"),
        ("restarts", 0),
        ("patience", 0),
        ("lag", 0),
        ("order", 3),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(OptionError, match=name):
        ag.Aggregate.train(["a b"], **{name: value})


def test_the_environment_can_ask_for_the_baseline():
    code = "from anygram.training.classes.em_pass import kernel; print(kernel.__name__)"
    environment = os.environ | {"ANYGRAM_SIMD": "baseline"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == "anygram._core.train.em"


def test_avx2_is_chosen_only_where_it_exists(monkeypatch):
    monkeypatch.delenv("ANYGRAM_SIMD", raising=False)
    monkeypatch.setattr(simd, "has_avx2", lambda: True)
    assert simd.instruction_set() == "avx2"
    monkeypatch.setattr(simd, "has_avx2", lambda: False)
    assert simd.load("train.em").__name__ == "anygram._core.train.em"
    for asked in "avx2", "fastest":
        monkeypatch.setenv("ANYGRAM_SIMD", asked)
        with pytest.raises(OptionError, match="ANYGRAM_SIMD"):
            simd.load("train.em")


def test_perplexities_on_the_penn_treebank(data):
    train, test = ag.read(data / "ptb/train.txt"), data / "ptb/test.txt"
    assert ag.Aggregate.train(train, 1, 1).perplexity(test) == pytest.approx(639.3, abs=0.05)
    assert ag.Aggregate.train(train, smoothing=0).perplexity(test) <= 285
    assert ag.Aggregate.train(train).perplexity(test) <= 255
    assert ag.Aggregate.train(train, 256).perplexity(test) <= 205


def test_training_starts_from_the_factors_given(corpus):
    random = np.random.default_rng(0)
    memberships, emissions = 5 * random.random((2, len(corpus.vocabulary), 3))
    start = ag.Aggregate.train(corpus, iterations=0, init=(memberships, emissions), smoothing=0)
    emissions[START] = 0
    np.testing.assert_allclose(start.emissions, emissions / emissions.sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(start.memberships.T, memberships.T / memberships.sum(axis=1), 1e-4)
    first = ag.Aggregate.train(corpus, iterations=2, init=start, smoothing=0)
    resumed = ag.Aggregate.train(corpus, iterations=2, init=first, smoothing=0)
    whole = ag.Aggregate.train(corpus, iterations=4, init=start, smoothing=0)
    np.testing.assert_allclose(resumed.history["train"], whole.history["train"][2:], rtol=1e-5)
    good = memberships, emissions
    for bad in (
        7,
        good[:1],
        (-memberships, emissions),
        (memberships, 0 * emissions),
        (memberships[1:], emissions[1:]),
    ):
        with pytest.raises(OptionError, match=r"init must|starting"):
            ag.Aggregate.train(corpus, init=bad)


def test_a_mistyped_option_is_refused_with_counts_too(counts):
    with pytest.raises(OptionError, match="smothing"):
        ag.Aggregate.train(counts.to_scipy(), smothing=0)


def test_a_word_that_every_class_emits_belongs_to_none():
    text = ["the x y"]
    emissions = np.zeros((6, 2))
    emissions[[ag.read(text).vocabulary.index(word) for word in ("the", "x", "y")]] = [
        [7, 6],
        [3, 0],
        [0, 4],
    ]
    model = ag.Aggregate.train(text, iterations=0, init=(np.ones((6, 2)), emissions))
    assert [words[0][0] for words in model.top_words(1)] == ["the", "the"]
    assert model.members(1) == [[("x", pytest.approx(1))], [("y", pytest.approx(1))]]


def test_a_rounded_model_is_a_third_of_the_size_and_nearly_as_good(english, tmp_path):
    model = ag.Aggregate.train(english[0], 32, 10)
    cost = model.save(tmp_path / "small.anygram", quantize=8)
    rounded = ag.load(tmp_path / "small.anygram")
    assert cost.bytes_after < cost.bytes_before / 3
    assert rounded.perplexity(english[1]) == pytest.approx(model.perplexity(english[1]), rel=2e-3)
    assert rounded.distribution("the").sum() == pytest.approx(1, abs=1e-5)
    assert rounded.generate(seed=0, min_length=3)


def test_the_likeliest_words_are_those_of_the_whole_distribution(english):
    model = ag.Aggregate.train(english[0], 8, 10)
    for context in "the", "of", "is", "a", "":
        mass = model.distribution(context)
        found = [probability for _, probability in model.predict(context, 3)]
        assert found == pytest.approx(np.sort(mass)[::-1][:3], rel=1e-5)
