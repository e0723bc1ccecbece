"""Training and scoring on Dask give what threads give, whatever happens to the workers."""

import json
import os
import pickle
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from test_scale import TRAINERS, assert_same, files, small_shards  # noqa: F401

import anygram as ag
from anygram.integrations.dask import score_dataframe, score_files
from anygram.training.run import cluster
from anygram.training.run.scratch import dump
from anygram.training.trees.shard import Shard

# ruff: noqa: F811
distributed = pytest.importorskip("distributed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
LOCAL |= {"processes": True, "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0], 3)


@pytest.fixture
def crawl(english, tmp_path):
    (tmp_path / "crawl").mkdir()
    for n in range(4):
        rows = (json.dumps({"text": text}) + "\n" for text in english[1][n:80:4])
        (tmp_path / "crawl" / f"{n}.jsonl").write_text("".join(rows))
    return tmp_path / "crawl"


def assert_scored(folder, crawl, model):
    assert sorted(os.listdir(folder)) == sorted(os.listdir(crawl))
    for path in crawl.iterdir():
        ag.score_file(model, path, crawl.parent / "local.jsonl")
        assert (folder / path.name).read_bytes() == (crawl.parent / "local.jsonl").read_bytes()


@pytest.mark.parametrize("kind", TRAINERS)
def test_a_cluster_changes_nothing(kind, files, english, client, tmp_path):
    options = {"min_count": 2, "lowercase": True}
    remote = TRAINERS[kind](files, client=client, scratch=tmp_path, **options)
    assert not list(tmp_path.iterdir())
    assert_same(remote, TRAINERS[kind](files, **options), english[1])


def test_the_command_line_takes_a_scheduler(files, english, client, run, tmp_path):
    model, address = tmp_path / "model", client.scheduler.address
    assert run("train", files, "-o", model, "--model", "kn", "--scheduler", address)[0] == 0
    assert_same(ag.load(model), ag.KneserNey.train(files), english[1])
    assert run("score", model, files, "-o", tmp_path / "out", "--scheduler", address)[0] == 0
    _, local, _ = run("score", model, files.replace("*", "2"))
    assert (tmp_path / "out" / "2.txt.tsv").read_text() == local


def test_a_cluster_scores_files_and_dataframes(english, client, tmp_path):
    frames = pytest.importorskip("dask.dataframe")

    model, texts = ag.KneserNey.train(english[0], 3), english[1][:60]
    for name, part in ("a", texts[:20]), ("b", texts[20:]):
        rows = "".join(json.dumps({"text": text}) + "\n" for text in part)
        (tmp_path / f"{name}.jsonl").write_text(rows + "{broken\n")
    faults = []
    summary = score_files(
        model, tmp_path / "*.jsonl", tmp_path / "out", client, on_malformed=faults.append
    )
    assert (summary.kept, summary.malformed, len(faults)) == (60, 2, 2)
    rows = [json.loads(row) for n in "ab" for row in (tmp_path / f"out/{n}.jsonl").open("rb")]
    np.testing.assert_allclose([row["log_prob"] for row in rows], model.score(texts), rtol=1e-5)

    frame = frames.from_dict({"text": texts}, npartitions=5)
    scored = client.compute(score_dataframe(model, frame, client)).result()
    np.testing.assert_allclose(scored["log_prob"], model.score(texts))


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_killing_a_worker_loses_nothing(files, english, client):
    def kill(sweep):
        if sweep.number == 2:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    before = set(client.run(os.getpid).values())
    survivor = TRAINERS["vpylm"](files, client=client, callback=kill)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
    assert_same(survivor, TRAINERS["vpylm"](files), english[1])


def test_a_task_that_runs_twice_gives_the_same(tmp_path):
    def call(name, *value):
        return dump(value[0] if len(value) == 1 else value, tmp_path / name)

    box = cluster._build(call("build", [partial(Shard, 0, np.zeros(3), np.zeros(1))]))
    box, _ = cluster._update(box, call("first", _raise_by, (1,)))
    for _ in range(2):
        after, total = cluster._update(box, call("second", _raise_by, (2,)))
        assert total == [9]
    assert cluster._update(pickle.loads(pickle.dumps(after)), tmp_path / "first")[1] == [12]


def _raise_by(shard, step):
    shard.contexts += step
    return shard.contexts.sum()


def test_scoring_outlives_every_worker_that_had_the_model(model, crawl, client, tmp_path):
    def die_at_the_first_rename():
        Path.replace = lambda *_: os._exit(1)  # with a result written, but not yet in its place

    before = set(client.run(os.getpid).values())
    client.run(die_at_the_first_rename)
    assert score_files(model, crawl / "*", tmp_path / "out", client).kept == 80
    client.wait_for_workers(2)
    assert not before & set(client.run(os.getpid).values())
    assert_scored(tmp_path / "out", crawl, model)


def test_a_cluster_with_no_workers_is_waited_for(model, crawl, tmp_path, caplog):
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, **LOCAL) as local:
        threading.Timer(0.3, local.scale, [1]).start()
        score_files(model, crawl / "*", tmp_path / "out", local.scheduler_address)
    assert "no workers yet" in caplog.text
    assert_scored(tmp_path / "out", crawl, model)


def test_a_dataframe_is_scored_at_an_address(model, english, client):
    frame = pytest.importorskip("dask.dataframe").from_dict({"text": english[1]}, npartitions=3)
    scored = score_dataframe(model, frame, client.scheduler.address)
    with distributed.default_client():
        np.testing.assert_allclose(scored.compute()["log_prob"], model.score(english[1]))
    with pytest.raises(ag.InputError, match="would replace the column"):
        score_dataframe(model, scored, client)


def test_results_never_replace_their_inputs(model, crawl, client, tmp_path):
    (tmp_path / "alias").mkdir()
    os.link(crawl / "2.jsonl", tmp_path / "alias" / "2.jsonl")
    for folder in crawl, tmp_path / "alias", crawl.as_uri():
        with pytest.raises(ag.FileError, match="also an input"):
            score_files(model, crawl / "*", folder, client)


def test_files_are_read_and_written_through_fsspec(model, crawl, client, tmp_path):
    store = {"path": str(tmp_path), "target_protocol": "file"}
    model.save(tmp_path / "model")
    score_files(
        "dir://model", Path("dir://crawl/*.jsonl"), "dir://out", client, storage_options=store
    )
    assert_scored(tmp_path / "out", crawl, model)
    (crawl / "1.jsonl").write_text('{"text": "a"}\n{broken\n')
    with pytest.raises(ag.InputError, match=r"^dir://crawl/1.jsonl, line 2"):
        score_files(model, "dir://crawl", "dir://again", client, storage_options=store)
    with pytest.raises(ag.FileError, match="no such file"):
        score_files(model, "dir://absent/*", "dir://out", client, storage_options=store)
