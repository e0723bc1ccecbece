import bz2
import gzip
import math
import pickle
import random

import numpy as np
import pytest
from reference.backoff import Backoff

import anygram as ag
from anygram.errors import FileError, FormatError
from anygram.formats import files

# "b b a" has neither its prefix nor its suffix.
SAMPLE = """\
\\data\\
ngram 1=6
ngram 2=4
ngram 3=3

\\1-grams:
-1.5\t<unk>\t0
-99\t<s>\t-0.5
-0.7\t</s>\t0
-0.5\ta\t-0.25
-0.6\tb\t0.125
-0.9\tété\\longer-than-sixteen\t-0.1

\\2-grams:
-0.2\t<s> a\t-0.3
-0.4\ta b\t-0.2
-0.3\tb </s>\t0
-0.8\ta été\\longer-than-sixteen\t-0.4

\\3-grams:
-0.1\t<s> a b
-0.15\ta b </s>
-0.05\tb b a

\\end\\
"""


def sentences(words, count=200):
    draw = random.Random(0)
    return [" ".join(draw.choices([*words, "zzz"], k=draw.randrange(8))) for _ in range(count)]


SENTENCES = sentences(["a", "b", "été\\longer-than-sixteen"])


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "model.arpa"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ag.load(path)

    return load


def assert_scores_as(model, text, texts=SENTENCES):
    reference = Backoff(text)
    expected = [reference.score(sentence) for sentence in texts]
    np.testing.assert_allclose(model.score(texts), expected, rtol=1e-6, atol=1e-5)


DIALECTS = {
    "clean": SAMPLE,
    "prose": "Made by hand.\nThe \\data\\ line follows.\n\n" + SAMPLE,
    "spaces": SAMPLE.replace("\t", "   "),
    "padded header": SAMPLE.replace("ngram ", "ngram  ").replace("=", " =    "),
    "trailing spaces": SAMPLE.replace("\n", " \t\n"),
    "leading spaces": SAMPLE.replace("\n", "\n  "),
    "crlf": SAMPLE.replace("\n", "\r\n"),
    "bom": "\ufeff" + SAMPLE,
    "utf-16": SAMPLE.encode("utf-16"),
    "no blank lines": SAMPLE.replace("\n\n", "\n").rstrip(),
    "more blank lines": SAMPLE.replace("\n", "\n\n"),
    "no zero back-offs": SAMPLE.replace("\t0\n", "\n"),
    "top back-offs": SAMPLE.replace("b b a\n", "b b a\t-3\n"),
    "empty top order": SAMPLE.replace("3=3", "3=3\nngram 4=0").replace(
        "\\end", "\\4-grams:\n\\end"
    ),
    "top order left out": SAMPLE.replace("3=3", "3=3\nngram 4=0"),
    "capital unknown": SAMPLE.replace("<unk>", "<UNK>"),
    "numbers": SAMPLE.replace("-0.5", "-5E-1")
    .replace("-0.25", "-.25")
    .replace("0.125", "+12.5e-2"),
    "long numbers": SAMPLE.replace("-0.7", "-0.6" + "9" * 40).replace("-99", "-inf"),
    "start predicted": SAMPLE.replace("2=4", "2=5").replace("-0.4\ta b", "-1\ta <s>\n-0.4\ta b"),
    "gzip": gzip.compress(SAMPLE.encode()),
    "bzip2": bz2.compress(SAMPLE.encode()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_score_as_the_clean_file(load, dialect):
    model = load(DIALECTS[dialect])
    assert_scores_as(model, SAMPLE)
    assert model.distribution("a")[1] == 0


@pytest.mark.parametrize("size", [1, 7, 40])
def test_chunks_may_end_anywhere(load, monkeypatch, size):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    assert_scores_as(load(DIALECTS["prose"]), SAMPLE)
    with pytest.raises(FormatError, match="line 22: the line does not begin"):
        load(SAMPLE.replace("-0.15", "x"))


@pytest.mark.parametrize("order", [1, 2, 4, 9])
def test_random_files_with_gaps_match_the_reference(load, order):
    draw = random.Random(order)
    sections = [[("<s>",), ("</s>",), ("a",), ("b",), ("c",)]]
    for n in range(2, order + 1):
        found = {(draw.choice(["<s>", *"abc"]), *draw.choices("abc", k=n - 1)) for _ in range(400)}
        sections.append(draw.sample(sorted(found), len(found) // 2))
    lines = ["\\data\\", *(f"ngram {n}={len(rows)}" for n, rows in enumerate(sections, 1))]
    for n, rows in enumerate(sections, 1):
        lines.append(f"\\{n}-grams:")
        for words in rows:
            backoff = draw.choice(["", f"{draw.uniform(-1, 0.3):.4f}"])
            lines.append(f"{-draw.random():.5f} {' '.join(words)} {backoff}")
    text = "\n".join([*lines, "\\end\\"])
    model = load(text)
    assert model.order == order
    assert_scores_as(model, text, [" ".join(draw.choices("abc", k=14)) for _ in range(200)])
    assert model.score("zzz") < -100 * math.log(10)


def test_an_imported_model_answers_the_other_calls(load, tmp_path):
    model = load(SAMPLE)
    expected = Backoff(SAMPLE).distribution(["<s>", "a"])
    found = dict(model.predict("a", top=10))
    assert found == pytest.approx(expected, rel=1e-5)
    model.save(tmp_path / "model.anygram")
    for copy in ag.load(tmp_path / "model.anygram"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.score(SENTENCES), model.score(SENTENCES))


def test_words_are_taken_verbatim(load):
    model = load(SAMPLE.replace("été\\longer-than-sixteen", "x\u00a0e\u0301\x01"))
    assert model.evaluate(["a x\u00a0e\u0301\x01"]).oov == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n-", "\n", "most unigrams are above zero"),
        ("\\data", "iARPA\n\n\\data", "compile-lm"),
        ("-0.4\ta b", "nan\ta b", "line 16: the line does not begin"),
        ("-0.4\ta b", "-0,4\ta b", "line 16: the line does not begin"),
        ("-0.4\ta b", "-1e999\ta b", "line 16: the line does not begin"),
        ("a b\t-0.2", "a", "line 16: the line has too few words"),
        ("a b\t-0.2", "a c\t-0.2", "line 16: a word is not among the unigrams"),
        ("a b\t-0.2", "a b a", "line 16: the words must be followed"),
        ("a b\t-0.2", "a b -1 -1", "line 16: the words must be followed"),
        ("2=4", "2=3", "line 20: 4 2-grams end here"),
        ("ngram 2", "ngram 7", "line 3: expected ngram 2=COUNT"),
        ("\\2-grams", "\\3-grams", r"line 14: expected \\2-grams:"),
        ("ngram 3=3\n", "", r"line 19: expected \\end"),
        ("\\end\\\n", "\\end\\\n\\data\\\n", "line 26: there is more after"),
        ("3=3", "3=3" + "".join(f"\nngram {n}=0" for n in range(4, 99)), "limit of 64"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_reported_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(SAMPLE.replace(old, new))


WITH_UNKNOWN = SAMPLE.replace("-0.3\tb </s>", "-0.3\tb <unk>")
SLIPS = {  # a file, the file that it means, and the line that the warning names
    "unigram twice": (
        SAMPLE.replace("1=6", "1=7").replace("-0.6\tb", "-2\ta\n-0.6\tb"),
        SAMPLE,
        11,
    ),
    "bigram twice": (SAMPLE.replace("2=4", "2=5").replace("-0.8", "-2\ta b\n-0.8"), SAMPLE, 18),
    "above zero": (SAMPLE.replace("-0.4\ta b", "4e-7\ta b"), SAMPLE.replace("-0.4\ta", "0\ta"), 16),
    "capitals": (WITH_UNKNOWN.replace("b <unk>", "b <UNK>"), WITH_UNKNOWN, 17),
    "count": (SAMPLE.replace("2=4", "2=5"), SAMPLE, 20),
    "huge count": (SAMPLE.replace("2=4", "2=" + "9" * 18), SAMPLE, 20),
}


@pytest.mark.parametrize("chunk", [7, 1000])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_common_slip_loads_with_one_warning(load, monkeypatch, slip, chunk):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk)
    content, meant, line = SLIPS[slip]
    with pytest.warns(ag.InputWarning, match=f"line {line}: ") as said:
        model = load(content)
    assert len(said) == 1
    assert np.array_equal(model.score(SENTENCES), load(meant).score(SENTENCES))


def test_every_truncation_is_refused(load):
    content = SAMPLE.encode().rstrip()
    for size in range(len(content)):
        with pytest.raises(FormatError):
            load(content[:size])


@pytest.mark.filterwarnings("ignore::anygram.InputWarning")
def test_damage_gives_a_model_or_an_error(load):
    draw, loaded = random.Random(0), 0
    for _ in range(300):
        content = bytearray(SAMPLE.encode())
        content[draw.randrange(len(content))] = draw.choice(b"\0\t\n -.019e\\ab\xff")
        try:
            model = load(bytes(content))
        except FormatError:
            continue
        loaded += 1
        assert not np.isnan(model.score(SENTENCES[:20])).any()
    assert 0 < loaded < 300


def test_other_files_are_named_for_what_they_are(load, tmp_path):
    load(SAMPLE).save(tmp_path / "whole.anygram")
    whole = (tmp_path / "whole.anygram").read_bytes()
    for content, message in [
        (gzip.compress(b"mmap lm http://kheafield.com/code format version 5\n\0"), "KenLM binary"),
        (b"the cat sat\n", "run anygram train"),
        (b"", "is empty"),
        (whole[:20], "cut short"),
        (gzip.compress(whole), "compressed model"),
        (SAMPLE.encode("latin-1"), "line 12: a word is not UTF-8"),
    ]:
        with pytest.raises(FormatError, match=message):
            load(content)
    with pytest.raises(FileError, match="No such file"):
        ag.load(tmp_path / "absent.arpa")


def test_files_from_other_toolkits(data):
    paths = sorted((data / "arpa").glob("*.arpa*"))
    assert paths
    for path in paths:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode()
        listed = [" ".join(words) for words in Backoff(text).ngrams if "<s>" not in words]
        listed = [line.removesuffix("</s>") for line in listed if "</s> " not in line]
        assert_scores_as(ag.load(path), text, listed[:: len(listed) // 300 + 1])


@pytest.mark.parametrize("name", ["kenlm_test", "kenlm_test_nounk"])
def test_kenlms_expected_scores(data, name):
    model = ag.load(data / "arpa" / f"{name}.arpa")
    for row in (data / "arpa" / f"{name}.expected.tsv").read_text().splitlines()[1:]:
        context, word, expected, _ = row.split("\t")
        mass = model.distribution(context.removeprefix("<s>"), start=context.startswith("<s>"))
        found = math.log10(mass[model.vocabulary.ids([word])[0]])
        assert found == pytest.approx(float(expected), abs=1e-4)
