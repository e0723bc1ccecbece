"""Orders, surprisal, phrases and predict, against plain readings of the same models."""

import csv
import io
import json
import pickle
from collections import Counter

import numpy as np
import pytest
from reference import context_tree

import anygram as ag
from anygram._core.predict import entropy as baseline
from anygram.inference import entropy
from anygram.models.pitman_yor import frozen
from anygram.models.tree import TreeModel
from anygram.symbols import END, START, UNKNOWN
from anygram.training.run.job import training_job
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.sampler import Sampler

KINDS = ["vpylm", "kn", "unigram", "unsmoothed", "aggregate", "based", "lagged", "arpa", "mixture"]


@pytest.fixture(scope="module")
def models(english, tmp_path_factory):
    corpus = ag.read(english[0][:2500])
    vpylm, kn = ag.VPYLM.train(corpus), ag.KneserNey.train(corpus, 3)
    aggregate, lagged = (ag.Aggregate.train(corpus, 8, 5, lag=lag) for lag in (1, 2))
    settings = {**vpylm.settings, "base_weight": 0.6}
    path = tmp_path_factory.mktemp("arpa") / "model.arpa"
    kn.save(path)
    return {
        "vpylm": vpylm,
        "kn": kn,
        "unigram": ag.KneserNey.train(corpus, 1),
        "unsmoothed": ag.Additive.train(corpus, 2, k=0),
        "aggregate": aggregate,
        "based": TreeModel(corpus.tokenizer, settings, vpylm.arrays, [aggregate]),
        "lagged": TreeModel(corpus.tokenizer, settings, vpylm.arrays, [lagged]),
        "arpa": ag.load(path),
        "mixture": ag.Mixture.of([vpylm, aggregate], [0.7, 0.3]),
    }


@pytest.fixture(scope="module")
def recurrent_tree(english):
    return ag.train(english[0][:2500])


@pytest.fixture(scope="module")
def lines(english):
    return [line for line in english[1][:30] + english[0][:10] if "<" not in line]


def contexts(lines):
    return [line.split()[:stop] for line in lines for stop in range(len(line.split()) + 1)]


def bits_of(mass):
    return -np.sum(mass[mass > 0] * np.log2(mass[mass > 0]))


@pytest.mark.parametrize("kernel", [entropy.kernel, baseline])
@pytest.mark.parametrize("kind", KINDS)
def test_surprisal_matches_the_distributions(models, lines, kind, kernel, monkeypatch):
    monkeypatch.setattr(entropy, "kernel", kernel)
    model = models[kind]
    columns = model.surprisal(lines)
    expected = [bits_of(model.distribution(context)) for context in contexts(lines)]
    assert columns["entropy"] == pytest.approx(expected, abs=5e-5)
    totals = np.bincount(columns["sequence"], columns["bits"]) * -np.log(2)
    assert totals == pytest.approx(model.score(lines))
    assert np.all((columns["context_length"] >= 0) & (columns["context_length"] < 30))


@pytest.mark.parametrize("name", ["kaldi_missing_backoffs", "kenlm_test", "cmuslm_102"])
def test_foreign_arpa_files(data, name):
    model = ag.load(data / "arpa" / f"{name}.arpa")
    texts = model.generate(count=20, seed=0, max_length=10)
    expected = [bits_of(model.distribution(context)) for context in contexts(texts)]
    assert model.surprisal(texts)["entropy"] == pytest.approx(expected, rel=1e-6, abs=1e-4)
    for context in contexts(texts):
        fast, dense = model.predict(context, 3), ag.Model.predict(model, context, 3)
        assert [p for _, p in fast] == pytest.approx([p for _, p in dense])


def test_rows_are_aligned_with_the_input(models):
    columns = models["vpylm"].surprisal(["the qqq", "", "a\nis"])
    assert columns["symbol"].tolist() == ["the", "qqq", "</s>", "</s>", "a", "</s>", "is", "</s>"]
    assert columns["sequence"].tolist() == [0, 0, 0, 1, 2, 2, 2, 2]
    assert columns["position"].tolist() == [0, 1, 2, 0, 0, 1, 2, 3]
    assert np.flatnonzero(columns["oov"]).tolist() == [1]
    assert models["vpylm"].surprisal(iter(["the qqq"]))["symbol"].tolist()[1] == "qqq"
    for model in models.values():
        assert {len(column) for column in model.surprisal([]).values()} == {0}


def test_an_ambiguous_base_keeps_its_place():
    model = ag.VPYLM.train(["ACGTTGCA" * 20], unit="dna")
    columns = model.surprisal("ACNGT")
    assert columns["position"].tolist() == [0, 1, 3, 4, 5]
    assert columns["entropy"][2] == pytest.approx(bits_of(model.distribution(start=False)), 1e-5)


def test_surprisal_adapts(models):
    text = "the value of spam is the value of spam is the value of spam"
    static, adapted = (models["vpylm"].surprisal(text, adapt=a) for a in (None, "sequence"))
    assert adapted["bits"].sum() < static["bits"].sum()
    assert adapted["entropy"][-2] < static["entropy"][-2]


@pytest.mark.parametrize("kind", KINDS)
def test_predict_is_the_top_of_the_distribution(models, lines, kind):
    model = models[kind]
    for number, context in enumerate(contexts(lines)):
        top, start = (1, 10, 200)[number % 3], number % 2 == 0
        mass, found = (
            model.distribution(context, start=start),
            model.predict(context, top, start=start),
        )
        best = np.sort(mass[mass > 0])[::-1][:top]
        assert [p for _, p in found] == pytest.approx(best, rel=1e-5)
        assert mass[model.vocabulary.ids([w for w, _ in found])] == pytest.approx(best, rel=1e-5)
    assert pickle.loads(pickle.dumps(model)).predict("the") == model.predict("the")


def test_orders_match_the_reference(models):
    model = models["vpylm"]
    tree, the = context_tree.nodes(model), model.vocabulary.index("the")
    opening = [c for c in tree if len(c) > 2 and c[0] == START and UNKNOWN not in c]
    assert len(opening) > 20
    for context in opening[:50]:
        mass = context_tree.joint(model, tree, context, the)
        found = model.orders((*model.vocabulary.symbols(context[1:]), "the"), leave_out=False)
        assert found.posterior[-2, : len(mass)] == pytest.approx(mass / mass.sum(), abs=1e-6)


def sampled_and_frozen(source, sweeps=200, **options):
    """The share of sweeps that each token spent at each depth, and the model that they made."""
    with training_job(source, options) as job:
        sampler = Sampler(Forest(job, Text.of(job), None), (0.25, 2), 0)
        shares = np.zeros((len(job.corpus.ids), 25))

        def tally(shard):
            depths = np.minimum(shard.depths, shard.tokens["context_depth"]).clip(0, 24)
            shares[shard.tokens["position"], depths] += 1 / sweeps

        sampler.run(20, 1)
        for _ in range(sweeps):
            sampler.sweep(averaging=True)
            sampler.forest.apply(tally)
        model = ag.VPYLM(job.corpus.tokenizer, *frozen(sampler, sampler.estimate()))
        return shares[job.corpus.ids != START], model


@pytest.mark.parametrize(("unit", "count"), [("word", 1500), ("char", 400)])
def test_training_text_gets_the_samplers_posterior(english, unit, count):
    text = english[0][:count]
    shares, model = sampled_and_frozen(text, unit=unit)
    found, kept_in = model.orders(text), model.orders(text, leave_out=False)
    assert found.left_out.all()
    assert found.posterior.sum(axis=1) == pytest.approx(1, abs=1e-5)
    capped = found.posterior @ np.arange(found.posterior.shape[1])
    assert np.abs(capped - shares @ np.arange(25)).mean() < 0.2
    assert kept_in.expected.mean() > found.expected.mean() + 0.5  # leaves end after two symbols


def test_training_text_is_recognised(english, models):
    line = max(english[0][:100], key=lambda line: len(line.split())).split()
    texts = [tuple(line), tuple(line[1:]), tuple(line[::-1]), tuple(line[1:3])]
    found = models["vpylm"].orders(texts)
    assert found.left_out[found.position == 0].tolist() == [True, True, False, False]
    assert models["mixture"].orders(texts).left_out.tolist() == found.left_out.tolist()
    with pytest.raises(ag.AnygramError, match="training text"):
        models["arpa"].orders("the", leave_out=True)


@pytest.mark.parametrize("adapt", [None, "sequence", "document"])
@pytest.mark.parametrize("with_tree", [True, False])
def test_entropy_side_by_side_is_that_of_each_distribution(
    lines, adapt, with_tree, monkeypatch, recurrent_tree
):
    model = recurrent_tree if with_tree else recurrent_tree.parts[0]
    texts = "\n".join(lines[:30]) if adapt == "document" else lines[:30]
    found = []
    for least in np.inf, 0:
        monkeypatch.setattr(entropy, "GAUGED", least)
        found.append(model.surprisal(texts, adapt=adapt)["entropy"])
    assert 0 < np.abs(found[1] - found[0]).max() < 0.001


@pytest.mark.parametrize("adapt", [None, "sequence"])
def test_entropy_does_not_depend_on_the_other_texts(lines, adapt, monkeypatch, recurrent_tree):
    monkeypatch.setattr(entropy, "GAUGED", 0)
    together = recurrent_tree.surprisal(lines[:9], adapt=adapt)["entropy"]
    alone = [recurrent_tree.surprisal([line], adapt=adapt)["entropy"] for line in lines[:9]]
    np.testing.assert_array_equal(together, np.concatenate(alone))


def test_digits_line_up():
    model = ag.HPYLM.train(["ab ab", "猫 ab"], 3, unit="char")
    assert model.orders("猫 ab", leave_out=False).digits() == "猫_ab¶\n1 2222"


@pytest.mark.parametrize(("least", "shortest", "top"), [(2, 2, 40), (6, 3, 40), (60, 2, 10)])
def test_phrases_match_an_enumeration(english, models, least, shortest, top):
    model = models["vpylm"]
    tree, ids = context_tree.nodes(model), model.tokenizer.corpus(english[0][:2500]).ids.tolist()
    counts = Counter(tuple(ids[i : i + n]) for n in range(1, 6) for i in range(len(ids) - n + 1))
    masses = {
        gram: context_tree.cohesion(model, tree, gram[:-1], gram[-1])
        for gram, count in counts.items()
        if count >= least
        and len(gram) >= shortest
        and min(gram) > END
        and gram[:-1] in tree
        and 8 * count >= counts[gram[:-1]]  # rarer successors are no phrases
    }
    options = {"min_count": least, "min_length": shortest, "max_length": 5}
    found = model.phrases(top, overlapping=True, **options)
    best = sorted((mass for mass in masses.values() if mass > 0), reverse=True)[:top]
    assert [p.probability for p in found] == pytest.approx(best)
    for phrase in found:
        assert phrase.occurrences == counts[tuple(model.vocabulary.ids(phrase.symbols).tolist())]
    apart = model.phrases(top, **options)
    runs = [run for p in apart for run in {p.symbols[i : i + 3] for i in range(len(p.symbols) - 2)}]
    assert apart[0] == found[0]
    assert len(runs) == len(set(runs))


def test_commands(run, models, tmp_path):
    path = tmp_path / "m.anygram"
    models["vpylm"].save(path)
    status, out, _ = run("surprisal", path, "--text", 'the =1+1 "a,b" - \x1b[0m')
    rows = list(csv.DictReader(io.StringIO(out)))
    assert status == 0
    assert [row["symbol"] for row in rows] == ["the", "'=1+1", '"a,b"', "-", "\\x1b[0m", "</s>"]
    run("surprisal", path, "--text", "the =1+1", "--no-entropy", "-o", tmp_path / "rows.jsonl")
    row = json.loads((tmp_path / "rows.jsonl").read_text().splitlines()[1])
    assert (row["symbol"], row["entropy"], row["oov"]) == ("=1+1", None, True)
    assert run("orders", path, "--text", "the value")[1].startswith("the value ¶\n")
    assert "p1" in run("orders", path, "--text", "the value", "--format", "csv")[1]
    assert models["vpylm"].phrases(1)[0].text in run("phrases", path, "-n", 1)[1]
    assert "--text" in run("surprisal", path)[2]
    assert run("surprisal", path, "--text", "a", "-o", path)[0] == 1


def test_pictures_and_the_report(run, english, tmp_path):
    pytest.importorskip("matplotlib")
    train, test, model = (tmp_path / name for name in ("train.txt", "test.txt", "m.anygram"))
    train.write_text("\n".join(english[0][:300] + ["<b> $x^$ <b> $x^$"] * 30), "utf-8")
    test.write_text("\n".join(english[1][:50]), "utf-8")
    assert run("report", "orders", train, test, "--orders", 3, "-o", tmp_path / "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (page.count("<img"), page.count(">VPYLM</th>"), page.count("<b>")) == (3, 1, 0)
    ag.VPYLM.train(train).save(model)
    for command, option in ("orders", "--hinton"), ("surprisal", "--plot"):
        assert run(command, model, "--text", "the $x^$", option, tmp_path / "p.png")[0] == 0
        assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
