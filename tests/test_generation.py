import copy
import json
import re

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


def reshaped(mass, temperature=1, top_k=None, top_p=1):
    """The distribution that the manual describes, by sorting."""
    falling = np.argsort(-mass, kind="stable")
    kept = (mass[falling[:top_k]] / mass.max()) ** (1 / temperature)
    kept = kept[kept.cumsum() - kept < top_p * kept.sum()]
    result = np.zeros(len(mass))
    result[falling[: len(kept)]] = kept
    return result


SHAPES = [
    {"temperature": 0.8},
    {"temperature": 0.45},
    {"temperature": 0.02},
    {"temperature": 1.6},
    {"top_k": 5},
    {"top_k": 60},
    {"temperature": 0.4, "top_k": 12},
    {"temperature": 2, "top_k": 25},
    {"top_p": 0.6},
    {"top_p": 0.93},
    {"top_p": 0.002},
    {"temperature": 0.7, "top_p": 0.9},
    {"temperature": 1.3, "top_p": 0.5},
    {"temperature": 1.5, "top_k": 40, "top_p": 0.8},
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reshaping(model, shape):
    mass = model.distribution("the value")
    mass[UNKNOWN] = 0
    assert_draws_follow(model, reshaped(mass, **shape), 4000, **shape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [{"top_k": 30}, {"temperature": 0.6, "top_p": 0.8}], ids=str)
def test_reshaping_each_kind_of_model(models, kind, shape):  # noqa: F811
    mass = models[kind].distribution("the value")
    mass[[UNKNOWN, END]] = 0
    assert_draws_follow(models[kind], reshaped(mass, **shape), 600, min_length=1, **shape)


@pytest.mark.parametrize("shape", [{}, {"top_p": 0.5}, {"top_k": 9}, {"temperature": 0.4}], ids=str)
def test_copies_are_removed_before_reshaping(english, model, shape):
    text = " \n ".join(english[0][:2500])
    mass = model.distribution("the value")
    mass[model.vocabulary.ids(re.findall(r"(?<= the value )\S+", f" {text}"))] = 0
    mass[[UNKNOWN, END]] = 0
    assert_draws_follow(model, reshaped(mass, **shape), 3000, max_copy=2, min_length=1, **shape)


def test_an_imported_model_that_does_not_sum_to_one(tmp_path):
    words = [f"{-1.7 - i / 40:.3f}\tw{i}" for i in range(700)]
    lines = ["-99\t<s>", "-2\t</s>", "-3\t<unk>", "-1\tthe", "-1\tvalue\t0.3", *words]
    (tmp_path / "m.arpa").write_text(
        f"\\data\\\nngram 1={len(lines)}\nngram 2=2\n\n\\1-grams:\n"
        + "\n".join(lines)
        + "\n\n\\2-grams:\n-0.2\tvalue w9\n-4\tvalue the\n\n\\end\\\n"
    )
    model = ag.load(tmp_path / "m.arpa")
    mass = model.distribution("the value")
    assert mass.sum() > 1.5
    for shape in {}, {"top_p": 0.8}, {"temperature": 1.5}, {"top_k": 20}:
        assert_draws_follow(model, reshaped(mass, **shape), 4000, unknown=True, **shape)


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


@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"max_length": 2}], ids=str)
def test_no_whole_training_sentence_is_copied(options):
    lines = ["we like tea", "you like cake", "we sing", "tea"] * 5
    model = ag.VPYLM.train(lines)
    assert set(model.generate(count=300, seed=0, **options)) & set(lines)
    assert not set(model.generate(count=300, seed=0, max_copy=8, **options)) & set(lines)


def test_a_mixture_copies_none_of_its_parts():
    texts = ["we like tea"] * 3, ["you bake cake"] * 3
    parts = [ag.VPYLM.train(text) for text in texts]
    drawn = "\n".join(ag.Mixture.of(parts).generate(count=300, seed=0, max_copy=1))
    assert not re.search("we like|like tea|you bake|bake cake", drawn)
    with pytest.raises(ag.OptionError, match="corpus="):
        ag.Mixture.of([parts[0], copy.copy(parts[1])]).generate(max_copy=1)


def test_a_model_without_its_text_takes_the_corpus(english):
    model = ag.Aggregate.train(["we like tea", "you like cake"], classes=2)
    with pytest.raises(ag.OptionError, match=r"corpus=.*keep_text"):
        model.generate(max_copy=1)
    texts = model.generate(count=200, seed=0, max_copy=1, corpus=["we like", "like tea"])
    assert not re.search("we like|like tea", "\n".join(texts))
    assert "like cake" in "\n".join(texts)


@pytest.mark.parametrize("train", [ag.train, ag.KneserNey.train, ag.Additive.train])
def test_no_text_is_empty(train):
    model = train(["we like tea", "you like cake"])
    assert "" not in model.generate(count=1000, seed=0)
    assert "" in model.generate(count=1000, seed=0, min_length=0)
    assert "we" in model.generate("we", count=1000, seed=0)


def test_texts_may_be_empty_if_some_were_in_training():
    tokenizer = ag.read(["we like tea"]).tokenizer
    model = ag.KneserNey.train(tokenizer.texts(["we like tea", "", "tea", ""]), order=2)
    assert "" in model.generate(count=50, seed=0)


def test_whole_sequences_are_the_short_ones_in_proportion():
    model = ag.Additive.train(["a a a a b", "a b", "b"], order=2, k=0)
    texts = model.generate(count=4000, seed=0, max_length=3, whole=True)
    possible = ["b", "a b", "a a b"]
    assert set(texts) == set(possible)
    expected = np.exp(model.score(possible))
    shares = [texts.count(text) / len(texts) for text in possible]
    assert shares == pytest.approx(expected / expected.sum(), abs=0.025)
    assert model.generate(seed=0, max_length=3, whole=True) == texts[0]


def test_limits_that_nothing_meets_are_refused(monkeypatch):
    monkeypatch.setattr(generation, "HOPELESS_FAILURES", 50)
    model = ag.Additive.train(["a b c"], order=2, k=0)
    with pytest.raises(ag.OptionError, match="max_length=2"):
        model.generate(max_length=2, whole=True)
    with pytest.raises(ag.OptionError, match="max_copy=5"):
        model.generate(max_copy=5, corpus=["a b c"])


def test_tokens_that_hold_spaces_come_back_as_lists(run, tmp_path):
    model = ag.Additive.train([["open case", "close case"]], order=2, k=0)
    assert model.generate(tokens=True) == ["open case", "close case"]
    assert model.generate(["no such", "open case"], count=1, tokens=True) == [
        ["no such", "open case", "close case"]
    ]
    model.save(tmp_path / "m.anygram")
    _, out, _ = run("generate", tmp_path / "m.anygram", "--tokens")
    assert json.loads(out) == ["open case", "close case"]


def test_the_prompt_stays_as_written(model):
    for prompt in "The  Qqq", "The  Qqq ":
        assert model.generate(prompt, seed=0, min_length=1).startswith("The  Qqq ")
    assert model.generate(["qqq", "the"], max_length=0) == "qqq the"
    for unit in "char", "byte":
        assert ag.Additive.train(["ab cd"], 2, k=0, unit=unit).generate("ab ") == "ab cd"
    prose = ag.Additive.train(["Well, he said."], 2, k=0, unit="prose")
    assert prose.generate("Well") == "Well, he said."


QUOTED = [
    '"Come in. It is late," said he.',
    'She said, "No. It is not."',
    '"Yes."',
    "It is (not) so.",
]


def test_prose_has_its_marks_matched_and_still_copies_nothing():
    model = ag.VPYLM.train(QUOTED * 3, unit="prose")
    assert "“Yes.”" in model.generate(count=500, seed=0)
    for text in model.generate(count=500, seed=0, max_copy=20):
        assert text
        assert re.sub("[“”]", '"', text) not in QUOTED
        assert text.count("“") == text.count("”")
        assert text.count("(") == text.count(")")


def test_a_tune_goes_on_in_pitches_and_is_saved_as_midi(run, tmp_path):
    pytest.importorskip("symusic")
    model = ag.Additive.train(["60 62 66 65"], order=2, k=0, unit="midi", intervals=True)
    assert model.generate("70 72") == "70 72 76 75"
    model.save(tmp_path / "m.anygram")
    assert run("generate", tmp_path / "m.anygram", "70 72", "-o", tmp_path / "tune.mid")[0] == 0
    tune = ag.read(tmp_path / "tune.mid")
    assert tune.tokenizer.decode(tune.ids) == "70 72 76 75"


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
