import csv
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
    assert [row[0] for row in rows] == ["label", "fore", "", "'+back"]
    assert rows[0][1:] == [
        *("'+back", "fore", "log_likelihood_+back", "log_likelihood_fore", "perplexity")
    ]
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


def other_strand(read):
    return read.translate(str.maketrans("ACGT", "TGCA"))[::-1]


@pytest.fixture(scope="module")
def genomes():
    """Two genomes that only memory tells apart, the second in 200 contigs; and reads of each."""
    rng = np.random.default_rng(0)
    whole = ["".join(rng.choice(list("ACGT"), 8000)) for _ in range(2)]
    contigs = [whole[1][i : i + 40] for i in range(0, 8000, 40)]
    reads = [genome[i : i + 30] for genome in whole for i in range(5, 8000, 400)]
    fitted = ag.Classifier("kn", order=12, unit="dna").fit({"a": whole[:1], "b": contigs})
    return fitted, reads, ["a"] * 20 + ["b"] * 20


def test_reads_are_fragments_of_either_strand_with_equal_priors(genomes):
    classifier, reads, labels = genomes
    reads = [*reads[:-1], reads[-1][:25] + "NA"]
    turned = list(map(other_strand, reads))
    assert classifier.class_prior_.tolist() == [0.5, 0.5]
    assert classifier.score(reads, labels) == classifier.score(turned, labels) == 1
    single = pickle.loads(pickle.dumps(classifier)).set_params(one_strand=True, fragments=True)
    mean = (np.exp(single.log_likelihood(reads)) + np.exp(single.log_likelihood(turned))) / 2
    np.testing.assert_allclose(classifier.log_likelihood(reads), np.log(mean))
    assert single.score(turned, labels) < 0.8


def test_a_file_scores_the_strands_that_it_did_when_saved(genomes, tmp_path):
    classifier, reads, _ = genomes
    classifier.save(tmp_path / "new.anygram")
    loaded = ag.Classifier.load(tmp_path / "new.anygram")
    np.testing.assert_allclose(loaded.log_likelihood(reads), classifier.log_likelihood(reads), 1e-2)
    stored = ag.load(tmp_path / "new.anygram")
    settings = {"labels": ["a", "b"], "priors": [0.5, 0.5], "fragments": False}
    type(stored)(stored.tokenizer, settings, {}, stored.parts).save(tmp_path / "old.anygram")
    old = ag.Classifier.load(tmp_path / "old.anygram")
    np.testing.assert_allclose(old.log_likelihood(reads)[:, 0], old.models_[0].score(reads))


def test_a_doubtful_read_gets_no_label(genomes):
    classifier, reads, _ = genomes
    given = [reads[0], "ACGGTCATTGACCATGCAAGTCGATTACGA", "NNN", "A"]
    assert classifier.classify(given, max_perplexity=3)["label"].tolist() == ["a", *[None] * 3]
    found = classifier.classify(given, min_probability=0.9)
    assert found["label"][[0, 2, 3]].tolist() == ["a", None, None]
    np.testing.assert_allclose(found["log_likelihood_b"], classifier.log_likelihood(given)[:, 1])
    assert found["perplexity"][0] == pytest.approx(np.exp(-found["log_likelihood_a"][0] / 30))
    with pytest.raises(OptionError, match="min_probability"):
        classifier.classify(given, min_probability=90)


def test_copies_do_not_flatter_the_folds():
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, rng.integers(0, 500, 40))) for _ in range(120)]
    labels = rng.integers(0, 2, 120).tolist()
    result = ag.Classifier("kn", order=3).cross_validate(texts * 2, labels * 2, 4)
    assert result.counts.sum() == 240
    assert result.accuracy < 0.7


@pytest.fixture
def sheet(samples, tmp_path):
    with open(tmp_path / "lines.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("id", "way", "line"), *zip(range(120), *samples[::-1], strict=True)]
        )
    return tmp_path / "lines.csv"


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
def test_a_table_trains_and_comes_back_with_labels(sheet, run, kind):
    saved, output = sheet.with_name("c.anygram"), sheet.with_name(f"out.{kind}")
    training = sheet, "--label", "way", "--model", "kn", "--order", 3, "--unit", "char"
    assert run("classify", "train", *training, "-o", saved)[0] == 0
    assert run("classify", "predict", saved, sheet, "--field", "line", "-o", output)[0] == 0
    rows = ag.Classifier.load(saved).classify(output, field="line", prefix="again_")
    assert rows["id"].tolist() == list(range(120))
    assert rows["label"].tolist() == rows["again_label"].tolist() == rows["way"].tolist()


def test_a_frame_trains_and_comes_back_with_labels(sheet, fitted, samples):
    frame = pytest.importorskip("pandas").read_csv(sheet, index_col="id")
    classifier = ag.Classifier("kn", order=3, unit="char", field="line").fit(frame, "way")
    labelled = classifier.classify(frame)
    assert labelled[frame.columns].equals(frame)
    np.testing.assert_allclose(labelled[classifier.classes_], fitted.predict_proba(samples[0]))
    assert classifier.score(frame, frame["way"]) == 1
    frame.loc[5, "way"] = None
    with pytest.raises(InputError, match=r"row 5.*needs a label"):
        classifier.fit(frame, "way")


def test_records_and_files_keep_their_names(genomes, tmp_path):
    classifier, reads, _ = genomes
    paths = [tmp_path / "one.fa", tmp_path / "two.fq"]
    paths[0].write_text(f">first\n{reads[0]}\n")
    paths[1].write_text(f"@second\n{reads[-1]}\n+\n{'I' * 30}\n")
    rows = classifier.classify(paths)
    assert (rows["name"].tolist(), rows["label"].tolist()) == (["first", "second"], ["a", "b"])
    for found in rows, classifier.classify(paths, files=True):
        assert found["file"].tolist() == list(map(str, paths))
