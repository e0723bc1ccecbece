"""Vocabularies, corpora and tokenisers."""

import json
import pickle
import random
import unicodedata
from collections import Counter

import numpy as np
import pytest

from anygram._core.text.utf8 import doubtful_spans
from anygram.corpus import (
    Corpus,
    Tally,
    Tokenizer,
    Vocabulary,
    is_batch,
    read,
    remap,
    scan,
    sources,
    spool,
)
from anygram.corpus.reading import final_tokenizer
from anygram.errors import FileError, FormatError, InputError, OptionError
from anygram.formats import files
from anygram.symbols import BREAK, END, RESERVED, START, UNKNOWN


def spelled(corpus):
    return corpus.vocabulary.symbols(corpus.ids)


def assert_same(a, b):
    assert a.tokenizer == b.tokenizer
    for name in ("ids", "offsets", "rows", "oov"):
        assert np.array_equal(getattr(a, name), getattr(b, name)), name


def random_lines(count):
    """Words of every length around the eight bytes that the scanner loads, with awkward bytes."""
    rng = random.Random(0)
    letters = ["a", "b", "B", "!", "\0", "\x01", "é", "e\u0301", "É", "語", "🙂", "abcdefgh"]
    words = ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(400)]
    gaps = [" "] * 20 + ["  ", "\t", "\v", "\xa0", "\u3000"]
    return [
        "".join(rng.choice(words) + rng.choice(gaps) for _ in range(rng.randint(0, 9)))[:-1]
        for _ in range(count)
    ]


@pytest.fixture
def tokenizer():
    return Tokenizer.for_words(["a", "b", "c"])


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("unit", ["word", "char"])
def test_scanning_matches_plain_python(tmp_path, unit, lowercase):
    lines = random_lines(500)
    expected = []
    for line in lines:
        line = unicodedata.normalize("NFC", line.lower() if lowercase else line)
        tokens = (
            line.split() if unit == "word" else [" " if c.isspace() else c for c in line.rstrip()]
        )
        expected += ["<s>", *tokens, "</s>"] if tokens else []
    path = tmp_path / "a.txt"
    path.write_bytes("\n".join(lines).encode())
    counts = Counter(symbol for symbol in expected if symbol not in RESERVED)
    for source in (lines, path):
        corpus = read(source, unit=unit, lowercase=lowercase)
        assert spelled(corpus) == expected
        assert corpus.vocabulary[3:] == sorted(counts, key=lambda s: (-counts[s], s))
    one_by_one = np.concatenate([corpus.tokenizer.ids_of(line) for line in lines])
    assert np.array_equal(corpus.tokenizer.texts(lines).ids, one_by_one)
    assert np.array_equal(corpus.tokenizer.texts(path).ids, one_by_one[: None if lines[-1] else -2])


def test_characters_that_skip_normalisation_need_none():
    points = (chr(p) for p in range(0x80, 0x10000) if not 0xD800 <= p < 0xE000)
    settled = [c for c in points if not doubtful_spans(c.encode(), False)]
    assert {"é", "語", "’"} <= set(settled)
    assert not any(c.isspace() or unicodedata.combining(c) for c in settled)
    assert unicodedata.is_normalized("NFC", "".join(settled))
    decomposed = (unicodedata.normalize("NFD", chr(p)) for p in range(0x80, 0xD800))
    assert not set(settled) & {c for letters in decomposed for c in letters[1:]}


def test_result_does_not_depend_on_threads_chunks_or_scratch(tmp_path, monkeypatch):
    path = tmp_path / "a.txt"
    lines = random_lines(300)
    path.write_bytes("\r\n".join(lines).encode())
    whole, listed = read(path, min_count=3, threads=1), read(lines, min_count=3, threads=1)
    assert len(whole.oov)
    monkeypatch.setattr(files, "CHUNK_BYTES", 257)
    monkeypatch.setattr(sources, "PART_SIZE", 300)
    monkeypatch.setattr(spool, "BLOCK", 100)
    assert_same(read(path, min_count=3, threads=2), whole)
    assert_same(read(lines, min_count=3, threads=2), listed)
    assert_same(whole.tokenizer.corpus(path, threads=2), whole)
    mapped = read(path, min_count=3, scratch=tmp_path / "scratch")
    assert isinstance(mapped.ids, np.memmap)
    assert_same(mapped, whole)
    batches = list(whole.tokenizer.batches(path))
    assert len(batches) > 10
    assert np.array_equal(np.concatenate([batch.ids for batch in batches]), whole.ids)


def test_files_scanned_apart_give_the_same_corpus(tmp_path):
    lines = random_lines(90)
    paths = [tmp_path / f"{i}.txt" for i in range(3)]
    for i, path in enumerate(paths):
        path.write_bytes("\n".join(lines[30 * i : 30 * i + 30]).encode())
    scans = [scan(path) for path in paths]
    pieces = pickle.loads(pickle.dumps([piece for _, found in scans for piece in found]))
    tally = Tally()
    for piece in reversed(pieces):
        tally.add(piece.vocabulary, piece.counts)
    corpus = remap(pieces, final_tokenizer(tally, scans[0][0], {"max_vocabulary": 50})[0])
    assert_same(corpus, read(str(tmp_path / "*.txt"), max_vocabulary=50))
    assert len(corpus.rows) == 4
    assert len(corpus.vocabulary) == 53


def test_a_failed_read_leaves_no_scratch_files(tmp_path):
    with pytest.raises(InputError):
        read(["a b", None], scratch=tmp_path)
    assert not list(tmp_path.iterdir())


def test_vocabulary():
    vocabulary = Vocabulary(["b", "</s>", "a long symbol", "é", "b"])
    assert list(vocabulary) == [*RESERVED, "b", "a long symbol", "é"]
    assert (vocabulary[-1], vocabulary.index("é")) == ("é", 5)
    assert vocabulary.ids(["a long symbol", "a long symbo", ""]).tolist() == [4, UNKNOWN, UNKNOWN]
    assert 3 not in vocabulary
    assert pickle.loads(pickle.dumps(vocabulary)) == vocabulary != Vocabulary(["b"])
    with pytest.raises(ValueError, match="not in"):
        vocabulary.index("z")
    with pytest.raises(IndexError):
        vocabulary[6]


def test_declared_vocabulary(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"\xef\xbb\xbfZ \r\n\r\na\r\n")
    for declared in (["Z", "a"], tmp_path / "v.txt"):
        corpus = read(["a b"], vocabulary=declared, lowercase=True)
        assert corpus.vocabulary[3:] == ["z", "a"]
        assert corpus.oov.tolist() == [2]


def test_integers_in_every_form():
    rows = np.array([[5, -7, 5], [2**40, 0, 5]])
    expected = ["<s>", "5", "-7", "5", "</s>", "<s>", str(2**40), "0", "5", "</s>"]
    for source in (rows, np.asfortranarray(rows), list(rows), rows.tolist(), map(tuple, rows)):
        assert spelled(read(source)) == expected
    assert read(rows).tokenizer.unit == "id"
    assert spelled(read(["5 -7 5", f"{2**40} 0 5"], unit="id")) == expected


def test_texts_have_a_row_each(tokenizer):
    corpus = tokenizer.texts(["a\n\nb z", " ", ("c", "a b"), (), b"a"])
    assert corpus.ids.tolist() == [1, 3, 2, 1, 4, 0, 2, 1, 2, 1, 5, 0, 2, 1, 2, 1, 3, 2]
    assert corpus.rows.tolist() == [0, 7, 9, 13, 15, 18]
    assert corpus.oov.tolist() == [5, 11]
    assert (len(corpus), corpus.symbols) == (6, 12)
    assert tokenizer.texts(corpus).rows.tolist() == corpus.offsets.tolist()
    assert tokenizer.texts([]).rows.tolist() == [0]
    chosen = corpus.select([3, 1])
    assert (chosen.ids.tolist(), chosen.oov.tolist()) == ([1, 5, 0, 2, 1, 4, 0, 2], [2, 6])


def test_is_batch():
    assert not any(map(is_batch, ["a", b"a", ("a",), np.arange(3)]))
    assert all(map(is_batch, [["a"], np.array(["a"]), np.eye(2, dtype=int), read(["a"])]))


def test_contexts(tokenizer):
    assert tokenizer.context("a z").tolist() == [START, 3, UNKNOWN]
    assert tokenizer.context(["b"], start=False).tolist() == [BREAK, 4]
    assert tokenizer.context("a\nb", start=False).tolist() == [START, 4]
    for nothing in ("", [], "a\n"):
        assert tokenizer.context(nothing).tolist() == [START]


def test_spellings_keep_case_and_unknown_symbols():
    tokenizer = read(["a b"], lowercase=True).tokenizer
    found = tokenizer.spellings(["A <s> Zed", ("Q",)]).tolist()
    assert found == ["<s>", "A", "<s>", "Zed", "</s>", "<s>", "Q", "</s>"]


def test_a_corpus_moves_between_vocabularies(tokenizer):
    moved = tokenizer.corpus(read(["c c d d <unk> a"], min_count=2))
    assert moved.ids.tolist() == [START, 5, 5, 0, 0, 0, 0, END]
    assert moved.oov.tolist() == [3, 4, 6]
    assert spelled(read(["a"], lowercase=True).tokenizer.corpus(read(["A"])))[1] == "a"
    with pytest.raises(InputError, match=r"read by .*word"):
        read(["ab"], unit="char").tokenizer.corpus(read(["ab ba"]))


def test_state_survives_json_and_damage():
    tokenizer = read(random_lines(50), lowercase=True).tokenizer
    meta, arrays = tokenizer.state()
    assert Tokenizer.from_state(json.loads(json.dumps(meta)), arrays) == tokenizer
    for name in arrays:
        with pytest.raises(FormatError):
            Tokenizer.from_state(meta, arrays | {name: arrays[name][:-1]})
    for damaged in ({}, {"unit": "runes", "options": {}}, {"unit": "word", "options": 3}):
        with pytest.raises(FormatError):
            Tokenizer.from_state(damaged, arrays)
    # A table with no empty slot, whose ordinary symbols all point outside the vocabulary.
    slots = arrays["slots"].copy().view(np.uint32).reshape(-1, 4)
    slots[(slots[:, 3] > END) | (slots[:, 2] == 0), 3] = 2**31
    slots[slots[:, 2] == 0, 2] = 9
    broken = Tokenizer.from_state(meta, arrays | {"slots": slots.ravel().view(np.uint64)})
    assert broken.texts(random_lines(50)).ids.max() == END


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("no-such-file.txt", {}, FileError, "no such file"),
        ("the cat sat", {}, FileError, "put it in a list"),
        ([__file__], {}, InputError, "Path"),
        ([1, 2], {}, InputError, "bare integer"),
        (["a", float("nan")], {}, InputError, "missing values"),
        (np.ones((2, 2)), {}, InputError, "token must be"),
        ([["a", ""]], {}, InputError, "non-empty"),
        ({"text": ["a"]}, {}, InputError, "column"),
        ([b"a\xff"], {}, InputError, "Unicode"),
        ([[1, 9]], {"vocabulary": 5}, InputError, "'9' is outside"),
        (["1,2"], {"unit": "id"}, InputError, "not an integer"),
        (["a"], {"unit": "words"}, OptionError, "unit must be"),
        (["a"], {"min_cuont": 2}, OptionError, "unknown option"),
        (["a"], {"min_count": float("nan")}, OptionError, "whole number"),
        (["a"], {"encoding": "rot13"}, OptionError, "unknown encoding"),
        (["a"], {"unit": "word", "intervals": True}, OptionError, "does not apply"),
        (["a"], {"vocabulary": ["a"], "min_count": 2}, OptionError, "declared"),
    ],
)
def test_mistakes_are_named(source, options, error, message):
    with pytest.raises(error, match=message):
        read(source, **options)


def test_read_returns_a_corpus_unless_options_conflict():
    corpus = read(["a a b"])
    assert read(corpus, unit="word", lowercase=False, min_count=1) is corpus
    for options in ({"unit": "char"}, {"lowercase": True}, {"min_count": 2}, {"vocabulary": 3}):
        with pytest.raises(OptionError, match="already read"):
            read(corpus, **options)


def test_ids_that_would_be_misread_are_refused(tokenizer):
    with pytest.raises(InputError, match="not integers"):
        tokenizer.texts(np.array([3, 4]))
    with pytest.raises(InputError, match="out of range"):
        Corpus(tokenizer, [START, 6, END], [0, 3])
    with pytest.raises(InputError, match="offsets"):
        Corpus(tokenizer, [START, 3, END], [0, 4])
