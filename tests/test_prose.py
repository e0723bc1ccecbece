"""Sentences, Project Gutenberg's wrapping, and where each symbol was typed."""

import random

import numpy as np
import pytest

from anygram.corpus import Tokenizer, books, read
from anygram.formats import files

HEADER = (
    "\ufeffThe Project Gutenberg eBook of Tides\n\nTitle: Tides\n\n"
    "*** START OF THE PROJECT GUTENBERG EBOOK TIDES ***\n\n"
)
LICENCE = (
    "\n*** END OF THE PROJECT GUTENBERG EBOOK TIDES ***\n\nSection 1.\n\nYou may not.\n\n"
    "Subscribe to hear about\nnew eBooks.\n"
)


def tokens(text, tokenizer=None):
    tokenizer = tokenizer or read(["a"], unit="prose").tokenizer
    return " ".join(tokenizer.spellings(text)[1:-1]).replace("</s> <s>", "|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A Ph.D. in art. See No. 5, p. 3.", "A Ph.D. in art . | See No. 5 , p. 3 ."),
        ("I said no. Then it.He left", "I said no . | Then it . | He left"),
        ("Ask @my_own_ or a_b at example.org.", "Ask @my_own_ or a_b at example.org ."),
        ("(https://a.io/b?c=d), me@a.io!", "( https://a.io/b?c=d ) , me@a.io !"),
        ("_So_ odd--or not... yes", "So odd — or not … yes"),
        ("_Un_tidy 2_s_ _a_b_c_ x_y_z ’tis", "Untidy 2s a_b_c x_y_z 'tis"),
        ("यह है। वह है।", "यह है । | वह है ।"),
        ("行く。来る？はい", "行く 。 | 来る ？ | はい"),
        ('"Go!" he said. "\'No.\'" Éa', "“ Go ! ” he said . | “ ‘ No . ’ ” | Éa"),
        ("U.S.A. e.g. $1,000.50 etc., J. Li", "U.S.A. e.g. $ 1,000.50 etc. , J. Li"),
        ("one\r\ntwo\r\n \r\nthree", "one two | three"),
    ],
)
def test_tokens_and_sentences(text, expected):
    assert tokens(text) == expected


def test_the_first_rules_are_kept_for_old_models():
    meta, arrays = read(["a"], unit="prose").tokenizer.state()
    old = Tokenizer.from_state(meta | {"version": 1}, arrays)
    assert tokens("A Ph.D. a_b", old) == "A Ph . | D . | ab"
    assert tokens(("full,",), old) == "full,"
    assert tokens(("full,", "Mr.", "Li")) == "full , Mr. Li"


def test_a_file_with_no_blank_line_has_a_row_a_line(tmp_path):
    path = tmp_path / "stimuli.txt"
    path.write_text("The İİ ran\nIt fell. So\n\n", encoding="utf-8")
    tokenizer = read(path, unit="prose", lowercase=True).tokenizer
    assert tokenizer.texts(path).rows.tolist() == [0, 5, 13]


@pytest.mark.parametrize("size", [50, 1 << 20])
@pytest.mark.parametrize("options", [{"unit": "prose"}, {"unit": "char"}, {"join_lines": True}])
def test_only_the_licence_is_dropped(tmp_path, monkeypatch, size, options):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    monkeypatch.setattr(books, "_REACH", 200)
    own, book = "Mine.\n\n" * 90, "The tide\nturned.\n\n" * 40
    path = tmp_path / "joined.txt"
    path.write_text(own + (HEADER + book + LICENCE + own) * 2, encoding="utf-8")
    corpus = read(path, **options)
    lines = ["The tide", "turned."] if options == {"unit": "char"} else ["The tide turned."]
    expected = ["Mine."] * 90 + (lines * 40 + ["Mine."] * 90) * 2
    assert corpus.tokenizer.decode(corpus.ids).split("\n") == expected


@pytest.mark.parametrize(
    ("prompt", "drawn", "expected"),
    [
        ("", "“ Go ( now .", "“Go (now.)”"),
        ("", "Go , ” he said", "“Go,” he said"),
        ("", "the boys ’ caps", "the boys' caps"),
        ('He said "go', "on .", 'He said "go on.”'),
        ("Go", "on . ”", "Go on."),
    ],
)
def test_generated_marks_are_matched(prompt, drawn, expected):
    assert read(["a"], unit="prose").tokenizer.rules.continued(prompt, drawn.split()) == expected


def test_any_generated_marks_are_matched():
    rules, rng = read(["a"], unit="prose").tokenizer.rules, random.Random(0)
    for _ in range(500):
        text = rules.continued("", rng.choices("“”‘’()a,", k=7))
        assert all(text.count(a) == text.count(b) for a, b in ("“”", "‘’", "()")), text


def typed(tokenizer, text):
    starts, stops = (at[len(tokenizer.ids_of("")) :] for at in tokenizer.spans(["", text]))
    assert len(starts) == len(tokenizer.ids_of(text))
    return [text[a:b] for a, b in zip(starts, stops, strict=True) if a < b]


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({"lowercase": True}, "<s> s E\u0301\xa0İx\nß </s>", ["s", "E\u0301", "İx", "ß"]),
        ({"separator": ","}, "a b , c", ["a b", "c"]),
        ({"unit": "prose"}, '"_It_\'s--ok..." A', ['"', "It_'s", "--", "ok", "...", '"', "A"]),
        ({"unit": "char"}, "e\u0301\tb  \n c", ["e\u0301", "\t", "b", " ", "c"]),
        ({"letters27": True}, "I’m, É", ["I", "m", ",", "É"]),
        ({"unit": "byte"}, "aé", ["a", "é", "é"]),
        ({"unit": "dna"}, "a-" + "N" * 99 + "u", ["a", "u"]),
        ({"unit": "id"}, "11  1", ["11", "1"]),
        ({"intervals": True}, "60 62\n5 7", ["62", "7"]),
        ({"unit": "tuple"}, "(1, 'a b') (2.0,)", ["(1, 'a b')", "(2.0,)"]),
        ({"normalize": "ccnet"}, " É—19 b\nc", ["É", "—", "19", "b\nc"]),
    ],
)
def test_symbols_are_found_as_typed(options, text, expected):
    assert typed(read([text], **options).tokenizer, text) == expected


@pytest.mark.parametrize("unit", ["word", "prose", "char"])
def test_each_span_reads_as_its_symbol(unit):
    rng = random.Random(1)
    bits = [*"ab A.,'\"-\n(é語🙂", "e\u0301", "  ", "\u3000", "...", "<unk>", "ﬁ", "´", "\r\n"]
    texts = ["".join(rng.choices(bits, k=rng.randrange(20))) for _ in range(300)]
    corpus = read(texts, unit=unit).tokenizer.texts(texts)
    rules = corpus.tokenizer.rules
    starts, stops = corpus.tokenizer.spans(texts)
    rows = corpus.rows.searchsorted(np.arange(len(starts)), "right") - 1
    for symbol, row, a, b in zip(corpus.ids, rows, starts, stops, strict=True):
        name = "" if symbol in (1, 2) else corpus.vocabulary[symbol]
        assert rules.key(texts[row][a:b]) == rules.key(name), texts[row]
