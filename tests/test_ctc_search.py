"""The search against exhaustive enumeration."""

import math

import numpy as np
import pytest
from reference.ctc import cuttings, edit_distance, transcripts
from scipy.special import log_softmax
from speaking import spoken

import anygram as ag
from anygram import ctc, kenlm

EVERYTHING = {"beam_width": 10**6, "beam_prune_logp": -math.inf, "token_min_logp": -math.inf}
ALPHA, BETA, OFFSET = 0.7, 0.4, -3.0
TEXT = ["a ab", "b a ba", "ab ab b", "aba b", "a a b ab", "ba"] * 2 + ["bb a"]
LABELS = [["", " ", "a", "b"], ["▁a", "b", "▁ab", "a", "", "▁"]]


def frames(labels, seed):
    count = 6 if len(labels) < 5 else 4
    return log_softmax(np.random.default_rng(seed).normal(0, 1.5, (count, len(labels))), axis=1)


def check(model, labels, seed, opinion, **options):
    logits = frames(labels, seed)
    decoder = ctc.build_ctcdecoder(labels, model, None, ALPHA, BETA, OFFSET)
    beams = decoder.decode_beams(logits, **EVERYTHING, **options)
    heard = transcripts(logits, labels)
    wanted = {text: value + opinion(text) for text, value in heard.items()}
    assert len(beams) == len(heard)
    assert {beam.text: beam.logit_score for beam in beams} == pytest.approx(heard, abs=1e-5)
    assert {beam.text: beam.lm_score for beam in beams} == pytest.approx(wanted, abs=1e-4)
    assert [beam.lm_score for beam in beams] == sorted((b.lm_score for b in beams), reverse=True)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("seed", range(3))
def test_no_model(labels, seed):
    check(
        None,
        labels,
        seed,
        lambda text: 2 * text.split().count("ab"),
        hotwords=["ab"],
        hotword_weight=2,
    )


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("kind", ["KneserNey", "VPYLM", "Aggregate", "Recurrent", "train"])
def test_words(labels, kind):
    model = (ag.train if kind == "train" else getattr(ag, kind).train)(TEXT)
    scorer, hot = kenlm.Model(model), {"ba", "baa"}

    def opinion(text):
        words = text.split()
        unknown = sum(word not in model.vocabulary and word not in hot for word in words)
        log10 = scorer.score(text) + OFFSET * unknown
        return ALPHA * math.log(10) * log10 + BETA * len(words) + 2 * sum(w in hot for w in words)

    check(model, labels, 1, opinion, hotwords=["ba baa"], hotword_weight=2)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("as_arpa", [False, True])
def test_characters(labels, as_arpa, tmp_path):
    given = model = ag.KneserNey.train(TEXT, order=4, unit="char")
    if as_arpa:
        model.save(given := tmp_path / "m.arpa")
    check(given, labels, 2, lambda text: ALPHA * model.score(text) + BETA * len(text.split()))


@pytest.mark.parametrize("style", ["▁", "Ġ", "##"])
def test_subwords_take_their_likeliest_cutting(style):
    def written(piece):
        if style == "##":
            return piece[1:] if piece[0] == " " else "##" + piece
        return piece.replace(" ", style)

    pieces = [" a", " b", " ab", "a", "b", "ba"]
    rng = np.random.default_rng(0)
    lines = [" ".join(map(written, rng.choice(pieces, 5))) for _ in range(30)]
    model = ag.KneserNey.train(lines, order=3)

    def opinion(text):
        ways = cuttings(" " * (style != "Ġ" and text != "") + text, pieces)
        likeliest = max(model.score(" ".join(map(written, way))) for way in ways)
        return ALPHA * likeliest + BETA * len(text.split())

    check(model, LABELS[0], 3, opinion)


def test_a_model_of_the_labels_scores_them_as_they_come():
    labels = ["▁ab", "▁a", "b", ""]
    model = ag.KneserNey.train(["▁ab ▁a", "▁a ▁ab b", "▁ab"], order=2)
    decoder = ctc.build_ctcdecoder(labels, model, alpha=1.0, beta=0.0)
    for said in ["▁a", "b"], ["▁ab"]:
        beam = decoder.decode_beams(spoken(said, labels))[0]
        assert beam.text == "ab"
        assert beam.lm_score - beam.logit_score == pytest.approx(model.score(" ".join(said)))


def test_words_are_found_in_a_script_with_no_spaces():
    labels, model = ["", "a", "b"], ag.KneserNey.train(TEXT, order=2)
    words = model.vocabulary[3:]

    def opinion(text):
        return max(ALPHA * model.score(" ".join(w)) + BETA * len(w) for w in cuttings(text, words))

    check(model, labels, 4, opinion)


@pytest.mark.parametrize("width", [1, 2, 7])
def test_a_narrow_beam_keeps_the_best(width):
    labels = ["", *"abcdefghijk"]
    logits = np.random.default_rng(width).normal(size=(1, len(labels)))
    beams = ctc.build_ctcdecoder(labels).decode_beams(logits, beam_width=width)
    assert [beam.text for beam in beams] == [labels[i] for i in np.argsort(-logits[0])[:width]]


def test_thresholds():
    decoder, chances = ctc.build_ctcdecoder(["", "a", "b"]), np.array([[0.01, 0.9, 0.09]])
    for logits in chances, np.log(chances) + 7, np.log(chances).astype(np.float32):
        assert [b.text for b in decoder.decode_beams(logits)] == ["a", "b", ""]
        assert [b.text for b in decoder.decode_beams(logits, token_min_logp=-3)] == ["a", "b"]
        assert [b.text for b in decoder.decode_beams(logits, token_min_logp=0)] == ["a"]
        assert [b.text for b in decoder.decode_beams(logits, beam_prune_logp=-3)] == ["a", "b"]
        assert decoder.decode_beams(logits)[0].logit_score == pytest.approx(math.log(0.9), rel=1e-5)


def test_word_errors():
    rng = np.random.default_rng(0)
    for _ in range(100):
        first, second = (rng.choice(["a", "b", "cc"], rng.integers(6)).tolist() for _ in range(2))
        assert ctc.word_errors(first, second) == edit_distance(first, second)


def test_a_hot_word_that_is_not_said_drives_nothing_out():
    labels = ["", " ", "a", "b", "c"]
    chances = np.array([[0, 0, 0.45, 0.55, 0]] + [[0, 0, 0, 0, 1], [1, 0, 0, 0, 0]] * 3)
    decoder = ctc.build_ctcdecoder(labels)
    assert decoder.decode(chances, hotwords=["accca"], hotword_weight=20) == "bccc"
