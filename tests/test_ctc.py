import io
import math
import pickle
import unicodedata

import numpy as np
import pytest
from speaking import LETTERS, mumbled, sayable, spoken

import anygram as ag
from anygram import ctc
from anygram.errors import FileError, FormatError, InputError, OptionError

CAPITALS = [label.upper() for label in LETTERS]


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0], order=3)


@pytest.fixture(scope="module")
def lines(english):
    return sayable(english[1])[:20]


@pytest.fixture
def decoder(model):
    return ctc.build_ctcdecoder(LETTERS, model)


def errors(decoder, lines):
    heard = decoder.decode_batch(None, mumbled(lines))
    return sum(map(ctc.word_errors, map(str.split, lines), (t.lower().split() for t in heard)))


def trained(kind, text):
    if kind == "subwords":
        library = pytest.importorskip("sentencepiece")
        pieces = io.BytesIO()
        library.SentencePieceTrainer.train(
            sentence_iterator=iter(text), model_writer=pieces, vocab_size=500, minloglevel=2
        )
        return ag.KneserNey.train(
            text, 4, unit=library.SentencePieceProcessor(model_proto=pieces.getvalue())
        )
    if kind in ("char", "byte"):
        return ag.KneserNey.train(text, 6, unit=kind)
    return ag.KneserNey.train([getattr(line, kind)() for line in text], 3)


@pytest.mark.parametrize("kind", ["lower", "upper", "capitalize", "char", "byte", "subwords"])
def test_every_kind_of_model_helps_in_either_case(english, lines, kind):
    model = trained(kind, english[0])
    small, large = (errors(ctc.build_ctcdecoder(x, model), lines) for x in (LETTERS, CAPITALS))
    assert small == large < 0.4 * errors(ctc.build_ctcdecoder(LETTERS), lines)


def test_case_counts_only_if_both_sides_have_it():
    labels, logits = (
        ["", " ", "a", "A", "b"],
        np.log([[1e-9, 1e-9, 0.6, 0.4, 1e-9], [1e-9] * 4 + [1]]),
    )
    assert ctc.build_ctcdecoder(labels, ag.KneserNey.train(["Ab b"], 2)).decode(logits) == "Ab"
    beams = ctc.build_ctcdecoder(labels, ag.KneserNey.train(["ab b"], 2)).decode_beams(logits)
    assert [beam.text for beam in beams] == ["ab", "Ab"]
    assert beams[0].lm_score - beams[1].lm_score == pytest.approx(math.log(1.5))


def test_a_placeholder_is_no_word(english):
    model = ag.KneserNey.train([*english[0][:500], *["NUM"] * 500], 2)
    beam = ctc.build_ctcdecoder(LETTERS, model).decode_beams(spoken("num"))[0]
    assert beam.last_lm_state.symbols() in ([], [0]) and beam.lm_score < -10


@pytest.mark.parametrize("unit", ["word", "char", "byte"])
def test_other_scripts(unit):
    model = ag.KneserNey.train(["ёж йод", "йод ёж ёж"], 3, unit=unit)
    labels = ["", *" ЁЖЙОД猫"]
    decoder = ctc.build_ctcdecoder(labels, model, alpha=1.0, beta=0.0)
    beam = decoder.decode_beams(spoken("ЁЖ ЙОД", labels))[0]
    assert beam.text == "ЁЖ ЙОД"
    assert beam.lm_score - beam.logit_score == pytest.approx(model.score("ёж йод"), rel=1e-5)
    assert decoder.decode(spoken("Ж猫 Д", labels), token_min_logp=0) == "Ж猫 Д"


def test_accents_as_labels_of_their_own():
    model, said = ag.KneserNey.train(["été"], 2), unicodedata.normalize("NFD", "été")
    labels = ["", " ", *sorted(set(said))]
    beam = ctc.build_ctcdecoder(labels, model, None, 1.0, 0.0).decode_beams(spoken(said, labels))[0]
    assert beam.lm_score == pytest.approx(model.score("été"), abs=1e-4)


def test_a_model_that_cannot_fit_is_refused():
    for text, unit in ("это русский текст", "word"), ("60 62 64", "id"), ("ACGTTGCA", "dna"):
        with pytest.raises(InputError, match="use a model of the language"):
            ctc.build_ctcdecoder(LETTERS, ag.KneserNey.train([text], 2, unit=unit))


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (["<pad>", "<s>", "[UNK]", "|", "A"], ["", "<s>", "⁇", " ", "A"]),
        (["_", " ", "|"], ["", " ", "|"]),
        ({"a": 1, "<blank>": 0, "_": 2}, ["", "a", "_"]),
        (["<unk>", "x", "##y", "[SEP]"], ["▁⁇▁", "▁x", "y", "[SEP]", ""]),
        (np.array(["▁x", "|", "_"]), ["▁x", "|", "_", ""]),
    ],
)
def test_alphabets(given, wanted):
    alphabet = ctc.Alphabet.build_alphabet(given)
    assert alphabet.labels == ctc.Alphabet.loads(alphabet.dumps()).labels == wanted


@pytest.mark.parametrize("labels", [[], None, ["a", "a"], ["a", 1], {"a": 1}, ["▁a", " "]])
def test_bad_labels(labels):
    with pytest.raises(InputError):
        ctc.build_ctcdecoder(labels)


def test_times_and_confidences():
    labels = ["", " ", "a", "b"]
    chances = np.eye(4)[[1, 0, 2, 2, 0, 3, 0, 1, 1, 3, 3, 0]]
    chances[5], chances[9], chances[10] = [0, 0, 0.2, 0.8], [0.3, 0, 0, 0.7], [0.1, 0, 0, 0.9]
    words = ctc.build_ctcdecoder(labels).decode_words(chances)
    assert words == [("ab", 2, 6, pytest.approx(0.8**0.5)), ("b", 9, 11, pytest.approx(0.9))]
    labels = ["<unk>", "▁a", "b", "▁", ""]
    beam = ctc.build_ctcdecoder(labels).decode_beams(np.eye(5)[[1, 2, 0, 2, 3, 2, 1]])[0]
    assert beam.text_frames == [
        ("ab", (0, 2)),
        ("⁇", (2, 3)),
        ("b", (3, 4)),
        ("b", (5, 6)),
        ("a", (6, 7)),
    ]


def test_a_hot_word_need_not_be_known(decoder):
    logits = np.logaddexp(spoken("the name is bound"), spoken("the nume is bound") - 1)
    assert decoder.decode(logits) == decoder.decode(logits, hotwords=[" "]) == "the name is bound"
    for hot in ["Nume"], "nume", iter(["numerous", "nume"]):
        found = decoder.decode_batch(None, [logits] * 2, hotwords=hot)
        assert found == ["the nume is bound"] * 2
    assert decoder.decode(logits, hotwords=["numerous", "num"]) == "the name is bound"


def test_unigrams_narrow_the_vocabulary(model):
    logits = np.logaddexp(spoken("the name"), spoken("the same") - 4)
    assert ctc.build_ctcdecoder(LETTERS, model, []).decode(logits) == "the name"
    assert ctc.build_ctcdecoder(LETTERS, model, ["THE", "SAME"]).decode(logits) == "the same"


def test_a_long_stream_equals_one_call(decoder, lines):
    logits = np.concatenate(mumbled([line + " " for line in lines * 3]))
    stream = decoder.stream()
    for chunk in np.split(logits, np.sort(np.random.default_rng(0).integers(len(logits), size=30))):
        stream.feed(chunk).text()
        with pytest.raises(InputError):
            stream.feed([logits[0], logits[0] * np.nan])
    assert stream.words() == decoder.decode_words(logits)
    said = " ".join(lines * 3).split()
    assert ctc.word_errors(said, stream.text().split()) < 0.2 * len(said)


@pytest.mark.parametrize("unit", ["word", "char"])
def test_going_on_from_a_state(english, unit):
    model = ag.KneserNey.train(english[0][:500], 4, unit=unit)
    decoder = ctc.build_ctcdecoder(LETTERS, model, lm_score_boundary=False)
    first, whole = (decoder.decode_beams(spoken(t))[0] for t in ("the name", "the name is bound"))
    rest = decoder.decode_beams(spoken("is bound"), lm_start_state=first.last_lm_state)[0]
    assert first.lm_score + rest.lm_score == pytest.approx(whole.lm_score, abs=1e-4)
    assert rest.last_lm_state == whole.last_lm_state


def test_batches(decoder, lines):
    batch = mumbled(lines[:4])
    padded = np.full((4, max(map(len, batch)), len(LETTERS)), -100, np.float32)
    for rows, logits in zip(padded, batch, strict=True):
        rows[: len(logits)] = logits
    assert decoder.decode_batch(None, padded, threads=3) == list(map(decoder.decode, batch))
    beams = [[(b[0], *b[2:]) for b in decoder.decode_beams(logits)] for logits in batch]
    assert decoder.decode_beams_batch(None, iter(batch)) == beams
    with pytest.raises(InputError, match="utterance 1: frame 0"):
        decoder.decode_batch(None, [batch[0], batch[1] * np.nan])


def test_tuning(model, lines):
    decoder = ctc.build_ctcdecoder(CAPITALS, model, alpha=0.0, beta=-9.0)
    before, words = errors(decoder, lines[:5]), len(" ".join(lines[:5]).split())
    tuning = decoder.tune(mumbled(lines[:5]), lines[:5], beam_width=100)
    assert tuning.word_error_rate_before == before / words
    assert tuning.word_error_rate == errors(decoder, lines[:5]) / words < before / words / 2
    assert (decoder.language_model.alpha, decoder.language_model.beta) == tuning[:2]
    for references in lines[:4], [""] * 5, [None] * 5:
        with pytest.raises(InputError, match="references"):
            decoder.tune(mumbled(lines[:5]), references)


@pytest.mark.parametrize("name", [None, "m.anygram", "m.arpa.gz"])
def test_saving(english, lines, tmp_path, name):
    given = ag.KneserNey.train(english[0][:300], 2)
    if name:
        given.save(given := tmp_path / name)
    decoder, logits = ctc.build_ctcdecoder(LETTERS, given, ["the"], 0.8, 0.1), mumbled(lines)[0]
    decoder.save_to_dir(tmp_path / "new" / "saved")
    for _ in range(2):  # the second time, over itself
        again = ctc.BeamSearchDecoderCTC.load_from_dir(tmp_path / "new" / "saved")
        assert again.decode_beams(logits) == decoder.decode_beams(logits)
        again.save_to_dir(tmp_path / "new" / "saved")
    pickled = pickle.dumps(again)
    assert len(pickled) < 2000
    assert pickle.loads(pickled).decode_beams(logits) == decoder.decode_beams(logits)


def test_bad_folders(tmp_path):
    decoder = ctc.build_ctcdecoder(LETTERS, ag.KneserNey.train(["a b"], 2))
    load, inner = ctc.BeamSearchDecoderCTC.load_from_dir, tmp_path / "language_model"
    with pytest.raises(FileError):
        load(inner)
    decoder.save_to_dir(tmp_path)
    with pytest.raises(FileError, match="another decoder"):
        ctc.build_ctcdecoder(LETTERS).save_to_dir(tmp_path)
    for path in inner / "attrs.json", tmp_path / "alphabet.json", inner / "precious.bin":
        path.write_text("[]")
        with pytest.raises(FormatError):
            load(tmp_path)
        if path.suffix == ".json":
            decoder.save_to_dir(tmp_path)
    with pytest.raises(FileError, match="precious"):
        decoder.save_to_dir(tmp_path)


def test_odd_logits(decoder):
    logits = spoken("the name")
    for empty in logits[:0], []:
        assert (decoder.decode(empty), decoder.decode_words(empty)) == ("", [])
    masked = np.where(logits > 0, 0, -np.inf)
    kinds = [logits.astype(kind) for kind in (np.float16, ">f8", np.int8)]
    for same in *kinds, np.asfortranarray(logits), logits.tolist(), masked, logits * 1e37:
        assert decoder.decode(same) == "the name"
    shapes = logits.T, logits[0], logits[None], logits[:, 1:], [[1], [1, 2]], None, "the"
    for bad in *shapes, logits * np.nan, -masked, logits - np.inf:
        with pytest.raises(InputError):
            decoder.decode(bad)


@pytest.mark.parametrize(
    "option",
    [
        {"beam_width": 0},
        {"beam_prune_logp": 10},
        {"token_min_logp": math.nan},
        {"hotwords": [1]},
        {"hotword_weight": math.inf},
        {"lm_start_state": "the"},
    ],
)
def test_bad_options(decoder, option):
    with pytest.raises(OptionError, match=next(iter(option))):
        decoder.decode(spoken("a"), **option)


def test_an_unsmoothed_model_never_empties_the_beam():
    model = ag.Additive.train(["a b"], order=2, k=0)
    for alpha in 0.0, 1.0:
        assert ctc.build_ctcdecoder(LETTERS, model, alpha=alpha).decode(spoken("b a z")) == "b a z"
