import json

import numpy as np
import pytest

import anygram as ag
from anygram.analysis.folds import assign_folds
from anygram.errors import InputError, OptionError


@pytest.fixture(scope="module")
def lines(english):
    return english[0][:200]


@pytest.mark.parametrize("adapt", [None, "sequence", "document"])
def test_each_fold_is_scored_by_a_model_of_the_others(lines, adapt):
    result = ag.cross_validate(["\n".join(lines)], ag.KneserNey, 4, order=3, adapt=adapt)
    texts, vocabulary = np.array(lines), ag.read(lines).vocabulary
    assert np.bincount(result.assignment).tolist() == [50] * 4
    for fold, scored in enumerate(result.folds):
        held = result.assignment == fold
        model = ag.KneserNey.train(texts[~held], order=3, vocabulary=vocabulary)
        assert scored == pytest.approx(model.evaluate(["\n".join(texts[held])], adapt=adapt))
    bits = sum(fold.bits_per_symbol * fold.symbols for fold in result.folds)
    assert result.bits_per_symbol == pytest.approx(bits / ag.read(lines).symbols)


def test_a_model_is_a_name_a_class_or_a_function(lines):
    results = [
        ag.cross_validate(lines, "kn", 3, order=2, unit="char"),
        ag.cross_validate(lines, ag.KneserNey, 3, order=2, unit="char", threads=2),
        ag.cross_validate(lines, lambda corpus: ag.KneserNey.train(corpus, 2), 3, unit="char"),
    ]
    assert len({result.perplexity for result in results}) == 1


def test_without_the_end_a_fair_coin_takes_one_bit():
    result = ag.cross_validate(["h t", "t h"] * 5, "additive", 5, order=1, k=0, end=False)
    assert (result.bits_per_symbol, result.symbols) == (pytest.approx(1), 20)


def test_groups_and_strands_share_a_fold(lines):
    groups = np.arange(200) % 7
    folds = ag.cross_validate(lines, "additive", 3, groups=groups).assignment
    assert len(set(zip(groups, folds, strict=True))) == 7
    reads = ["ACGT", "AAGT", "CCGT", "GGAT"]
    folds = ag.cross_validate(reads, "additive", 4, both_strands=True).assignment
    np.testing.assert_array_equal(folds[::2], folds[1::2])


def test_folds_are_blocks_or_seeded_or_stratified():
    items = np.arange(12)
    assert assign_folds(items, 3, shuffle=False).tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert assign_folds(items, 3).tolist() == assign_folds(items, 3, seed=0).tolist()
    assert assign_folds(items, 3).tolist() != assign_folds(items, 3, seed=2**40).tolist()
    folds = assign_folds(items, 3, strata=items // 3)
    assert (np.sort(folds.reshape(4, 3)) == [0, 1, 2]).all()


def test_mistakes_are_named(lines):
    with pytest.raises(InputError, match="fewer"):
        ag.cross_validate(lines[:3], "kn")
    with pytest.raises(InputError, match="groups"):
        ag.cross_validate(lines, "kn", groups=[1, 2])
    for model in "ngram", ag.Mixture, ag.Additive.train(lines), lambda corpus: None:
        with pytest.raises(OptionError, match="model"):
            ag.cross_validate(lines, model)
    for option in {"folds": 1}, {"adapt": "line"}, {"colour": 3}, {"seed": -1}:
        with pytest.raises(OptionError, match=next(iter(option))):
            ag.cross_validate(lines, "kn", **option)


def test_the_command(lines, run, tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("\n".join(lines), encoding="utf-8")
    arguments = "folds", path, "-k", 3, "--model", "kn", "--order", 2, "--no-end", "--in-order"
    wanted = ag.cross_validate(path, "kn", 3, order=2, end=False, shuffle=False)
    printed = json.loads(run(*arguments, "--json")[1])
    assert (printed["perplexity"], len(printed["folds"])) == (wanted.perplexity, 3)
    assert run(*arguments)[1].splitlines()[-1].split()[:2] == ["all", f"{wanted.perplexity:.3f}"]


def test_children_s_songs_take_under_2_1_bits_a_note(data):
    songs = data / "music" / "essen_kinder.txt"
    assert ag.cross_validate(songs, adapt="sequence", end=False).bits_per_symbol <= 2.10
