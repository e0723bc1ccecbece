import numpy as np
import pytest
from reference.mixing import view_distribution

import anygram as ag
from anygram._core.predict import view
from anygram.models.view import View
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
    masses, classes = rng.random(len(classes)), classes.astype(np.uint32)
    shares = masses / np.bincount(classes, masses)[classes]
    arrays = {"contexts": classes, "targets": classes, "shares": shares}
    return View(words.tokenizer, {"gap": gap}, arrays, [part])


@pytest.mark.parametrize(("classes", "gap"), [(False, 0), (False, 2), (True, 0), (True, 1)])
def test_scores_and_distributions_match_the_reference(words, ids, classes, gap):
    model = class_view(words, gap) if classes else View(words.tokenizer, {"gap": gap}, {}, [words])
    scored = np.empty(len(ids))
    model.predictor.probabilities(ids, 0, scored)
    for i in [*range(1, 60), *range(2040, 2060), len(ids) - 1]:
        wanted = view_distribution(model.parts[0].predictor, ids[:i], **model.arrays, gap=gap)
        assert wanted.sum() == pytest.approx(1, abs=1e-5)
        np.testing.assert_allclose(model.predictor.distribution(ids[:i]), wanted, rtol=1e-12)
        assert scored[i] == pytest.approx(1 if ids[i] in (START, BREAK) else wanted[ids[i]])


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
