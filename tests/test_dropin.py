import copy
import io
import json
import math
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anygram as ag
import anygram.kenlm as ours
from anygram.integrations.decoder import Decoder


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:1500], order=4)


@pytest.fixture
def arpa(model, tmp_path):
    model.save(tmp_path / "m.arpa")
    return str(tmp_path / "m.arpa")


@pytest.mark.parametrize("kind", ["KneserNey", "HPYLM", "VPYLM", "Aggregate", "Mixture", "train"])
def test_steps_sum_to_the_score(english, model, kind):
    lines = english[0][:150]
    lines = [*lines, *[" ".join(lines[:50])] * 2]
    if kind == "Mixture":
        model = ag.Mixture.fit([model, ag.KneserNey.train(lines, order=2)], english[1][:50])
    else:
        model = (ag.train if kind == "train" else getattr(ag, kind).train)(lines)
    decoder = pickle.loads(pickle.dumps(Decoder(model)))
    for line in lines[-20:] + english[1][:20]:
        total, state = 0, decoder.start()
        for word in line.split():
            value, state = decoder.step(state, word)
            total += value
        assert total + decoder.end(state) == pytest.approx(model.score(line), rel=1e-6)
        assert len({state, copy.copy(state)}) == 1


def test_hypotheses_recombine_before_the_order_is_reached(english):
    model = ag.HPYLM.train(english[0][:600], order=12)
    decoder, ends = Decoder(model), set()
    for line in english[1][:20]:
        total, state, words = 0, decoder.start(), f"{line} of of of is the"
        for word in words.split():
            value, state = decoder.step(state, word)
            total += value
        assert total + decoder.end(state) == pytest.approx(model.score(words), rel=1e-6)
        ends.add(state)
    assert len(ends) == 1


def test_base_score_checks_its_arguments(model):
    scorer, state, after = ours.Model(model), ours.State(), ours.State()
    wanted = scorer.score("the", False, False)
    assert scorer.BaseScore(state, "the", after) == pytest.approx(wanted)
    assert scorer.BaseScore(state, out_state=after, word=np.str_("the")) == pytest.approx(wanted)
    for arguments in (), (state, "the"), (None, "the", after), (state, 1, after), (state, "a", "b"):
        with pytest.raises(TypeError):
            scorer.BaseScore(*arguments)


def test_a_file_is_pickled_as_its_path_while_it_is_unchanged(model, arpa):
    scorer = ours.Model(arpa)
    pickled = pickle.dumps(scorer)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).model is scorer.model
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(scorer.score, ["the name"]) == [scorer.score("the name")]
    ag.KneserNey.train(["another text"], 2).save(arpa)
    again = pickle.loads(pickle.dumps(scorer))
    assert (again.score("the name"), again.path) == (scorer.score("the name"), scorer.path)


@pytest.mark.parametrize("unit", ["char", "byte"])
def test_a_model_of_characters_takes_words(english, unit):
    model = ag.KneserNey.train(english[0][:300], order=4, unit=unit)
    scorer, text = ours.Model(model), "it is a name"
    wanted = model.score(text) / math.log(10)
    assert scorer.score(text) == scorer.score(text.encode()) == pytest.approx(wanted)
    values, _, unknown = zip(*scorer.full_scores(text), strict=True)
    assert sum(values) == pytest.approx(wanted) and unknown == (False,) * 5
    state = scorer.start()
    total = sum(scorer.BaseScore(state, word, state) for word in ["the", "name", "</s>"])
    assert total == pytest.approx(scorer.score("the name"))
    assert scorer.score("n a m e") == scorer.score("name")  # as KenLM's users write characters
    assert "name" in scorer and ("猫猫" in scorer) == (unit == "byte")


def test_only_the_decoder_charges_for_spelling(english):
    model = ag.KneserNey.train(english[0][:300], order=2, min_count=2, lowercase=True)
    decoder, scorer = Decoder(model), ours.Model(model)
    assert scorer.score("the XYZZYÉ") == scorer.score("the <unk>")
    for word in "XYZZYÉ", "plugh", "<unk>", "Name":
        value, state = decoder.step(decoder.start(), word)
        assert value + decoder.end(state) == pytest.approx(model.score(word), rel=1e-6)


def test_unknown_characters_and_subwords(english):
    pieces = pytest.importorskip("sentencepiece")
    written, lines = io.BytesIO(), english[0][:300]
    pieces.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=written, vocab_size=200, minloglevel=2
    )
    cutter = pieces.SentencePieceProcessor(model_proto=written.getvalue())
    for unit, options in ("char", {"min_count": 5}), (cutter, {}):
        model = ag.KneserNey.train(lines, order=3, unit=unit, **options)
        decoder, text = Decoder(model), "rebinding 猫猫x quietly"
        assert decoder.score(text) * math.log(10) == pytest.approx(model.score(text))
        total, state = 0, decoder.start()
        for word in text.split():
            value, state = decoder.step(state, word)
            total += value
        assert total + decoder.end(state) == pytest.approx(model.score(text))
    scorer, cut = ours.Model(model), " ".join(cutter.encode("the name", out_type=str))
    assert scorer.score(cut) == scorer.score("the name")


SCRIPT = """
import importlib.metadata, importlib.util, multiprocessing, sys
%s
import kenlm
assert "anygram" in importlib.metadata.metadata("kenlm")["Summary"]

def whose():
    return kenlm.Model.__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(whose(), pool.apply(whose), bool(importlib.util.find_spec("kenlm")), *sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("theirs.py", "import anygram.kenlm; anygram.kenlm.stand_in()"),
        ("-m anygram.kenlm theirs.py", ""),
        ("-m anygram.ctc -m theirs", "from pyctcdecode.decoder import Stream"),
    ],
)
def test_standing_in(tmp_path, command, first):
    (tmp_path / "theirs.py").write_text(SCRIPT % first)
    arguments = [sys.executable, *command.split(), "-x"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("anygram.kenlm anygram.kenlm True -x\n", "")


def test_kenlm_agrees(english, arpa):
    theirs, mine = pytest.importorskip("kenlm").Model(arpa), ours.Model(arpa)
    for line in [*english[1][:80], "", "the <s> a </s> <unk>\tof"]:
        for ends in (True, True), (False, False):
            assert mine.score(line, *ends) == pytest.approx(theirs.score(line, *ends), abs=1e-3)
            found, wanted = (list(m.full_scores(line, *ends)) for m in (mine, theirs))
            np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_json_rows_are_read_as_the_json_module_does(model, tmp_path):
    rng = np.random.default_rng(0)
    row = {"other": [1.5e3, None, {"text": True}], "text": 'the\n"a"\\ é😀 of', "n": -10}
    lines = []
    for i in range(3000):
        line = list(json.dumps(row, ensure_ascii=i % 2 == 0))
        line[rng.integers(len(line))] = rng.choice(["", *'{}[]",:\\0e.- tu'])
        lines.append("".join(line))
    (tmp_path / "in.jsonl").write_text("\n".join(lines), "utf-8")
    wanted, faults = [], []
    for line in lines:
        try:
            parsed = json.loads(line)
            text = parsed["text"].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        except (ValueError, KeyError):
            continue
        wanted.append((parsed, model.score(text)))
    ag.score_file(model, tmp_path / "in.jsonl", tmp_path / "o.jsonl", on_malformed=faults.append)
    found = list(map(json.loads, (tmp_path / "o.jsonl").read_bytes().splitlines()))
    assert len(faults) == len(lines) - len(wanted) > 0
    for scored, (parsed, score) in zip(found, wanted, strict=True):
        assert scored["log_prob"] == pytest.approx(score)
        assert all(scored[key] == parsed[key] for key in parsed)


def test_parquet_keeps_rows_and_schema(model, tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pa.table({"id": pa.array([1, 2, 3], pa.int8()), "text": ["the name", None, ""]})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=2)
    ag.score_file(model, tmp_path / "in.parquet", tmp_path / "out.parquet")
    scored = pq.read_table(tmp_path / "out.parquet")
    assert scored.select(["id", "text"]).equals(table)
    assert scored["log_prob"].to_pylist() == pytest.approx(
        [model.score("the name"), None, model.score("")]
    )
    assert ag.score_texts(model, table["text"])["symbols"].tolist() == [3, 0, 1]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_model_is_shared_after_its_file_is_gone(english, model, tmp_path, method):
    model.save(tmp_path / "m.anygram")
    loaded, lines = ag.load(tmp_path / "m.anygram"), english[1][:40]
    if os.name == "posix":
        (tmp_path / "m.anygram").unlink()
    wanted = list(map(model.score, lines))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(loaded.score, lines) == wanted
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(loaded.score, lines)) == wanted
