"""Characters, bytes, prose, DNA, protein, melodies and subwords."""

import gzip
import io
import json
import pickle
import re
import sys

import numpy as np
import pytest

from anygram.corpus import Tokenizer, read
from anygram.errors import FormatError, InputError, MissingExtraError
from anygram.formats import files
from anygram.symbols import BREAK, START

BOOK = """\ufeffThe Project Gutenberg eBook of Nothing\r
\r
*** START OF THE PROJECT GUTENBERG EBOOK NOTHING ***\r
\r
CHAPTER ONE\r
\r
“Is it _late_?” asked Mr. J. Pike--a well-known\r
man. "It isn’t 3.30," said\r
she (softly). ‘Go!’ He went.\r
\r
*** END OF THE PROJECT GUTENBERG EBOOK NOTHING ***\r
Licence terms.\r
"""
SENTENCES = [
    "CHAPTER ONE",
    "“Is it late?” asked Mr. J. Pike—a well-known man.",
    "“It isn't 3.30,” said she (softly).",
    "‘Go!’",
    "He went.",
]


def text_of(corpus):
    return corpus.tokenizer.decode(corpus.ids)


def saved(folder, name, data):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def test_a_context_of_characters_keeps_its_last_space():
    tokenizer = read(["a b"], unit="char").tokenizer
    assert tokenizer.decode(tokenizer.context("a ")) == "a "
    assert tokenizer.decode(tokenizer.ids_of("a ")) == "a"


def test_letters27():
    corpus = read([" “Don’t, Zoë—42!”\n* *\nOK"], letters27=True)
    assert text_of(corpus) == "dont zoe\nok"
    assert corpus.tokenizer.decode(corpus.tokenizer.context("Do, ")) == "do "


def test_bytes_need_no_encoding_and_are_all_known(tmp_path):
    corpus = read(saved(tmp_path, "a.bin", b"a\xff \r\n\xc3\xa9"), unit="byte")
    assert corpus.vocabulary.symbols(corpus.ids[1:4]) == ["a", "<0xFF>", " "]
    assert len(corpus.vocabulary) == 259
    for text in ("語", "語".encode(), np.frombuffer("語".encode(), np.uint8)):
        assert text_of(corpus.tokenizer.texts(text)) == "語"


@pytest.mark.parametrize("chunk", [1 << 20, 100])
def test_prose_reads_a_book(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk + 10)
    path = saved(tmp_path, "book.txt", BOOK)
    corpus = read(path, unit="prose")
    assert text_of(corpus).split("\n") == SENTENCES
    assert {"?", "Mr.", "isn't", "3.30"} <= set(corpus.vocabulary)
    assert len(corpus.tokenizer.texts(path).rows) == 3
    assert np.array_equal(corpus.tokenizer.texts(SENTENCES).ids, corpus.ids)


def test_prose_contexts_and_case():
    tokenizer = read(["Then I went. So I\ndid."], unit="prose", lowercase=True).tokenizer
    context = tokenizer.context("Then I went. So\nI", start=False)
    assert context[0] == START
    assert tokenizer.vocabulary.symbols(context[1:]) == ["so", "i"]
    assert tokenizer.join(["so", "i", "did", "."]) == "So I did."


def test_fasta_and_fastq(tmp_path):
    fasta = "\ufeff; note\r\n>é 1\r\nac-g\r\nNRu.\r\n\r\n>empty\r\n>b\r\nTT"
    fastq = "@a\nacgNRT\n+\n@>IIII\n@b \nTT \n+ \nII\n\n"
    for name, data in {
        "a.FA": fasta,
        "a.fasta.gz": gzip.compress(fasta.encode()),
        "a.fq": fastq,
    }.items():
        corpus = read(saved(tmp_path, name, data))
        assert (corpus.tokenizer.unit, text_of(corpus)) == ("dna", "ACGT\nTT")
        assert np.flatnonzero(corpus.ids == BREAK).tolist() == [4, 5]
        assert (corpus.breaks, corpus.symbols, len(corpus.oov)) == (2, 8, 0)
    assert len(corpus.tokenizer.texts(tmp_path / "a.FA").rows) == 4
    assert np.array_equal(read(tmp_path / "a.FA", scratch=tmp_path).ids, corpus.ids)
    with pytest.raises(InputError, match="damaged"):
        read(saved(tmp_path, "cut.fq", fastq[:-8]))


def test_protein(tmp_path):
    path = saved(tmp_path, "p.fa", ">p\nMEl-XF*\n")
    corpus = read(path)
    assert (corpus.tokenizer.unit, text_of(corpus), corpus.breaks) == ("protein", "MELF", 1)
    with pytest.raises(InputError, match="unit protein"):
        read(path, unit="dna")


def test_both_strands_are_for_training_only(tmp_path):
    for source in (["AAC", list("gnt")], saved(tmp_path, "a.txt", "AAC\ngnt\n")):
        corpus = read(source, unit="dna", both_strands=True)
        assert (text_of(corpus), corpus.breaks) == ("AAC\nGTT\nGT\nAC", 2)
    assert text_of(corpus.tokenizer.corpus(["AAC"])) == "AAC"


@pytest.mark.parametrize("name", ["a.fa", "a.FASTQ.gz", "a.mid"])
def test_formats_are_never_read_as_words(tmp_path, name):
    path = saved(tmp_path, name, ">a\nACGT\n")
    tokenizer = read(["a"]).tokenizer
    for reader in (tokenizer.corpus, tokenizer.texts, lambda path: read(path, unit="word")):
        with pytest.raises(InputError, match="needs the unit"):
            reader(path)


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(MissingExtraError, match=r"anygram\[subword\]"):
        read(["a"], unit=saved(tmp_path, "a.model", "x"))


def test_midi_takes_the_top_of_the_highest_track(tmp_path):
    symusic = pytest.importorskip("symusic")
    score = symusic.Score(480)
    for notes, is_drum in [
        ([(0, 40), (1, 43)], False),
        ([(0, 60), (0, 67), (1, 65), (2, 65)], False),
        ([(0, 80), (1, 81)], True),
    ]:
        track = symusic.Track(is_drum=is_drum)
        track.notes.extend([symusic.Note(480 * beat, 480, pitch, 64) for beat, pitch in notes])
        score.tracks.append(track)
    path = saved(tmp_path, "tune.MID", score.dumps_midi())
    assert text_of(read(path)) == "67 65 65"
    assert text_of(read(path, intervals=True)) == "-2 +0"
    score.tracks[0].name = "Melody"
    assert text_of(read(saved(tmp_path, "named.mid", score.dumps_midi()))) == "40 43"
    with pytest.raises(InputError, match="MIDI"):
        read(saved(tmp_path, "not.mid", "words"))


def test_intervals_ignore_the_key():
    tokenizer = read(["60 62 60"], intervals=True).tokenizer
    corpus = tokenizer.texts(["70 72 70", "", (50, 52, 50), "+2 -2", "60 61"])
    assert text_of(corpus) == "+2 -2\n\n+2 -2\n+2 -2\n<unk>"
    assert (corpus.rows.tolist(), corpus.oov.tolist()) == ([0, 4, 6, 10, 14, 17], [15])
    with pytest.raises(InputError, match="pitches"):
        tokenizer.texts("C4 D4")


def hugging_face():
    library = pytest.importorskip("tokenizers")
    pieces = ["[UNK]", "<s>", "▁", "▁a", *sorted(set("".join(SENTENCES)) - {" "})]
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    settings = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": spaces,
        "decoder": spaces,
        "model": {
            "type": "BPE",
            "unk_token": "[UNK]",
            "vocab": {piece: i for i, piece in enumerate(pieces)},
            "merges": ["▁ a"],
        },
    }
    cut = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    definition = json.dumps(settings | {"truncation": cut})
    words = ("▁" + word for word in SENTENCES[1].split())
    ids = [pieces.index(piece) for word in words for piece in re.findall("▁a|.", word)]
    return library.Tokenizer.from_str(definition), definition.encode(), ids


def sentence_piece():
    library = pytest.importorskip("sentencepiece")
    stream = io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES),
        model_writer=stream,
        vocab_size=60,
        model_type="bpe",
        minloglevel=2,
    )
    backend = library.SentencePieceProcessor(model_proto=stream.getvalue())
    return backend, stream.getvalue(), backend.encode(SENTENCES[1])


@pytest.mark.parametrize("make", [hugging_face, sentence_piece])
def test_subword_tokenisers_are_stored(tmp_path, make):
    backend, definition, their_ids = make()
    corpus = read(SENTENCES[:1], unit=backend)
    path = saved(tmp_path, "a.txt", SENTENCES[0] + "\n\n")
    from_files = read(path, unit=saved(tmp_path, "tokeniser", definition))
    assert np.array_equal(from_files.ids, corpus.ids)
    meta, arrays = corpus.tokenizer.state()
    tokenizer = pickle.loads(pickle.dumps(Tokenizer.from_state(meta, arrays)))
    assert tokenizer == corpus.tokenizer
    scored = tokenizer.texts([SENTENCES[1], "", "He\nwent."])
    assert (text_of(scored), len(scored.oov)) == (SENTENCES[1] + "\n\nHe\nwent.", 0)
    assert len(scored.rows) == 4
    assert np.array_equal(tokenizer.texts(np.array(their_ids)).ids, tokenizer.ids_of(SENTENCES[1]))
    assert len(tokenizer.texts("語").oov) == 1
    assert text_of(tokenizer.texts("He語")) == "He<unk>"
    with pytest.raises(FormatError):
        Tokenizer.from_state(meta, arrays | {"definition": arrays["definition"][:40]})
