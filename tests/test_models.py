"""What every kind of model does alike."""

import copy
import pickle
from functools import cache

import numpy as np
import pytest

import anygram as ag
from anygram._core.predict.bare import conditionals
from anygram.symbols import BREAK, END, START, UNKNOWN

KINDS = [
    "kn", "pruned kn", "additive", "hpylm", "vpylm", "bounded vpylm", "aggregate", "recommended",
    "accurate", "mixture", "arpa",
]  # fmt: skip


@pytest.fixture(scope="module")
def trained(english, tmp_path_factory):
    corpus, valid = ag.read(english[0][:2500]), english[1][:200]

    def imported():
        path = tmp_path_factory.mktemp("arpa") / "model.arpa"
        trained("kn").save(path)
        return ag.load(path)

    makers = {
        "kn": lambda: ag.KneserNey.train(corpus),
        "pruned kn": lambda: ag.KneserNey.train(corpus, 4, prune=(0, 0, 1)),
        "additive": lambda: ag.Additive.train(corpus, 3, k=0.1),
        "hpylm": lambda: ag.HPYLM.train(corpus, 4, sweeps=4),
        "vpylm": lambda: ag.VPYLM.train(corpus, sweeps=4),
        "bounded vpylm": lambda: ag.VPYLM.train(corpus, 4, sweeps=4),
        "aggregate": lambda: ag.Aggregate.train(corpus, 8, 5),
        "recommended": lambda: ag.train(corpus),
        "accurate": lambda: ag.train(corpus, preset="accurate"),
        "mixture": lambda: ag.Mixture.fit(
            [trained("vpylm"), ag.KneserNey.train(english[0][2500:3000], 3)], valid
        ),
        "arpa": imported,
    }
    trained = cache(lambda kind: makers[kind]())
    return trained


@pytest.fixture(params=KINDS)
def model(request, trained):
    return trained(request.param)


@pytest.fixture(scope="module")
def texts(english):
    """Seen lines, new lines, unknown words and a blank."""
    return [*english[0][40:50], *english[1][:15], "qqq the zzz zzz of", "the <unk> is", ""]


def test_the_measures_are_those_worked_out_by_hand():
    model = ag.Additive.train(["a a b"], order=1, k=1)  # counts plus one: a 3, b 2, </s> 2, <unk> 1
    found = model.evaluate(["a zzz b"])
    known = 3 / 8 * 2 / 8 * 2 / 8
    assert (found.symbols, found.oov) == (4, 1)
    assert found.perplexity == pytest.approx((known / 8) ** (-1 / 4))
    assert found.perplexity_excluding_oov == pytest.approx(known ** (-1 / 3))
    assert found.bits_per_symbol == pytest.approx(-np.log2(known / 8) / 4)


@pytest.mark.parametrize("length", [2, 3, 5])
def test_bare_ngrams_that_end_alike_score_as_each_does_alone(model, english, length):
    ids = model.tokenizer.corpus([*english[0][:25], *english[1][:10], "the zzz is"]).ids
    ngrams = np.lib.stride_tricks.sliding_window_view(ids, length)
    ngrams = ngrams[(ngrams[:, 1:] != START).all(axis=1)]
    ngrams = ngrams[np.lexsort(ngrams[:, :-1].T)]
    alone = [model.predictor.distribution(np.uint32([BREAK, *row[:-1]]))[row[-1]] for row in ngrams]
    np.testing.assert_allclose(conditionals(model.predictor, ngrams), alone, rtol=1e-4)


def test_the_presets_are_tested_with_all_their_parts(trained):
    assert trained("recommended").parts
    assert (
        trained("accurate").parts[0].settings["width"]
        > trained("recommended").parts[0].settings["width"]
    )


@pytest.mark.parametrize("start", [True, False])
def test_distributions_sum_to_one(model, texts, english, start):
    seen = english[0][45].split()
    prefixes = [seen[:length] for length in range(len(seen))]
    for context in [*texts, *prefixes, " ".join(english[0][:200]), "the " * 3000, "qqq " * 400]:
        mass = model.distribution(context, start=start)
        assert mass.shape == (len(model.vocabulary),)
        assert mass.sum() == pytest.approx(1, abs=1e-5)
        assert mass[START] < 1e-90
        assert np.delete(mass, START).min() > 0


def test_a_score_is_the_sum_over_distributions(model, texts):
    for text in texts:
        words = text.split()
        ids = [*model.vocabulary.ids(words), END]
        expected = sum(np.log(model.distribution(words[:i])[id_]) for i, id_ in enumerate(ids))
        assert model.score(text) == pytest.approx(expected, rel=1e-6)


def test_a_batch_scores_as_its_texts_do(model, texts, tmp_path):
    singles = [model.score(text) for text in texts]
    assert all(type(score) is float for score in singles)
    np.testing.assert_allclose(model.score(texts), singles, rtol=1e-9)
    np.testing.assert_allclose([model.score(tuple(text.split())) for text in texts], singles)
    (tmp_path / "texts.txt").write_text("\n".join(texts) + "\n", "utf-8")
    np.testing.assert_allclose(model.score(tmp_path / "texts.txt"), singles, rtol=1e-9)
    assert model.score([]).shape == (0,)


def test_a_newline_sums(model, english):
    for lines in english[1][:2], english[1][:300]:
        assert model.score("\n".join(lines)) == pytest.approx(model.score(lines).sum(), rel=1e-9)


def test_evaluation_follows_from_the_scores(model, english):
    lines = english[1][:100]
    words = " ".join(lines).split()
    result = model.evaluate(lines)
    assert result.symbols == len(words) + len(lines)
    assert result.oov == sum(word not in model.vocabulary for word in words) > 0
    assert result.perplexity == pytest.approx(np.exp(-model.score(lines).sum() / result.symbols))
    assert 2**result.bits_per_symbol == pytest.approx(model.perplexity(lines))
    assert 1 < result.perplexity_excluding_oov < result.perplexity


def test_predictions_are_the_top_of_the_distribution(model):
    mass, best = model.distribution("if the"), model.predict("if the", top=7)
    assert [p for _, p in best] == pytest.approx(
        np.sort(mass)[::-1][:7], rel=1e-6
    )  # a base works in floats
    for word, p in best:
        assert mass[model.vocabulary.index(word)] == pytest.approx(p, rel=1e-6)


def test_threads_do_not_change_scores(model, english):
    lines = english[1] * 14
    assert sum(len(line.split()) for line in lines) > 1 << 16
    np.testing.assert_array_equal(model.score(lines, threads=1), model.score(lines, threads=3))
    assert model.evaluate(lines, threads=1) == model.evaluate(lines, threads=3)


def test_unknown_words_score_as_unk(model):
    assert model.distribution("the")[UNKNOWN] > 0
    assert model.score("the qqq is") == model.score("the <unk> is") > -np.inf


def facts(info):
    """All but whether the training text is attached."""
    own = {name: value for name, value in info.items() if not name.startswith("holds")}
    return own | {"parts": list(map(facts, info.get("parts", ())))}


def test_the_text_is_saved_only_on_request(trained, english, tmp_path):
    model, options = trained("vpylm"), {"count": 20, "seed": 0, "max_copy": 2}
    expected = model.generate(**options)
    model.save(tmp_path / "bare.anygram")
    model.save(tmp_path / "whole.anygram", keep_text=True)
    bare, whole = ag.load(tmp_path / "bare.anygram"), ag.load(tmp_path / "whole.anygram")
    assert whole.info()["holds_text"]
    assert whole.generate(**options) == expected
    assert bare.generate(corpus=english[0][:2500], **options) == expected
    seen = english[0][:5]
    left_out = bare.orders(seen, leave_out=True, corpus=english[0][:2500]).expected
    np.testing.assert_array_equal(left_out, model.orders(seen, leave_out=True).expected)
    for call in lambda: bare.generate(**options), lambda: bare.orders(seen, leave_out=True):
        with pytest.raises(ag.OptionError, match=r"corpus=.*keep_text"):
            call()


def test_quantizing_says_what_it_cost(trained, english, tmp_path):
    model, held = trained("kn"), english[1][:200]
    cost = model.save(tmp_path / "small.anygram", quantize=8, text=held)
    change = ag.load(tmp_path / "small.anygram").perplexity(held) / model.perplexity(held) - 1
    assert cost.perplexity_change == pytest.approx(change, abs=1e-6)
    assert cost.bytes_after < cost.bytes_before
    assert 0 < model.save(tmp_path / "small.anygram", quantize=8).error < 0.1


def test_with_tokenizer_leaves_the_model_as_it_was(trained):
    model = trained("mixture")
    normalising = model.with_tokenizer(normalize="ccnet")
    assert normalising.score("The Válue") == model.score("the value") != model.score("The Válue")
    assert pickle.loads(pickle.dumps(normalising)).score("The Válue") == model.score("the value")


def test_saving_pickling_and_copying_change_nothing(model, texts, tmp_path):
    model.save(tmp_path / "first.anygram")
    loaded = ag.load(str(tmp_path / "first.anygram"))
    pickled = [pickle.loads(pickle.dumps(original)) for original in (model, loaded)]
    for twin in loaded, *pickled, copy.deepcopy(model):
        assert (type(twin), repr(twin), facts(twin.info())) == (
            type(model),
            repr(model),
            facts(model.info()),
        )
        assert not twin.info()["holds_text"]
        assert twin.vocabulary == model.vocabulary
        np.testing.assert_array_equal(twin.score(texts), model.score(texts))
        np.testing.assert_array_equal(twin.distribution("of the"), model.distribution("of the"))
    loaded.save(tmp_path / "second.anygram")
    assert (tmp_path / "second.anygram").read_bytes() == (tmp_path / "first.anygram").read_bytes()


def test_a_model_cannot_be_changed(model):
    assert not any(array.flags.writeable for array in model.arrays.values())
    with pytest.raises(TypeError):
        model.settings["order"] = 1


def test_repr_is_one_line_that_names_the_model(model):
    assert repr(model).startswith(f"{type(model).__name__}(")
    assert "unit='word', vocabulary=" in repr(model)
    assert "\n" not in repr(model)


def test_the_safetensors_library_opens_the_file(model, tmp_path):
    library = pytest.importorskip("safetensors.numpy")
    model.save(tmp_path / "model.anygram")
    stored = list(library.load_file(tmp_path / "model.anygram").values())
    assert stored
    for array in model.stored()[1].values():
        assert any(np.array_equal(array, other) for other in stored)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.score(None),
        lambda model: model.score(3.5),
        lambda model: model.score(["a", None]),
        lambda model: model.score(["a"], threads=0),
        lambda model: model.score("a", adapt="always"),
        lambda model: model.distribution(None),
        lambda model: model.predict("a", top=0),
        lambda model: model.predict("a", top=float("nan")),
        lambda model: model.evaluate([]),
        lambda model: model.evaluate(["", " "]),
        lambda model: model.perplexity("no such file.txt"),
    ],
)
def test_mistaken_calls_are_refused(trained, call):
    with pytest.raises(ag.AnygramError):
        call(trained("kn"))
