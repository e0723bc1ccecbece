"""Users' rows go through a model and come back with their own columns."""

import csv
import io
import json
import math
import random
import re
import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import anygram as ag
from anygram.errors import InputError
from anygram.formats import files

TYPED = ["The  value, (once bound) isn't  café.  It IS returned!", "", " naïve 日本 name"]
STEPS = ["log in", "add to cart", "pay now", "log out"]
BY_CASE = ["--field", "activity", "--group", "case", "--sort", "time"]


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:600], order=3)


@pytest.fixture(autouse=True)
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")


def rows_of(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def column(rows, name):
    return [float(row[name]) for row in rows]


def bits(model, text):
    return -model.score(text) / math.log(2)


def write_log(name, cases, seed=0):
    """Shuffled events, whose times are in order only if their zones are heeded."""
    draw = random.Random(seed)
    rows = [
        (f"case {case}", step, f"2024-05-01T{12 - place:02}:00-{2 * place:02}:00", case)
        for case, steps in enumerate(cases)
        for place, step in enumerate(steps)
    ]
    draw.shuffle(rows)
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([("case", "activity", "time", "number"), *rows])
    return rows


def write_reads():
    draw = random.Random(0)
    genome, other = ("".join(draw.choices("ACGT", k=size)) for size in (3000, 60))
    Path("genome.fa").write_text(f">chr1 a genome\n{genome}\n")
    reads = {"own 1": genome[100:160], "other": other, "own/2": genome[900:960].lower()}
    records = [f"@{name}\n{read}\n+\n{'@I5' * 20}\n" for name, read in reads.items()]
    Path("reads.fq").write_text("".join(records))
    return records


@pytest.mark.parametrize("source", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("output", ["csv", "tsv", "jsonl", "parquet"])
def test_every_format_gives_the_same_rows(run, model, source, output):
    rows = [{"id": 7, "body": 'the "name",\nis', "rt": -0.25}, {"id": 8, "body": None, "rt": 1e-9}]
    table = pa.Table.from_pylist(rows)
    pa.csv.write_csv(table, "in.csv")
    pq.write_table(table, "in.parquet")
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert run("score", "m", f"in.{source}", "-o", f"out.{output}")[0] == 0
    if output == "jsonl":
        found = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    elif output == "parquet":
        found = pq.read_table("out.parquet").to_pylist()
    else:
        parsing = pa.csv.ParseOptions(
            delimiter="," if output == "csv" else "\t", newlines_in_values=True
        )
        nulls = pa.csv.ConvertOptions(strings_can_be_null=True)
        found = pa.csv.read_csv(f"out.{output}", None, parsing, nulls).to_pylist()
    assert [{name: row[name] for name in rows[0]} for row in found] == rows
    assert [row["log_prob"] for row in found] == [pytest.approx(model.score(rows[0]["body"])), None]


@pytest.mark.parametrize("name", ["own.json", "own.parquet"])
def test_a_rows_own_score_is_never_replaced(run, name):
    rows = [{"text": "a"}] * 5000 + [{"text": "the name", "perplexity": 296.5}]
    Path("own.json").write_text("\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows[-1:]), "own.parquet")
    status, _, err = run("score", "m", name, "-o", "out.jsonl")
    assert (status, "--prefix" in err, Path("out.jsonl").exists()) == (1, True, False)
    assert run("score", "m", name, "-o", "out.jsonl", "--prefix", "lm_")[0] == 0
    last = json.loads(Path("out.jsonl").read_text().splitlines()[-1])
    assert last["perplexity"] == 296.5 != last["lm_perplexity"]


def test_parquet_keeps_its_types_through_a_filter(run):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {"text": ["is is is", "the name"], "n": pd.array([None, 3], "Int64")}, ["p", "q"]
    )
    table = pa.table(frame)
    schema = table.schema.set(0, pa.field("text", pa.string_view()))
    pq.write_table(table.cast(schema), "in.parquet")
    least = ag.score_texts("m", frame["text"])["perplexity"].mean()
    assert run("score", "m", "in.parquet", "--max-perplexity", least, "-o", "out.parquet")[0] == 0
    assert pq.read_schema("out.parquet").field("text").type == pa.string_view()
    found = pd.read_parquet("out.parquet")
    assert (list(found.index), found["n"].dtype) == (["q"], "Int64")


def test_later_files_take_the_columns_of_the_first(run):
    Path("a.csv").write_text("name,text\nann,the value\n")
    Path("b.csv").write_text("text,name\nis returned,bob\n")
    Path("c.csv").write_text("text,age\nis returned,3\n")
    assert run("score", "m", "a.csv", "b.csv", "-o", "both.csv")[0] == 0
    rows = rows_of(Path("both.csv").read_text())
    assert [(row["name"], row["text"]) for row in rows] == [
        ("ann", "the value"),
        ("bob", "is returned"),
    ]
    status, _, err = run("score", "m", "a.csv", "c.csv", "-o", "odd.csv")
    assert status and "unlike columns" in err and not Path("odd.csv").exists()


def test_a_lone_surrogate_is_scored_as_in_json_lines(model):
    found = ag.score_texts(model, ["the \ud83d name", "the \ufffd name"])["log_prob"]
    assert found[0] == found[1]


@pytest.mark.parametrize("unit", ["word", "prose", "char", "byte"])
def test_words_come_back_as_typed_and_add_up(english, unit):
    model = ag.KneserNey.train(english[0][:300], order=3, unit=unit, lowercase=True)
    found = model.surprisal(TYPED, by="word")
    assert list(found["word"]) == " ".join(TYPED).split()
    places = zip(found["sequence"], found["start"], found["end"], strict=True)
    assert [TYPED[row][start:end] for row, start, end in places] == list(found["word"])
    for row in (0, 2):
        assert found["bits"][found["sequence"] == row].sum() == pytest.approx(
            bits(model, TYPED[row])
        )
    symbols = model.surprisal(TYPED[0])
    ends = found["end"][found["sequence"] == 0]
    running = [symbols["bits"][symbols["end"] <= end].sum() for end in ends]
    assert found["bits"][: len(ends)].cumsum() == pytest.approx(running)


@pytest.mark.parametrize("unit", ["word", "prose", "char"])
def test_a_word_a_row_comes_back_as_the_same_rows(run, english, unit):
    model = ag.KneserNey.train(english[0][:300], order=3, unit=unit)
    model.save("m")
    stories = [TYPED[0].split(), TYPED[2].split()]
    rows = [(word, zone, item) for item in (0, 1) for zone, word in enumerate(stories[item], 5)]
    order = random.Random(0).sample(range(len(rows)), len(rows))
    lines = ["word\tzone\titem", *("\t".join(map(str, rows[index])) for index in order)]
    Path("in.tsv").write_text("\n".join(lines), "utf-8")
    found = rows_of(
        run("surprisal", "m", "in.tsv", "--group", "item", "--sort", "zone", "--by", "word")[1]
    )
    assert [(r["word"], int(r["zone"]), int(r["item"])) for r in found] == [rows[i] for i in order]
    expected = model.surprisal(list(map(" ".join, stories)), by="word")["bits"]
    assert column(found, "bits") == pytest.approx(expected[order], abs=1e-5)


def test_an_event_log(run):
    write_log("log.csv", [STEPS] * 20 + [STEPS[:2]])
    assert run("train", "log.csv", *BY_CASE, "--model", "kn", "-o", "m")[0] == 0
    model, cases = ag.load("m"), [STEPS[::-1], STEPS[:3], ["log in", "zzz"]]
    rows = write_log("new.csv", cases, 1)
    places = [(case, cases[case].index(step)) for _, step, _, case in rows]

    found = rows_of(run("surprisal", "m", "new.csv", *BY_CASE)[1])
    assert [tuple(row.values())[:3] for row in found] == [row[:3] for row in rows]
    expected = [model.surprisal([cases[case]])["bits"][place] for case, place in places]
    assert column(found, "bits") == pytest.approx(expected, abs=1e-5)
    assert len(rows_of(run("orders", "m", "new.csv", *BY_CASE)[1])) == len(rows)

    found = rows_of(run("score", "m", "new.csv", *BY_CASE)[1])
    assert column(found, "number") == [0, 1, 2]
    assert column(found, "log_prob") == pytest.approx(model.score(cases), abs=1e-5)
    least = column(found, "perplexity")[1]
    bounds = "--min-perplexity", least - 0.001, "--max-perplexity", least + 0.001
    kept = rows_of(run("score", "m", "new.csv", *BY_CASE, *bounds, "--no-scores")[1])
    assert [row["activity"] for row in kept] == [row[1] for row in rows if row[3] == 1]

    found = rows_of(run("predict", "m", "new.csv", *BY_CASE, "--each", "-n", 2)[1])
    expected = [model.predict(tuple(cases[case][: place + 1]), 2)[1] for case, place in places]
    assert column(found, "probability_2") == pytest.approx([chance for _, chance in expected])
    assert rows_of(run("predict", "m", "new.csv", *BY_CASE)[1])[1]["next_1"] == "log out"


def test_rows_of_several_files_are_numbered_within_each(run, model, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 64)
    Path("a.txt").write_text("the name\n" * 40)
    Path("b.txt").write_text("is\n")
    found = rows_of(run("surprisal", "m", "a.txt", "b.txt", "--by", "word")[1])
    expected = [("a.txt", str(n // 2)) for n in range(80)] + [("b.txt", "0")]
    assert [(row["file"], row["sequence"]) for row in found] == expected


def test_frames_keep_their_index_and_types(model):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {"kind": pd.Categorical(["x", "y"]), 3: [1, "a"], "text": ["is", "the name"]}, [9, 4]
    )
    scored = ag.score_table(model, frame)
    pd.testing.assert_frame_equal(scored[frame.columns], frame, check_column_type=False)
    assert list(scored["log_prob"]) == pytest.approx(model.score(["is", "the name"]))
    words = model.surprisal(frame, by="word")
    assert (list(words.index), list(words["kind"])) == ([9, 4, 4], ["x", "y", "y"])
    assert list(ag.orders_table(model, frame)["symbol"]) == ["is", "</s>", "the", "name", "</s>"]
    arrow = ag.predict_table(model, pa.table(frame[["text"]].reset_index(drop=True)), top=1)
    assert arrow["next_1"].to_pylist() == [model.predict(text)[0][0] for text in frame["text"]]
    with pytest.raises(InputError, match="prefix"):
        ag.score_table(model, scored)


def test_surprisal_of_training_text_is_warned_of(model, english, recwarn):
    model = ag.VPYLM.train(english[0][:200])
    model.surprisal(english[1][:20])
    assert not recwarn
    with pytest.warns(UserWarning, match="training text"):
        model.surprisal(english[0][:20])


def test_new_cases_of_a_log_are_not_taken_for_training_text(recwarn):
    ag.VPYLM.train([STEPS] * 30).surprisal([STEPS] * 9 + [STEPS[::-1]])
    assert not recwarn


def test_an_unknown_word_pays_for_its_spelling(english):
    model = ag.KneserNey.train(english[0][:600], order=3, min_count=2)
    found = model.surprisal("the xylophonist")["bits"]
    assert found.sum() == pytest.approx(bits(model, "the xylophonist"))
    assert found[1] > 20


def test_words_lie_between_a_named_separator(model):
    found = model.surprisal(["log in, the,pay  now"], by="word", separator=",")
    assert list(found["word"]) == ["log in", "the", "pay  now"]


def test_a_context_keeps_its_last_space(english):
    model = ag.KneserNey.train(english[0][:300], unit="char")
    found = ag.predict_table(model, ["of", "of "], top=1)["next_1"]
    assert list(found) == [model.predict(text)[0][0] for text in ("of", "of ")]


def test_records_keep_their_names_and_qualities(run):
    records = write_reads()
    ag.KneserNey.train("genome.fa", order=12).save("m")
    assert [row["name"] for row in rows_of(run("score", "m", "reads.fq")[1], "\t")] == [
        "own 1",
        "other",
        "own/2",
    ]
    for flags in [], ["--no-scores"]:
        assert run("score", "m", "reads.fq", "--max-perplexity", 3, *flags, "-o", "kept.fq")[0] == 0
        assert Path("kept.fq").read_text() == records[0] + records[2]
    assert run("score", "m", "reads.fq", "--min-perplexity", 3, "--no-scores")[1] == records[1]
    assert run("score", "m", "reads.fq", "--min-perplexity", 3, "-o", "kept.fa")[0] == 0
    assert Path("kept.fa").read_text() == f">other\n{records[1].split()[1]}\n"
    assert "qualities" in run("score", "m", "genome.fa", "-o", "more.fq")[2]


def test_windows_are_a_bedgraph(run):
    model = ag.KneserNey.train(["ACGTTGCAAC" * 5], unit="dna", order=3)
    model.save("m")
    Path("a.fa").write_text(">chr1 first\nACGT\nNNNNGNTAC\n>chr2\nGG\n")
    found = [
        line.split("\t") for line in run("surprisal", "m", "a.fa", "--window", 4)[1].splitlines()
    ]
    spans = [("chr1", "0", "4"), ("chr1", "8", "12"), ("chr1", "12", "13"), ("chr2", "0", "2")]
    assert [tuple(line[:3]) for line in found] == spans
    each = model.surprisal(Path("a.fa"))["bits"]
    means = [each[:4].mean(), each[4:7].mean(), each[7], each[9:11].mean()]
    assert [float(line[3]) for line in found] == pytest.approx(means, abs=1e-5)


def test_the_manuals_recipes(run):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook("stimuli.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["sentence", *TYPED])
    Path("m").rename("news.anygram")
    Path("stories.tsv").write_text("word\tzone\titem\nname.\t2\t1\nThe\t1\t1\n")
    write_log("log.csv", [STEPS] * 20)
    write_log("new.csv", [STEPS[:2]])
    records = write_reads()
    page = (Path(__file__).parents[1] / "docs" / "tables.md").read_text("utf-8")
    for line in re.findall(r"(?m)^anygram (.*)", page):
        status, _, err = run(*shlex.split(line))
        assert status == 0, err
    assert Path("kept.fq").read_text() == records[0] + records[2]
    assert rows_of(Path("next.csv").read_text())[0]["next_1"] == "pay now"
    assert np.all(np.array(column(rows_of(Path("words.tsv").read_text(), "\t"), "bits")) > 0)
