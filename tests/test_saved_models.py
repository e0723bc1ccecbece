"""Models that a release saved must open, whole, in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram.formats.native import VERSION
from anygram.models.loading import KINDS

FOLDER = Path(__file__).parent / "models"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.anygram")), ids=lambda path: path.stem)
def test_a_saved_model_scores_as_it_did(path):
    expected = json.loads(path.with_name("scores.json").read_text())[path.stem]
    model = ag.load(path)
    np.testing.assert_allclose(model.score(list(expected)), list(expected.values()), rtol=1e-5)
    assert model.distribution("the old").sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/classifier")))
def test_a_saved_classifier_predicts_as_it_did(path):
    texts = ["the old miller mends the boat", "nobody wrote this"]
    assert list(ag.Classifier.load(path).predict(texts)) == ["a", "b"]


def test_the_current_format_has_a_file_of_every_kind():
    files = [path for path in (FOLDER / str(VERSION)).iterdir() if path.suffix != ".json"]
    assert {ag.load(path).kind for path in files} == set(KINDS)
