"""An unknown word pays for its spelling wherever texts are compared, and nowhere else."""

import itertools
import math
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import anygram as ag
from anygram._core.text.spelling import NATS, Speller

ENGLISH = "the value of the frobnicator is returned by the function"
JUNK = ["это совсем не английский текст", "😀 🎉 🔥 💯 🚀", "xq7zz kkvw9 0x9f3b qqqj"]


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:2500], order=3, min_count=3)


def costs(vocabulary, words):
    return Speller(vocabulary.lexicon).units_of_words(words) * NATS


def witten_bell(rare, word):
    def pairs(text):
        return itertools.pairwise([None, *text.encode(), None])

    def smoothed(counts, byte, lower):
        return (counts[byte] + len(counts) * lower) / (counts.total() + len(counts))

    seen = [pair for each in rare for pair in pairs(each)]
    total = 0
    for before, byte in pairs(word):
        after = Counter(b for a, b in seen if a == before)
        alone = smoothed(Counter(b for _, b in seen), byte, 1 / 256)
        total -= math.log(smoothed(after, byte, alone) if after else 1 / 256)
    return total


def test_the_kernel_is_a_bigram_model_of_the_rarer_half():
    vocabulary = ag.Vocabulary(["the", "of", "zzz", "naïve", "nation", "oat"])
    words = ["naïve", "ta", "zzz", "Ж", "n" * 50]
    expected = [witten_bell(["naïve", "nation", "oat"], word) for word in words]
    assert costs(vocabulary, words) == pytest.approx(expected, rel=1e-3)


def test_spellings_sum_to_at_most_one():
    words = ["".join(w) for n in range(1, 13) for w in itertools.product("ab", repeat=n)]
    assert 0.5 < np.exp(-costs(ag.Vocabulary(words[:200]), words)).sum() <= 1


def test_english_beats_junk(model):
    texts = [ENGLISH, *JUNK]
    assert min(map(model.perplexity, ([text] for text in JUNK))) < model.perplexity([ENGLISH])
    per_word = -model.score(texts) / [len(text.split()) + 1 for text in texts]
    assert per_word[0] + math.log(100) < per_word[1:].min()


def test_an_unknown_word_is_dearer_than_a_rare_one(model):
    assert model.score("the xylophonist") < model.score(f"the {model.vocabulary[-1]}")


def test_every_way_to_score_agrees(model, tmp_path):
    texts = [ENGLISH, *JUNK]
    unknown = [[word for word in text.split() if word not in model.vocabulary] for text in texts]
    plain = [-model.evaluate([text]).bits_per_symbol * (len(text.split()) + 1) for text in texts]
    expected = np.log(2) * np.array(plain) - [costs(model.vocabulary, w).sum() for w in unknown]
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
    model.save(tmp_path / "m.anygram")
    table = model.surprisal(texts, entropy=False)
    ways = {
        "strings": list(map(model.score, texts)),
        "tuples": [model.score(tuple(text.split())) for text in texts],
        "a batch": model.score(texts),
        "token lists": model.score([text.split() for text in texts]),
        "a file": model.score(tmp_path / "texts.txt"),
        "another corpus": model.score(ag.read(texts)),
        "saved": ag.load(tmp_path / "m.anygram").score(texts),
        "pickled": pickle.loads(pickle.dumps(model)).score(texts),
        "mixed": ag.Mixture.of([model, model]).score(texts),
        "surprisal": -np.log(2) * np.bincount(table["sequence"], table["bits"]),
    }
    for way, scores in ways.items():
        assert scores == pytest.approx(expected, rel=1e-5), way
    literal = "the <unk> is returned"
    spelling = model.score(literal, adapt="sequence") - model.score(
        literal.replace("<unk>", "qqq"), adapt="sequence"
    )
    assert spelling == pytest.approx(costs(model.vocabulary, ["qqq"])[0], abs=0.5)


def test_a_literal_unknown_pays_nothing(model):
    assert model.score("the <unk>") == pytest.approx(-3 * math.log(model.perplexity(["the qqq"])))


def test_other_models_keep_the_convention(english, model, tmp_path):
    model.save(tmp_path / "m.arpa")
    old = ag.load(Path(__file__).parent / "models" / "1" / "kn.anygram")
    old.save(tmp_path / "again.anygram")
    never_learned = ag.KneserNey.train(english[0][:200], order=2)
    for each in (
        ag.load(tmp_path / "m.arpa"),
        old,
        ag.load(tmp_path / "again.anygram"),
        never_learned,
    ):
        assert each.score("the qqqqqq") == each.score("the <unk>")
