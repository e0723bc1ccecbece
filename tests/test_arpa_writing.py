import gzip
import math
import random
import shutil
import subprocess

import numpy as np
import pytest
from reference.backoff import Backoff

import anygram as ag
from anygram._core.text.arpa import compose, parse
from anygram.corpus import Vocabulary
from anygram.errors import ApproximationWarning, FileError, InputError, OptionError
from anygram.ngrams import listing, tables

pytestmark = pytest.mark.filterwarnings("ignore::anygram.ApproximationWarning")


@pytest.fixture(scope="module")
def lines(english):
    """Training and held-out lines in ASCII, which both tokenising rules split alike."""
    train, test = ([line for line in part if line.isascii()] for part in english)
    return train[:500], train[500:560] + test[:40]


@pytest.fixture(scope="module")
def models(lines):
    train = lines[0]
    kn, vpylm = ag.KneserNey.train(train, order=4), ag.VPYLM.train(train, sweeps=4)
    aggregate = ag.Aggregate.train(train, classes=8, iterations=10)
    settings = {**vpylm.settings, "base_weight": 0.6}
    halves = [ag.KneserNey.train(train[:250], order=3), ag.HPYLM.train(train[250:], 2, sweeps=2)]
    return {
        "kn": kn,
        "kn by count": ag.KneserNey.train(train, order=4, prune=(0, 0, 1)),
        "unigram": ag.KneserNey.train(train, order=1),
        "hpylm": ag.HPYLM.train(train, order=3, sweeps=4),
        "additive": ag.Additive.train(train, order=3, k=0.1),
        "pruned": ag.prune(kn, 1e-5),
        "mixed": ag.mix(halves, [3, 1]),
        "vpylm": vpylm,
        "aggregate": aggregate,
        "based": ag.VPYLM(vpylm.tokenizer, settings, vpylm.arrays, [aggregate]),
        "mixture": ag.Mixture.of([*halves, aggregate]),
        "recommended": ag.train(train),
        "recurrent": ag.Recurrent.train(train, width=16, members=1, epochs=2),
    }


EXACT = ["kn", "kn by count", "unigram", "hpylm", "additive", "pruned", "mixed"]
FITTED = ["vpylm", "aggregate", "based", "mixture", "recommended", "recurrent"]


@pytest.fixture(scope="module")
def exports(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("arpa")
    paths = {name: folder / f"{name}.arpa" for name in models}
    options = {"aggregate": {"extra_bigrams": 20_000}}
    return {
        name: (path, models[name].save(path, **options.get(name, {})))
        for name, path in paths.items()
    }


@pytest.mark.parametrize("name", EXACT + FITTED)
def test_an_export_is_strict_and_sums_to_one(exports, name):
    path, result = exports[name]
    text = path.read_bytes().decode()
    header, *sections, end = text.split("\n\n")
    counts = [section.count("\n") for section in sections]
    assert header.split("\n") == ["\\data\\", *(f"ngram {n}={c}" for n, c in enumerate(counts, 1))]
    assert (end, sum(counts), result.exact) == ("\\end\\\n", sum(result.ngrams), name in EXACT)
    reference = Backoff(text)
    ranks = {words[0]: rank for rank, words in enumerate(reference.ngrams) if len(words) == 1}
    assert list(ranks)[:3] == ["<unk>", "<s>", "</s>"]
    for n, section in enumerate(sections, 1):
        rows = [line.split("\t") for line in section.split("\n")[1:]]
        assert all(len(row) == 2 + (n < len(sections)) and float(row[0]) <= 0 for row in rows)
        ngrams = [tuple(row[1].split(" ")) for row in rows]
        assert ngrams == sorted(set(ngrams), key=lambda words: [ranks[word] for word in words])
        assert n == 1 or all({g[1:], g[:-1]} <= reference.ngrams.keys() for g in ngrams)
    for context in [(), ("<s>",), *random.Random(0).sample(list(reference.ngrams), 25)]:
        assert sum(reference.distribution(context).values()) == pytest.approx(1, abs=2e-5)


@pytest.mark.parametrize("name", EXACT)
def test_an_exact_export_scores_as_the_model(models, exports, lines, name):
    texts = lines[0][:50] + lines[1]
    reference = Backoff(exports[name][0].read_text("utf-8"))
    expected = [reference.score(text) for text in texts]
    np.testing.assert_allclose(models[name].score(texts), expected, atol=1e-4)


@pytest.mark.parametrize("name", EXACT + FITTED)
def test_kenlm_loads_every_export(exports, lines, name):
    kenlm = pytest.importorskip("kenlm")
    theirs, ours = kenlm.Model(str(exports[name][0])), ag.load(exports[name][0])
    for text in lines[1]:
        expected = [score for score, _, _ in theirs.full_scores(text)]
        found = np.log10(ours.probabilities(ours.tokenizer.texts(text))[1:])
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("name", FITTED)
def test_listed_ngrams_have_the_models_probabilities(models, exports, name):
    model, ngrams = models[name], Backoff(exports[name][0].read_text("utf-8")).ngrams
    if name == "recommended":  # whose base counts for less
        odds, *slopes = model.settings["gate"]
        less = {"gate": [odds - 0.6, *slopes], "base_weight": 0.8 * model.settings["base_weight"]}
        model = type(model)(model.tokenizer, model.settings | less, model.arrays, model.parts)
    for words in random.Random(0).sample([words for words in ngrams if len(words) > 1], 100):
        start = words[0] == "<s>"
        mass = model.distribution(list(words[start:-1]), start=start)
        expected = math.log10(mass[model.vocabulary.index(words[-1])])
        assert ngrams[words][0] == pytest.approx(expected, abs=1e-4)


def test_kneser_ney_has_lmplzs_ngrams_and_values(lines, tmp_path):
    if not shutil.which("lmplz"):
        pytest.skip("lmplz is absent")
    # lmplz's discounts use the raw count of the last new word, not its adjusted one: make both 1.
    train = [*lines[0], "zzz"]
    text = "\n".join([*train, ""]).encode()
    made = subprocess.run(["lmplz", "-o3", "-S40M"], input=text, capture_output=True, check=True)
    ag.KneserNey.train(train, order=3).save(tmp_path / "kn.arpa")
    ours, theirs = Backoff((tmp_path / "kn.arpa").read_text()), Backoff(made.stdout.decode())
    assert ours.ngrams.keys() == theirs.ngrams.keys()
    keys = [words for words in theirs.ngrams if words != ("<s>",)]
    np.testing.assert_allclose(*([m.ngrams[k] for k in keys] for m in (ours, theirs)), atol=5e-6)


def test_the_loss_is_measured_or_warned_of(models, lines, tmp_path):
    model, path = models["based"], tmp_path / "model.arpa"
    with pytest.warns(ApproximationWarning, match="pass text="):
        model.save(path)
    result = model.save(path, text=lines[1])
    assert len(result.ngrams) == 5
    assert result.model_perplexity == model.perplexity(lines[1])
    assert result.arpa_perplexity == pytest.approx(ag.load(path).perplexity(lines[1]), rel=1e-5)
    assert "approximation" in str(result) and "%" in str(result)


def test_unseen_bigrams_bring_the_file_nearer_the_model(models, tmp_path):
    model, distances = models["based"], []
    contexts = ["the", "of", "is", "a", "be", "in the"]
    base = model.save(tmp_path / "model.arpa", extra_bigrams=0).ngrams[1]
    for count in 0, 2000, 50_000:
        result = model.save(tmp_path / "model.arpa", extra_bigrams=count)
        assert 0.98 * count <= result.ngrams[1] - base <= count
        written = ag.load(tmp_path / "model.arpa")
        p, q = (np.delete([m.distribution(c) for c in contexts], 1, 1) for m in (model, written))
        distances.append((p * np.log(p / q)).sum())
    assert distances[0] > 2 * distances[1] > 4 * distances[2]


def test_unseen_ngrams_help_and_keep_the_file_near_the_size_of_kneser_neys(models, lines, tmp_path):
    model = ag.Mixture.of([models["vpylm"], models["recurrent"]])
    plain, full = (
        model.save(tmp_path / "model.arpa", text=lines[1], extra_bigrams=n) for n in (0, None)
    )
    kneser_ney = ag.KneserNey.train(lines[0]).save(tmp_path / "kn.arpa")
    assert full.ngrams[1] > plain.ngrams[1] and full.ngrams[2] > plain.ngrams[2]
    assert sum(full.ngrams) <= 1.3 * sum(kneser_ney.ngrams)
    assert full.arpa_perplexity < plain.arpa_perplexity


def test_the_defaults_file_holds_no_run_of_rare_words(lines, tmp_path):
    secret = [f"x{number}" for number in range(4111, 4118)]
    train = [*lines[0][:250], f"my card is {' '.join(secret)} and so on", *lines[0][250:]]
    model = ag.Mixture.of([ag.train(train), ag.Recurrent.train(train, width=16, members=1)])
    model.save(tmp_path / "model.arpa")
    text = (tmp_path / "model.arpa").read_text("utf-8")
    assert not any(" ".join(secret[i : i + 3]) in text for i in range(5))


def test_a_lower_order_is_the_model_with_its_context_cut(models, tmp_path):
    model, path = models["kn"], tmp_path / "model.arpa"
    assert model.save(path, order=9).exact
    assert not model.save(path, order=2).exact
    expected = model.distribution("the", start=False)
    np.testing.assert_allclose(ag.load(path).distribution("in the"), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["kn", "based"])
def test_threads_and_pieces_do_not_change_the_file(models, exports, tmp_path, monkeypatch, name):
    for module in listing, tables:
        monkeypatch.setattr(module, "PIECE", 640)
    for threads in 1, 3:
        models[name].save(tmp_path / "model.arpa", threads=threads)
        assert (tmp_path / "model.arpa").read_bytes() == exports[name][0].read_bytes()


@pytest.mark.parametrize("suffix", [".gz", ".BZ2", ".xz"])
def test_an_imported_file_is_written_back_the_same(exports, tmp_path, suffix):
    original, packed = exports["pruned"][0], tmp_path / f"model.arpa{suffix}"
    ag.load(original).save(packed)
    assert packed.stat().st_size < original.stat().st_size / 2
    ag.load(packed).save(tmp_path / "again.arpa")
    assert (tmp_path / "again.arpa").read_bytes() == original.read_bytes()


def test_symbols_with_white_space_are_respelled(lines, tmp_path):
    path = tmp_path / "model.arpa"
    model = ag.KneserNey.train(lines[0], order=5, unit="char")
    model.save(path)
    assert ag.load(path).score("a <space> b") == pytest.approx(model.score("a b"), abs=1e-4)
    model.save(path, space="▁")
    assert "▁" in ag.load(path).vocabulary
    with pytest.raises(InputError, match="both be written 'e'"):
        model.save(path, space="e")
    ag.KneserNey.train([["new york", "a\tb", "<UNK>"]], order=2).save(path)
    assert set(ag.load(path).vocabulary[3:]) == {"new<space>york", "a<U+0009>b", "<UNK>"}


def test_an_impossible_ngram_is_written_as_minus_99(tmp_path):
    ag.Additive.train(["a b"], k=0).save(tmp_path / "model.arpa")
    assert "\ta\t-99\n" in (tmp_path / "model.arpa").read_text()


def test_numbers_survive_writing_and_reading():
    draw = np.random.default_rng(0)
    values = np.append(-(10 ** draw.uniform(-8, 5.9, 2000)), [0, -1, -10, -9.9999999, -999999.9])
    values = values.astype(np.float32)
    lexicon = Vocabulary(["a"]).lexicon
    text = compose(np.full((2, len(values)), 3, np.uint32), values, -values, lexicon).tobytes()
    written = np.array([line.split("\t")[::2] for line in text.decode().splitlines()], float)
    np.testing.assert_allclose(written.T, [values, -values], rtol=0, atol=5.01e-7)
    _, probability, backoff, *_ = parse(text, 2, len(values), lexicon)
    assert np.array_equal([probability, backoff], written.T.astype(np.float32))


def test_mistakes_leave_the_old_file(models, tmp_path):
    path = tmp_path / "model.arpa"
    path.write_text(old := "\\data\\\nngram 1=1")
    for options in {"order": 0}, {"extra_bigrams": -1}, {"space": "a b"}, {"colour": 1}:
        with pytest.raises(OptionError):
            models["kn"].save(path, **options)
    with pytest.raises(FileError):
        models["kn"].save(tmp_path / "absent" / "model.arpa")
    assert [file.read_text() for file in tmp_path.iterdir()] == [old]


def test_the_export_command(models, exports, lines, run, tmp_path):
    model, text, packed = tmp_path / "m.anygram", tmp_path / "valid.txt", tmp_path / "lm.gz"
    models["vpylm"].save(model)
    text.write_text("\n".join(lines[1]))
    status, out, err = run("export", model, packed)
    assert (status, out) == (0, "") and "approximation" in err and "--text" in err
    assert gzip.decompress(packed.read_bytes()) == exports["vpylm"][0].read_bytes()
    status, out, err = run("export", model, "-", "--order", 2, "--text", text)
    assert out.startswith("\\data\\\n") and "order 2" in err and "perplexity" in err
