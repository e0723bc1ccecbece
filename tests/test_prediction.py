"""Ranked predictions, against a sort of the whole distribution."""

import json
import pickle
from collections import deque

import numpy as np
import pytest
from test_inspection import KINDS, models  # noqa: F401

import anygram as ag

LOG = [["open case", "check", "close case"]] * 3 + [["open case", "close case"]]


def sorted_distribution(model, context, top, start=True):
    mass = model.distribution(context, start=start)
    return np.sort(mass[mass > 0])[::-1][:top]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("top", "start"), [(1, True), (12, False), (300, True)])
def test_a_batch_gets_the_likeliest(english, models, kind, top, start):  # noqa: F811
    model = models[kind]
    contexts = [" ".join(line.split()[: i % 7]) for i, line in enumerate(english[1][:40])]
    symbols, probabilities = model.predict_batch(contexts, top, start=start)
    for context, names, masses in zip(contexts, symbols, probabilities, strict=True):
        expected = sorted_distribution(model, context, top, start)
        assert masses[: len(expected)] == pytest.approx(expected, rel=1e-4)
        ids = model.vocabulary.ids(names[: len(expected)])
        assert len(set(ids)) == len(ids)
        assert model.distribution(context, start=start)[ids] == pytest.approx(expected, rel=1e-4)


def test_a_list_of_tokens_is_one_context_and_a_list_of_texts_a_batch(tmp_path):
    words = ag.Additive.train(["a b c", "a c"], order=2, k=0)
    after_b, after_c = [("c", 1.0)], [("</s>", 1.0)]
    (tmp_path / "contexts.txt").write_text("a b\nc\n")
    assert words.predict(["a", "b"]) == words.predict(deque("ab")) == after_b
    for batch in ["a b", "c"], [["a", "b"], ["c"]], [("a", "b"), ("c",)], tmp_path / "contexts.txt":
        assert words.predict(batch) == [after_b, after_c]
    assert words.predict_batch(["b", "c"], 2).symbols.tolist() == [["c", None], ["</s>", None]]
    assert words.predict_batch([], 2).symbols.shape == (0, 2)
    events = ag.Additive.train(LOG, order=2, k=0)
    assert events.predict(["open case"], 1) == [("check", pytest.approx(0.75))]


def test_a_context_of_characters_keeps_its_last_space():
    model = ag.Additive.train(["ab cd"], order=2, k=0, unit="char")
    assert model.predict_batch(["ab ", "ab"], 1).symbols.tolist() == [["c"], [" "]]


def test_accuracy_counts_ends_and_never_an_unknown_symbol():
    model = ag.Additive.train(LOG, order=2, k=0.01)
    result = model.evaluate([["open case", "close case"], ["no such"]], top=(1, 99))
    assert result.symbols == 5
    assert result.accuracy == {1: 2 / 5, 99: 4 / 5}
    assert pickle.loads(pickle.dumps(result)).accuracy == result.accuracy
    assert result == model.evaluate([["open case", "close case"], ["no such"]])


@pytest.mark.parametrize("options", [{"top": 0}, {"top": []}, {"top": 1, "adapt": "sequence"}])
def test_bad_options(options):
    with pytest.raises(ag.OptionError, match="top"):
        ag.Additive.train(LOG).evaluate(LOG, **options)


def test_a_long_table_is_ranked_by_its_groups(run, tmp_path):
    ag.Additive.train(LOG, order=2, k=0.01).save(tmp_path / "m.anygram")
    rows = ["case,time,event", "7,3,close case", "7,1,open case", "7,2,check"]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    columns = "--field", "event", "--group", "case", "--sort", "time"
    _, out, _ = run("eval", tmp_path / "m.anygram", tmp_path / "log.csv", *columns, "--top", 1)
    assert "100.00%" in out


def test_the_command(run, tmp_path):
    ag.Additive.train(["a b", "a b", "a c"], order=2, k=0.1).save(tmp_path / "m.anygram")
    (tmp_path / "test.txt").write_text("a c\n")
    arguments = "eval", tmp_path / "m.anygram", tmp_path / "test.txt", "--top", "1,2"
    assert "66.67%" in run(*arguments)[1]
    assert json.loads(run(*arguments, "--json")[1])["top_2_accuracy"] == 1


@pytest.mark.parametrize("kind", ["kn", "vpylm", "aggregate"])
def test_contexts_that_end_alike_are_told_apart(english, models, kind):  # noqa: F811
    words = max(english[0][:200], key=len).split()[:12]
    texts = [" ".join(words[first:last]) for first in range(12) for last in (first, 11, 12)] * 2
    model = models[kind]
    assert model.predict_batch(texts, 3).pairs() == [model.predict(text, 3) for text in texts]
