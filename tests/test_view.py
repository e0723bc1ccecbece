import numpy as np
import pytest
from reference.mixing import view_distribution, viewed_context

import anygram as ag
from anygram._core.predict import view
from anygram.models.view import View, history, shares_within
from anygram.symbols import BREAK, START


@pytest.fixture(scope="module")
def words(english):
    return ag.KneserNey.train(english[0][:800], order=3)


@pytest.fixture(scope="module")
def ids(words, english):
    """Several batches of ids, with breaks and one long sequence."""
    ids = words.tokenizer.corpus([*english[1][:150], " ".join(english[1][:200])]).ids.copy()
    ids[[5, 6, 40, 2048]] = BREAK
    return ids


def class_view(words, gap):
    rng = np.random.default_rng(0)
    part = ag.KneserNey.train(list(rng.zipf(1.5, (300, 12)) % 9), order=3)
    classes = rng.integers(3, len(part.vocabulary), len(words.vocabulary))
    classes[:3] = 0, 1, 2
    shares = shares_within(classes, rng.random(len(classes)))
    return View.of(part, words.tokenizer, contexts=classes, targets=classes, shares=shares, gap=gap)


@pytest.mark.parametrize(("classes", "gap"), [(False, 0), (False, 2), (True, 0), (True, 1)])
def test_scores_and_distributions_match_the_reference(words, ids, classes, gap):
    model = class_view(words, gap) if classes else View.of(words, gap=gap)
    scored = np.empty(len(ids))
    model.predictor.probabilities(ids, 0, scored)
    for i in [*range(1, 60), *range(2040, 2060), len(ids) - 1]:
        wanted = view_distribution(model.parts[0].predictor, ids[:i], **model.arrays, gap=gap)
        assert wanted.sum() == pytest.approx(1, abs=1e-5)
        np.testing.assert_allclose(model.predictor.distribution(ids[:i]), wanted, rtol=1e-12)
        assert scored[i] == pytest.approx(1 if ids[i] in (START, BREAK) else wanted[ids[i]])


@pytest.mark.parametrize("gap", [0, 1, 3])
def test_history_holds_each_position_s_context(words, ids, gap):
    contexts = class_view(words, 0).arrays["contexts"]
    shifted = history(ids, contexts, gap)
    assert (shifted[ids == START] == START).all()
    for i in range(1, 120):
        wanted = viewed_context(ids[:i], contexts, gap)
        np.testing.assert_array_equal(shifted[i - len(wanted) : i], wanted)


def test_a_view_saves_and_loads(words, english, tmp_path):
    model = class_view(words, 1)
    model.save(tmp_path / "view.anygram")
    assert ag.load(tmp_path / "view.anygram").evaluate(english[1]) == model.evaluate(english[1])


def test_maps_that_do_not_fit_are_refused(words):
    size = len(words.vocabulary)
    same, shares = np.arange(size, dtype=np.uint32), np.ones(size)
    for arguments in [
        (size + 1,),
        (size, same[:-1]),
        (size, same + 1),
        (size, same[::-1].copy()),
        (size, None, same),
        (size, None, same, shares[:-1]),
        (size, None, None, None, -1),
        (size, None, None, None, 255),
    ]:
        with pytest.raises(ValueError, match=r"map|gap"):
            view.View(words.predictor, *arguments)
    with pytest.raises(ValueError, match="outside"):
        history(np.array([START, size], np.uint32), same)
