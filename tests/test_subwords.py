"""Other libraries' tokenisers, in training and attached, and CCNet's normaliser."""

import io
import json
import random

import numpy as np
import pytest
from reference.ccnet import MARKS, normalised

from anygram.corpus import Tokenizer, read
from anygram.corpus.normalising import ccnet
from anygram.errors import OptionError


def test_ccnet_matches_its_definition():
    rng = random.Random(0)
    awkward = [*MARKS, *"—．１Σσİ\n\t\x85 A9٣한\u0301\u1b44\u302e\u2329\U0001d160"]
    for _ in range(2000):
        drawn = [chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x30000)]))]
        text = "".join(rng.choices(awkward + drawn * 20, k=8))
        assert ccnet(text) == normalised(text), ascii(text)
    assert ccnet("\u302e\u1b44") == "\u1b44\u302e"  # NFD reorders marks that are kept


def test_training_takes_the_normaliser():
    corpus = read(["Café “No” 42\nmore"], normalize="ccnet")
    assert corpus.tokenizer.decode(corpus.ids) == 'cafe "no" 00more'
    tokenizer = Tokenizer.from_state(*corpus.tokenizer.state())
    for text in "CAFÉ", ("CAFÉ",):
        assert tokenizer.ids_of(text)[1] == tokenizer.vocabulary.index("cafe")


@pytest.fixture(scope="module")
def pieces(english):
    library, stream = pytest.importorskip("sentencepiece"), io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=map(normalised, english[0][:300]),
        model_writer=stream,
        vocab_size=200,
        model_type="bpe",
        minloglevel=2,
    )
    return library.SentencePieceProcessor(model_proto=stream.getvalue())


def test_an_attached_tokeniser_follows_ccnets_recipe(pieces, english):
    texts = [*english[1][:50], "The 語語 <s> naïve\nline 🙂 語語", "", " \n", "<s> 7 </s>"]
    cut = [" ".join(pieces.encode(normalised(text), out_type=str)) for text in texts]
    imported = Tokenizer.for_words(set(" ".join(cut).split()) - {"🙂"}, verbatim=True)
    attached = Tokenizer.from_state(*imported.attach(pieces, normalize="ccnet").state())
    ours, theirs = attached.texts(texts), imported.texts(cut)
    assert "語語" in attached.vocabulary.symbols(ours.ids)
    for name in "ids", "rows", "oov":
        assert np.array_equal(getattr(ours, name), getattr(theirs, name))
    with pytest.raises(OptionError, match="knows only"):
        Tokenizer.for_words(["one", "two", "three"]).attach(pieces)


def test_sentencepiece_markers_and_spans(pieces):
    tokenizer = read(["the"], unit=pieces).tokenizer
    ids = np.array(pieces.encode("the name", add_bos=True, add_eos=True))
    assert np.array_equal(tokenizer.texts(ids).ids, tokenizer.ids_of("the name"))
    text = "the 語語 the"
    spans = [text[a:b] for a, b in zip(*tokenizer.spans([text]), strict=True)]
    assert spans == ["", "the", " ", "語語", "the", ""]


def hugging_face(model, pre_tokenizer, special):
    added = [
        {"id": model["vocab"][name], "content": name, "special": True}
        | dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        for name in special
    ]
    settings = {"version": "1.0", "added_tokens": added, "model": model}
    definition = json.dumps(settings | {"pre_tokenizer": pre_tokenizer})
    return pytest.importorskip("tokenizers").Tokenizer.from_str(definition)


def test_byte_level_pieces_keep_indents_and_drop_markers():
    names = ["<s>", "<pad>", "</s>", "Ġ", "a", "Ġa", "Ã", "©"]
    model = {"type": "BPE", "vocab": dict(zip(names, range(8), strict=True)), "merges": ["Ġ a"]}
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    corpus = read(["  aé"], unit=hugging_face(model, bytewise, names[:3]))
    tokenizer = corpus.tokenizer
    assert corpus.vocabulary.symbols(corpus.ids[1:-1]) == ["Ġ", "Ġa", "Ã", "©"]
    ids = [0, 3, 5, 6, 7, 2, 1, 1]
    for given in np.array(ids), tuple(names[k] for k in ids), "<s>   aé </s>":
        assert np.array_equal(tokenizer.texts(given).ids, corpus.ids)
    assert np.array(tokenizer.spans(["  aé"])).T[1:-1].tolist() == [[0, 1], [2, 3], [3, 4], [3, 4]]


def test_an_unknown_word_piece_pays_for_its_whole_spelling():
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"vocab": {"[UNK]": 0, "a": 1, "##b": 2}, "max_input_chars_per_word": 99}
    unit = hugging_face(model, {"type": "BertPreTokenizer"}, ["[UNK]"])
    tokenizer, text = read(["ab z"], unit=unit).tokenizer, "zaz zazzaz ab"
    spans = [text[a:b] for a, b in zip(*tokenizer.spans([text]), strict=True)]
    assert spans[1:-1] == ["zaz", "zazzaz", "a", "b"]
    short, long = tokenizer.texts(text).spelling
    assert 0 < short < long


@pytest.mark.parametrize(
    "options", [{}, {"model_type": "bpe"}, {"user_defined_symbols": ["猫犬"]}], ids=str
)
def test_unknown_pieces_are_spelled_as_the_library_spells_them(options, english, monkeypatch):
    library, stream = pytest.importorskip("sentencepiece"), io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(english[0][:300]), model_writer=stream, vocab_size=200,
        minloglevel=2, **options,
    )  # fmt: skip
    backend = library.SentencePieceProcessor(model_proto=stream.getvalue())
    rng = random.Random(0)
    lines = ["a" + "".join(rng.choices([*"猫犬é Ａﬁ^]\\😀\t", "the"], k=9)) for _ in range(300)]
    unit = read(["the"], unit=backend).tokenizer.rules
    encoded = unit.encode(lines)
    cut = [piece for line in backend.encode(lines, out_type=str) for piece in line]
    wanted = [piece for piece in cut if backend.piece_to_id(piece) == backend.unk_id()]
    if "user_defined_symbols" not in options:
        monkeypatch.setattr(unit.backend, "encode", None)  # once is enough
    assert unit.unknown_texts(lines, encoded, len(wanted)) == wanted
