"""One seed gives one model: in memory, from disk, on a cluster, and after an interruption."""

import os
import signal
import subprocess
import sys
import threading
import time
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
    assert os.name == "nt" or not list(tmp_path.iterdir())  # Windows names a file while it is open
    capped.save(tmp_path / "model")
    del capped
    assert os.listdir(tmp_path) == ["model"]
    assert_same(ag.load(tmp_path / "model"), TRAINERS[kind](files), english[1])


def test_a_stream_trains_through_scratch_files(english, tmp_path):
    streamed = ag.KneserNey.train(iter(english[0]), scratch=tmp_path)
    assert not list(tmp_path.iterdir())
    assert_same(streamed, ag.KneserNey.train(english[0]), english[1])


@pytest.mark.parametrize(
    ("kind", "stop", "where"),
    [("vpylm", 3, {}), ("recommended", 4, {"memory": "128M"}), ("recommended", 9, {})],
)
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
        patch.setattr(
            sampler, "_sweep_shard", lambda s, r: swept.add((r.stream, r.moves)) or sweep(s, r)
        )
        resumed = TRAINERS[kind](files, checkpoint=tmp_path, callback=seen.append, **where)
    assert sum(moves for _, moves in swept) == len(seen) - stop
    assert not list(tmp_path.iterdir())
    assert_same(resumed, TRAINERS[kind](files), english[1])


def stopped(files, folder):
    def interrupt(sweep):
        if sweep.number == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TRAINERS["vpylm"](files, checkpoint=folder, callback=interrupt)
    return next(folder.iterdir())


def test_a_checkpoint_runs_no_code_and_damage_is_found(files, tmp_path):
    run = stopped(files, tmp_path / "run")
    shard = next(run.glob("store-1/shards-*/*"))
    whole = shard.read_bytes()
    planted = b"cos\nmkdir\n(V%s\ntR." % str(tmp_path / "ran").encode()
    for content in planted, whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], b"":
        shard.write_bytes(content)
        with pytest.raises(ag.FormatError, match="delete it to start afresh"):
            TRAINERS["vpylm"](files, checkpoint=run.parent, callback=id)
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_checkpoint_that_others_can_change_is_refused(files, tmp_path):
    stopped(files, tmp_path).chmod(0o777)
    with pytest.raises(ag.FileError, match="others can change"):
        TRAINERS["vpylm"](files, checkpoint=tmp_path, callback=id)


def test_a_second_like_run_is_told_why_it_cannot_start(files, tmp_path):
    def rival(sweep):
        with pytest.raises(ag.FileError, match="a like run is using"):
            TRAINERS["vpylm"](files, checkpoint=tmp_path, callback=id)

    TRAINERS["vpylm"](files, checkpoint=tmp_path, callback=rival)
    assert not list(tmp_path.iterdir())


def test_the_next_run_removes_the_scratch_of_a_killed_one_only(files, tmp_path):
    program = (
        "import sys; from anygram.training.run.scratch import Scratch;"
        "scratch = Scratch(sys.argv[1]); print(scratch.folder, flush=True); sys.stdin.read()"
    )
    (tmp_path / "anygram-notes").mkdir(0o700)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as other:
        folder = Path(other.stdout.readline().decode().strip())
        TRAINERS["kn"](files, memory="128M", scratch=tmp_path)
        assert folder.exists()
        other.kill()
    TRAINERS["kn"](files, memory="128M", scratch=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["anygram-notes"]


@pytest.mark.skipif(os.name != "posix", reason="no SIGHUP")
def test_a_hang_up_leaves_no_scratch(tmp_path):
    command = [sys.executable, "-m", "anygram", "train", "-", "-o", "m", "--scratch", "."]
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:  # fmt: skip
        process.stdin.write(b"a b\n" * 100_000)  # more than a pipe holds, so it is being read
        assert list(tmp_path.iterdir())
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_is_not_resumed_by_another_run(files, english, tmp_path):
    stopped(files, tmp_path)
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


def test_what_cannot_fit_under_the_cap_is_said_before_training(monkeypatch):
    monkeypatch.setattr(limits, "BASE", limits.LEAST - 100_000)
    with pytest.raises(ag.OptionError, match=r"a vocabulary of 1,003 symbols .* give 150M"):
        ag.KneserNey.train([f"w{n}" for n in range(1000)], memory="128M")
    with pytest.raises(ag.OptionError, match="one sequence of 20,000 symbols"):
        ag.KneserNey.train(["a", "a b " * 10_000], memory="128M")
    ag.KneserNey.train(["a b " * 10] * 1000, memory="128M")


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


def test_a_long_item_ends_when_its_map_fails():
    started, stopped = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait()
            raise ValueError
        started.set()
        with pytest.raises(KeyboardInterrupt):
            for _ in range(10_000):
                time.sleep(0.001)
                parallel.heed_stop()
        stopped.append(item)

    with pytest.raises(ValueError):
        list(parallel.thread_map(work, range(2), 2))
    assert stopped == [1]
    parallel.heed_stop()


def test_threads_follow_the_quota(monkeypatch):
    monkeypatch.setattr(parallel, "processor_quota", lambda: 1)
    assert (parallel.thread_count(None), parallel.thread_count(3)) == (1, 3)
