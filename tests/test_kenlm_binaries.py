"""KenLM's binary files, against the scores that tests/binaries/make.py recorded from KenLM."""

import gzip
import json
import math
import pickle
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram import kenlm
from anygram.formats.kenlm import layout

FOLDER = Path(__file__).parent / "binaries"
RECORD = json.loads(gzip.decompress((FOLDER / "scores.json.gz").read_bytes()))
TEXTS, SCORES = RECORD["texts"], RECORD["scores"]
TRIES = [name for name in SCORES if not name.startswith("probing")]
PAST_A_DEAD_END = 33  # among the texts
KINDS = ["probing-4", "trie-4", "quantised-4", "compressed-4", "both-4"]


def load(name):
    return ag.load(FOLDER / f"{name}.bin")


def totals(name):
    return [math.log(10) * sum(word[0] for word in text) for text in SCORES[name]]


@pytest.mark.parametrize("name", SCORES)
def test_scores_lengths_and_flags_are_kenlms(name):
    model = kenlm.Model(str(FOLDER / f"{name}.bin"))
    for text, expected in zip(TEXTS, SCORES[name], strict=True):
        np.testing.assert_allclose(list(model.full_scores(text)), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", SCORES)
def test_a_batch_scores_as_kenlm_wherever_it_is_cut(name):
    model = load(name)
    ids = model.tokenizer.texts(TEXTS).ids
    expected = [value for text in SCORES[name] for value, *_ in [[0], *text]]
    for start in range(12):
        found = np.empty(len(ids) - start)
        model.predictor.probabilities(ids, start, found)
        np.testing.assert_allclose(np.log10(found), expected[start:], rtol=0, atol=1e-5)
    np.testing.assert_allclose([model.score(text) for text in TEXTS], totals(name), atol=1e-4)


@pytest.mark.parametrize("name", ["probing-4", "trie-4", "compressed-4"])
def test_calls_answer_as_on_the_arpa_file(name):
    model, arpa = load(name), ag.load(FOLDER / "4.arpa")
    places = arpa.vocabulary.ids(model.vocabulary)
    for context in "", "the old", "a grey cat saw the", "zebra":
        for start in True, False:
            expected = arpa.distribution(context, start=start)[places]
            np.testing.assert_allclose(model.distribution(context, start=start), expected, 1e-5)
    assert model.evaluate(TEXTS) == pytest.approx(arpa.evaluate(TEXTS), rel=1e-5)
    ours, theirs = model.surprisal(TEXTS), arpa.surprisal(TEXTS)
    np.testing.assert_allclose(ours["entropy"], theirs["entropy"], atol=1e-4)
    assert model.generate("the old", top_k=1).split()[2] == arpa.predict("the old")[0][0]
    assert (model.order, model.ngrams) == (4, arpa.ngrams)


@pytest.mark.parametrize("name", TRIES)
def test_a_trie_converts_to_arpa_and_to_a_tree(name, tmp_path):
    model = load(name)
    assert model.save(tmp_path / "m.arpa").exact
    model.save(tmp_path / "m.anygram")
    # At a false dead end KenLM skips an n-gram that it lists, which shows once that is quantised.
    skips = name in ("quantised-gaps", "both-gaps", "quantised-dead-end")
    alike = [i for i in range(len(TEXTS)) if not (skips and i == PAST_A_DEAD_END)]
    for path in tmp_path.iterdir():
        again = ag.load(path)
        assert again.kind == "backoff"
        np.testing.assert_allclose(again.score(TEXTS)[alike], np.take(totals(name), alike), 0, 2e-4)


def test_a_trie_is_pruned_and_mixed_as_its_arpa_file():
    other = ag.KneserNey.train(["the zebra saw a cat", "a zebra fed the cat today"], 3)
    for change in (
        lambda model: ag.prune(model, 1e-3),
        lambda model: ag.prune(model, 0, order=2),
        lambda model: ag.mix([model, other], [0.7, 0.3]),
    ):
        ours, theirs = change(load("compressed-4")), change(ag.load(FOLDER / "4.arpa"))
        assert ours.ngrams == theirs.ngrams
        np.testing.assert_allclose(ours.score(TEXTS), theirs.score(TEXTS), atol=1e-3)


def test_a_probing_file_is_saved_whole_but_lists_nothing(tmp_path):
    model = load("probing-4")
    model.save(tmp_path / "m.anygram")
    np.testing.assert_array_equal(ag.load(tmp_path / "m.anygram").score(TEXTS), model.score(TEXTS))
    assert b"probing-4" not in (tmp_path / "m.anygram").read_bytes()
    for call in (
        lambda: model.save(tmp_path / "m.arpa"),
        lambda: ag.prune(model, 1e-3),
        lambda: ag.mix([model, load("trie-3")]),
    ):
        with pytest.raises(ag.OptionError, match="cannot list its n-grams"):
            call()
    assert not (tmp_path / "m.arpa").exists()


def test_a_pickle_names_the_file_and_notices_another(tmp_path):
    path = Path(shutil.copy(FOLDER / "trie-6.bin", tmp_path))
    model = ag.load(path)
    named = pickle.dumps(model)
    assert len(named) < 1000
    np.testing.assert_array_equal(pickle.loads(named).score(TEXTS), model.score(TEXTS))
    shutil.copy(FOLDER / "trie-2.bin", path)
    with pytest.raises(ag.FormatError, match="has changed"):
        pickle.loads(named)
    path.unlink()
    with pytest.raises(ag.FileError, match="only names its file"):
        pickle.loads(named)
    whole = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(whole.score(TEXTS), model.score(TEXTS))


def test_commands_open_a_binary(run, tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS[0], "utf-8")
    status, out, _ = run("score", FOLDER / "both-5.bin", tmp_path / "a.txt")
    assert status == 0
    assert float(out.splitlines()[1].split()[0]) == pytest.approx(totals("both-5")[0], abs=1e-3)
    assert "quantised to 5 and 4 bits" in run("info", FOLDER / "both-5.bin")[1]


@pytest.mark.parametrize("name", KINDS)
def test_a_file_cut_anywhere_is_refused(name, tmp_path):
    data = (FOLDER / f"{name}.bin").read_bytes()
    for size in [*range(8, 150, 7), *range(150, len(data), 97), len(data) - 1]:
        (tmp_path / "cut.bin").write_bytes(data[:size])
        with pytest.raises(ag.FormatError, match="cut short"):
            ag.load(tmp_path / "cut.bin")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"version 5", b"version 4", "format version 4"),
        (b"format version 5", b"incomplete\n\0\0\0\0\0", "unfinished"),
        (b"\0\0\x80\x3f", b"\x3f\x80\0\0", "big-endian"),
        (b"hippo", b"hyppo", "do not match"),
        (b"\0\0\xc0\x3f\x02", b"\0\0\xc0\x3f\x09", "layout 9"),
    ],
)
def test_foreign_and_damaged_files_are_named(old, new, message, tmp_path):
    (tmp_path / "m.bin").write_bytes((FOLDER / "trie-3.bin").read_bytes().replace(old, new, 1))
    with pytest.raises(ag.FormatError, match=message):
        ag.load(tmp_path / "m.bin")


def test_files_that_cannot_be_used_say_why(tmp_path):
    with pytest.raises(ag.FormatError, match="without -v"):
        load("wordless")
    (tmp_path / "m.bin.gz").write_bytes(gzip.compress((FOLDER / "trie-3.bin").read_bytes()))
    with pytest.raises(ag.FormatError, match="unpack"):
        ag.load(tmp_path / "m.bin.gz")


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("byte", [0, 0xFF])
def test_a_lost_block_is_noticed(name, byte, tmp_path):
    contents = np.fromfile(FOLDER / f"{name}.bin", np.uint8)
    found = layout(contents)
    (found.tables[1] if found.tables else found.levels[1].packed[100:200])[:] = byte
    contents.tofile(tmp_path / "m.bin")
    with pytest.raises(ag.FormatError, match="damaged"):
        ag.load(tmp_path / "m.bin")


@pytest.mark.parametrize("name", KINDS)
def test_damage_that_is_not_looked_for_does_no_harm(name, tmp_path):
    rng, sound = random.Random(0), (FOLDER / f"{name}.bin").read_bytes()
    for case in range(40):
        data, path = bytearray(sound), tmp_path / f"{case}.bin"
        for _ in range(30):
            data[rng.randrange(500, len(data) - 100)] = rng.randrange(256)
        path.write_bytes(data)
        with suppress(ag.AnygramError):
            model = ag.load(path, verify=False)
            assert not np.isnan(model.score(TEXTS)).any()
            model.distribution("the old cat")
            model.tables()


def test_the_manuals_recipe_gives_ccnets_perplexities(run, tmp_path, monkeypatch):
    pytest.importorskip("sentencepiece")
    monkeypatch.chdir(tmp_path)
    shutil.copy(FOLDER / "ccnet.bin", "en.arpa.bin")
    shutil.copy(FOLDER / "ccnet.sp.model", "en.sp.model")
    texts, expected = zip(*RECORD["ccnet"], strict=True)
    with gzip.open("crawl.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    page = (FOLDER.parents[1] / "docs" / "selection.md").read_text("utf-8")
    command = page.partition("```sh\nanygram")[2].partition("```")[0].replace("\\", "")
    assert run(*command.split())[0] == 0
    with gzip.open("scored.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    np.testing.assert_allclose([row["perplexity"] for row in rows], expected, 1e-5)
    assert {row["bucket"] for row in rows} == {"head", "middle", "tail", None}


def test_an_attached_tokeniser_is_saved_and_pickled(tmp_path):
    pytest.importorskip("sentencepiece")
    model = load("ccnet").with_tokenizer(FOLDER / "ccnet.sp.model", normalize="ccnet")
    model.save(tmp_path / "m.anygram")
    texts, expected = zip(*RECORD["ccnet"], strict=True)
    assert len(pickle.dumps(model)) < (FOLDER / "ccnet.bin").stat().st_size / 2
    for again in model, ag.load(tmp_path / "m.anygram"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(ag.score_texts(again, list(texts))["perplexity"], expected, 1e-5)
