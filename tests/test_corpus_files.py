"""Text files as people have them."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys

import pytest
from xopen import xopen

from anygram.corpus import Tokenizer, read, text_chunks
from anygram.errors import FileError, InputError
from anygram.formats import files

CLEAN = "the café is open\nit is\n"
WORDS = ["<s>", "the", "café", "is", "open", "</s>", "<s>", "it", "is", "</s>"]


def spelled(corpus):
    return corpus.vocabulary.symbols(corpus.ids)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="text.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize(
    "data",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\ufeff"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace(" ", "\u2009"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n", "\n\n \n"),
        "<s> the café is open </s>\n<s> it is </s> \n",
        *(("\ufeff" + CLEAN).encode(codec) for codec in ("utf-16-le", "utf-16-be", "utf-32-le")),
    ],
)
def test_as_the_clean_file(saved, data, unit):
    clean = read(saved(CLEAN, "clean.txt"), unit=unit)
    assert spelled(read(saved(data), unit=unit)) == spelled(clean)
    assert clean.tokenizer.corpus(saved(data)).ids.tolist() == clean.ids.tolist()
    if isinstance(data, str):
        assert clean.tokenizer.ids_of(data).tolist() == clean.ids.tolist()


def test_compressed_files(saved, tmp_path):
    with xopen(tmp_path / "a.zst", "wb", threads=0) as stream:
        stream.write(CLEAN.encode())
    assert spelled(read(tmp_path / "a.zst")) == WORDS
    for name, module in {"a.gz": gzip, "A.TXT.GZ": gzip, "a.bz2": bz2, "a.XZ": lzma}.items():
        data = module.compress(CLEAN.encode())
        assert spelled(read(saved(data, name))) == WORDS
        with pytest.raises(FileError, match=name):
            read(saved(data[:-9], name))
    with pytest.raises(FileError, match=r"a\.zst"):
        read(saved((tmp_path / "a.zst").read_bytes()[:-5], "a.zst"))


@pytest.mark.parametrize("data", [CLEAN.encode(), gzip.compress(CLEAN.encode(), mtime=0)])
def test_standard_input(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert spelled(read("-")) == WORDS


def test_a_pipe_in_an_ascii_locale():
    code = "from anygram.corpus import read; print(ascii(read('-').vocabulary[4]))"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=gzip.compress(CLEAN.encode()), env=os.environ | locale
    )
    assert printed.strip() == rb"'caf\xe9'"


def test_other_encodings_are_named_and_never_guessed(saved, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 16)
    path = saved(("some words\r\n" * 20 + CLEAN).encode("cp1252"))
    with pytest.raises(InputError, match=r"text\.txt, line 21.*--encoding"):
        read(path)
    with pytest.raises(InputError, match=r"line 21.*ASCII"):
        read(path, encoding="ascii")
    assert spelled(read(path, encoding="cp1252"))[-10:] == WORDS
    path = saved("plain text\n".encode("utf-16-le"))
    with pytest.raises(InputError, match="utf-16-le"):
        read(path)
    assert spelled(read(path, encoding="utf-16-le"))[1:3] == ["plain", "text"]


def test_line_ends_across_chunks(saved, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 1)
    path = saved("a" * 15 + "\r\nb\r\r\né\n\rc")
    assert b"".join(text_chunks(path)).decode() == "a" * 15 + "\nb\r\né\n\rc\n"


def test_a_model_from_arpa_keeps_kenlms_rule():
    tokenizer = Tokenizer.for_words(["a\xa0b", "e\u0301"], verbatim=True)
    assert tokenizer.texts(["a\xa0b e\u0301\té"]).ids.tolist() == [1, 3, 4, 0, 2]


def test_blank_lines_keep_their_rows_when_scored(saved):
    path = saved("a\r\n\r\n \r\nb")
    corpus = read(path)
    assert (len(corpus), corpus.rows.tolist()) == (2, [0, 6])
    assert corpus.tokenizer.texts(path).rows.tolist() == [0, 3, 5, 7, 10]


def test_reserved_symbols_in_text():
    for line in ("a <unk> </s> <s> a", ("<s>", "a", "<unk>", "</s>", "<s>", "a", "</s>")):
        corpus = read([line])
        assert corpus.ids.tolist() == [1, 3, 0, 0, 0, 3, 2]
        assert corpus.oov.tolist() == [3, 4]


def test_a_nul_does_not_end_the_line(saved):
    assert spelled(read(saved("one\0two and three\n")))[1:-1] == ["one\0two", "and", "three"]


def test_one_word_and_a_million(saved):
    assert spelled(read(saved("a"))) == ["<s>", "a", "</s>"]
    corpus = read(saved("ab c " * 500_000))
    assert (len(corpus), corpus.symbols) == (1, 1_000_001)


def test_a_declared_id_that_training_never_saw_is_known():
    scored = read([[0, 1]], vocabulary=5).tokenizer.texts((4, 5))
    assert (scored.ids.tolist(), scored.oov.tolist()) == ([1, 7, 0, 2], [2])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no usable text"),
        ("\ufeff \n\n<s> </s>\n", "no usable text"),
        ("made by a tool\n\n\\data\\\r\nngram 1=3\r\n", "ARPA model"),
        (b"\x90\1\0\0\0\0\0\0" + b'{"__metadata__":{"anygram":"1"}}', "is a model"),
        (">read\n" + "ACGT" * 15 + "\n", "FASTA"),
    ],
)
def test_what_is_not_text_is_refused(saved, data, message):
    with pytest.raises(InputError, match=message):
        read(saved(data))


def test_an_empty_folder_and_an_endless_line_are_refused(saved, tmp_path, monkeypatch):
    with pytest.raises(FileError, match="no files"):
        read(tmp_path)
    monkeypatch.setattr(files, "CHUNK_BYTES", 16)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 50)
    with pytest.raises(InputError, match="line longer"):
        read(saved("a" * 100))
