import csv
import io
import json

import numpy as np
import pytest

import anygram as ag
from anygram.analysis.folds import assign_folds
from anygram.errors import InputError, OptionError


@pytest.fixture(scope="module")
def lines(english):
    """Words are shuffled, since some of these lines are near copies and would share a fold."""
    rng = np.random.default_rng(0)
    return [" ".join(rng.permutation(line.split())) for line in english[0][:200]]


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


def test_copies_share_a_fold_and_so_do_their_groups(lines):
    lines = [f"{line} and so on" for line in lines]
    texts = [*lines, *lines[:60], *(line.partition(" ")[2] for line in lines[60:100])]
    folds = ag.cross_validate(texts, "additive", 5).assignment
    np.testing.assert_array_equal(folds[200:], folds[:100])
    groups = np.append(np.arange(200), np.arange(100) // 2 + 200)
    folds = ag.cross_validate(texts, "additive", 5, groups=groups).assignment
    np.testing.assert_array_equal(folds[:100:2], folds[1:100:2])


@pytest.mark.parametrize("end", [True, False])
def test_each_symbol_has_its_surprisal_under_the_model_that_did_not_see_it(lines, end):
    texts = [*lines[:20], "", *lines[20:40]]
    result = ag.cross_validate(texts, "kn", 4, order=2, end=end)
    rows = result.surprisal()
    assert np.nansum(rows["bits"]) == pytest.approx(result.bits_per_symbol * result.symbols)
    assert ("</s>" in rows["symbol"]) == end
    last, fold = rows["sequence"] == 40, result.assignment[-1]
    assert set(rows["fold"][last]) == {fold + 1}
    others = np.array(lines[:40])[result.assignment != fold]
    model = ag.KneserNey.train(others, 2, vocabulary=ag.read(texts).vocabulary)
    words, wanted = texts[40].split(), []
    for i, word in enumerate(words + ["</s>"] * end):
        mass = model.distribution(" ".join(words[:i]))
        wanted.append(-np.log2(mass[model.vocabulary.index(word)] / (1 if end else 1 - mass[2])))
    np.testing.assert_allclose(rows["bits"][last], wanted, rtol=1e-5)
    whole = result.surprisal(by="sequence")
    assert (whole["bits"][40], whole["symbols"][40]) == (pytest.approx(sum(wanted)), len(wanted))
    worst = np.argsort(-whole["perplexity"])[:3]
    np.testing.assert_array_equal(result.surprisal(oddest=3)["sequence"], worst)


def test_only_the_given_strand_has_rows():
    reads = ["ACGT", "AAGT", "CCNT", "GGAT"]
    rows = ag.cross_validate(reads, "additive", 2, both_strands=True, end=False).surprisal()
    assert "".join(rows["symbol"]) == "".join(reads).replace("N", "")


@pytest.fixture
def events(tmp_path):
    """A shuffled log of forty cases, of which c7 runs backwards."""
    steps = ["open case", "check it", "pay out", "close case"]
    rows = [
        f"c{case},{step},2020-01-0{day + 1} 10:00,{case * day}"
        for case in range(40)
        for day, step in enumerate(steps[::-1] if case == 7 else steps)
    ]
    shuffled = np.random.default_rng(0).permutation(rows)
    (tmp_path / "events.csv").write_text("\n".join(["case,activity,time,cost", *shuffled]))
    return tmp_path / "events.csv"


def test_a_log_comes_back_row_for_row_or_as_its_oddest_cases(events, run):
    arguments = "folds", events, "--field", "activity", "--group", "case", "--sort", "time"
    oddest = list(csv.DictReader(io.StringIO(run(*arguments, "--oddest", 10)[1])))
    assert (len(oddest), oddest[0]["case"]) == (10, "c7")
    output = events.with_name("scored.csv")
    assert "all" in run(*arguments, "--model", "kn", "-o", output)[1]
    given, scored = (path.read_text().splitlines() for path in (events, output))
    assert [row.rsplit(",", 2)[0] for row in scored] == given
    surprising = [row[:3] for row in scored[1:] if float(row.rpartition(",")[2]) > 2]
    assert surprising == ["c7,"] * 4


def test_a_frame_keeps_its_index(events):
    frame = pytest.importorskip("pandas").read_csv(events).rename(index=lambda row: f"r{row}")
    result = ag.cross_validate(frame, "kn", field="activity", group="case", sort="time")
    assert result.surprisal().drop(columns=["fold", "bits"]).equals(frame)
    assert result.surprisal(oddest=2)["case"].iloc[0] == "c7"


def test_a_file_that_changed_meanwhile_is_refused(lines, tmp_path):
    (path := tmp_path / "text.txt").write_text("\n".join(lines), encoding="utf-8")
    result = ag.cross_validate(path, "additive", 2)
    path.write_text("\n".join(lines[::-1]), encoding="utf-8")
    with pytest.raises(InputError, match="unchanged"):
        result.surprisal()


def test_children_s_songs_take_under_2_1_bits_a_note(data, run):
    songs = data / "music" / "essen_kinder.txt"
    printed = run("folds", songs, "-k", 10, "--adapt", "sequence", "--no-end", "--to", "csv")[1]
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [row["symbol"] for row in rows] == songs.read_text().split()
    assert np.mean([float(row["bits"]) for row in rows]) <= 2.10
