import pickle
import subprocess
import sys

import numpy as np
import pytest

import anygram as ag
from anygram.analysis.folds import assign_folds
from anygram.errors import FormatError, InputError, OptionError


@pytest.fixture(scope="module")
def samples(english):
    """Lines of English, forwards and backwards: only the order of the letters tells them apart."""
    lines = [line for line in english[0] if len(line) > 50][:120]
    return lines[:80] + [line[::-1] for line in lines[80:]], ["forward"] * 80 + ["backward"] * 40


@pytest.fixture(scope="module")
def fitted(samples):
    return ag.Classifier("kn", order=3, unit="char").fit(*samples)


def test_probabilities_follow_bayes_rule(fitted, samples):
    texts, labels = map(np.array, samples)
    assert fitted.classes_.tolist() == ["backward", "forward"]
    queries, vocabulary = ["the", "eht", "a\nb", ""], ag.read(samples[0], unit="char").vocabulary
    joint = []
    for label in fitted.classes_:
        model = ag.KneserNey.train(texts[labels == label], 3, unit="char", vocabulary=vocabulary)
        joint.append(np.exp(model.score(queries)) * np.mean(labels == label))
    np.testing.assert_allclose(fitted.predict_proba(queries), (joint / np.sum(joint, 0)).T)
    assert fitted.predict(["of the object", "tcejbo eht fo"]).tolist() == ["forward", "backward"]
    assert fitted.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("priors", "wanted"),
    [("counts", [2 / 3, 1 / 3]), ("uniform", [0.5, 0.5]), ({3: 1, 7: 4}, [0.2, 0.8])],
)
def test_priors_decide_when_no_model_allows_a_text(priors, wanted):
    classifier = ag.Classifier("additive", k=0, priors=priors).fit(["a", "a", "b"], [3, 3, 7])
    np.testing.assert_allclose(classifier.predict_proba(["a b", "b"]), [wanted, [0, 1]])
    assert classifier.predict(["a", "b"]).tolist() == [3, 7]


def test_a_fragment_neither_begins_nor_ends_a_sequence():
    classifier = ag.Classifier("additive", unit="char", fragments=True).fit(["abc", "cab"], [0, 1])
    for model, value in zip(classifier.models_, classifier.log_likelihood(["ab"])[0], strict=True):
        wanted = 1
        for context, symbol in ("", "a"), ("a", "b"):
            mass = model.distribution(context, start=False)
            wanted *= mass[model.vocabulary.index(symbol)] / (1 - mass[2])
        assert value == pytest.approx(np.log(wanted))


def test_samples_of_every_kind(tmp_path):
    texts, labels = ["1 1 2", "", "1 2 1", "3 3 4", "4 3"], [0, 0, 0, 1, 1]
    paths = [tmp_path / f"{i}.txt" for i in range(5)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"{text}\n{text}")
    tokens = [text.split() for text in texts]
    arrays = [np.array(row, int) for row in tokens]
    for given in texts, tuple(texts), np.array(texts), tokens, arrays, paths:
        assert ag.Classifier("kn", order=2).fit(given, labels).score(given, labels) == 1
    corpus = ag.read(texts)
    classifier = ag.Classifier("kn", order=2).fit(corpus, [True, True, False, False])
    assert classifier.predict(corpus).tolist() == [True, True, False, False]
    assert classifier.predict(paths[3]).tolist() == [False, False]


def test_saving_and_pickling(fitted, samples, tmp_path):
    fitted.save(tmp_path / "saved.anygram")
    for copy in ag.Classifier.load(tmp_path / "saved.anygram"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(copy.classes_, fitted.classes_)
        wanted = fitted.predict_log_proba(samples[0])
        np.testing.assert_array_equal(copy.predict_log_proba(samples[0]), wanted)
    with pytest.raises(OptionError, match=r"Classifier\.load"):
        ag.load(tmp_path / "saved.anygram").predict(["text"])
    fitted.models_[0].save(tmp_path / "model.anygram")
    with pytest.raises(FormatError, match="not a classifier"):
        ag.Classifier.load(tmp_path / "model.anygram")


def test_many_integer_labels_are_saved(tmp_path):
    texts = [f"w{i} w{i}" for i in range(70)]
    ag.Classifier("additive", fragments=True).fit(texts, range(70)).save(tmp_path / "many.anygram")
    loaded = ag.Classifier.load(tmp_path / "many.anygram")
    assert loaded.fragments
    assert loaded.predict(texts).tolist() == list(range(70))


def test_inside_scikit_learn(samples):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.base import clone, is_classifier
    from sklearn.pipeline import make_pipeline

    classifier = ag.Classifier(ag.KneserNey, order=3, unit="char")
    assert is_classifier(classifier)
    assert repr(clone(classifier)) == "Classifier(model=KneserNey, order=3, unit='char')"
    for scoring in None, "roc_auc":
        pipeline = make_pipeline(classifier)
        assert selection.cross_val_score(pipeline, *samples, cv=3, scoring=scoring).min() > 0.9
    search = selection.GridSearchCV(ag.Classifier("kn", unit="char"), {"order": [1, 3]}, cv=2)
    assert search.fit(*samples).best_params_ == {"order": 3}


def test_scikit_learn_is_not_imported():
    program = (
        "import sys, anygram; anygram.Classifier('kn').fit(['a', 'b'], [0, 1]).predict(['a']);"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["a", "b"], [0], "2 samples but 1 labels"),
        (["a", "b"], [0, 0], "two labels"),
        (["a", "b"], [0, "x"], "all strings"),
        (["a", "b"], [0, float("nan")], "missing"),
        (["a", "b"], None, "list of labels"),
        (["a", ""], [0, 1], "blank"),
        ("ab", [0, 1], "in a list"),
        ({"a": 0, "b": 1}, [0, 1], "table"),
    ],
)
def test_bad_samples_are_refused(texts, labels, message):
    with pytest.raises(InputError, match=message):
        ag.Classifier("kn").fit(texts, labels)


def test_bad_options_are_refused():
    with pytest.raises(OptionError, match="fit first"):
        ag.Classifier().predict(["a"])
    for priors in "equal", {0: 1}, {0: 1, 1: 0}, [1, 1]:
        with pytest.raises(OptionError, match="prior"):
            ag.Classifier("kn", priors=priors).fit(["a", "b"], [0, 1])


def test_the_commands(samples, run, tmp_path):
    forward, backward, saved = (tmp_path / name for name in ("fore.txt", "b.txt", "c.anygram"))
    forward.write_text("\n".join(samples[0][:80]), encoding="utf-8")
    backward.write_text("\n".join(samples[0][80:]), encoding="utf-8")
    training = forward, f"+back={backward}", "--model", "kn", "--order", 3, "--unit", "char"
    assert run("classify", "train", *training, "-o", saved)[0] == 0
    (tmp_path / "new.txt").write_text("of the object\n\ntcejbo eht fo\n")
    rows = [
        row.split("\t")
        for row in run("classify", "predict", saved, tmp_path / "new.txt")[1].splitlines()
    ]
    assert (rows[0], rows[1][0], rows[3][0]) == (["label", "'+back", "fore"], "fore", "'+back")
    assert float(rows[1][2]) > 0.99
    assert len(run("classify", "predict", saved, forward, backward, "--files")[1].splitlines()) == 3
    assert float(run("classify", "folds", *training, "-k", 3)[1].split()[-1]) > 0.9
    status, _, error = run("classify", "train", forward, "-o", saved)
    assert (status, "two labels" in error) == (1, True)


def test_protein_fragments_have_half_the_errors_of_an_order_1_model(data):
    families = ["fn3", "globins45", "gp120"]
    corpus = ag.read([data / "bio" / f"{family}.fa" for family in families])
    proteins = np.array(corpus.tokenizer.decode(corpus.ids).split("\n"))
    labels = np.repeat(families, np.diff(corpus.offsets.searchsorted(corpus.rows)))
    folds = assign_folds(np.arange(len(labels)), 5, strata=labels)

    def errors(model, **options):
        classifier, wrong = ag.Classifier(model, unit="protein", fragments=True, **options), 0
        for held in folds == np.arange(5)[:, None]:
            classifier.fit(proteins[~held], labels[~held])
            for protein, label in zip(proteins[held], labels[held], strict=True):
                pieces = [protein[i : i + 50] for i in range(0, len(protein) - 49, 10)]
                wrong += np.count_nonzero(classifier.predict(pieces) != label)
        return wrong

    assert errors("recommended") <= errors("additive", order=1) / 2
