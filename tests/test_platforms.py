"""Programs that Windows would treat differently, were nothing done about it."""

import gc
import os
import subprocess
import sys

import pytest

import anygram as ag
from anygram.formats import mapped
from anygram.training.run.scratch import Scratch, write_array

TEXT = ["the cat saw the dog", "a dog saw a hen", "the hen ran"] * 20


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("\n".join(TEXT))
    ag.KneserNey.train(TEXT, 2).save("model")
    return tmp_path


def test_a_mapped_model_can_be_saved_over(folder, monkeypatch):
    monkeypatch.setattr(mapped, "SMALL", 0)
    old, new = ag.load("model"), ag.KneserNey.train(TEXT[:2], 3)
    before = old.score(TEXT[0])
    old.save("model")
    new.save("model")
    assert old.score(TEXT[0]) == before != new.score(TEXT[0]) == ag.load("model").score(TEXT[0])
    del old
    gc.collect()
    assert sorted(os.listdir()) == ["model", "text.txt"]


def test_scratch_files_go_though_they_are_mapped(tmp_path):
    scratch = Scratch(tmp_path)
    ids = ag.read(TEXT).ids
    held = [write_array(scratch.folder, ids).mapped(), mapped.zeros(9, "u4", scratch.folder)]
    scratch.remove()
    assert (held[0] == ids).all()
    held.clear()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments", ["train text.txt --model kn -o", "score model text.txt -o", "export model"]
)
def test_output_can_be_thrown_away(folder, run, arguments):
    status, _, errors = run(*arguments.split(), os.devnull)
    assert status == 0, errors
    assert sorted(os.listdir()) == ["model", "text.txt"]


@pytest.mark.parametrize("arguments", ["score model text.txt", "export model -", "info model"])
def test_a_closed_pipe_ends_a_command_quietly(folder, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "anygram", *arguments.split()]
    with open(writer, "wb") as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")
