import gzip

import numpy as np
import pytest
from reference import aggregate as reference
from scipy.optimize import linear_sum_assignment

import anygram as ag
from anygram._core.train import exchange
from anygram.corpus.pairs import bigram_counts

PETS = [f"{a} {b} {c}" for a in ("the", "a") for b in ("cat", "dog") for c in ("runs", "sits")] * 9


def planted(transitions, skew, random):
    """200,000 words from 8 classes of 50. Word w is in class w // 50."""
    classes = np.empty((10_000, 20), int)
    classes[:, 0] = random.integers(8, size=len(classes))
    for t in range(1, 20):
        edges = transitions.cumsum(axis=1)[classes[:, t - 1], :-1]
        classes[:, t] = (random.random((len(classes), 1)) > edges).sum(axis=1)
    weights = np.arange(1.0, 51) ** -skew
    return ag.read(list(50 * classes + random.choice(50, classes.shape, p=weights / weights.sum())))


@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize("chain", ["sticky", "cyclic", "random"])
def test_planted_classes_are_found(chain, skew):
    random = np.random.default_rng(skew)
    transitions = {
        "sticky": 0.05 + 0.6 * np.eye(8),
        "cyclic": 0.05 + 0.6 * np.roll(np.eye(8), 1, axis=1),
        "random": random.dirichlet(np.full(8, 0.5), 8),
    }[chain]
    corpus = planted(transitions, skew, random)
    model = ag.Aggregate.train(corpus, 8)
    for classes in model.hard_classes(), model.hard_classes(corpus):
        table = np.zeros((8, 8))
        for word, number in classes.items():
            table[int(word) // 50, number] += 1
        assert table[linear_sum_assignment(table, maximize=True)].sum() >= 0.95 * 400


def test_exchange_gains_what_it_says_and_ends_at_an_optimum():
    random = np.random.default_rng(0)
    corpus = ag.read([random.zipf(1.5, 30).clip(max=20) for _ in range(40)])
    counts = bigram_counts(corpus.ids, len(corpus.vocabulary))
    matrix, sides = counts.to_scipy().toarray(), (counts.arrays(), counts.transposed().arrays())
    labels = random.integers(4, size=counts.size).astype(np.uint32)
    labels[1:3] = 4, 5
    before, gain = reference.class_bigram_likelihood(matrix, labels), 1
    while gain > 0:
        gain = exchange.sweep(*sides, labels, 4, 6)
        before += gain
        assert reference.class_bigram_likelihood(matrix, labels) == pytest.approx(before, abs=1e-6)
    for word in range(3, counts.size):
        for label in range(4):
            moved = np.where(np.arange(counts.size) == word, label, labels)
            assert reference.class_bigram_likelihood(matrix, moved) < before + 1e-5


def test_classes_are_described():
    model = ag.Aggregate.train(PETS, 4)
    classes, tops = model.hard_classes(), model.top_words(2)
    assert classes.keys() == {"the", "a", "cat", "dog", "runs", "sits"}
    assert {word for word, _ in tops[classes["cat"]]} == {"cat", "dog"}
    assert model.similar("runs", 1)[0][0] == "sits"
    assert "<unk>" in ag.Aggregate.train([*PETS, "the <unk> sits"], 4).hard_classes()
    with pytest.raises(ag.AnygramError, match="'fox' is not in the vocabulary"):
        model.similar("fox")


def test_the_command_writes_what_mkcls_does(run, tmp_path):
    text, output, saved = tmp_path / "pets.txt", tmp_path / "classes.gz", tmp_path / "m.anygram"
    text.write_text("\n".join(PETS))
    status, printed, _ = run("classes", text, "-c", 3)
    classes = dict(line.split("\t") for line in printed.splitlines())
    assert (status, list(classes)) == (0, ["a", "cat", "dog", "runs", "sits", "the"])
    assert len({classes["a"], classes["cat"], classes["runs"]}) == 3
    assert [classes[w] for w in ("a", "cat", "runs")] == [
        classes[w] for w in ("the", "dog", "sits")
    ]
    run("classes", text, "-c", 3, "-o", output)
    assert gzip.decompress(output.read_bytes()).decode() == printed

    ag.Aggregate.train(text, 4).save(saved)
    assert run("classes", saved, "--similar", "cat")[1].startswith("dog\t")
    assert len(run("classes", saved, "--top", 2)[1].splitlines()) == 4
    assert "<U+0020>\t" in run("classes", text, "--unit", "char")[1]
    assert "classes must be" in run("classes", text, "-c", 0)[2]
    assert "not to a saved model" in run("classes", saved, "--seed", 1)[2]
    assert run("classes", text, "-o", text)[0] == 1
