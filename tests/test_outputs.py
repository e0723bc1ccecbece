"""No output loses a file, and a file is what its name promises."""

import gzip
import os
import shlex
import stat
import sys
from pathlib import Path

import click
import numpy as np
import pytest

import anygram as ag
from anygram.cli.common import FILE
from anygram.cli.guarding import guard
from anygram.formats import atomic
from anygram.formats.guard import check_output

TEXT = "the cat sat\nthe dog sat\na cat ran\nthe cat ran home\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts").mkdir()
    for name in "a.txt", "b.txt", "texts/c.txt":
        Path(name).write_text(TEXT)
    os.link("a.txt", "alias.txt")
    model = ag.KneserNey.train("a.txt", 2)
    model.save("m")
    model.save("m.arpa.gz")
    return model


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(run, command, reason):
    before = everything()
    status, _, err = run(*command.split())
    assert status and reason in err and err.count("\n") == 1
    assert everything() == before


@pytest.mark.parametrize(
    "command",
    [
        "train [ab].txt -o a.txt",
        "train a.txt -o alias.txt",
        "train b.txt --valid a.txt -o a.txt",
        "score m a.txt -o a.txt --max-perplexity 2 --no-scores",
        "score m texts -o texts/c.txt",
        "score m a.txt -o m",
        "surprisal m a.txt -o texts/../a.txt",
        "export m m",
        "export m a.txt --text a.txt",
        "prune m.arpa.gz -o m.arpa.gz --size 20",
        "mix m m.arpa.gz -o m",
        "classes a.txt -o a.txt",
        "classify train x=a.txt y=b.txt -o b.txt",
        "report orders a.txt b.txt -o b.txt",
    ],
)
def test_no_output_replaces_an_input(run, command):
    refused(run, command, "is also an input")


def test_the_standard_streams_count_as_files(run, monkeypatch):
    with open("a.txt") as redirected, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", redirected)
        refused(run, "score m - -o a.txt", "is also an input")
    with open("a.txt", "a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        refused(run, "score m a.txt", "standard output is also an input")


def test_a_unit_s_name_is_no_input(run):
    for _ in range(2):
        assert run(*shlex.split("train a.txt --model kn --unit char -o char"))[0] == 0


def test_a_new_command_is_guarded_without_asking():
    command = click.command()(
        click.argument("text", type=FILE)(click.option("--output", type=FILE)(lambda **_: None))
    )
    with pytest.raises(ag.FileError, match="also an input"):
        guard(command).main(["a.txt", "--output", "alias.txt"], standalone_mode=False)


def test_only_a_model_replaces_a_model_and_it_replaces_nothing_else(run, model):
    refused(run, "train -o a.txt b.txt", "is not a model")
    refused(run, "export m a.txt", "is not a model")
    refused(run, "score m a.txt -o m.arpa.gz", "is a model")
    Path("notes.arpa.gz").write_bytes(gzip.compress(TEXT.encode()))
    Path("weights").write_bytes(b'\x08\0\0\0\0\0\0\0{"a":{}}')
    for name in "a.txt", "notes.arpa.gz", "weights":
        with pytest.raises(ag.FileError, match="is not a model"):
            model.save(name)
    Path("empty").touch()
    for name in "empty", "m", "m.arpa.gz", os.devnull:
        model.save(name)


def test_what_cannot_be_written_is_found_before_the_work(run, monkeypatch):
    os.chmod("m", 0o444)
    refused(run, "train absent.txt -o m", "read-only")
    refused(run, "train absent.txt -o nowhere/m", "a folder that exists")
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.R_OK)  # root may write anywhere
    refused(run, "train absent.txt -o texts/m", "its folder is read-only")


@pytest.mark.parametrize("name", ["lm.gz", "m.zip", "x.lm", "x.arpa.bin", "x.klm", "-"])
def test_a_misleading_name_is_refused_before_the_work(run, model, name):
    refused(run, f"train b.txt --order 999 -o {name}", "*.anygram")
    with pytest.raises(ag.OptionError):
        model.save(name)


@posix
def test_a_model_is_no_more_readable_than_its_corpus(run):
    os.chmod("b.txt", 0o600)
    os.chmod("m", 0o644)
    ag.train([Path("a.txt"), Path("b.txt")]).save("m")
    assert run("export", "m", "exported.arpa")[0] == 0
    assert run("prune", "m", "-o", "pruned", "--size", "20")[0] == 0
    assert run("mix", "m.arpa.gz", "m", "-o", "mixed")[0] == 0
    assert run("train", "b.txt", "--model", "aggregate", "-o", "classes")[0] == 0
    assert run("classify", "train", "a.txt", "b.txt", "-o", "labels", "--model", "kn")[0] == 0
    for name in "m", "exported.arpa", "pruned", "mixed", "classes", "labels":
        assert stat.S_IMODE(os.stat(name).st_mode) == 0o600, name
    ag.KneserNey.train("a.txt").save("open")
    assert os.stat("open").st_mode == os.stat("a.txt").st_mode


@posix
def test_a_group_reads_a_model_only_if_it_read_the_corpus(monkeypatch):
    os.chmod("a.txt", 0o640)
    for name, offset in ("ours", 0), ("theirs", 1):
        monkeypatch.setattr(os, "getegid", lambda offset=offset: os.stat("a.txt").st_gid + offset)
        ag.KneserNey.train("a.txt").save(name)
    assert stat.S_IMODE(os.stat("ours").st_mode) == os.stat("b.txt").st_mode & 0o660
    assert stat.S_IMODE(os.stat("theirs").st_mode) == 0o600


def test_a_file_deep_in_a_folder_is_an_input_too(run):
    Path("texts/more").mkdir()
    Path("texts/more/d.txt").write_text(TEXT)
    refused(run, "score m texts -o texts/more/d.txt", "is also an input")
    with pytest.raises(ag.FileError, match="is also an input"):
        check_output("texts/more/d.txt", ["texts"])


def test_a_kenlm_binary_counts_as_a_model(run):
    Path("lm").write_bytes((Path(__file__).parent / "binaries" / "trie-2.bin").read_bytes())
    refused(run, "score m a.txt -o lm", "is a model")


def test_a_file_is_on_the_disk_before_it_takes_the_name(model, monkeypatch):
    old, seen = Path("m").read_bytes(), []
    monkeypatch.setattr(atomic, "flush_to_disk", lambda _: seen.append(Path("m").read_bytes()))
    ag.KneserNey.train("a.txt", 3).save("m")
    assert seen == [old, Path("m").read_bytes()] and seen[0] != seen[1]


@pytest.mark.parametrize("odd", ["\u09dc", "cafe\u0301", "10\u00a0000", "<UNK>"])
def test_training_into_arpa_keeps_its_tokens(run, odd):
    Path("odd.txt").write_text(f"the {odd} sat\n{TEXT}", encoding="utf-8")
    status, _, err = run("train", "odd.txt", "--model", "kn", "-o", "odd.arpa")
    assert status == 0 and "exact" in err
    assert odd in ag.load("odd.arpa").vocabulary
    assert ag.load("odd.arpa").evaluate("odd.txt").oov == 0


def test_an_export_says_when_reading_changed_a_token():
    with pytest.warns(ag.ApproximationWarning, match="verbatim"):
        result = ag.KneserNey.train(["the cafe\u0301 sat"]).save("odd.arpa")
    assert not result.exact


def test_training_says_what_it_kept_and_fell_back_on(run):
    refused(run, "train a.txt --model kn --prune 01111 -o new", "0,1,1,1,1")
    _, _, err = run(
        *["train", "a.txt", "--model", "kn", "--order", "3", "--prune", "0,1", "-o", "new.arpa"]
    )
    assert f"{ag.load('new.arpa').ngrams[1]} 2-grams" in err
    assert "0.5, 1 and 1.5" in err
    assert (
        "up to order 6"
        in run(*["train", "a.txt", "--model", "kn", "--order", "7", "-o", "new.arpa"])[2]
    )


def test_a_classifier_is_no_arpa_file():
    ag.Classifier("kn").fit(["a b", "c d"], ["x", "y"]).save("labels")
    with pytest.raises(ag.OptionError, match="classifier"):
        ag.load("labels").save("labels.arpa")


def test_export_also_writes_a_model_file(run, model):
    assert run("export", "m.arpa.gz", "fast.anygram")[0] == 0
    assert Path("fast.anygram").read_bytes()[8:10] == b'{"'
    np.testing.assert_allclose(ag.load("fast.anygram").score(TEXT), model.score(TEXT), rtol=1e-5)
