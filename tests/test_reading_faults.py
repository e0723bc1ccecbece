"""Files that are not what their reader first takes them for, and ones that are merely unusual."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import numpy as np
import pytest
from xopen import xopen

import anygram as ag
from anygram.corpus import Tokenizer, read, sources, text_chunks
from anygram.corpus.biology import records
from anygram.errors import FileError, InputError, InputWarning, OptionError
from anygram.formats import files

LINES = ["the tide is out", "a boat is in"]
TEXT = "\n".join([*LINES, ""])


@pytest.fixture
def saved(tmp_path):
    def save(data, name="text.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return save


def lines_of(corpus):
    return corpus.tokenizer.decode(corpus.ids).split("\n")


def packed(kind):
    stream = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr("a.txt", TEXT)
    elif kind == "tar":
        with tarfile.open(fileobj=stream, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("a.txt"))
    else:
        np.save(stream, np.arange(9))
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", "NumPy"])
def test_containers_are_refused_as_what_they_are(saved, kind):
    with pytest.raises(InputError, match=f"is a {kind}"):
        read(saved(packed(kind), "data"))


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        ('{"text": "a b"}\n', "JSON"),
        ("a b\t4\nb c\t1\nc\t20\n", "counts"),
        ("!!!OTL: Air\n**kern\n4c\n*-\n", "notation"),
        (">a\nacgtRYacgtacgtacgtacgtacgt\n", "FASTA"),
        ("<!DOCTYPE html>\n<p>a\n", "markup"),
    ],
)
def test_structured_text_is_read_as_words_only_when_forced(saved, data, kind):
    with pytest.raises(InputError, match=f"{kind}.*--format text"):
        read(saved(data))
    assert lines_of(read(saved(data), format="text"))[0] == " ".join(data.split("\n")[0].split())


@pytest.mark.parametrize("data", ["> you wrote\nYes\n", "1\t2\n3\t4\n5\t6\n", "[1] see {a: b}\n"])
def test_text_that_only_looks_structured_is_read(saved, data):
    assert len(read(saved(data))) == data.count("\n")


def test_a_lone_return_does_not_shift_rows(saved):
    path = saved("a b\nb\ra\r\nb\n")
    assert lines_of(read(path).tokenizer.texts(path)) == ["a b", "b a", "b"]


def test_a_damaged_line_is_named_or_skipped_and_counted(saved):
    path = saved("café\n".encode() + b"bad \xff\n" + "thé\n".encode())
    with pytest.raises(InputError, match=r"line 2: the line is damaged.*--skip-malformed") as error:
        read(path)
    assert "--encoding" not in str(error.value)
    with pytest.warns(InputWarning, match="1 of 3"):
        assert lines_of(read(path, skip_malformed=True)) == ["café", "thé"]


@pytest.mark.parametrize("module", [lzma, bz2, gzip])
def test_every_stream_of_a_compressed_file_is_read(saved, module):
    first, second = (module.compress(f"{line}\n".encode()) for line in LINES)
    assert lines_of(read(saved(first + bytes(1 << 17) + second + bytes(4), "a"))) == LINES
    with pytest.raises(FileError):
        read(saved(first + b"anything else at all", "b"))


def test_zstd_may_begin_with_a_frame_to_skip(saved, tmp_path):
    with xopen(tmp_path / "a.zst", "wb", threads=0) as stream:
        stream.write(TEXT.encode())
    skippable = b"\x50\x2a\x4d\x18\4\0\0\0abcd"
    assert lines_of(read(saved(skippable + (tmp_path / "a.zst").read_bytes(), "b.zst"))) == LINES


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_do_not_depend_on_the_blocks(saved, monkeypatch, ending):
    monkeypatch.setattr(files, "_CR_LOOKAHEAD", 20)
    rng = random.Random(0)
    lines = ["a" * rng.randrange(6) for _ in range(60)] + ["z"]
    for size in 1, 2, 3, 7:
        monkeypatch.setattr(files, "CHUNK_BYTES", size)
        for tail in "", ending:
            found = b"".join(text_chunks(saved(ending.join(lines) + tail)))
            assert found.decode().split("\n") == [*lines, ""]


def test_a_folder_is_its_files_in_order(saved, tmp_path):
    saved(gzip.compress(LINES[1].encode()), "b/c.gz")
    saved(LINES[0], "a.txt")
    saved(b"\xff", ".DS_Store")
    assert lines_of(read(tmp_path)) == LINES


@pytest.mark.parametrize("unit", ["word", "char", "prose"])
def test_every_outer_marker_is_dropped(unit):
    clean = read(LINES, unit=unit)
    padded = [f"<s> <s> {line} </s> </s>" for line in LINES]
    assert lines_of(read(padded, unit=unit)) == LINES
    assert np.array_equal(clean.tokenizer.texts(padded).ids, clean.ids)


def test_the_first_rules_stay_with_a_model_that_names_no_version():
    meta, arrays = read(["a"]).tokenizer.state()
    del meta["version"]
    old = Tokenizer.from_state(meta, arrays)
    for text in "<s> <s> a </s> </s>", ("<s>", "<s>", "a", "</s>", "</s>"):
        assert old.ids_of(text).tolist() == [1, 0, 3, 0, 2]
        assert read(["a"]).tokenizer.ids_of(text).tolist() == [1, 3, 2]
    assert Tokenizer.from_state(*old.state()) == old
    with pytest.raises(ag.FormatError, match="newer"):
        Tokenizer.from_state(meta | {"version": 99}, arrays)


def test_verbatim_keeps_tokens_as_lmplz_does_and_others_say_so(saved):
    path = saved("e\u0301 a\xa0b c\fd e\0f\n")
    corpus = read(path, verbatim=True)
    assert set(corpus.vocabulary[3:]) == {"e\u0301", "a\xa0b", "c\fd", "e", "f"}
    assert not corpus.tokenizer.respelled
    assert not read(saved("é ü\n", "plain.txt")).tokenizer.respelled
    for source in path, ["e\u0301"], [["e\u0301"]]:
        assert Tokenizer.from_state(*read(source).tokenizer.state()).respelled


def test_a_lone_surrogate_is_an_unknown_character():
    for unit in "word", "char", "prose":
        tokenizer = read(LINES, unit=unit).tokenizer
        assert np.array_equal(
            tokenizer.texts(["a \ud83d", "a"]).ids, tokenizer.texts(["a \ufffd", "a"]).ids
        )


def test_a_corpus_of_another_unit_is_refused():
    corpora = [read(["1 2"], unit=unit) for unit in ("word", "prose", "char", "id", "midi")]
    corpora.append(read(["1 2"], intervals=True))
    for mine in corpora:
        for other in corpora:
            if other is not mine:
                with pytest.raises(InputError, match="was read by"):
                    mine.tokenizer.corpus(other)


@pytest.mark.filterwarnings("error")
def test_likely_slips_are_warned_of():
    tokenizer = read(LINES).tokenizer
    with pytest.warns(InputWarning, match=r"tuple\(words\)"):
        tokenizer.corpus(LINES[0].split())
    tokenizer.corpus(["the", "a boat"])
    with pytest.warns(InputWarning, match="--unit char"):
        read(["今日は天気がとても良いので散歩に出かけます。"])
    read(["今日 は 天気 が とても 良い 。"])


def test_mistyped_options_are_refused():
    with pytest.raises(OptionError, match="did you mean field"):
        read(LINES).tokenizer.texts(LINES, feild="text")
    with pytest.raises(OptionError, match="smothing"):
        ag.Aggregate.train(np.eye(4), smothing=0)


@pytest.mark.parametrize("listed", ["the tide\nboat\n", "the 7\ntide 2\nboat 1\n"])
def test_a_vocabulary_file_may_have_several_words_a_line_or_counts(saved, listed):
    assert read(LINES, vocabulary=saved(listed)).vocabulary[3:] == ["the", "tide", "boat"]


@pytest.mark.parametrize("size", [3, 1 << 20])
def test_records_with_comments_and_wrapping(saved, monkeypatch, size):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)

    def columns(data, **options):
        return tuple(map(b"".join, zip(*records(saved(data), options), strict=True)))

    assert columns(">a b\n;note\nAC\nGT\n>c\nG") == (b"a b\nc\n", b"ACGT\nG\n", b"")
    reads = "@a\nAC\nGT\n+a\n@I\n+I\n@b\n\n+\n\n@c\nG\n+\n@\n"
    assert columns(reads) == (b"a\nb\nc\n", b"ACGT\n\nG\n", b"@I+I\n\n@\n")
    with pytest.raises(InputError, match="line 4"):
        columns("@x\nA\n+\nII\n" + reads)
    with pytest.warns(InputWarning, match="left out: 1"):
        assert columns("@x\nA\n+\nII\n" + reads, skip_malformed=True) == columns(reads)


def test_rna_comes_back_as_it_went_in(saved):
    rna, dna = read(saved(">r\nACGU\n", "r.fa")), read(saved(">r\nACGT\n", "d.fsa"))
    assert (lines_of(rna), lines_of(dna)) == (["ACGU"], ["ACGT"])
    for corpus in rna, dna:
        assert np.array_equal(corpus.tokenizer.ids_of("UT"), corpus.tokenizer.ids_of("TU"))
        assert corpus.tokenizer.spellings("uT")[1:3].tolist() == ["U", "T"]


def test_tokens_may_hold_spaces(saved):
    cases = [["log in", "pay", "log out"], ["log in", "log"]]
    text = "log in, pay,log out\nlog in,,log\n"
    split = read(saved(text, "cases.csv"), separator=",")
    listed = read(cases)
    assert split.vocabulary == listed.vocabulary
    assert lines_of(split) == ["log in,pay,log out", "log in,log"]
    spaced = [" ".join(case) for case in cases]
    for corpus in (
        split,
        Tokenizer.from_state(*split.tokenizer.state()).corpus(saved(text)),
        listed.tokenizer.corpus(saved(text), separator=","),
        listed.tokenizer.corpus(spaced),
    ):
        assert np.array_equal(corpus.ids, listed.ids)
    assert listed.tokenizer.spellings(spaced[0])[1:-1].tolist() == cases[0]
    assert lines_of(read(["1;2"], unit="id", separator=";")) == ["1 2"]


@pytest.mark.parametrize("size", [5, 1 << 19])
def test_tables_and_their_weights(saved, monkeypatch, size):
    pa = pytest.importorskip("pyarrow")
    monkeypatch.setattr(sources, "PART_SIZE", size)
    counted = [LINES[0]] * 3 + [LINES[1]] * 2
    table = pa.table({"text": [LINES[0], "never", LINES[1]], "n": [3, 0, 2]})
    tokens = table.set_column(0, "text", pa.array([t.split() for t in table["text"].to_pylist()]))
    sheet = saved(f"n,text\n3,{LINES[0]}\n2,{LINES[1]}\n", "a.csv")
    for source in table, tokens, sheet:
        corpus = read(source, field="text", weight="n")
        assert (lines_of(corpus), len(corpus.rows)) == (counted, 6)
    assert lines_of(corpus.tokenizer.texts(sheet, field="text", weight="n")) == LINES
    with pytest.raises(InputError, match="at most"):
        read(pa.table({"text": ["a"], "n": [10**12]}), field="text", weight="n")
    log = pa.table({"case": [2, 1, 2], "at": [9, 1, 3], "step": ["go on", "stop", "start"]})
    assert lines_of(read(log, field="step", group="case", sort="at")) == ["stop", "start go on"]


def test_tuples_are_symbols():
    rows = [[("a cat", 1), ("it's", 0.5)], [("a cat", 1.0), (None,)]]
    corpus = read(rows)
    tokenizer = Tokenizer.from_state(*corpus.tokenizer.state())
    assert (tokenizer.unit, len(tokenizer.vocabulary)) == ("tuple", 6)
    assert tokenizer.rules.tokens(tokenizer.vocabulary.symbols(corpus.ids[1:3])) == rows[0]
    for text in lines_of(corpus)[0], "('a cat', 1.0) (\"it's\", .5)", tuple(rows[0]):
        assert np.array_equal(tokenizer.ids_of(text), corpus.ids[:4])
    with pytest.raises(InputError, match="tuple of"):
        tokenizer.texts(rows[0][:1] * 2 + [(1, 2)])


@pytest.mark.parametrize("lowercase", [False, True])
def test_one_tuple_reads_as_a_batch_of_it_does(lowercase):
    tokenizer = read(["a a é é b c"], min_count=2, lowercase=lowercase).tokenizer
    for tokens in (), ("a", "zz"), ("A", "e\u0301"), ("a\nb", "<s>", "a"), ("a", 7), ("\ufeff",):
        ids, nats = tokenizer.ids_and_spelling(tokens)
        corpus = tokenizer.texts([tokens])
        assert (ids.tolist(), nats) == (corpus.ids.tolist(), corpus.spelling.sum())
    assert tokenizer.ids_and_spelling("zzzz")[1] > tokenizer.ids_and_spelling("z")[1] > 0


def test_stray_letters_in_a_table_of_bases_are_refused(saved):
    pytest.importorskip("pyarrow")
    with pytest.raises(InputError, match="unit protein"):
        read(saved("n,bases\n1,MELF\n", "a.csv"), field="bases", unit="dna")
