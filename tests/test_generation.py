import numpy as np
import pytest
from test_inspection import KINDS, models  # noqa: F401

import anygram as ag
from anygram.inference import generation
from anygram.symbols import END, UNKNOWN

DRAWS = 8000


@pytest.fixture
def model(models):  # noqa: F811
    return models["vpylm"]


def assert_draws_follow(model, mass, draws=DRAWS, **options):
    texts = model.generate("the value", count=draws, seed=1, max_length=1, **options)
    ids = model.vocabulary.ids([(text.split()[2:] or ["</s>"])[0] for text in texts])
    counts, expected = np.bincount(ids, minlength=len(mass)), draws * mass / mass.sum()
    assert not counts[mass == 0].any()
    common = expected > 10
    counts, expected = (np.append(x[common], x[~common].sum()) for x in (counts, expected))
    freedom = len(counts)
    assert np.sum((counts - expected) ** 2 / (expected + 1e-9)) < freedom + 5 * np.sqrt(2 * freedom)


@pytest.mark.parametrize("kind", KINDS)
def test_frequencies_match_the_distribution(models, kind):  # noqa: F811
    assert_draws_follow(models[kind], models[kind].distribution("the value"), unknown=True)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.6, None, 1), (1, 5, 1), (1, None, 0.6), (1.5, 40, 0.8)]
)
def test_reshaping(model, temperature, top_k, top_p):
    mass = model.distribution("the value")
    mass[UNKNOWN] = 0
    falling = np.argsort(-mass, kind="stable")
    kept = mass[falling[:top_k]] ** (1 / temperature)
    kept = kept[kept.cumsum() - kept < top_p * kept.sum()]
    mass[:] = 0
    mass[falling[: len(kept)]] = kept
    assert_draws_follow(model, mass, 3000, temperature=temperature, top_k=top_k, top_p=top_p)


def test_zero_temperature_is_greedy(model):
    best = next(word for word, _ in model.predict("the") if word != "</s>")
    assert model.generate("the", temperature=0, min_length=1, max_length=1) == f"the {best}"


def test_a_seed_fixes_each_sequence(model, monkeypatch):
    texts = model.generate(count=2100, seed=3, threads=2)
    assert model.generate(seed=3) == texts[0]
    assert model.generate(count=20, seed=4) != texts[:20]
    assert model.generate(count=20) != model.generate(count=20)
    monkeypatch.setattr(generation, "BATCH", 7)
    monkeypatch.setattr(generation, "DRAWS", 50)
    assert model.generate(count=2100, seed=3, threads=1) == texts


def test_lengths_and_unknown_symbols():
    model = ag.VPYLM.train(["a <unk> b", "<unk> <unk>"] * 20)
    texts = model.generate(count=200, seed=0, min_length=4, max_length=6)
    assert {len(text.split()) for text in texts} <= {4, 5, 6}
    assert "<unk>" not in "".join(texts)
    assert "<unk>" in "".join(model.generate(count=20, seed=0, unknown=True))
    assert model.generate(count=0) == []
    assert len(model.generate(min_length=3000, seed=0).split()) == 3000


def test_a_dead_end_ends_the_sequence():
    model = ag.Additive.train(["a b"], order=2, k=0)
    assert model.distribution("a b")[END] == 1
    assert model.generate(min_length=5) == "a b"


@pytest.mark.parametrize("options", [{}, {"top_k": 2, "min_length": 8}])
def test_copying_is_limited(english, model, options):
    def runs(lines):
        words = [line.split() for line in lines]
        return {tuple(line[i : i + 4]) for line in words for i in range(len(line) - 3)}

    seen, options = runs(english[0][:2500]), {"count": 60, "seed": 0, "max_length": 30, **options}
    assert runs(model.generate(**options)) & seen
    limited = runs(model.generate(max_copy=3, **options))
    assert limited
    assert not limited & seen


def test_the_prompt_stays_as_written(model):
    for prompt in "The  Qqq", "The  Qqq ":
        assert model.generate(prompt, seed=0, min_length=1).startswith("The  Qqq ")
    assert model.generate(["qqq", "the"], max_length=0) == "qqq the"
    for unit in "char", "byte":
        assert ag.Additive.train(["ab cd"], 2, k=0, unit=unit).generate("ab ") == "ab cd"
    prose = ag.Additive.train(["Well, he said."], 2, k=0, unit="prose")
    assert prose.generate("Well") == "Well, he said."


def test_orders_of_a_sample(models, model):  # noqa: F811
    samples = model.generate("the", count=300, seed=0, orders=True)
    assert [sample.text for sample in samples] == model.generate("the", count=300, seed=0)
    found = model.orders([sample.text for sample in samples], leave_out=False)
    expected = found.expected[(found.position > 0) & (found.symbol != "</s>")]
    drawn = np.concatenate([sample.orders for sample in samples])
    assert drawn.mean() == pytest.approx(expected.mean(), abs=0.15)
    assert set(models["aggregate"].generate(seed=0, min_length=5, orders=True).orders) == {1}


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": float("nan")},
        {"top_k": 0},
        {"top_p": 1.5},
        {"count": -1},
        {"min_length": 5, "max_length": 4},
        {"max_copy": 3},
    ],
)
def test_bad_options(models, options):  # noqa: F811
    with pytest.raises(ag.AnygramError, match="|".join(options)):
        models["aggregate"].generate(**options)


def test_the_command(run, model, tmp_path):
    model.save(tmp_path / "m.anygram")
    _, out, _ = run("generate", tmp_path / "m.anygram", "the", "-n", 3, "--seed", 0)
    assert out.splitlines() == model.generate("the", count=3, seed=0)
