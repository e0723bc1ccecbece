"""Bad input gives a clear error: never a crash, a hang or a huge allocation."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import anygram as ag
from anygram.errors import FormatError, InputError, OptionError
from anygram.formats import native
from anygram.parallel import thread_map

LINES = ["the cat sat", "the dog sat", "a cat ran", "the cat ran home"]
COMMAND = [sys.executable, "-m", "anygram"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")


@pytest.fixture(scope="module")
def model():
    return ag.KneserNey.train(LINES, 3)


@pytest.fixture
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.anygram")
    (tmp_path / "text.txt").write_text("\n".join(LINES))
    return tmp_path


@pytest.mark.parametrize("path", [None, 3, "a\0b", [None]])
def test_what_cannot_name_a_file_is_refused(model, folder, path):
    for call in (
        ag.load,
        model.save,
        lambda path: ag.score_file(model, path),
        lambda path: ag.score_file(model, "text.txt", path),
    ):
        with pytest.raises(OptionError, match="name of a file"):
            call(path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, pytest.param(10**400, id="huge"), "1"])
def test_a_number_out_of_range_is_refused(model, value):
    with pytest.raises(OptionError, match="temperature"):
        model.generate(temperature=value)


def test_a_prefix_must_be_text(model, folder):
    with pytest.raises(OptionError, match="prefix"):
        ag.score_file(model, "text.txt", prefix=1)


@pytest.mark.parametrize("ids", [[-1], [99], [10**30], [None], "the"])
def test_bad_ids_are_not_decoded(model, ids):
    with pytest.raises(InputError):
        model.tokenizer.decode(ids)


def test_an_empty_vocabulary_file_is_refused(folder):
    (folder / "empty.txt").touch()
    with pytest.raises(InputError, match="empty"):
        ag.read(LINES, vocabulary="empty.txt")


def test_an_array_is_read_whatever_its_layout():
    ids = np.array([1, 2, 300, 1, 2, 4] * 2)
    ids.flags.writeable = False
    model = ag.KneserNey.train(ids, 2)
    for same in ids.copy(), ids.repeat(2)[::2], ids.astype(">i4"), ids.astype(np.uint16):
        assert model.score(same) == model.score(ids)
    with pytest.raises(InputError):
        model.score(ids + 0.5)


@pytest.mark.parametrize(("name", "value"), [("order", 3.5), ("order", "")])
def test_a_setting_of_the_wrong_type_is_refused(folder, name, value):
    description, arrays, _ = native.read("model.anygram")
    description["settings"][name] = value
    native.write("damaged.anygram", description, arrays)
    with pytest.raises(FormatError, match=r"not a number|an integer"):
        ag.load("damaged.anygram")


def test_a_vocabulary_with_a_misspelled_start_is_refused(model, folder):
    description, arrays, _ = native.read("model.anygram")
    name = description["tokenizer"]["arrays"]["data"]
    arrays[name] = np.frombuffer(arrays[name].tobytes().replace(b"<s>", b"<z>"), np.uint8)
    native.write("damaged.anygram", description, arrays)
    with pytest.raises(FormatError, match="vocabulary is damaged"):
        model.evaluate(ag.load("damaged.anygram").tokenizer.corpus(LINES))


@pytest.mark.parametrize("terminal", [True, False])
def test_arpa_keeps_control_characters_except_on_a_terminal(folder, run, monkeypatch, terminal):
    ag.KneserNey.train(["a \x1b[2J b"], 2).save("model.anygram")
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: terminal)
    status, output, _ = run("export", "model.anygram", "-")
    assert status == 0
    assert ("\x1b" in output, "\\u001b[2J" in output) == (not terminal, terminal)


def test_sizes_claimed_by_a_header_are_not_believed(folder):
    arpa = "\\data\\\nngram 1=1\nngram 2=99999999999\n\\1-grams:\n-1 a\n\\2-grams:\n\\end\\\n"
    (folder / "model.arpa").write_text(arpa)
    path = folder / "model.anygram"
    path.write_bytes((1 << 60).to_bytes(8, "little") + path.read_bytes()[8:])
    with pytest.warns(UserWarning):
        assert ag.load("model.arpa").order <= 2
    with pytest.raises(FormatError):
        ag.load("model.anygram")


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda m: ag.KneserNey.train(LINES, 65), "64"),
        (lambda m: ag.Aggregate.train(LINES, 4097), "4096"),
        (lambda m: ag.Aggregate.train(LINES, lag=256), "255"),
        (lambda m: ag.read([[1]], unit="id", vocabulary=1 << 26), "67108859"),
        (lambda m: ag.Mixture.of([m] * 65), "64"),
        (lambda m: m.score(LINES, threads=1025), "1024"),
    ],
)
def test_a_limit_is_named_when_passed(model, call, limit):
    with pytest.raises(OptionError, match=limit):
        call(model)


def test_a_line_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr("anygram.formats.files.MAX_LINE_BYTES", 100)
    (folder / "long.txt").write_text("a " * 100)
    with pytest.raises(InputError, match="line longer"):
        ag.read(folder / "long.txt")


def test_a_thread_that_cannot_start_is_a_lack_of_memory(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(MemoryError):
        list(thread_map(abs, range(4), 2))


@linux
def test_an_interrupted_command_says_so_and_writes_nothing(folder):
    os.mkfifo("pipe")
    with subprocess.Popen(
        [*COMMAND, "train", "pipe", "-o", "new.anygram"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with open("pipe", "w"):  # opens once the command is reading
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == b"anygram: interrupted"
    assert process.returncode == 130
    assert not (folder / "new.anygram").exists()


def test_an_aggregate_model_s_token_count_must_be_a_number(tmp_path):
    model = ag.Aggregate.train(["a b c", "b c a"], 2)
    model.settings = {**model.settings, "tokens": [1]}
    model.save(tmp_path / "model")
    with pytest.raises(FormatError, match="damaged"):
        ag.load(tmp_path / "model")
