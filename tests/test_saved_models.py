"""Models that a release saved must open, whole, in every later one."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram import kenlm
from anygram.formats.native import VERSION
from anygram.models.loading import KINDS

FOLDER = Path(__file__).parent / "models"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.anygram")), ids=lambda path: path.stem)
def test_a_saved_model_scores_as_it_did(path):
    own = path.with_suffix(".json")
    shared = json.loads(path.with_name("scores.json").read_text())
    expected = json.loads(own.read_text()) if own.exists() else shared[path.stem]
    model = ag.load(path)
    np.testing.assert_allclose(model.score(list(expected)), list(expected.values()), rtol=1e-5)
    assert model.distribution("the old").sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("1/*.anygram")), ids=lambda path: path.stem)
def test_an_old_model_saved_again_scores_as_it_did(path, tmp_path):
    model = ag.load(path)
    texts = model.generate(count=30, seed=0, max_length=30)
    model.save(tmp_path / "again.anygram")
    again = ag.load(tmp_path / "again.anygram")
    np.testing.assert_array_equal(again.score(texts), model.score(texts))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.anygram")), ids=lambda path: path.stem)
def test_a_decoder_forgets_nothing_that_a_saved_model_needs(path):
    model, stepper = ag.load(path), kenlm.Model(path)
    for tokens in model.generate(count=100, seed=0, max_length=60, tokens=True):
        ids = model.tokenizer.corpus([tokens]).ids
        state = stepper.start(True)
        total = stepper._symbols(state, (ids[1:].tolist(), 0), state)[0]
        assert total * np.log(10) == pytest.approx(model.predictor.log_probability(ids), rel=1e-5)


def test_after_a_deep_match_in_an_old_tree_a_decoder_forgets_nothing():
    """Past eight symbols it may lack a context and yet hold that context with one more symbol."""
    stepper = kenlm.Model(FOLDER / "1/characters.anygram")
    model = stepper.model
    seen = model.tokenizer.texts(model.generate(temperature=0)).ids[2:-1].tolist()
    ids = [*seen[::-1], *seen[:14]]
    state = kenlm.State.of(ids[:-1])
    stepper._symbols(state, (ids[-1:], 0), state)
    assert len(state) == len(ids) > 28


def test_an_old_back_off_model_keeps_what_it_listed_for_the_start():
    scores = [score for score, *_ in kenlm.Model(FOLDER / "1/backoff.anygram").full_scores("<s>")]
    assert scores[0] < -99


def test_the_old_accurate_model_has_a_gate_and_every_kind_of_view():
    model = ag.load(FOLDER / "1" / "accurate.anygram")
    assert model.by_context
    views = [(part.settings["gap"], len(part.arrays)) for part in model.parts[1:]]
    assert views == [(1, 0), (0, 3), (0, 1)]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.anygram")), ids=lambda path: path.stem)
def test_info_says_what_a_file_holds_and_nothing_internal(path, run):
    status, shown, _ = run("info", path)
    assert status == 0
    assert f"{path.stat().st_size:,} bytes" in shown
    assert ("its training text, word for word" in shown) == ag.load(path).info()["holds_text"]
    internals = r"root|tail_pass|leaf_depth|logarithmic|start_log10|\b(tree|gate)\b"
    assert not re.search(internals, shown + run("info", path, "--json")[1])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/classifier")))
def test_a_saved_classifier_predicts_as_it_did(path):
    texts = ["the old miller mends the boat", "nobody wrote this"]
    assert list(ag.Classifier.load(path).predict(texts)) == ["a", "b"]


def test_the_current_format_has_a_file_of_every_kind():
    files = [path for path in (FOLDER / str(VERSION)).iterdir() if path.suffix != ".json"]
    assert {ag.load(path).kind for path in files} | {"view"} == set(KINDS)  # none is made now
