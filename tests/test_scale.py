"""One seed gives one model: in memory, from disk, on a cluster, and after an interruption."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram import parallel
from anygram.training.run import checkpoints, limits, stores
from anygram.training.trees import plan

TRAINERS = {
    "kn": lambda corpus, **options: ag.KneserNey.train(corpus, **options),
    "additive": lambda corpus, **options: ag.Additive.train(corpus, 3, **options),
    "hpylm": lambda corpus, **options: ag.HPYLM.train(corpus, sweeps=4, **options),
    "vpylm": lambda corpus, **options: ag.VPYLM.train(corpus, sweeps=4, **options),
    "aggregate": lambda corpus, **options: ag.Aggregate.train(corpus, 8, 4, **options),
    "recommended": lambda corpus, **options: ag.train(corpus, **options),
}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "SMALLEST_SHARD", 2500)


@pytest.fixture(scope="module")
def files(english, tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    lines = english[0][:2400]
    for number, part in enumerate([lines[:700], [], lines[700:1500], lines[1500:]]):
        (folder / f"{number}.txt").write_text("\n".join(part), encoding="utf-8")
    return str(folder / "*.txt")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1",
            dashboard_address=None, silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


def assert_same(a, b, texts):
    assert a.vocabulary == b.vocabulary
    np.testing.assert_array_equal(a.score(texts), b.score(texts))


@pytest.mark.parametrize("kind", TRAINERS)
def test_a_memory_cap_changes_nothing_and_leaves_nothing(
    kind, files, english, tmp_path, monkeypatch
):
    written = []
    monkeypatch.setattr(stores, "dump", lambda *a, dump=stores.dump: written.append(1) or dump(*a))
    capped = TRAINERS[kind](files, memory="128M", scratch=tmp_path)
    assert bool(written) == (kind != "aggregate")
    assert not list(tmp_path.iterdir())
    capped.save(tmp_path / "model")
    assert_same(ag.load(tmp_path / "model"), TRAINERS[kind](files), english[1])


def test_a_stream_trains_through_scratch_files(english, tmp_path):
    streamed = ag.KneserNey.train(iter(english[0]), scratch=tmp_path)
    assert not list(tmp_path.iterdir())
    assert_same(streamed, ag.KneserNey.train(english[0]), english[1])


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
    from anygram.integrations.dask import score_dataframe, score_files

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


@pytest.mark.parametrize(("kind", "stop"), [("vpylm", 3), ("recommended", 4), ("recommended", 9)])
@pytest.mark.parametrize("where", [{}, {"memory": "128M"}])
def test_a_run_resumes_from_its_checkpoint(
    kind, stop, where, files, english, tmp_path, monkeypatch
):
    from anygram.training.trees import sampler

    def interrupt(sweep):
        if sweep.number == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with pytest.raises(KeyboardInterrupt):
        TRAINERS[kind](files, checkpoint=tmp_path, callback=interrupt, **where)

    swept, seen, sweep = set(), [], sampler._sweep_shard
    with monkeypatch.context() as patch:
        patch.setattr(sampler, "_sweep_shard", lambda s, r: swept.add(r.stream) or sweep(s, r))
        resumed = TRAINERS[kind](files, checkpoint=tmp_path, callback=seen.append, **where)
    assert len(swept) == len(seen) - stop
    assert not list(tmp_path.iterdir())
    assert_same(resumed, TRAINERS[kind](files), english[1])


def test_a_checkpoint_is_not_resumed_by_another_run(files, english, tmp_path):
    def interrupt(sweep):
        if sweep.number == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TRAINERS["vpylm"](files, checkpoint=tmp_path, callback=interrupt)
    other = TRAINERS["vpylm"](files, checkpoint=tmp_path, callback=id, seed=1)
    assert_same(other, TRAINERS["vpylm"](files, seed=1), english[1])
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="no limit on file size")
@pytest.mark.parametrize("flags", [[], ["--memory", "128M"]])
def test_a_full_disk_keeps_the_old_model_and_leaves_no_files(flags, files, tmp_path):
    ag.KneserNey.train(["a b"], 2).save(tmp_path / "model")
    old = (tmp_path / "model").read_bytes()
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        "from anygram.cli import main; main()"
    )
    arguments = ["train", files, "--model", "kn", "-o", tmp_path / "model", "--scratch", tmp_path]
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, *arguments, *flags], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "too large" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize("text", [b"ACGT", b"a"])
def test_no_shard_is_much_larger_than_planned(text):
    letters = np.frombuffer(text, np.uint8)
    corpus = ag.read(
        [np.random.default_rng(0).choice(letters, 200_000).tobytes().decode()], unit="char"
    )
    for max_depth in 0, 2, 255:
        layout = plan.make_plan(corpus.ids, corpus.ids, max_depth, 5000)
        _, starts = layout.route(corpus.ids, corpus.ids, 0, len(corpus.ids))
        assert starts[-1] == corpus.symbols
        assert np.diff(starts).max() < 1.5 * 5000


def test_sizes():
    assert limits.memory_cap("400M") == limits.memory_cap(400 << 20) == 400 << 20
    assert limits.memory_cap("1.5gb") == limits.memory_cap("1.5 GiB") == 3 << 29
    for wrong in "lots", "1K", 400, float("nan"), "-1G":
        with pytest.raises(ag.AnygramError, match="at least 128M"):
            limits.memory_cap(wrong)


def test_a_container_s_limit_is_found(tmp_path):
    contents = {
        "proc/self/cgroup": "0::/batch/job\n4:memory:/old\n2:cpu,cpuacct:/old\n",
        "sys/fs/cgroup/batch/job/memory.max": "max\n",
        "sys/fs/cgroup/batch/job/memory.high": "1500\n",
        "sys/fs/cgroup/batch/memory.max": "2000\n",
        "sys/fs/cgroup/batch/memory.current": "900\n",
        "sys/fs/cgroup/batch/memory.stat": "anon 600\nactive_file 100\ninactive_file 200\n",
        "sys/fs/cgroup/batch/job/cpu.max": "max 100000\n",
        "sys/fs/cgroup/batch/cpu.max": "450000 100000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "250000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n",
    }
    for name, text in contents.items():
        Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(tmp_path, name).write_text(text)
    assert limits.group_headroom(tmp_path) == [1500, 1400, 3000]
    assert parallel.processor_quota(str(tmp_path)) == 3
    (tmp_path / "proc/self/cgroup").write_text("0::/batch/job\n")
    assert parallel.processor_quota.__wrapped__(str(tmp_path)) == 5


def test_threads_follow_the_quota(monkeypatch):
    monkeypatch.setattr(parallel, "processor_quota", lambda: 1)
    assert (parallel.thread_count(None), parallel.thread_count(3)) == (1, 3)
